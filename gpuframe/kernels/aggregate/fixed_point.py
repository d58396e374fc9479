"""Reproducible float sums in fixed point, where addition is associative.

A `bound` is at least the magnitude of every term of its sum. A term is scaled by the power of two
that puts the bound below `2**(bits - 1)`, and split into three signed limbs of `bits` bits. With
32-bit limbs, that keeps every bit down to 2**-94 of the bound.

If the bound is infinite, the first two limbs count the positive and the negative infinities.
"""

from __future__ import annotations

import math

from planner.physical.abi import LIMBS

from ..core.tiles import lane
from ..numeric.double_double import power_of_two, scaled
from ..numeric.int128 import to_float
from ..primitives import (
    WARP,
    Pointer,
    atomic_add,
    bits_of,
    device,
    exported,
    float_from,
    int32,
    int64,
    int128,
    select,
    shuffle,
)

_SIGN = -(1 << 63)
_NOT_FINITE = 0x7FF
# A smaller exponent's scale would overflow, and this one's last limb holds the least subnormal.
_MIN_EXPONENT = 32
# Magic-number rounding: adding this to a small float leaves the nearest integer in the low bits.
# A GPU adds four times as fast as it converts.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = 0x4338000000000000


@exported
def magnitude_bits(value: float) -> int:
    """The bits of `abs(value)`, which order as magnitudes do, with NaN greatest."""
    return bits_of(value) & ~_SIGN


@exported
def ordered_key(value: float) -> int:
    """An order-preserving unsigned key. A NaN lies beyond the infinity of its sign."""
    word = bits_of(value)
    return word ^ (word >> 63 | _SIGN)


@exported
def from_ordered_key(key: int) -> float:
    return float_from(key ^ (~key >> 63 | _SIGN))


@exported
def max_distance(highest: int, inverted_lowest: int, pivot: float) -> float:
    """The greatest distance from `pivot` to a value between two keys."""
    above, below = from_ordered_key(highest) - pivot, pivot - from_ordered_key(~inverted_lowest)
    return float_from(max(magnitude_bits(above), magnitude_bits(below)))


@exported
def invariant_load(words: Pointer[int64], index: int) -> int:
    """A load as a pure call, which is hoisted out of the tile loop if its arguments allow."""
    return words[index]


@device
def _exponent(bound: float) -> int:
    """The biased exponent, as a float64 stores it."""
    return max(bits_of(bound) >> 52 & _NOT_FINITE, _MIN_EXPONENT)


@exported
def scale_for(bound: float, bits: int) -> float:
    """Zero if the bound is not finite."""
    exponent = _exponent(bound)
    return select(exponent == _NOT_FINITE, 0.0, float_from((bits + 2044 - exponent) << 52))


@exported
def to_fixed_point(term: float, scale: float, bits: int) -> float:
    """The term in units of the first limb."""
    # Bit arithmetic, as a CPU would branch to select a float and mispredict on mixed signs.
    if_infinite = float_from((1023 - (bits_of(term) >> 63 & bits)) << 52)
    return select(abs(term) < math.inf, term * scale, if_infinite)


@exported
def leading_limb(units: float) -> int:
    return bits_of(units + _ROUNDER) - _ROUNDER_BITS


@exported
def limb_remainder(units: float, bits: int) -> float:
    """The remainder after `leading_limb`, in units of the next limb."""
    return (units - ((units + _ROUNDER) - _ROUNDER)) * power_of_two(bits)


@exported
def limbs_to_float(high: int, middle: int, low: int, bound: float, bits: int) -> float:
    """Recombine the summed limbs and round to the nearest float."""
    exact = (((int128(high) << bits) + int128(middle)) << bits) + int128(low)
    finite = scaled((to_float(exact), 0.0), _exponent(bound) - 1021 - 3 * bits)[0]
    has_one_sign = (bound == math.inf) & ((high == 0) != (middle == 0))
    infinite = select(has_one_sign, select(high == 0, -math.inf, math.inf), math.nan)
    return select(_exponent(bound) == _NOT_FINITE, infinite, finite)


@exported
def add_limbs(table: Pointer[int64], start: int, limbs: tuple[int, int, int]) -> None:
    """Add each lane's limbs at `table[start:]`, unless `start` is negative. Warp-collective.

    Shuffles transpose the limbs so that adjacent lanes hold one row's, and their atomics coalesce.
    """
    for step in range(LIMBS):
        item = int32(step * WARP + lane())
        owner, limb = int32(item // LIMBS), item % LIMBS
        first, (high, middle, low) = shuffle((start, limbs), owner)
        word = select(limb == 0, high, select(limb == 1, middle, low))
        if (first >= 0) & (word != 0):
            atomic_add(table, first + limb, word)
