"""Normalized keys: integers that sort in the same order as the values that they encode."""

from __future__ import annotations

import math

from planner.physical.abi import NAN_KEY, TEXT_CHUNK_BYTES

from ..primitives import bits_of, exported, float_from, int64, select, text, uint64
from ..string.text import bytes_of, length_of

_SIGN = -(1 << 63)


@exported
def at_least_unsigned(left: int, right: int) -> bool:
    return uint64(left) >= uint64(right)


@exported
def float_key(value: float) -> int:
    """A signed key. Both zeros share one, and every NaN has the greatest."""
    magnitude = bits_of(value) & ~_SIGN
    return select(value != value, NAN_KEY, select(value < 0.0, -magnitude, magnitude))


@exported
def float_from_key(key: int) -> float:
    return select(abs(key) >= NAN_KEY, math.nan, float_from(select(key < 0, -key | _SIGN, key)))


@exported
def extreme_key(value: float, largest: bool, nan_wins: bool) -> int:
    """An unsigned key that makes min or max an atomic max. Even a losing NaN beats no rows."""
    key = select(largest, float_key(value), -float_key(value))
    return select(value != value, select(nan_wins, NAN_KEY, -NAN_KEY), key) ^ _SIGN


@exported
def extreme_from_key(key: int, largest: bool) -> float:
    return float_from_key(select(largest, key ^ _SIGN, -(key ^ _SIGN)))


@exported
def text_chunk(value: text, offset: int) -> int:
    """A 60-bit key: seven bytes from `offset`, then their count, so that a prefix sorts first."""
    content, left = bytes_of(value), length_of(value) - offset
    key = 0
    for i in range(TEXT_CHUNK_BYTES):
        key = key << 8 | (int64(content[offset + i]) if i < left else 0)
    return key << 4 | max(min(left, TEXT_CHUNK_BYTES + 1), 0)
