"""Mergeable states of rolling and exponentially weighted windows. All zeros is a state of no rows.

Moments are sums of powers of distances from a pivot, the latest value among their rows. Merging
them needs no division, a common offset costs no digits, and equal values give exact zeros.
"""

from __future__ import annotations

from typing import Any

from .primitives import device, select

Moments = tuple[float, float, float, float]
"""The weight, the pivot, and the weighted sums of distances and of their squares."""
Paired = tuple[float, float, float, float, float, float, float, float]
"""The moments of x; those of y but for the weight; and the sum of products of distances."""
Mean = tuple[float, float, float]
"""The factor by which these rows fade earlier ones, their weight, and their weighted sum."""
Spread = tuple[float, float, float, float, float, float]
"""That factor, the sum of products of the weights of two different rows, and the moments."""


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
def fading_mean(earlier: Mean, later: Mean) -> Mean:
    """The state of no rows has a factor of one."""
    factor, total = later[0], earlier[2]
    # An earlier infinity gives NaN, as in Polars, and not only once the factor has underflowed.
    faded = total * factor + (total - total)
    return earlier[0] * factor, earlier[1] * factor + later[1], faded + later[2]


@device
def fading_moments(earlier: Spread, later: Spread) -> Spread:
    """The state of no rows has a factor of one."""
    factor = later[0]
    weight = earlier[2] * factor
    pairs = earlier[1] * factor * factor + 2.0 * weight * later[2] + later[1]
    pooled = moments((weight, earlier[3], earlier[4] * factor, earlier[5] * factor), later[2:])
    return earlier[0] * factor, pairs, pooled[0], pooled[1], pooled[2], pooled[3]


@device
def last_two(earlier: tuple[int, int], later: tuple[int, int]) -> tuple[int, int]:
    """The last mark that is not zero, and the one before it."""
    return select(later[0] == 0, earlier, (later[0], select(later[1] == 0, earlier[0], later[1])))
