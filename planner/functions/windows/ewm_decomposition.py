"""Exponentially weighted functions, decomposed into scans whose states are columns.

Such a state can be carried from one partition to the next.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from planner.functions.literals import literal
from planner.functions.registry import call
from planner.functions.scalar.casts import cast
from planner.functions.scalar.logic import case
from planner.functions.scaling import finite_mean
from planner.functions.windows.registry import window_call
from planner.ir.expr import Expr, RowIndex, WindowCall
from planner.ir.types import Float64, Int64
from planner.physical.device import DeviceFunction, kernels

if TYPE_CHECKING:
    from planner.functions.windows.ewm import Weighting

_merge_states = kernels.window.merge_states
_ZERO, _ONE = literal(0.0, Float64), literal(1.0, Float64)

_times, _over, _minus = (partial(call, name) for name in ("mul", "truediv", "sub"))


def merged_state(
    operator: DeviceFunction, terms: Sequence[Expr], identity: Sequence[float]
) -> list[Expr]:
    """Each field of the scan of a state of Float64s. A row with a null among them is skipped."""
    return [
        window_call("merged_state", *terms, options=(operator, tuple(identity), index))
        for index in range(len(terms))
    ]


def spread(weight: Expr, total: Expr, squares: Expr) -> Expr:
    about_mean = _minus(squares, _times(total, _over(total, weight)))
    return case([(call("lt", about_mean, _ZERO), _ZERO)], about_mean)


def unscaled(variance: Expr, unit: Expr, *, as_deviation: bool) -> Expr:
    """`variance` is in the square of `unit`."""
    return _times(call("sqrt", variance) if as_deviation else _times(variance, unit), unit)


def decomposed(statistic: str, node: WindowCall) -> Expr:
    """The mean, var or std as `windows.ewm` lowers it. A second argument is the time."""
    is_by_time = len(node.args) > 1
    x = cast(node.args[0], Float64)
    valid = call("is_not_null", x)
    if is_by_time:
        valid = call("and", valid, call("is_not_null", node.args[1]))
        factor, weight = _by_time(node, valid)
    else:
        factor, weight = _by_rows(node.options, valid)

    def decayed(operator: DeviceFunction, *terms: Expr) -> list[Expr]:
        state = factor, *(case([(valid, term)], _ZERO) for term in terms)
        return merged_state(operator, state, (1.0, *[0.0] * len(terms)))[1:]

    def mean_of(value: Expr) -> Expr:
        total_weight, total = decayed(
            _merge_states.ewm_mean, weight, _times(weight, cast(value, Float64))
        )
        return _over(total, total_weight)

    has_value = valid
    if not is_by_time and (fewest := node.options.min_samples) > 1:
        has_value = call(
            "and", valid, call("ge", window_call("cum_count", x), literal(fewest, Int64))
        )
    if statistic == "mean":
        return cast(case([(has_value, finite_mean(mean_of, node.args[0]))], None), node.dtype)

    terms = _ZERO, weight, x, _minus(x, x), _minus(x, x), _ZERO
    pairs, weights, _, total, squares, unit = decayed(_merge_states.scaled_ewm_moments, *terms)
    variance = _over(spread(weights, total, squares), weights)
    if not node.options.bias:
        variance = _over(_times(spread(weights, total, squares), weights), pairs)
        has_value = call("and", has_value, call("gt", pairs, _ZERO))
    result = unscaled(variance, unit, as_deviation=statistic == "std")
    return cast(case([(has_value, result)], None), node.dtype)


def _since_previous(clock: Expr, valid: Expr) -> Expr:
    """How far `clock` has moved since the last valid row before this one, if there is one."""
    latest = window_call("forward_fill", case([(valid, clock)], None))
    return cast(_minus(clock, window_call("shift", latest, options=(1,))), Float64)


def _by_rows(weighting: Weighting, valid: Expr) -> tuple[Expr, Expr]:
    alpha, factor = literal(weighting.alpha, Float64), literal(1 - weighting.alpha, Float64)
    if weighting.adjust:
        return case([(valid, factor)], _ONE) if weighting.ignore_nulls else factor, _ONE
    gap = _since_previous(RowIndex(), valid)
    kept: Expr = factor
    weight: Expr = alpha
    if not weighting.ignore_nulls:
        skips, decayed = call("gt", gap, _ONE), call("pow", factor, gap)
        total = call("add", decayed, alpha)
        kept = case([(skips, _over(decayed, total))], factor)
        weight = case([(skips, _over(alpha, total))], alpha)
    return case([(valid, kept)], _ONE), case([(call("is_null", gap), _ONE)], weight)


def _by_time(node: WindowCall, valid: Expr) -> tuple[Expr, Expr]:
    elapsed = _since_previous(cast(node.args[1], Int64), valid)
    factor = call("exp", _times(elapsed, literal(-math.log(2) / node.options.half_life, Float64)))
    follows = call("and", valid, call("is_not_null", elapsed))
    return case([(follows, factor)], _ONE), case([(follows, _minus(_ONE, factor))], _ONE)
