"""Statistics from the sums of powers of distances from a pivot."""

from __future__ import annotations

import math

from .primitives import device, select


@device
def scatter(count: float, x: float, y: float, xy: float) -> float:
    return xy - x * (y / count)


@device
def spread(count: float, x: float, same: float, xx: float) -> float:
    """`scatter` of a value with itself, which rounding must not make negative."""
    result = scatter(count, x, same, xx)
    return select(result < 0.0, 0.0, result)


@device
def deviation(variance: float) -> float:
    return math.sqrt(variance)


@device
def correlation(xy: float, xx: float, yy: float) -> float:
    result = xy / (math.sqrt(xx) * math.sqrt(yy))
    return select(result > 1.0, 1.0, select(result < -1.0, -1.0, result))


@device
def skewness(count: float, x: float, xx: float, xxx: float) -> float:
    mean = x / count
    variance = spread(count, x, x, xx) / count
    third = xxx / count - mean * (3.0 * variance + mean * mean)
    return third / (variance * math.sqrt(variance))


@device
def unbiased_skewness(count: float, skew: float) -> float:
    return skew * math.sqrt(count * (count - 1.0)) / (count - 2.0)
