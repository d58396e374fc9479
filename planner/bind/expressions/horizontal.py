"""Horizontal aggregates, which reduce across the columns of each row."""

from __future__ import annotations

from planner.bind.expressions.strings import concatenated
from planner.functions import call, cast, common_type, literal
from planner.functions.coercion import expect, is_number, meet
from planner.functions.registry import balanced
from planner.functions.scaling import SHRINK, finite_mean
from planner.ir.expr import Expr, Literal
from planner.ir.types import (
    Boolean,
    Duration,
    Float,
    Float32,
    Float64,
    Int64,
    Integer,
    Null,
    String,
)


def total(*values: Expr, ignore_nulls: bool) -> Expr:
    """Integers are summed as Int64, as in a column sum. Strings are concatenated."""
    if any(value.dtype == String for value in values):
        return concatenated(*values, separator="", ignore_nulls=ignore_nulls)
    result = _added(*values, ignore_nulls=ignore_nulls)
    if len(values) < 3 or not isinstance(dtype := result.dtype, Float):
        return result
    small = (call("mul", cast(value, dtype), literal(SHRINK, dtype)) for value in values)
    return call("restored_sum", result, _added(*small, ignore_nulls=ignore_nulls))


def _added(*values: Expr, ignore_nulls: bool) -> Expr:
    terms = [_widened(value) for value in values]
    if ignore_nulls:
        terms = list(map(_zero_if_null, terms))
    return balanced("add", terms)


def mean(*values: Expr, ignore_nulls: bool) -> Expr:
    for value in values:
        expect("mean_horizontal", value, is_number, "a number")
    count = balanced("add", [cast(call("is_not_null", value), Int64) for value in values])
    # Integer division by zero gives null, which is the mean of no values.
    divisor = call("floordiv", count, call("sign", count))

    def mean_of(*terms: Expr) -> Expr:
        numbers = (cast(term, Float64) for term in terms)
        return call("truediv", _added(*numbers, ignore_nulls=ignore_nulls), divisor)

    result = finite_mean(mean_of, *values)
    all_fit_float32 = all(meet(Float32, value.dtype) == Float32 for value in values)
    has_float32 = any(value.dtype == Float32 for value in values)
    return cast(result, Float32) if all_fit_float32 and has_float32 else result


def extreme(*values: Expr, greatest: bool) -> Expr:
    """NaN is skipped unless there is nothing else."""
    dtype = common_type("max_horizontal" if greatest else "min_horizontal", values)
    if greatest and dtype in (Float32, Float64):
        return call("neg", call("least", *(call("neg", cast(value, dtype)) for value in values)))
    return call("greatest" if greatest else "least", *values)


def logical(*values: Expr, operator: str) -> Expr:
    for value in values:
        expect(f"{'all' if operator == 'and' else 'any'}_horizontal", value, is_number, "a Boolean")
    return balanced(operator, [cast(value, Boolean) for value in values])


def _widened(value: Expr) -> Expr:
    dtype = value.dtype
    if not isinstance(dtype, Duration):
        expect("sum_horizontal", value, is_number, "a number, a duration or text")
    is_narrow = isinstance(dtype, Integer) and dtype.bits < 64 and not isinstance(value, Literal)
    return cast(value, Int64) if is_narrow or dtype in (Boolean, Null) else value


def _zero_if_null(value: Expr) -> Expr:
    if isinstance(value, Literal) and value.value is not None:
        return value
    return call("coalesce", value, literal(0, value.dtype))
