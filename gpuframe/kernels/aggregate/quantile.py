"""Quantiles: the rank to read among sorted values, and interpolation between two ranks."""

from __future__ import annotations

import math

from planner.physical.abi import EQUIPROBABLE, HIGHER, LINEAR, LOWER, NEAREST

from ..primitives import device, float64, int64, select


@device
def rank_below(place: float) -> int:
    return int64(place)


@device
def rank_above(place: float) -> int:
    return int64(place) + int64(place > int64(place))


@device
def place_of(count: int, fraction: float, method: int) -> float:
    """The quantile's zero-based rank, which is fractional if it needs interpolation."""
    place = max(count - 1, 0) * fraction
    if method == LINEAR:
        return place
    if method == NEAREST:
        return float64(rank_below(place + 0.5))
    if method == EQUIPROBABLE:
        return float64(max(rank_above(count * fraction) - 1, 0))
    below, above = float64(rank_below(place)), float64(rank_above(place))
    return select(method == LOWER, below, select(method == HIGHER, above, 0.5 * (below + above)))


@device
def between(below: float, above: float, place: float) -> float:
    # Halving is exact, and keeps the width of a range like ±1e308 finite.
    scale = select(abs(above - below) < math.inf, 1.0, 0.5)
    value = scale * below + (place - rank_below(place)) * (scale * above - scale * below)
    return select(below == above, below, value * select(scale == 1.0, 1.0, 2.0))
