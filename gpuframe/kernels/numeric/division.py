"""Integer division and float remainders."""

from __future__ import annotations

import math

from ..primitives import device, exported, fma, int32, int64, select, uint32, uint64
from .rounding import floor

_STRIDE = 2.0**50
_MAX_STRIDES = 43
"""Enough to get from the least float64 to the greatest."""


@exported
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


@exported
def floor_quotient(dividend: int, divisor: int) -> int64:
    quotient = int64(dividend) // _safe_divisor(divisor)
    return select(divisor == -1, -quotient, quotient)


@exported
def floor_remainder(dividend: int, divisor: int) -> int64:
    return int64(dividend) % _safe_divisor(divisor)


@exported
def remainder32(dividend: int, divisor: int) -> int:
    """A 32-bit remainder, which is several times faster on a GPU than a 64-bit one."""
    return int32(uint32(dividend) % uint32(divisor))


@exported
def unsigned_div(word: int, divisor: int) -> int:
    """Unsigned division. A zero divisor, which only an empty pipeline has, counts as one."""
    return int64(uint64(word) // uint64(select(divisor == 0, 1, divisor)))
