"""Exponentially weighted means and variances.

Each row has a weight, and a decay factor that it applies to every earlier weight. Such pairs merge
associatively, so each function is one prefix scan.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

from planner.functions.aggregates.sums import real_type
from planner.functions.checked_int import as_int
from planner.functions.scalar.casts import float_result
from planner.functions.scaling import NO_UNIT, scales_moments, windowed_mean
from planner.functions.windows.ewm_decomposition import decomposed
from planner.functions.windows.frames import Fields
from planner.functions.windows.registry import WindowContext, WindowFunction, of_one
from planner.functions.windows.rolling import dispersion, lone_moments
from planner.ir.machine import FLOAT64, INT64
from planner.ir.types import Float64
from planner.physical import values
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand, read
from planner.physical.values import (
    YES,
    Argument,
    Constant,
    Value,
    all_of,
    apply,
    binary,
    compare,
    convert,
    negation,
    select,
)

_merge_states = kernels.window.merge_states
_ZERO, _ONE = values.zero(FLOAT64), Constant(FLOAT64, 1.0)
_NO_ROWS, _ONE_ROW = values.zero(INT64), Constant(INT64, 1)


class Weighting(NamedTuple):
    alpha: float
    adjust: bool
    min_samples: int
    ignore_nulls: bool
    bias: bool


class TimeWeighting(NamedTuple):
    half_life: float
    """In the ticks of the time, by which the rows are sorted."""


class StateOptions(NamedTuple):
    operator: DeviceFunction
    identity: tuple[float, ...]
    field: int


def _previous(ctx: WindowContext, valid: Value) -> tuple[Value, Value]:
    """For a valid row, the place of the one before it in its group, and whether there is one."""
    if valid == YES:
        return binary("-", ctx.place, _ONE_ROW), negation(ctx.starts_group)
    mark = binary("+", ctx.place, _ONE_ROW)
    _, before = ctx.running(_merge_states.last_two, (mark, _NO_ROWS), (_NO_ROWS, _NO_ROWS), valid)
    return binary("-", before, _ONE_ROW), compare("!=", before, _NO_ROWS)


def _factor_and_weight(ctx: WindowContext[Weighting], x: Operand) -> tuple[Value, Value]:
    """The factor serves null rows too, which have no weight."""
    weighting = ctx.options
    alpha, factor = Argument(FLOAT64, weighting.alpha), Argument(FLOAT64, 1 - weighting.alpha)
    if weighting.adjust:
        return select(x.valid, factor, _ONE) if weighting.ignore_nulls else factor, _ONE
    previous, has_previous = _previous(ctx, x.valid)
    kept: Value = factor
    weight: Value = alpha
    if x.valid != YES and not weighting.ignore_nulls:
        # Across nulls the past decays further, and the two weights are then scaled to sum to one.
        gap = binary("-", ctx.place, previous)
        skips = all_of(x.valid, has_previous, compare(">", gap, _ONE_ROW))
        decayed = apply(
            kernels.numeric.maths.pow, FLOAT64, factor, convert(gap, FLOAT64), when=skips
        )
        total = binary("+", decayed, alpha)
        kept = select(skips, binary("/", decayed, total), factor)
        weight = select(skips, binary("/", alpha, total), alpha)
    return select(x.valid, kept, _ONE), select(has_previous, weight, _ONE)


def _decayed(
    ctx: WindowContext, operator: DeviceFunction, factor: Value, terms: Fields, valid: Value
) -> Fields:
    state = factor, *(select(valid, term, _ZERO) for term in terms)
    return ctx.running(operator, state, (_ONE, *[_ZERO] * len(terms)))[1:]


def _mean(ctx: WindowContext, x: Operand, factor: Value, weight: Value, valid: Value) -> Value:
    def mean_of(value: Value) -> Value:
        terms = weight, binary("*", weight, value)
        total_weight, total = _decayed(ctx, _merge_states.ewm_mean, factor, terms, valid)
        return binary("/", total, total_weight)

    return windowed_mean(ctx, x, mean_of)


def _has_enough(ctx: WindowContext[Weighting], x: Operand) -> Value:
    fewest = ctx.options.min_samples
    if fewest <= 1:
        return YES
    if x.valid == YES:
        return compare(">=", binary("-", ctx.place, ctx.first), values.integer(fewest - 1))
    count = ctx.running(kernels.scan.operators.add, _ONE_ROW, _NO_ROWS, x.valid)
    return compare(">=", count, values.integer(fewest))


def _by_rows(statistic: str) -> WindowFunction:
    return WindowFunction(
        f"ewm_{statistic}",
        of_one(real_type),
        options=Weighting,
        streams=lambda _: True,
        propagates_nulls=True,
        decompose=partial(decomposed, statistic),
    )


@_by_rows("mean")
def _ewm_mean(ctx: WindowContext, x: Operand) -> Operand:
    mean = _mean(ctx, x, *_factor_and_weight(ctx, x), x.valid)
    return float_result(ctx, mean, _has_enough(ctx, x))


@_by_rows("var")
def _ewm_var(ctx: WindowContext[Weighting], x: Operand, *, as_deviation: bool = False) -> Operand:
    factor, weight = _factor_and_weight(ctx, x)
    terms = _ZERO, weight, *lone_moments(x)
    if scales_moments(ctx, x.valid, x):
        state = _decayed(ctx, _merge_states.scaled_ewm_moments, factor, (*terms, _ZERO), x.valid)
    else:
        state = *_decayed(ctx, _merge_states.ewm_moments, factor, terms, x.valid), NO_UNIT
    pairs, weight, _, total, squares, unit = state
    spread = apply(kernels.aggregate.moments.sum_squares, FLOAT64, weight, total, total, squares)
    variance, valid = binary("/", spread, weight), _has_enough(ctx, x)
    if not ctx.options.bias:
        variance = binary("/", binary("*", spread, weight), pairs)
        valid = all_of(valid, compare(">", pairs, _ZERO))
    return float_result(ctx, dispersion(variance, unit, as_deviation=as_deviation), valid)


_by_rows("std")(partial(_ewm_var, as_deviation=True))


@WindowFunction(
    "ewm_mean_by",
    of_one(real_type),
    options=TimeWeighting,
    propagates_nulls=True,
    decompose=partial(decomposed, "mean"),
)
def _ewm_mean_by(ctx: WindowContext[TimeWeighting], x: Operand, by: Operand) -> Operand:
    valid, (times,) = all_of(x.valid, by.valid), ctx.materialize(by)
    previous, has_previous = _previous(ctx, valid)
    elapsed = as_int(by) - as_int(read(times, previous, has_previous))
    rate = Argument(FLOAT64, -math.log(2) / ctx.options.half_life)
    factor = apply(kernels.numeric.maths.exp, FLOAT64, binary("*", elapsed.as_float(), rate))
    weight = select(has_previous, binary("-", _ONE, factor), _ONE)
    factor = select(all_of(valid, has_previous), factor, _ONE)
    return float_result(ctx, _mean(ctx, x, factor, weight, valid))


@WindowFunction(
    "merged_state",
    of_one(lambda _: Float64),
    options=StateOptions,
    streams=lambda _: True,
    carry=lambda _: "forward",
)
def _merged_state(ctx: WindowContext[StateOptions], *fields: Operand) -> Operand:
    """One field of a scan whose state is its arguments, so that a result can stand for its rows."""
    operator, identity, index = ctx.options
    terms = tuple(field.value for field in fields)
    nothing = tuple(Constant(FLOAT64, each) for each in identity)
    valid = all_of(*(field.valid for field in fields))
    return Operand(Float64, ctx.running(operator, terms, nothing, valid)[index])
