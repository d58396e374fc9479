"""DuckDB's aggregates. Most skip nulls, and all but the counts are null on no rows."""

from __future__ import annotations

import decimal
import math
from collections.abc import Sequence
from dataclasses import dataclass

from planner.functions import aggregate, call, case, cast, conjunction, literal
from planner.ir.expr import TRUE, Expr, Literal
from planner.ir.types import MAX_PRECISION, Boolean, Decimal, Float32, Int64
from planner.sql.bind.casts import is_of_integers
from planner.sql.bind.coercion import as_condition, as_double
from planner.sql.bind.pending import FirstOccurrence, SqlAggregate
from planner.sql.functions.signatures import Builder, FunctionTable, constant
from planner.sql.parse.errors import BindError

AGGREGATES = FunctionTable()

_IGNORE_REPEATS = ("min", "max", "bool_and", "bool_or", "any_value")
_INT64_DIGITS = 18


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
    group = SqlAggregateContext(where)
    if distinct and name == "count" and len(args) == 1:
        formula = group.without_nulls(*args).reduce("n_unique", *args)
    else:
        if distinct and name not in _IGNORE_REPEATS:
            # A value's first row may fail the filter, so rows that pass are told apart too.
            values = [*args] if where == TRUE else [*args, where]
            group = group.only(FirstOccurrence(Boolean, args=tuple(values)))
        formula = AGGREGATES.build(name, args, group)
    return SqlAggregate(formula.dtype, name, args=(formula,))


def _plain(function: str) -> Builder:
    return lambda group, value: group.reduce(function, value)


def _spread(function: str, ddof: int) -> Builder:
    return lambda group, value: group.reduce(function, as_double(value), options=(ddof,))


def _covariance(ddof: int) -> Builder:
    return lambda group, y, x: group.reduce("cov", as_double(y), as_double(x), options=(ddof,))


def _logical(function: str) -> Builder:
    def build(group: SqlAggregateContext, value: Expr) -> Expr:
        return group.unless_empty(value, group.reduce(function, as_condition(value)))

    return build


def _value_at_extreme(extreme: str) -> Builder:
    def build(group: SqlAggregateContext, value: Expr, key: Expr) -> Expr:
        known = group.without_nulls(value)
        return known.only(call("eq", key, known.reduce(extreme, key))).reduce("first", value)

    return build


AGGREGATES.update(
    min=_plain("min"),
    max=_plain("nan_max"),
    first=_plain("first"),
    arbitrary=_plain("first"),
    last=_plain("last"),
    any_value=lambda group, value: group.without_nulls(value).reduce("first", value),
    bool_and=_logical("all"),
    bool_or=_logical("any"),
    var_pop=_spread("var", 0),
    stddev_pop=_spread("std", 0),
    covar_pop=_covariance(0),
    covar_samp=_covariance(1),
    **dict.fromkeys(("var_samp", "variance"), _spread("var", 1)),
    **dict.fromkeys(("stddev_samp", "stddev"), _spread("std", 1)),
    **dict.fromkeys(("arg_min", "argmin", "min_by"), _value_at_extreme("min")),
    **dict.fromkeys(("arg_max", "argmax", "max_by"), _value_at_extreme("nan_max")),
)


@AGGREGATES.define("count")
def _count(group: SqlAggregateContext, value: Expr = TRUE) -> Expr:
    is_never_null = isinstance(value, Literal) and value.value is not None
    return group.reduce("len") if is_never_null else group.reduce("count", value)


@AGGREGATES.define("count_if", "countif")
def _count_if(group: SqlAggregateContext, condition: Expr) -> Expr:
    return _sum(group, as_condition(condition))


@AGGREGATES.define("sum")
def _sum(group: SqlAggregateContext, value: Expr) -> Expr:
    return group.unless_empty(value, group.reduce("sum", _widened(value)))


@AGGREGATES.define("avg", "mean")
def _average(group: SqlAggregateContext, value: Expr) -> Expr:
    return group.reduce("mean", _widened(value))


@AGGREGATES.define("product")
def _product(group: SqlAggregateContext, value: Expr) -> Expr:
    return group.unless_empty(value, group.reduce("product", as_double(value)))


@AGGREGATES.define("corr")
def _correlation(group: SqlAggregateContext, y: Expr, x: Expr) -> Expr:
    pairs = group.without_nulls(y, x)
    result = pairs.reduce("corr", as_double(y), as_double(x))
    return pairs.unless_empty(y, call("coalesce", result, literal(math.nan)))


class _Line:
    """The least-squares line of `y` on `x`, through the rows that have both."""

    def __init__(self, group: SqlAggregateContext, y: Expr, x: Expr) -> None:
        pairs, y, x = group.without_nulls(y, x), as_double(y), as_double(x)
        self.count = pairs.reduce("len")
        self.avgx, self.avgy = pairs.reduce("mean", x), pairs.reduce("mean", y)
        xx, yy = (pairs.reduce("var", each, options=(0,)) for each in (x, y))
        xy = pairs.reduce("cov", y, x, options=(0,))
        self.sxx, self.syy, self.sxy = (call("mul", self.count, each) for each in (xx, yy, xy))
        r = pairs.reduce("corr", y, x)
        sx, sy = (pairs.reduce("std", each, options=(0,)) for each in (x, y))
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
    return lambda group, y, x: getattr(_Line(group, y, x), part)


_LINE_PARTS = ("slope", "intercept", "r2", "count", "avgx", "avgy", "sxx", "syy", "sxy")
AGGREGATES.update(**{f"regr_{part}": _of_line(part) for part in _LINE_PARTS})


@AGGREGATES.define("skewness")
def _skewness(group: SqlAggregateContext, value: Expr) -> Expr:
    skew = group.reduce("skew", as_double(value), options=(False,))
    is_defined = call("gt", group.reduce("count", value), literal(2))
    varies = call("ne", group.reduce("min", value), group.reduce("nan_max", value))
    return case([(call("and", is_defined, varies), skew)], None)


@AGGREGATES.define("median")
def _median(group: SqlAggregateContext, value: Expr) -> Expr:
    if _is_decimal(value):
        return _decimal_quantile(group, value, 0.5)
    return group.reduce("median", value)


@AGGREGATES.define("quantile_cont")
def _interpolated_quantile(group: SqlAggregateContext, value: Expr, fraction: Expr) -> Expr:
    if _is_decimal(value):
        return _decimal_quantile(group, value, _fraction(fraction))
    return group.reduce("quantile", value, options=(_fraction(fraction), "linear"))


@AGGREGATES.define("quantile_disc", "quantile")
def _discrete_quantile(group: SqlAggregateContext, value: Expr, fraction: Expr) -> Expr:
    return group.reduce("discrete_quantile", value, options=(_fraction(fraction), "equiprobable"))


def _is_decimal(value: Expr) -> bool:
    return isinstance(value.dtype, Decimal) and not is_of_integers(value)


def _decimal_quantile(group: SqlAggregateContext, value: Expr, fraction: float) -> Expr:
    """The exact point between two values, cut to their scale."""
    dtype = value.dtype
    assert isinstance(dtype, Decimal)
    low, high = (
        group.reduce("discrete_quantile", value, options=(fraction, side))
        for side in ("lower", "higher")
    )
    count = group.reduce("count", value)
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
