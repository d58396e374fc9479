"""Counts, sums, products and means."""

from __future__ import annotations

from dataclasses import replace

from planner.functions.aggregates.registry import AggregateContext, aggregate_function
from planner.functions.registry import CallContext, returning_option, scalar_function
from planner.functions.scalar.casts import as_float64, float_result
from planner.functions.scalar.numeric.arithmetic import fit
from planner.functions.scaling import (
    has_huge_values,
    is_finite,
    restored_mean,
    restored_sum,
    shrunk,
)
from planner.ir.machine import FLOAT64, INT32, INT64, INT128
from planner.ir.types import (
    Boolean,
    Bounds,
    DataType,
    Date,
    Datetime,
    Decimal,
    Duration,
    Float,
    Float32,
    Float64,
    Int64,
    Integer,
    Null,
    UInt64,
)
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, boolean, exact
from planner.physical.values import YES, Constant, Value, apply, binary, compare, convert, select

_FINITE_TOTALS = "sums of floats are finite"
_MICROSECONDS_A_DAY = 86_400e6
# Between the largest decimal and the largest int128, so a rough total can tell which side it is on.
_NEAR_INT128 = Constant(FLOAT64, 1.5e38)


def product_type(dtype: DataType) -> DataType | None:
    if isinstance(dtype, Float) or dtype == UInt64:
        return dtype
    return Int64 if isinstance(dtype, Integer) or dtype in (Boolean, Null) else None


def sum_type(dtype: DataType) -> DataType | None:
    if isinstance(dtype, Decimal):
        return Decimal(scale=dtype.scale)
    return dtype if isinstance(dtype, Duration) else product_type(dtype)


def real_type(dtype: DataType) -> DataType | None:
    if dtype == Float32:
        return dtype
    return Float64 if dtype.is_numeric() or dtype in (Boolean, Null) else None


def average_type(dtype: DataType) -> DataType | None:
    return Datetime() if dtype == Date else dtype if dtype.is_temporal() else real_type(dtype)


def as_real(x: Operand) -> Value:
    """A number as it is, and a date or a time as its days or ticks."""
    return as_float64(replace(x, dtype=Int64) if x.dtype.is_temporal() else x)


def average(ctx: CallContext, x: Operand, value: Value, valid: Value) -> Operand:
    """A float64 that lies among the values of `x`, as the site's type."""
    if not ctx.dtype.is_temporal():
        return float_result(ctx, value, valid)
    if x.dtype == Date:
        value = binary("*", value, Constant(FLOAT64, _MICROSECONDS_A_DAY))
    ticks = apply(kernels.sort.normalized_keys.nearest_int64, INT64, value)
    return exact(ctx.dtype, ticks, ctx.dtype.limits, valid)


def total_bounds(x: Operand, rows: int) -> Bounds:
    return Bounds(min(0, x.range.low * rows), max(0, x.range.high * rows))


def _counted(group: AggregateContext, when: Value) -> Operand:
    return exact(Int64, group.count(when), Bounds(0, group.row_limit))


@aggregate_function("len", lambda _: Int64, takes_opaque=True)
def _len(group: AggregateContext, *_: Operand) -> Operand:
    return _counted(group, YES)


@aggregate_function("count", lambda _: Int64, takes_opaque=True)
def _count(group: AggregateContext, x: Operand) -> Operand:
    return _counted(group, x.valid)


@aggregate_function("null_count", lambda _: Int64, takes_opaque=True)
def _null_count(group: AggregateContext, x: Operand) -> Operand:
    return _counted(group, values.negation(x.valid))


@aggregate_function("any", lambda dtype: Boolean if dtype == Boolean else None)
def _any(group: AggregateContext, x: Operand) -> Operand:
    return boolean(group.has_rows(x.is_true))


@aggregate_function("all", lambda dtype: Boolean if dtype == Boolean else None)
def _all(group: AggregateContext, x: Operand) -> Operand:
    return boolean(values.negation(group.has_rows(x.is_false)))


def _exact_total(group: AggregateContext, x: Operand) -> tuple[Value, Value | None]:
    """The sum, and a float estimate of it if it could have wrapped around.

    Wide values are cut into limbs so short that no limb's sum can overflow. That needs no carry,
    and gives the same total in any order.
    """
    bounds = total_bounds(x, group.row_limit)
    if bounds.within(INT64.limits):
        return group.accumulate("add", convert(x.value, INT64), x.valid), None
    bits = 63 - group.row_limit.bit_length()
    shifts = range(0, x.range.magnitude.bit_length(), bits)
    total, estimate = values.zero(INT128), values.zero(FLOAT64)
    for shift in shifts:
        limb = convert(binary(">>", x.value, Constant(INT32, shift)), INT64)
        if shift != shifts[-1]:
            limb = binary("&", limb, Constant(INT64, (1 << bits) - 1))
        part = group.accumulate("add", limb, x.valid)
        total = binary("+", total, binary("<<", convert(part, INT128), Constant(INT32, shift)))
        estimate = binary("+", estimate, binary("*", part, Constant(FLOAT64, 2.0**shift)))
    return total, None if bounds.within(INT128.limits) else estimate


