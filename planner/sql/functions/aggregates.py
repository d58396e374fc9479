"""DuckDB's aggregates. Most skip nulls, and all but the counts are null on no rows."""

from __future__ import annotations

import decimal
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from planner.functions import aggregate, call, case, cast, conjunction, literal
from planner.functions.aggregates.moments import SkewOptions, VarianceOptions
from planner.functions.aggregates.registry import AggregateFunction
from planner.functions.aggregates.sums import real_type
from planner.ir.expr import TRUE, Expr, Literal
from planner.ir.types import MAX_PRECISION, Boolean, Decimal, Float32, Int64
from planner.sql.bind.casts import HUGEINT
from planner.sql.bind.coercion import as_condition, as_double
from planner.sql.bind.pending import FirstOccurrence, SqlAggregate
from planner.sql.functions.signatures import Builder, FunctionTable, constant
from planner.sql.parse.errors import BindError

AGGREGATES = FunctionTable()

_IGNORE_REPEATS = ("min", "max", "bool_and", "bool_or", "any_value")
_INT64_DIGITS = 18
_POPULATION = VarianceOptions(ddof=0)


@dataclass(frozen=True)
class SqlAggregateContext:
    """The rows that an aggregate reads."""

    where: Expr

    def reduce(self, function: str, *inputs: Expr, options: tuple[object, ...] = ()) -> Expr:
        return aggregate(function, *inputs, where=self.where, options=options)

    def only(self, *conditions: Expr) -> SqlAggregateContext:
        return SqlAggregateContext(conjunction([self.where, *conditions]))

    def without_nulls(self, *values: Expr) -> SqlAggregateContext:
        return self.only(*(call("is_not_null", value) for value in values))

    def unless_empty(self, value: Expr, result: Expr) -> Expr:
        return case([(call("gt", self.reduce("count", value), literal(0)), result)], None)


def sql_aggregate(name: str, args: Sequence[Expr], where: Expr, *, distinct: bool) -> Expr:
    ctx = SqlAggregateContext(where)
    if distinct and name == "count" and len(args) == 1:
        formula = ctx.without_nulls(*args).reduce("n_unique", *args)
    else:
        if distinct and name not in _IGNORE_REPEATS:
            # A value's first row may fail the filter, so rows that pass are told apart too.
            values = [*args] if where == TRUE else [*args, where]
            ctx = ctx.only(FirstOccurrence(Boolean, args=tuple(values)))
        formula = AGGREGATES.build(name, args, ctx)
    return SqlAggregate(formula.dtype, name, args=(formula,))


def _registered(function: AggregateFunction, ctx: SqlAggregateContext, *args: Expr) -> Expr:
    is_real = function.result_type is real_type
    return ctx.reduce(function.name, *(map(as_double, args) if is_real else args))


def _of_population(function: str) -> Builder:
    return lambda ctx, value: ctx.reduce(function, as_double(value), options=_POPULATION)


def _logical(function: str, ctx: SqlAggregateContext, value: Expr) -> Expr:
    return ctx.unless_empty(value, ctx.reduce(function, as_condition(value)))


def _value_at_extreme(extreme: str, ctx: SqlAggregateContext, value: Expr, key: Expr) -> Expr:
    known = ctx.without_nulls(value)
    return known.only(call("eq", key, known.reduce(extreme, key))).reduce("first", value)


AGGREGATES.include(AggregateFunction, _registered, "ctx")
AGGREGATES.update(
    any_value=lambda ctx, value: ctx.without_nulls(value).reduce("first", value),
    bool_and=partial(_logical, "all"),
    bool_or=partial(_logical, "any"),
    var_pop=_of_population("var"),
    stddev_pop=_of_population("std"),
    covar_pop=lambda ctx, y, x: ctx.reduce("cov", as_double(y), as_double(x), options=_POPULATION),
    **dict.fromkeys(("arg_min", "argmin", "min_by"), partial(_value_at_extreme, "min")),
    **dict.fromkeys(("arg_max", "argmax", "max_by"), partial(_value_at_extreme, "nan_max")),
)


@AGGREGATES.define("count")
def _count(ctx: SqlAggregateContext, value: Expr = TRUE) -> Expr:
    is_never_null = isinstance(value, Literal) and value.value is not None
    return ctx.reduce("len") if is_never_null else ctx.reduce("count", value)


@AGGREGATES.define("count_if", "countif")
def _count_if(ctx: SqlAggregateContext, condition: Expr) -> Expr:
    return _sum(ctx, as_condition(condition))


@AGGREGATES.define("sum")
def _sum(ctx: SqlAggregateContext, value: Expr) -> Expr:
    return ctx.unless_empty(value, ctx.reduce("sum", _widened(value)))


@AGGREGATES.define("avg", "mean")
def _average(ctx: SqlAggregateContext, value: Expr) -> Expr:
    return ctx.reduce("mean", _widened(value))


@AGGREGATES.define("product")
def _product(ctx: SqlAggregateContext, value: Expr) -> Expr:
    return ctx.unless_empty(value, ctx.reduce("product", as_double(value)))


@AGGREGATES.define("corr")
def _correlation(ctx: SqlAggregateContext, y: Expr, x: Expr) -> Expr:
    pairs = ctx.without_nulls(y, x)
    result = pairs.reduce("corr", as_double(y), as_double(x))
    return pairs.unless_empty(y, call("coalesce", result, literal(math.nan)))


