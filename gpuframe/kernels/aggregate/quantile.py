"""Quantiles: the rank to read among sorted values, and interpolation between two ranks."""

from __future__ import annotations

import math

from planner.physical.abi import EQUIPROBABLE, HIGHER, LINEAR, LOWER, NEAREST

from ..primitives import exported, float64, int64, select


@exported
def floor_rank(rank: float) -> int:
    return int64(rank)


@exported
def ceil_rank(rank: float) -> int:
    return int64(rank) + int64(rank > int64(rank))


@exported
def quantile_rank(count: int, fraction: float, method: int) -> float:
    """The quantile's zero-based rank, which is fractional if it needs interpolation."""
    rank = max(count - 1, 0) * fraction
    if method == LINEAR:
        return rank
    if method == NEAREST:
        return float64(floor_rank(rank + 0.5))
    if method == EQUIPROBABLE:
        return float64(max(ceil_rank(count * fraction) - 1, 0))
    below, above = float64(floor_rank(rank)), float64(ceil_rank(rank))
    return select(method == LOWER, below, select(method == HIGHER, above, 0.5 * (below + above)))


@exported
def interpolate(below: float, above: float, rank: float) -> float:
    # Halving is exact, and keeps the width of a range like ±1e308 finite.
    scale = select(abs(above - below) < math.inf, 1.0, 0.5)
    value = scale * below + (rank - floor_rank(rank)) * (scale * above - scale * below)
    return select(below == above, below, value * select(scale == 1.0, 1.0, 2.0))
