"""Rounding of floats and division of integers, defined for every input.

Numba's `math.floor` gives an integer on one target and a float on the other, so rounding is
spelled out here.
"""

from __future__ import annotations

import math

from ..primitives import device, fma, int64, select

_FIRST_WITHOUT_FRACTION = 2.0**52
_STRIDE = 2.0**50
_MAX_STRIDES = 43
"""Enough to get from the least float64 to the greatest."""


@device
def half_to_even(value: float) -> float:
    magnitude = math.fabs(value)
    nearest = (magnitude + _FIRST_WITHOUT_FRACTION) - _FIRST_WITHOUT_FRACTION
    return select(magnitude < _FIRST_WITHOUT_FRACTION, math.copysign(nearest, value), value)


@device
def floor(value: float) -> float:
    nearest = half_to_even(value)
    return select(nearest > value, nearest - 1.0, nearest)


@device
def ceil(value: float) -> float:
    return -floor(-value)


@device
def trunc(value: float) -> float:
    return math.copysign(floor(math.fabs(value)), value)


@device
def half_away_from_zero(value: float) -> float:
    inner = trunc(value)
    return select(math.fabs(value - inner) >= 0.5, inner + math.copysign(1.0, value), inner)


@device
def finite_or(value: float, fallback: float) -> float:
    return select(math.isfinite(value), value, fallback)


@device
def sign(value: float) -> float:
    """Zeros and NaN stay as they are."""
    return select(math.fabs(value) > 0, math.copysign(1.0, value), value)


@device
def fmod(dividend: float, divisor: float) -> float:
    """The exact remainder, with the dividend's sign. A GPU's own `%` rounds."""
    rest, unit = math.fabs(dividend), math.fabs(divisor)
    if not (unit > 0 and math.isfinite(rest)):
        return math.nan
    step = unit
    for _ in range(_MAX_STRIDES):
        if rest < step * _STRIDE:
            break
        step *= _STRIDE
    for _ in range(_MAX_STRIDES):
        if rest >= step:
            rest = fma(-floor(rest / step), step, rest)
            rest = select(rest < 0, rest + step, rest)  # the quotient was rounded up
        if step == unit:
            break
        step /= _STRIDE
    return math.copysign(rest, dividend)


@device
def _safe_divisor(divisor: int) -> int64:
    """1 in place of 0 and -1, which can trap."""
    return select((divisor == 0) | (divisor == -1), int64(1), int64(divisor))


@device
def floor_quotient(dividend: int, divisor: int) -> int64:
    quotient = int64(dividend) // _safe_divisor(divisor)
    return select(divisor == -1, -quotient, quotient)


@device
def floor_remainder(dividend: int, divisor: int) -> int64:
    return int64(dividend) % _safe_divisor(divisor)
