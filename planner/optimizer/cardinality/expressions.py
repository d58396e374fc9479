"""The values that an expression takes."""

from __future__ import annotations

import math

from planner.ir.expr import Aggregate, Call, Case, Column, Expr, Literal
from planner.ir.types import Boolean, Bounds, Date, Float, Integer
from planner.optimizer.cardinality.model import Estimate, Values, unrelated_values

_DAYS_PER_YEAR = 365.2425
_SPREAD_OF_COUNTS = 20
"""How many times the mean group's size the largest is taken to be."""
_RESULT_BOUNDS = {
    "quarter": Bounds(1, 4),
    "month": Bounds(1, 12),
    "week": Bounds(1, 53),
    "day": Bounds(1, 31),
    "weekday": Bounds(1, 7),
    "ordinal_day": Bounds(1, 366),
    "hour": Bounds(0, 23),
    "minute": Bounds(0, 59),
    "second": Bounds(0, 59),
    "sign": Bounds(-1, 1),
}


def values_of(expr: Expr, estimate: Estimate) -> Values:
    match expr:
        case Column(name=name):
            return estimate.columns[name]
        case _ if expr.is_scalar:
            return Values(estimate.rows)
        case _ if not expr.is_row_local:
            return unrelated_values(estimate.rows)
        case Call(function="cast", args=(operand,)) if _keeps_values_apart(operand, expr):
            values = values_of(operand, estimate)
            return values._replace(bounds=_rescaled(values.bounds, operand, expr))
        case Call(function="add" | "sub", args=(Column(name=name), Literal())):
            return estimate.columns[name]._replace(bounds=None)
    values = _function_of([estimate.columns[name] for name in expr.columns], estimate.rows)
    if bounds := _result_bounds(expr, estimate):
        return values._replace(ceiling=min(values.ceiling, bounds.size), bounds=bounds)
    if isinstance(expr, Case):
        results = {*expr.args[1::2], expr.otherwise}
        if all(result.is_scalar for result in results):
            return values._replace(ceiling=min(values.ceiling, len(results)))
    return values


def values_per_group(expr: Expr, source: Estimate, groups: float) -> Values:
    """The values of an aggregate over that many groups of `source`."""
    size = source.rows / groups
    match expr:
        case Case(args=(_, value, Literal()) | (_, Literal(), value)):
            return values_per_group(value, source, groups)
        case Aggregate(function="len" | "count" | "null_count" | "n_unique"):
            # Different counts add up to the rows, so there cannot be many.
            counts = min(groups, math.sqrt(2 * source.rows), _SPREAD_OF_COUNTS * size)
            return Values(groups, scale=counts, ceiling=counts)
        case Aggregate(function="min" | "max" | "nan_max" | "first" | "last", args=(value, _)):
            return values_of(value, source)._replace(rows=groups, history=())
        case Aggregate(function="sum", args=(value, _)) if value.dtype.is_exact():
            summed = values_of(value, source)
            totals = min(groups, summed.ceiling * size) if summed.bounds is None else groups
            if bounds := summed.bounds:
                bounds = bounds.union(Bounds(int(bounds.low * size), int(bounds.high * size)))
            return Values(groups, scale=totals, bounds=bounds)
    return unrelated_values(groups)


def _function_of(inputs: list[Values], rows: float) -> Values:
    """At most one value for each combination of `inputs`."""
    if len(inputs) == 1:
        return inputs[0]._replace(origins=frozenset(), bounds=None, dictionary=None)
    return Values(
        rows,
        scale=min(math.prod(values.scale for values in inputs), rows),
        factors=frozenset().union(*(values.factors for values in inputs)),
        ceiling=min(math.prod(values.ceiling for values in inputs), rows),
    )


def _keeps_values_apart(operand: Expr, cast: Expr) -> bool:
    if not (operand.dtype.is_numeric() and cast.dtype.is_numeric()):
        return False
    if isinstance(cast.dtype, Float):
        return True
    return operand.dtype.is_exact() and cast.dtype.scale >= operand.dtype.scale


def _rescaled(bounds: Bounds | None, operand: Expr, cast: Expr) -> Bounds | None:
    if bounds is None:
        return None
    up, down = 10**cast.dtype.scale, 10**operand.dtype.scale
    return Bounds(bounds.low * up // down, bounds.high * up // down)


def _result_bounds(expr: Expr, estimate: Estimate) -> Bounds | None:
    """Roughly the range of a function that has far fewer results than inputs."""
    match expr:
        case _ if expr.dtype == Boolean:
            return Bounds(0, 1)
        case Call(function="year" | "iso_year", args=(date,)) if date.dtype == Date:
            if days := values_of(date, estimate).bounds:
                return Bounds(*(1970 + int((end + 0.5) // _DAYS_PER_YEAR) for end in days))
        case Call(dtype=Integer(), function=function, args=(operand, Literal(value=int(step)))):
            if step > 0 and function in ("mod", "trunc_mod"):
                return Bounds(0, step - 1)
            if step > 0 and function in ("floordiv", "trunc_div"):
                bounds = values_of(operand, estimate).bounds
                return bounds and Bounds(bounds.low // step, bounds.high // step)
        case Call(function=function):
            return _RESULT_BOUNDS.get(function)
    return None
