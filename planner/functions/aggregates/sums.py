"""Counts, sums, products and means."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from planner.functions.aggregates.registry import (
    AggregateContext,
    AggregateFunction,
    Partial,
    aggregate,
    with_filter_of,
)
from planner.functions.checked_int import CheckedInt
from planner.functions.literals import literal
from planner.functions.registry import (
    CallContext,
    ResultOptions,
    ScalarFunction,
    as_requested,
    call,
)
from planner.functions.scalar.casts import as_float64, cast, float_result
from planner.functions.scalar.numeric.arithmetic import fit
from planner.functions.scaling import (
    has_huge_values,
    is_finite,
    restored_mean,
    restored_sum,
    shrunk,
)
from planner.functions.windows.registry import WindowContext, window_call
from planner.ir.expr import Aggregate, Expr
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
from planner.physical.values import (
    NO,
    YES,
    Constant,
    Value,
    apply,
    binary,
    compare,
    convert,
    select,
)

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
    """A float64 that lies among the values of `x`, as the call's result type."""
    if not ctx.dtype.is_temporal():
        return float_result(ctx, value, valid)
    if x.dtype == Date:
        value = binary("*", value, Constant(FLOAT64, _MICROSECONDS_A_DAY))
    ticks = apply(kernels.numeric.rounding.saturating_int64, INT64, value)
    return exact(ctx.dtype, ticks, ctx.dtype.limits, valid)


def total_bounds(x: Operand, rows: int) -> Bounds:
    return Bounds(min(0, x.range.low * rows), max(0, x.range.high * rows))


def row_count(ctx: AggregateContext | WindowContext, count: Value) -> Operand:
    return exact(Int64, count, Bounds(0, ctx.row_limit))


_counting = partial(
    AggregateFunction, result_type=lambda _: Int64, takes_opaque=True, yields="count", rollup="sum"
)


@_counting("len", skips_nulls=False, rolling="count")
def _len(ctx: AggregateContext, *_: Operand) -> Operand:
    return row_count(ctx, ctx.count(YES))


@_counting("count", rolling="count")
def _count(ctx: AggregateContext, x: Operand) -> Operand:
    return row_count(ctx, ctx.count(x.valid))


@_counting("null_count", skips_nulls=False)
def _null_count(ctx: AggregateContext, x: Operand) -> Operand:
    return row_count(ctx, ctx.count(values.negation(x.valid)))


def _boolean_type(dtype: DataType) -> DataType | None:
    return Boolean if dtype == Boolean else None


@AggregateFunction("any", _boolean_type, rollup="any", rolling="max")
def _any(ctx: AggregateContext, x: Operand) -> Operand:
    return boolean(ctx.has_rows(x.is_true))


@AggregateFunction("all", _boolean_type, rollup="all", rolling="least")
def _all(ctx: AggregateContext, x: Operand) -> Operand:
    return boolean(values.negation(ctx.has_rows(x.is_false)))


def _exact_total(ctx: AggregateContext, x: Operand) -> tuple[CheckedInt, Value]:
    """The sum, and a float estimate of it for where it has wrapped around.

    Wide values are split into limbs so short that no limb's sum can overflow. That needs no carry,
    and gives the same total in any order.
    """
    bounds = total_bounds(x, ctx.row_limit)
    if bounds.within(INT64.limits):
        total = ctx.accumulate("add", convert(x.value, INT64), x.valid)
        return CheckedInt(total, bounds), values.zero(FLOAT64)
    bits = 63 - ctx.row_limit.bit_length()
    shifts = range(0, x.range.magnitude.bit_length(), bits)
    total, estimate = values.zero(INT128), values.zero(FLOAT64)
    for shift in shifts:
        limb = convert(binary(">>", x.value, Constant(INT32, shift)), INT64)
        if shift != shifts[-1]:
            limb = binary("&", limb, Constant(INT64, (1 << bits) - 1))
        part = ctx.accumulate("add", limb, x.valid)
        total = binary("+", total, binary("<<", convert(part, INT128), Constant(INT32, shift)))
        estimate = binary("+", estimate, binary("*", part, Constant(FLOAT64, 2.0**shift)))
    wrapped = NO if bounds.within(INT128.limits) else _exceeds(estimate, _NEAR_INT128)
    return CheckedInt(total, bounds.clamped(INT128.limits), wrapped), estimate


