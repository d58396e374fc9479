"""Reductions over each row's frame, for rolling windows and for SQL's ROWS and RANGE alike."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from planner.functions.aggregates.order_statistics import interpolated, quantile_ranks
from planner.functions.aggregates.registry import AggregateFunction, ResultType, checked_type
from planner.functions.aggregates.sums import (
    as_real,
    average,
    average_type,
    real_type,
    row_count,
    sum_type,
    total_as_float,
    total_bounds,
)
from planner.functions.checked_int import CheckedInt, checked, is_huge
from planner.functions.registry import Typed
from planner.functions.scalar.casts import as_float64, float_result
from planner.functions.scaling import NO_UNIT, scales_moments, unscaled, windowed_mean, windowed_sum
from planner.functions.windows.expanding import Expanding
from planner.functions.windows.frame_quantiles import in_frame_order
from planner.functions.windows.frames import Fields, Frames, WindowFrame
from planner.functions.windows.registry import WindowContext, WindowFunction, window_call
from planner.ir.expr import Expr
from planner.ir.machine import FLOAT64, INT64, INT128, TEXT
from planner.ir.types import Float, Float64, Int64
from planner.physical import values
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import (
    YES,
    Constant,
    Value,
    all_of,
    apply,
    binary,
    compare,
    convert,
    integer,
    select,
)

_merge_states = kernels.window.merge_states
_operators = kernels.scan.operators
_ZERO = values.zero(FLOAT64)


class RollingOptions(NamedTuple):
    frame: WindowFrame
    min_samples: int
    needs_order_value: bool
    reduction: Any
    """The options of the aggregate of the same name."""
    label: str | None


def framed(
    name: str,
    *inputs: Expr,
    frame: WindowFrame,
    by: Expr | None = None,
    min_samples: int = 1,
    options: tuple[Any, ...] = (),
    needs_order_value: bool = False,
    label: str | None = None,
) -> Expr:
    """The reduction `name` of `inputs` over each row's frame, as a window function.

    The names, with their options, are sum, count, mean, var [ddof], std [ddof], cov [ddof], corr,
    median, quantile and discrete_quantile [fraction, interpolation], min and max, where NaN
    wins, and least, the minimum in which NaN loses as it does in SQL. All but count skip nulls, and
    are null for a frame with fewer than `min_samples` values. Sums of integers and decimals are
    exact.

    If the frame has an `order`, then `by` is the order value: a number, a date, a time or a
    Boolean. The window around this call must sort by it first, in that direction. With
    `needs_order_value`, the result is null where `by` is.

        week = WindowFrame(Offset(-6), Offset(0), Direction())
        Window(keys, ((day, Direction()),)).around(framed("sum", x, frame=week, by=day))
    """
    assert (by is None) == (frame.order is None)
    reduction = options and AggregateFunction.named(name).options(*options)
    settings = RollingOptions(frame, min_samples, needs_order_value, reduction, label)
    return window_call(f"rolling_{name}", *inputs, *([] if by is None else [by]), options=settings)


@dataclass(frozen=True)
class _Rolling:
    ctx: WindowContext[RollingOptions]
    frames: Frames
    has_frame: Value
    options: Any

    def has_enough(self, count: Value, at_least: int = 1) -> Value:
        fewest = integer(max(self.ctx.options.min_samples, at_least))
        return all_of(self.has_frame, compare(">=", count, fewest))

    def add(self, term: Value, when: Value) -> Value:
        return self.frames.reduce(_operators.add, (term,), (values.zero(term.machine),), when)[0]


_Lowering = Callable[..., Operand]


def _reduction(
    name: str,
    result_type: ResultType,
    expanding: Callable[[Expanding], Expr | None] = lambda _: None,
    **facts: Any,
) -> Callable[[_Lowering], _Lowering]:
    def signature(label: str, args: tuple[Expr, ...], options: RollingOptions) -> Typed:
        inputs = args[:-1] if options.frame.order else args
        dtypes = {checked_type(label, x, result_type) for x in inputs}
        return args, dtypes.pop() if len(dtypes) == 1 else Float64

    def register(reduce: _Lowering) -> _Lowering:
        @WindowFunction(
            f"rolling_{name}",
            signature,
            options=RollingOptions,
            frame=lambda node: node.options.frame,
            decompose=lambda node: expanding(frame) if (frame := Expanding.of(node)) else None,
            **facts,
        )
        def lower(ctx: WindowContext[RollingOptions], *operands: Operand) -> Operand:
            options = ctx.options
            inputs, by = (operands[:-1], operands[-1]) if options.frame.order else (operands, None)
            has_frame = by.valid if by and options.needs_order_value else YES
            frames = Frames(ctx, options.frame, by)
            return reduce(_Rolling(ctx, frames, has_frame, options.reduction), *inputs)

        return reduce

    return register


@_reduction("count", lambda _: Int64, Expanding.count, reads_codes=True)
def _count(window: _Rolling, x: Operand) -> Operand:
    return row_count(window.ctx, window.frames.count(x.valid))


def _exact_total(window: _Rolling, x: Operand) -> tuple[CheckedInt, Value]:
    """The sum, and a float estimate of it for where it has wrapped around."""
    limit = window.ctx.row_limit
    bounds = total_bounds(x, min(window.frames.width or limit, limit))
    machine = INT64 if bounds.within(INT64.limits) else INT128
    total = window.add(convert(x.value, machine), x.valid)
    if bounds.within(machine.limits):
        return CheckedInt(total, bounds), _ZERO
    estimate = window.add(CheckedInt(x.value, x.range).as_float(), x.valid)
    return CheckedInt(total, bounds.clamped(machine.limits), is_huge(estimate)), estimate


@_reduction(
    "sum",
    sum_type,
    Expanding.sum,
    can_raise=lambda node: node.dtype.is_exact(),
    label=lambda node: node.options.label or "rolling_sum",
)
def _sum(window: _Rolling, x: Operand) -> Operand:
    valid = window.has_enough(window.frames.count(x.valid), at_least=0)
    if isinstance(x.dtype, Float):
        summed = windowed_sum(window.ctx, x, lambda v: window.add(v, x.valid))
        return float_result(window.ctx, summed, valid)
    total, _ = _exact_total(window, x)
    in_full = Operand(window.ctx.dtype, total.value, bounds=total.bounds)
    shown = in_full if total.overflowed == values.NO else x
    return checked(window.ctx, total, where=valid, shown=[shown])


@_reduction("mean", average_type, Expanding.mean, label="rolling_mean")
def _mean(window: _Rolling, x: Operand) -> Operand:
    count = window.frames.count(x.valid)
    if isinstance(x.dtype, Float):
        mean = windowed_mean(window.ctx, x, lambda v: binary("/", window.add(v, x.valid), count))
    else:
        mean = binary("/", total_as_float(*_exact_total(window, x), x.dtype.scale), count)
    return average(window.ctx, x, mean, window.has_enough(count))


def _define_extreme(name: str, operator: DeviceFunction, nothing: float) -> None:
    """`nothing` is the operator's identity among floats."""
    is_largest = nothing < 0
    expanding = partial(Expanding.extreme, is_largest=is_largest, nan_wins=not math.isnan(nothing))

    @_reduction(name, lambda dtype: dtype, expanding, reads_codes=True)
    def reduce(window: _Rolling, x: Operand) -> Operand:
        frames = window.frames
        valid = window.has_enough(count := frames.count(x.valid))
        if x.value.machine == TEXT:
            rank = binary("-", count, Constant(INT64, 1)) if is_largest else values.zero(INT64)
            return in_frame_order(frames, x)(rank, valid)
        if isinstance(x.dtype, Float):
            identity: Value = Constant(FLOAT64, nothing)
            (extreme,) = frames.reduce(operator, (convert(x.value, FLOAT64),), (identity,), x.valid)
            return Operand(x.dtype, convert(extreme, x.value.machine), valid, template=x.template)
        machine = values.machine_for(x.range)
        identity = integer(x.range.low if is_largest else x.range.high, machine)
        (extreme,) = frames.reduce(operator, (convert(x.value, machine),), (identity,), x.valid)
        return replace(exact(x.dtype, extreme, x.range, valid), codes=x.codes, template=x.template)


