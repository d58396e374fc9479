"""Reproducible float sums in fixed point, where addition is associative.

A `bound` is at least the magnitude of every term of its sum. A term is scaled by the power of two
that puts the bound below `2**(bits - 1)`, and split into three signed limbs of `bits` bits. With
32-bit limbs, that keeps every bit down to 2**-94 of the bound.

If the bound is infinite, the first two limbs count the positive and the negative infinities.
"""

from __future__ import annotations

import math

from ..numeric.double_double import power_of_two, scaled
from ..numeric.int128 import to_float
from ..primitives import Pointer, bits_of, device, float_from, int64, int128, select

_SIGN = -(1 << 63)
_NOT_FINITE = 0x7FF
# A smaller exponent's scale would overflow, and this one's last limb holds the least subnormal.
_MIN_EXPONENT = 32
# Magic-number rounding: adding this to a small float leaves the nearest integer in the low bits.
# A GPU adds four times as fast as it converts.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = 0x4338000000000000


@device
def magnitude(value: float) -> int:
    """The bits of `abs(value)`, which order as magnitudes do, with NaN greatest."""
    return bits_of(value) & ~_SIGN


@device
def rising_key(value: float) -> int:
    """An order-preserving unsigned key. A NaN lies beyond the infinity of its sign."""
    word = bits_of(value)
    return word ^ (word >> 63 | _SIGN)


@device
def from_key(key: int) -> float:
    return float_from(key ^ (~key >> 63 | _SIGN))


@device
def reach(highest: int, inverted_lowest: int, pivot: float) -> float:
    """The greatest distance from `pivot` to a value between two keys."""
    above, below = from_key(highest) - pivot, pivot - from_key(~inverted_lowest)
    return float_from(max(magnitude(above), magnitude(below)))


@device
def word_at(words: Pointer[int64], index: int) -> int:
    """A load as a pure call, which is hoisted out of the tile loop if its arguments allow."""
    return words[index]


@device
def _exponent(bound: float) -> int:
    """The biased exponent, as a float64 stores it."""
    return max(bits_of(bound) >> 52 & _NOT_FINITE, _MIN_EXPONENT)


@device
def scale_for(bound: float, bits: int) -> float:
    """Zero if the bound is not finite."""
    exponent = _exponent(bound)
    return select(exponent == _NOT_FINITE, 0.0, float_from((bits + 2044 - exponent) << 52))


@device
def in_units(term: float, scale: float, bits: int) -> float:
    """The term in units of the first limb."""
    # Bit arithmetic, as a CPU would branch to select a float and mispredict on mixed signs.
    if_infinite = float_from((1023 - (bits_of(term) >> 63 & bits)) << 52)
    return select(abs(term) < math.inf, term * scale, if_infinite)


@device
def limb_of(units: float) -> int:
    return bits_of(units + _ROUNDER) - _ROUNDER_BITS


@device
def rest_of(units: float, bits: int) -> float:
    """The remainder after `limb_of`, in units of the next limb."""
    return (units - ((units + _ROUNDER) - _ROUNDER)) * power_of_two(bits)


@device
def total(high: int, middle: int, low: int, bound: float, bits: int) -> float:
    """Recombine the summed limbs and round to the nearest float."""
    whole = (((int128(high) << bits) + int128(middle)) << bits) + int128(low)
    finite = scaled((to_float(whole), 0.0), _exponent(bound) - 1021 - 3 * bits)[0]
    has_one_sign = (bound == math.inf) & ((high == 0) != (middle == 0))
    infinite = select(has_one_sign, select(high == 0, -math.inf, math.inf), math.nan)
    return select(_exponent(bound) == _NOT_FINITE, infinite, finite)