def _exceeds(value: Value, limit: Value) -> Value:
    negated = apply("negate", FLOAT64, value)
    return values.any_of(compare(">", value, limit), compare(">", negated, limit))


def _float_total(group: AggregateContext, x: Operand) -> Value:
    return group.accumulate("add", as_float64(x), x.valid)


def _shrunk_total(group: AggregateContext, x: Operand) -> Value:
    return group.accumulate("add", shrunk(x.value), x.valid)


def _may_overflow(group: AggregateContext, x: Operand) -> bool:
    """Whether a sum of `x` needs a second one, of shrunk values. If not, that is a guess.

    Testing the totals costs the rows nothing. But a NaN in the data fails that test too, so the
    next attempt tests the values, which is still cheaper than a second sum.
    """
    if group.was_wrong(_FINITE_TOTALS):
        return has_huge_values(group, x)
    if x.dtype == Float64:
        is_lost = values.negation(is_finite(_float_total(group, x)))
        group.guess_of_result(_FINITE_TOTALS, wrong_if=is_lost)
    return False


@aggregate_function("shrunk_sum", lambda _: Float64)
def _shrunk_sum(group: AggregateContext, x: Operand) -> Operand:
    """What a part of a group gives beside its sum, in case that or the merged one overflows."""
    if _may_overflow(group, x):
        return Operand(Float64, _shrunk_total(group, x))
    return Operand(Float64, shrunk(_float_total(group, x)))


@aggregate_function("sum", sum_type, can_raise=DataType.is_exact)
def _sum(group: AggregateContext, x: Operand) -> Operand:
    if isinstance(x.dtype, Float):
        total = _float_total(group, x)
        if _may_overflow(group, x):
            total = restored_sum(total, _shrunk_total(group, x))
        return float_result(group, total)
    total, estimate = _exact_total(group, x)
    if estimate is not None:
        group.fail_if(_exceeds(estimate, _NEAR_INT128), f"the total overflows {group.dtype}")
    return fit(group, total, total_bounds(x, group.row_limit).clamped(INT128.limits))


def _float_mean(group: AggregateContext, x: Operand) -> Value:
    count = group.count(x.valid)
    mean = binary("/", _float_total(group, x), count)
    if _may_overflow(group, x):
        return restored_mean(mean, binary("/", _shrunk_total(group, x), count))
    return mean


@aggregate_function("mean", average_type)
def _mean(group: AggregateContext, x: Operand) -> Operand:
    if isinstance(x.dtype, Float):
        return float_result(group, _float_mean(group, x), group.has_rows(x.valid))
    whole, estimate = _exact_total(group, x)
    bounds = total_bounds(x, group.row_limit).clamped(INT128.limits)
    total = as_float64(exact(Decimal(scale=x.dtype.scale), whole, bounds))
    if estimate is not None:
        unit = Constant(FLOAT64, 10.0**x.dtype.scale)
        total = select(_exceeds(estimate, _NEAR_INT128), binary("/", estimate, unit), total)
    mean = binary("/", total, group.count(x.valid))
    return average(group, x, mean, group.has_rows(x.valid))


def checked_product(ctx: CallContext, wrapped: Value, estimate: Value) -> Operand:
    """A product from its low 64 bits and a float estimate, which tells whether they are all of it.

    A zero after an overflow makes the estimate NaN, which passes, and the product is indeed zero.
    """
    if ctx.dtype == UInt64:
        wrapped = apply(kernels.sort.normalized_keys.unsigned, INT128, wrapped)
    result = exact(ctx.dtype, wrapped, ctx.dtype.limits)
    error = binary("-", estimate, as_float64(result))
    overflows, about = _exceeds(error, Constant(FLOAT64, 2.0**62)), Operand(Float64, estimate)
    problem = f"the product overflows {ctx.dtype}"
    ctx.fail_if(overflows, problem, shown=[about], noun="approximate value")
    return result


@aggregate_function("product", product_type, can_raise=DataType.is_exact)
def _product(group: AggregateContext, x: Operand) -> Operand:
    estimate = group.accumulate("multiply", as_float64(x), x.valid)
    if isinstance(x.dtype, Float):
        return float_result(group, estimate)
    wrapped = group.accumulate("multiply", convert(x.value, INT64), x.valid)
    return checked_product(group, wrapped, estimate)


@aggregate_function("wrapped_product", lambda _: Int64)
def _wrapped_product(group: AggregateContext, x: Operand) -> Operand:
    """The low 64 bits, which parts of a group can multiply out separately."""
    wrapped = group.accumulate("multiply", convert(x.value, INT64), x.valid)
    return exact(Int64, wrapped, Int64.limits)


@scalar_function("checked_product", returning_option(0), can_raise=lambda _: True)
def _checked_product(ctx: CallContext, wrapped: Operand, estimate: Operand) -> Operand:
    return checked_product(ctx, convert(wrapped.value, INT64), estimate.value)


@scalar_function("mean_of_total", returning_option(1))
def _mean_of_total(ctx: CallContext, total: Operand, count: Operand) -> Operand:
    """The options are the type of the values that were summed, and the type of their mean."""
    mean = binary("/", as_float64(total), as_float64(count))
    has_rows = compare(">", count.value, values.zero(INT32))
    return average(ctx, replace(total, dtype=ctx.options[0]), mean, has_rows)