_define_extreme("min", _merge_states.smaller_or_nan, math.inf)
_define_extreme("max", _merge_states.larger_or_nan, -math.inf)
_define_extreme("least", _operators.smaller, math.nan)


def lone_moments(x: Operand) -> Fields:
    """The moment state of a single value: its pivot and sums, which are NaN if it is not finite."""
    value = as_float64(x)
    distance = binary("-", value, value)
    return value, distance, distance


_MERGE_MOMENTS: dict[int, tuple[DeviceFunction, DeviceFunction]] = {
    1: (_merge_states.moments, _merge_states.scaled_moments),
    2: (_merge_states.paired_moments, _merge_states.scaled_paired_moments),
}
"""The plain and the scaled operator, by the number of inputs."""


def _pooled(window: _Rolling, terms: Fields, *inputs: Operand) -> tuple[Fields, Fields]:
    """The count and the merged terms, and the unit of each input."""
    terms, when = (Constant(FLOAT64, 1.0), *terms), all_of(*(x.valid for x in inputs))
    plain, scaled = _MERGE_MOMENTS[len(inputs)]
    if not scales_moments(window.ctx, when, *inputs):
        pooled = window.frames.reduce(plain, terms, (_ZERO,) * len(terms), when)
        return pooled, (NO_UNIT,) * len(inputs)
    state = *terms, *[_ZERO] * len(inputs)
    pooled = window.frames.reduce(scaled, state, (_ZERO,) * len(state), when)
    return pooled[: len(terms)], pooled[len(terms) :]


