"""Variance, covariance and skewness from shifted data: sums of powers of `value - pivot`."""

from __future__ import annotations

import math

from ..primitives import bits_of, device, exported, float_from, int64, select

# Between these magnitudes, sums of cubed deviations neither overflow nor underflow.
_MIN_PLAIN, _MAX_PLAIN = 1e-70, 1e80
_MAX_SUMMAND, _MAX_FLOAT = 1e290, 1.7976931348623157e308
# The largest ratio of raw to centred sum of squares: a pivot 100 standard deviations out.
_MAX_CANCELLATION = 1e4
_STEPS = 2.0**20
"""To estimate a mean, the range is quantised to this many steps: an int64 sums 2**42 rows."""


@exported
def is_extreme(value: float) -> bool:
    size = abs(value)
    return ((size > _MAX_PLAIN) & (size < math.inf)) | ((size < _MIN_PLAIN) & (size > 0.0))


@exported
def is_huge(value: float) -> bool:
    return (abs(value) > _MAX_SUMMAND) & (abs(value) < math.inf)


@exported
def finite_mean(mean: float, shrunk: float) -> float:
    """`mean`, or if it overflowed, `shrunk` scaled back: the mean of the values times 2**-64."""
    restored = max(min(shrunk * 2.0**64, _MAX_FLOAT), -_MAX_FLOAT)
    return select(abs(mean) < math.inf, mean, select(abs(shrunk) < math.inf, restored, shrunk))


@exported
def unit_for(size: float) -> float:
    """A power of two near `size`, whose reciprocal is normal too."""
    return float_from(min(max(bits_of(size) >> 52 & 0x7FF, 1), 2045) << 52)


@device
def _unit_between(low: float, high: float) -> float:
    return unit_for(max(abs(low), abs(high)))


@exported
def largest_magnitude(pivot: float, squares: float, unit: float) -> float:
    """Roughly the largest magnitude among values that have these moments."""
    return max(abs(pivot), math.sqrt(abs(squares)) * unit)


@exported
def unit_ratio(old: float, new: float) -> float:
    """Clamped to be finite, so that rescaling a zero sum gives zero and not NaN."""
    return min(old / new, _MAX_FLOAT)


@exported
def unscaled(value: float, unit: float, other: float) -> float:
    """The product, in an order that overflows or underflows only if the result does."""
    return select((unit < 1.0) == (other < 1.0), value * unit * other, value * (unit * other))


@exported
def quantize(value: float, low: float, high: float) -> int:
    unit = _unit_between(low, high)
    fraction = (value / unit - low / unit) / (high / unit - low / unit)
    return int64(select((fraction > 0.0) & (fraction <= 1.0), fraction, 0.0) * _STEPS + 0.5)


@exported
def dequantize(steps: float, low: float, high: float) -> float:
    """The inverse of `quantize`."""
    unit = _unit_between(low, high)
    return min((low / unit + steps / _STEPS * (high / unit - low / unit)) * unit, high)


@exported
def has_outlying_pivot(count: float, x: float, xx: float) -> bool:
    return xx > _MAX_CANCELLATION * (xx - x * (x / count))


@exported
def co_moment(count: float, x: float, y: float, xy: float) -> float:
    return xy - x * (y / count)


@exported
def sum_squares(count: float, x: float, same: float, xx: float) -> float:
    """The centred sum of squares, clamped so that rounding cannot make it negative."""
    result = co_moment(count, x, same, xx)
    return select(result < 0.0, 0.0, result)


@exported
def correlation(xy: float, xx: float, yy: float) -> float:
    result = xy / (math.sqrt(xx) * math.sqrt(yy))
    return select(result > 1.0, 1.0, select(result < -1.0, -1.0, result))


@exported
def skewness(count: float, x: float, xx: float, xxx: float) -> float:
    mean = x / count
    variance = sum_squares(count, x, x, xx) / count
    third = xxx / count - mean * (3.0 * variance + mean * mean)
    return third / (variance * math.sqrt(variance))


@exported
def unbiased_skewness(count: float, skew: float) -> float:
    return skew * math.sqrt(count * (count - 1.0)) / (count - 2.0)
