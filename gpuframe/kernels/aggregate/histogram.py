"""Finding a value's bin. Both searches give -1 outside the edges and -2 for NaN."""

from __future__ import annotations

from ..primitives import Pointer, device, exported, float64, int32, select


@device
def _outside(x: float) -> int:
    return select(x == x, -1, -2)


@exported
def find_bin(
    x: float,
    edges: Pointer[float64],
    bins: int,
    low: float,
    high: float,
    scale: float,
    tolerance: float,
) -> int:
    """Guess from even spacing, and binary-search only if within `tolerance` bins of an edge."""
    if not low <= x <= high:
        return _outside(x)
    first, last = int32(0), int32(bins - 1)
    if tolerance < 1.0:
        position = (x - low) * scale
        guess = int32(position)
        if tolerance < position - guess < 1.0 - tolerance:
            return guess
        first, last = int32(max(guess - 2, 0)), int32(min(guess + 1, last))
    while first < last:
        middle = int32((first + last) >> 1)
        if x > edges[middle + 1]:
            first = int32(middle + 1)
        else:
            last = middle
    return first


@device
def _widened(low: float, high: float) -> tuple[float, float]:
    """An empty range is widened to a width of one."""
    margin = select(low == high, 0.5, 0.0)
    return low - margin, high + margin


@exported
def even_upper_edge(index: int, low: float, high: float, bins: int) -> float:
    low, high = _widened(low, high)
    if index + 1 >= bins:
        return high  # Computed like the others, it could fall short of the maximum.
    # Halving is exact, and keeps the width of a range like ±1e308 finite.
    return 2.0 * ((index + 1) * ((0.5 * high - 0.5 * low) / bins) + 0.5 * low)


@exported
def even_bin(x: float, low: float, high: float, bins: int) -> int:
    """The bin by `even_upper_edge`, so that counts agree with the edges that are reported."""
    start, end = _widened(low, high)
    if not start <= x <= end:
        return _outside(x)
    position = (0.5 * x - 0.5 * start) * (bins / (0.5 * end - 0.5 * start))
    index = int32(select(position < bins - 1.0, position, bins - 1.0))
    while index > 0 and x <= even_upper_edge(index - 1, low, high, bins):
        index = int32(index - 1)
    while x > even_upper_edge(index, low, high, bins):
        index = int32(index + 1)
    return index