def dispersion(variance: Value, unit: Value, *, as_deviation: bool) -> Value:
    """The variance or standard deviation, from a variance in the square of `unit`."""
    if as_deviation:
        return unscaled(apply(kernels.numeric.maths.sqrt, FLOAT64, variance), unit)
    return unscaled(variance, unit, unit)


@_reduction("var", real_type, Expanding.variance)
def _variance(window: _Rolling, x: Operand, *, as_deviation: bool = False) -> Operand:
    (count, _, total, squares), (unit,) = _pooled(window, lone_moments(x), x)
    ddof = window.options.ddof
    spread = apply(kernels.aggregate.moments.sum_squares, FLOAT64, count, total, total, squares)
    variance = binary("/", spread, binary("-", count, integer(ddof)))
    valid = window.has_enough(count, ddof + 1)
    return float_result(window.ctx, dispersion(variance, unit, as_deviation=as_deviation), valid)


@_reduction("std", real_type, partial(Expanding.variance, as_deviation=True))
def _std(window: _Rolling, x: Operand) -> Operand:
    return _variance(window, x, as_deviation=True)


def _scatters(window: _Rolling, x: Operand, y: Operand) -> tuple[Fields, Fields]:
    """The count of pairs and the centred sums of x * y, x * x and y * y; and the two units."""
    own, other = lone_moments(x), lone_moments(y)
    terms = *own, *other, binary("*", own[1], other[1])
    pooled, units = _pooled(window, terms, x, y)
    count, _, x_total, xx, _, y_total, yy, xy = pooled
    sums = (
        count,
        apply(kernels.aggregate.moments.co_moment, FLOAT64, count, x_total, y_total, xy),
        apply(kernels.aggregate.moments.sum_squares, FLOAT64, count, x_total, x_total, xx),
        apply(kernels.aggregate.moments.sum_squares, FLOAT64, count, y_total, y_total, yy),
    )
    return sums, units


@_reduction("cov", real_type)
def _cov(window: _Rolling, x: Operand, y: Operand) -> Operand:
    ((count, scatter, _, _), units), ddof = _scatters(window, x, y), window.options.ddof
    covariance = unscaled(binary("/", scatter, binary("-", count, integer(ddof))), *units)
    return float_result(window.ctx, covariance, window.has_enough(count, ddof + 1))


@_reduction("corr", real_type)
def _corr(window: _Rolling, x: Operand, y: Operand) -> Operand:
    (count, *sums), _ = _scatters(window, x, y)
    correlation = apply(kernels.aggregate.moments.correlation, FLOAT64, *sums)
    return float_result(window.ctx, correlation, window.has_enough(count, 2))


@_reduction("median", average_type)
@_reduction("quantile", average_type)
def _quantile(window: _Rolling, x: Operand) -> Operand:
    valid = window.has_enough(count := window.frames.count(x.valid))
    value_of_rank = in_frame_order(window.frames, x)
    place, low, high = quantile_ranks(count, *window.options)
    is_between = all_of(valid, compare("!=", low, high))
    below, above = as_real(value_of_rank(low, valid)), as_real(value_of_rank(high, is_between))
    value = interpolated(below, select(is_between, above, below), place)
    return average(window.ctx, x, value, valid)


@_reduction("discrete_quantile", lambda dtype: dtype, reads_codes=True)
def _discrete_quantile(window: _Rolling, x: Operand) -> Operand:
    valid = window.has_enough(count := window.frames.count(x.valid))
    _, rank, _ = quantile_ranks(count, *window.options)
    return in_frame_order(window.frames, x)(rank, valid)
