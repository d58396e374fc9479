"""Rounding a float to decimal places by its exact value."""

from __future__ import annotations

from ..primitives import device, fma, select
from .rounding import finite_or, half_away_from_zero, trunc


@device
def round_exactly(value: float, power: float) -> float:
    """To a multiple of `1 / power`, with ties away from zero.

    2.675 is stored as 2.67499..., yet times 100 it gives 267.5. The residual shows such false ties.
    """
    scaled = value * power
    is_false_tie = (abs(scaled - trunc(scaled)) == 0.5) & (fma(value, power, -scaled) * scaled < 0)
    whole = select(is_false_tie, trunc(scaled), half_away_from_zero(scaled))
    return finite_or(whole / power, value)
