"""Scan operators for rolling and exponentially weighted windows. All zeros is the empty state.

Moments use shifted data: sums of powers of `value - pivot`, with the latest value as the pivot.
Merging needs no division, a common offset costs no precision, and equal values give exact zeros.
"""

from __future__ import annotations

from typing import Any

from ..aggregate.moments import largest_magnitude, unit_for, unit_ratio
from ..primitives import device, select

Moments = tuple[float, float, float, float]
"""The weight, the pivot, and the weighted sums of deviations from it and of their squares."""
Paired = tuple[float, float, float, float, float, float, float, float]
"""The moments of x, those of y without the weight, and the sum of products of deviations."""
EwmMean = tuple[float, float, float]
"""The decay that these rows apply to earlier ones, their weight, and their weighted sum."""
EwmMoments = tuple[float, float, float, float, float, float]
"""The decay, the sum of `w[i] * w[j]` over `i != j` (for bias correction), and the moments."""
Scaled = tuple[float, float, float, float, float]
"""Moments, and the power of two that is the unit of their deviations. Zero if all are zero."""
ScaledPaired = tuple[float, float, float, float, float, float, float, float, float, float]
"""`Paired`, and the units of x and y."""
ScaledEwm = tuple[float, float, float, float, float, float, float]


@device
def larger_or_nan(earlier: Any, later: Any) -> Any:
    return select((later > earlier) | (later != later), later, earlier)


@device
def smaller_or_nan(earlier: Any, later: Any) -> Any:
    return select((later < earlier) | (later != later), later, earlier)


@device
def moments(earlier: Moments, later: Moments) -> Moments:
    weight, old_pivot, total, squares = earlier
    pivot = select(later[0] == 0.0, old_pivot, later[1])
    shift = select(weight == 0.0, 0.0, old_pivot - pivot)
    moved = total + weight * shift
    return weight + later[0], pivot, moved + later[2], squares + shift * (total + moved) + later[3]


@device
def paired_moments(earlier: Paired, later: Paired) -> Paired:
    weight = earlier[0]
    x = moments(earlier[:4], later[:4])
    y = moments(
        (weight, earlier[4], earlier[5], earlier[6]), (later[0], later[4], later[5], later[6])
    )
    x_shift = select(weight == 0.0, 0.0, earlier[1] - x[1])
    y_shift = select(weight == 0.0, 0.0, earlier[4] - y[1])
    products = earlier[7] + x_shift * (earlier[5] + weight * y_shift) + y_shift * earlier[2]
    return x[0], x[1], x[2], x[3], y[1], y[2], y[3], products + later[7]


@device
def _common_unit(earlier: Scaled, later: Scaled) -> float:
    first = select(earlier[0] == 0.0, 0.0, largest_magnitude(earlier[1], earlier[3], earlier[4]))
    return unit_for(max(first, largest_magnitude(later[1], later[3], later[4])))


@device
def _in_unit(state: Scaled, unit: float) -> Moments:
    ratio = unit_ratio(state[4], unit)
    return state[0], state[1] / unit, state[2] * ratio, state[3] * ratio * ratio


@device
def scaled_moments(earlier: Scaled, later: Scaled) -> Scaled:
    unit = _common_unit(earlier, later)
    weight, _, total, squares = moments(_in_unit(earlier, unit), _in_unit(later, unit))
    return weight, select(later[0] == 0.0, earlier[1], later[1]), total, squares, unit


@device
def _sides(state: ScaledPaired) -> tuple[Scaled, Scaled]:
    x = state[0], state[1], state[2], state[3], state[8]
    return x, (state[0], state[4], state[5], state[6], state[9])


@device
def _pair_in_units(state: ScaledPaired, x_unit: float, y_unit: float) -> Paired:
    own, other = _sides(state)
    x, y = _in_unit(own, x_unit), _in_unit(other, y_unit)
    products = state[7] * unit_ratio(state[8], x_unit) * unit_ratio(state[9], y_unit)
    return x[0], x[1], x[2], x[3], y[1], y[2], y[3], products


@device
def scaled_paired_moments(earlier: ScaledPaired, later: ScaledPaired) -> ScaledPaired:
    old, new = _sides(earlier), _sides(later)
    x_unit, y_unit = _common_unit(old[0], new[0]), _common_unit(old[1], new[1])
    weight, _, x, xx, _, y, yy, xy = paired_moments(
        _pair_in_units(earlier, x_unit, y_unit), _pair_in_units(later, x_unit, y_unit)
    )
    x_pivot = select(later[0] == 0.0, earlier[1], later[1])
    y_pivot = select(later[0] == 0.0, earlier[4], later[4])
    return weight, x_pivot, x, xx, y_pivot, y, yy, xy, x_unit, y_unit


@device
def ewm_mean(earlier: EwmMean, later: EwmMean) -> EwmMean:
    """The empty state has a decay of one."""
    decay, total = later[0], earlier[2]
    # An earlier infinity gives NaN, as in Polars, and not only once the factor has underflowed.
    decayed = total * decay + (total - total)
    return earlier[0] * decay, earlier[1] * decay + later[1], decayed + later[2]


@device
def ewm_moments(earlier: EwmMoments, later: EwmMoments) -> EwmMoments:
    """The empty state has a decay of one."""
    decay = later[0]
    weight = earlier[2] * decay
    pairs = earlier[1] * decay * decay + 2.0 * weight * later[2] + later[1]
    merged = moments((weight, earlier[3], earlier[4] * decay, earlier[5] * decay), later[2:])
    return earlier[0] * decay, pairs, merged[0], merged[1], merged[2], merged[3]


@device
def scaled_ewm_moments(earlier: ScaledEwm, later: ScaledEwm) -> ScaledEwm:
    decay = later[0]
    weight = earlier[2] * decay
    pairs = earlier[1] * decay * decay + 2.0 * weight * later[2] + later[1]
    decayed = weight, earlier[3], earlier[4] * decay, earlier[5] * decay, earlier[6]
    merged = scaled_moments(decayed, later[2:])
    return earlier[0] * decay, pairs, merged[0], merged[1], merged[2], merged[3], merged[4]


@device
def last_two(earlier: tuple[int, int], later: tuple[int, int]) -> tuple[int, int]:
    """The last two non-zero values, the latest first."""
    return select(later[0] == 0, earlier, (later[0], select(later[1] == 0, earlier[0], later[1])))