def _exceeds(value: Value, limit: Value) -> Value:
    negated = apply("negate", FLOAT64, value)
    return values.any_of(compare(">", value, limit), compare(">", negated, limit))


def _float_total(ctx: AggregateContext, x: Operand) -> Value:
    return ctx.accumulate("add", as_float64(x), x.valid)


def _shrunk_total(ctx: AggregateContext, x: Operand) -> Value:
    return ctx.accumulate("add", shrunk(x.value), x.valid)


def _may_overflow(ctx: AggregateContext, x: Operand) -> bool:
    """Whether a sum of `x` needs a second one, of shrunk values. If not, that is a guess.

    Testing the totals costs the rows nothing. But a NaN in the data fails that test too, so the
    next attempt tests the values, which is still cheaper than a second sum.
    """
    if ctx.was_wrong(_FINITE_TOTALS):
        return has_huge_values(ctx, x)
    if x.dtype == Float64:
        is_lost = values.negation(is_finite(_float_total(ctx, x)))
        ctx.guess_of_result(_FINITE_TOTALS, wrong_if=is_lost)
    return False


@AggregateFunction("shrunk_sum", lambda _: Float64)
def _shrunk_sum(ctx: AggregateContext, x: Operand) -> Operand:
    """A partition's scaled-down sum: the fallback if its sum, or the merged one, overflows."""
    if _may_overflow(ctx, x):
        return Operand(Float64, _shrunk_total(ctx, x))
    return Operand(Float64, shrunk(_float_total(ctx, x)))


def widened(x: Expr) -> Expr:
    """In a type in which a partial sum neither overflows nor rounds where the total would not."""
    if isinstance(x.dtype, Float):
        return cast(x, Float64)
    if isinstance(x.dtype, Decimal):
        return x
    return cast(cast(x, Int64) if x.dtype.is_temporal() else x, Decimal())


def narrowed(total: Expr, dtype: DataType) -> Expr:
    """A sum of `widened` values, in the type that the sum was declared with."""
    return cast(cast(total, Int64) if dtype.is_temporal() else total, dtype)


def _merged_total(node: Aggregate, partial: Partial, function: str) -> Expr:
    return aggregate("sum", partial(with_filter_of(node, function, widened(node.inputs[0]))))


def _merge_sum(node: Aggregate, partial: Partial) -> Expr:
    total = _merged_total(node, partial, "sum")
    if node.inputs[0].dtype == Float64:
        return call("restored_sum", total, _merged_total(node, partial, "shrunk_sum"))
    return narrowed(total, node.dtype)


@AggregateFunction(
    "sum",
    sum_type,
    can_raise=DataType.is_exact,
    label="sum",
    yields="total",
    rollup="sum",
    merge=_merge_sum,
    rolling="sum",
)
def _sum(ctx: AggregateContext, x: Operand) -> Operand:
    if isinstance(x.dtype, Float):
        total = _float_total(ctx, x)
        if _may_overflow(ctx, x):
            total = restored_sum(total, _shrunk_total(ctx, x))
        return float_result(ctx, total)
    digits, _ = _exact_total(ctx, x)
    ctx.fail_if(digits.overflowed, f"the total overflows {ctx.dtype}")
    return fit(ctx, digits.value, digits.bounds)


def total_as_float(digits: CheckedInt, estimate: Value, scale: int) -> Value:
    """An exact total as a float64, or its estimate where it has wrapped around."""
    total = as_float64(exact(Decimal(scale=scale), digits.value, digits.bounds))
    return select(digits.overflowed, binary("/", estimate, Constant(FLOAT64, 10.0**scale)), total)


