"""Rounding of floats, defined for every input.

Numba's `math.floor` gives an integer on one target and a float on the other, so rounding is
spelled out here.
"""

from __future__ import annotations

import math

from ..primitives import exported, fma, int64, select

_FIRST_WITHOUT_FRACTION = 2.0**52


@exported
def half_to_even(value: float) -> float:
    magnitude = math.fabs(value)
    nearest = (magnitude + _FIRST_WITHOUT_FRACTION) - _FIRST_WITHOUT_FRACTION
    return select(magnitude < _FIRST_WITHOUT_FRACTION, math.copysign(nearest, value), value)


@exported
def floor(value: float) -> float:
    nearest = half_to_even(value)
    return select(nearest > value, nearest - 1.0, nearest)


@exported
def ceil(value: float) -> float:
    return -floor(-value)


@exported
def trunc(value: float) -> float:
    return math.copysign(floor(math.fabs(value)), value)


@exported
def half_away_from_zero(value: float) -> float:
    inner = trunc(value)
    return select(math.fabs(value - inner) >= 0.5, inner + math.copysign(1.0, value), inner)


@exported
def finite_or(value: float, fallback: float) -> float:
    return select(math.isfinite(value), value, fallback)


@exported
def sign(value: float) -> float:
    """Zeros and NaN stay as they are."""
    return select(math.fabs(value) > 0, math.copysign(1.0, value), value)


@exported
def round_exactly(value: float, power: float) -> float:
    """To a multiple of `1 / power`, with ties away from zero.

    2.675 is stored as 2.67499..., yet times 100 it gives 267.5. The residual shows such false ties.
    """
    scaled = value * power
    is_false_tie = (abs(scaled - trunc(scaled)) == 0.5) & (fma(value, power, -scaled) * scaled < 0)
    rounded = select(is_false_tie, trunc(scaled), half_away_from_zero(scaled))
    return finite_or(rounded / power, value)


@exported
def saturating_int64(value: float) -> int:
    """A saturating cast that truncates toward zero."""
    return int64(select(abs(value) < 2.0**63, value, math.copysign(2.0**63 - 1024, value)))
