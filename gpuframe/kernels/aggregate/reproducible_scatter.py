"""Reproducible scatter-add of floats: `scatter.py` with the sums of `fixed_point.py`.

Each sum is four words: its bound (the magnitude of its largest term) and three limbs. All replicas
of a sum use the first one's bound.
"""

from __future__ import annotations

from planner.physical.abi import BAD_INDEX, LIMBS

from ..core.grid import my_items
from ..primitives import Block, Pointer, atomic_add, atomic_max, float64, float_from, int64, select
from .fixed_point import (
    leading_limb,
    limb_remainder,
    limbs_to_float,
    magnitude_bits,
    scale_for,
    to_fixed_point,
)
from .scatter import float_at, integer_at

_WORDS = 1 + LIMBS


def scatter_limbs(
    block: Block,
    indices: Pointer[int64],
    index_encoding: int,
    terms: Pointer[int64],
    term_encoding: int,
    terms_are_floats: int,
    term_period: int,
    count: int,
    length: int,
    width: int,
    words: Pointer[int64],
    copies: int,
    status: Pointer[int64],
    bits: int,
) -> None:
    """Launched twice: with `bits` zero to find the bounds, and then to add the limbs."""
    for item in my_items(block, count):
        position, column = (item, 0) if width == 1 else divmod(item, width)
        index = integer_at(indices, index_encoding, position)
        if (index < -length) | (index >= length):
            status[BAD_INDEX] = position + 1
            continue
        target = (int64(index) + select(index < 0, length, 0)) * width + column
        at = item if item < term_period else item % term_period
        term, largest = float_at(terms, term_encoding, terms_are_floats, at), words[_WORDS * target]
        if bits == 0:
            # Bounds only grow, so even a stale read can show that most terms need no atomic.
            if largest < magnitude_bits(term):
                atomic_max(words, _WORDS * target, magnitude_bits(term))
            continue
        own = _WORDS * ((position & (copies - 1)) * length * width + target)
        units = to_fixed_point(term, scale_for(float_from(largest), bits), bits)
        for limb in range(1, _WORDS):
            if leading_limb(units) != 0:
                atomic_add(words, own + limb, leading_limb(units))
            units = limb_remainder(units, bits)


def round_limbs(
    block: Block, words: Pointer[int64], size: int, copies: int, bits: int, sums: Pointer[float64]
) -> None:
    for item in my_items(block, size):
        high, middle, low = int64(0), int64(0), int64(0)
        for own in range(_WORDS * item, _WORDS * copies * size, _WORDS * size):
            high, middle, low = high + words[own + 1], middle + words[own + 2], low + words[own + 3]
        sums[item] = limbs_to_float(high, middle, low, float_from(words[_WORDS * item]), bits)