def _merge_mean(node: Aggregate, partial: Partial) -> Expr:
    (x,) = node.inputs
    count = aggregate("sum", partial(with_filter_of(node, "count", x)))

    def mean_by(function: str) -> Expr:
        total = _merged_total(node, partial, function)
        return call("mean_of_total", total, count, options=MeanOptions(x.dtype, node.dtype))

    if x.dtype == Float64:
        return call("restored_mean", mean_by("sum"), mean_by("shrunk_sum"))
    return mean_by("sum")


@AggregateFunction("mean", average_type, merge=_merge_mean, rolling="mean")
def _mean(ctx: AggregateContext, x: Operand) -> Operand:
    if isinstance(x.dtype, Float):
        count = ctx.count(x.valid)
        mean = binary("/", _float_total(ctx, x), count)
        if _may_overflow(ctx, x):
            mean = restored_mean(mean, binary("/", _shrunk_total(ctx, x), count))
    else:
        total = total_as_float(*_exact_total(ctx, x), x.dtype.scale)
        mean = binary("/", total, ctx.count(x.valid))
    return average(ctx, x, mean, ctx.has_rows(x.valid))


def checked_product(ctx: CallContext, wrapped: Value, estimate: Value) -> Operand:
    """A product from its low 64 bits and a float estimate, which tells whether they are all of it.

    A zero after an overflow makes the estimate NaN, which passes, and the product is indeed zero.
    """
    if ctx.dtype == UInt64:
        wrapped = apply(kernels.numeric.int128.zero_extend, INT128, wrapped)
    result = exact(ctx.dtype, wrapped, ctx.dtype.limits)
    error = binary("-", estimate, as_float64(result))
    overflows, about = _exceeds(error, Constant(FLOAT64, 2.0**62)), Operand(Float64, estimate)
    problem = f"the product overflows {ctx.dtype}"
    ctx.fail_if(overflows, problem, shown=[about], noun="approximate value")
    return result


def _merge_product(node: Aggregate, partial: Partial) -> Expr:
    (x,) = node.inputs
    estimate = aggregate("product", partial(with_filter_of(node, "product", cast(x, Float64))))
    if isinstance(x.dtype, Float):
        return cast(estimate, node.dtype)
    # One partition's product may overflow, and yet be cancelled by a zero in another.
    wrapped = aggregate("wrapped_product", partial(with_filter_of(node, "wrapped_product", x)))
    return call("checked_product", wrapped, estimate, options=ResultOptions(node.dtype))


@AggregateFunction(
    "product",
    product_type,
    can_raise=DataType.is_exact,
    label="product",
    merge=_merge_product,
    running=lambda x: window_call("cum_prod", call("coalesce", x, literal(1))),
)
def _product(ctx: AggregateContext, x: Operand) -> Operand:
    estimate = ctx.accumulate("multiply", as_float64(x), x.valid)
    if isinstance(x.dtype, Float):
        return float_result(ctx, estimate)
    return checked_product(ctx, _wrapped_product(ctx, x).value, estimate)


@AggregateFunction("wrapped_product", lambda _: Int64)
def _wrapped_product(ctx: AggregateContext, x: Operand) -> Operand:
    """The low 64 bits, which merge across partitions by multiplication."""
    wrapped = ctx.accumulate("multiply", convert(x.value, INT64), x.valid)
    return exact(Int64, wrapped, Int64.limits)


@ScalarFunction(
    "checked_product",
    as_requested,
    options=ResultOptions,
    can_raise=lambda _: True,
    label="product",
)
def _checked_product(ctx: CallContext, wrapped: Operand, estimate: Operand) -> Operand:
    return checked_product(ctx, convert(wrapped.value, INT64), estimate.value)


class MeanOptions(NamedTuple):
    summed: DataType
    dtype: DataType


@ScalarFunction("mean_of_total", as_requested, options=MeanOptions)
def _mean_of_total(ctx: CallContext[MeanOptions], total: Operand, count: Operand) -> Operand:
    mean = binary("/", as_float64(total), as_float64(count))
    has_rows = compare(">", count.value, values.zero(INT32))
    return average(ctx, replace(total, dtype=ctx.options.summed), mean, has_rows)