class _Line:
    """The least-squares line of `y` on `x`, through the rows that have both."""

    def __init__(self, ctx: SqlAggregateContext, y: Expr, x: Expr) -> None:
        pairs, y, x = ctx.without_nulls(y, x), as_double(y), as_double(x)
        self.count = pairs.reduce("len")
        self.avgx, self.avgy = pairs.reduce("mean", x), pairs.reduce("mean", y)
        xx, yy = (pairs.reduce("var", each, options=_POPULATION) for each in (x, y))
        xy = pairs.reduce("cov", y, x, options=_POPULATION)
        self.sxx, self.syy, self.sxy = (call("mul", self.count, each) for each in (xx, yy, xy))
        r = pairs.reduce("corr", y, x)
        sx, sy = (pairs.reduce("std", each, options=_POPULATION) for each in (x, y))
        x_varies, y_is_constant = call("ne", sx, literal(0)), call("eq", sy, literal(0))
        # Deviations stay in Float64's range where their products do not, but round once more.
        is_plain = call("and", _is_plain(sx), call("or", y_is_constant, _is_plain(sy)))
        rescaled = call("truediv", case([(y_is_constant, sy)], call("mul", r, sy)), sx)
        is_rescaled = call("and", x_varies, call("not", is_plain))
        self.slope = case([(is_rescaled, rescaled)], call("truediv", xy, xx))
        intercept = call("sub", self.avgy, call("mul", self.slope, self.avgx))
        self.intercept = case([(x_varies, intercept)], None)
        self.r2 = case([(x_varies, case([(y_is_constant, literal(1.0))], call("mul", r, r)))], None)


def _is_plain(deviation: Expr) -> Expr:
    return call(
        "and", call("gt", deviation, literal(1e-140)), call("lt", deviation, literal(1e140))
    )


def _of_line(part: str) -> Builder:
    return lambda ctx, y, x: getattr(_Line(ctx, y, x), part)


_LINE_PARTS = ("slope", "intercept", "r2", "count", "avgx", "avgy", "sxx", "syy", "sxy")
AGGREGATES.update(**{f"regr_{part}": _of_line(part) for part in _LINE_PARTS})


@AGGREGATES.define("skewness")
def _skewness(ctx: SqlAggregateContext, value: Expr) -> Expr:
    skew = ctx.reduce("skew", as_double(value), options=SkewOptions(bias=False))
    is_defined = call("gt", ctx.reduce("count", value), literal(2))
    varies = call("ne", ctx.reduce("min", value), ctx.reduce("nan_max", value))
    return case([(call("and", is_defined, varies), skew)], None)


@AGGREGATES.define("median")
def _median(ctx: SqlAggregateContext, value: Expr) -> Expr:
    if _is_decimal(value):
        return _decimal_quantile(ctx, value, 0.5)
    return ctx.reduce("median", value)


@AGGREGATES.define("quantile_cont")
def _interpolated_quantile(ctx: SqlAggregateContext, value: Expr, fraction: Expr) -> Expr:
    if _is_decimal(value):
        return _decimal_quantile(ctx, value, _fraction(fraction))
    return ctx.reduce("quantile", value, options=(_fraction(fraction), "linear"))


@AGGREGATES.define("quantile_disc", "quantile")
def _discrete_quantile(ctx: SqlAggregateContext, value: Expr, fraction: Expr) -> Expr:
    return ctx.reduce("discrete_quantile", value, options=(_fraction(fraction), "equiprobable"))


def _is_decimal(value: Expr) -> bool:
    """DECIMAL(38, 0) also stands for HUGEINT, whose quantiles keep their fraction."""
    return isinstance(value.dtype, Decimal) and value.dtype != HUGEINT


def _decimal_quantile(ctx: SqlAggregateContext, value: Expr, fraction: float) -> Expr:
    """The exact point between two values, cut to their scale."""
    dtype = value.dtype
    assert isinstance(dtype, Decimal)
    low, high = (
        ctx.reduce("discrete_quantile", value, options=(fraction, side))
        for side in ("lower", "higher")
    )
    count = ctx.reduce("count", value)
    place = call("mul", call("sub", count, literal(1)), literal(decimal.Decimal(repr(fraction))))
    weight = call(
        "sub", place, cast(call("quantile_place", count, options=(fraction, "lower")), Int64)
    )
    step, unit = (
        call("mul", call("sub", high, low), weight),
        literal(decimal.Decimal(1).scaleb(-dtype.scale)),
    )
    excess = call("mod", step, unit)
    below = call("add", low, cast(call("sub", step, excess), Decimal(MAX_PRECISION, dtype.scale)))
    # DuckDB cuts a decimal of 64 bits toward zero, and a wider one downward.
    if dtype.precision <= _INT64_DIGITS:
        goes_up = call("and", call("lt", below, literal(0)), call("ne", excess, literal(0)))
        below = case([(goes_up, call("add", below, unit))], below)
    return cast(below, dtype)


def _fraction(value: Expr) -> float:
    fraction = constant(value, "The quantile")
    if not (isinstance(fraction, int | float | decimal.Decimal) and 0 <= fraction <= 1):
        raise BindError("The quantile must be a number from 0 to 1.")
    return float(fraction)


def _widened(value: Expr) -> Expr:
    return as_double(value) if value.dtype == Float32 else value
