"""Reproducible scatter-add of floats: `scatter.gather_sums` with the sums of `fixed_point.py`.

Each sum is four words: its bound (the magnitude of its largest term) and three limbs. All replicas
of a sum use the first one's bound.
"""

from __future__ import annotations

from planner.physical.abi import BAD_INDEX, LIMBS

from ..core.grid import my_items
from ..primitives import Block, Pointer, atomic_add, atomic_max, float64, float_from, int64, select
from .fixed_point import in_units, limb_of, magnitude, rest_of, scale_for, total
from .scatter import real_at, whole_at

_WORDS = 1 + LIMBS


def gather_limbs(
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
        index = whole_at(indices, index_encoding, position)
        if (index < -length) | (index >= length):
            status[BAD_INDEX] = position + 1
            continue
        place = (int64(index) + select(index < 0, length, 0)) * width + column
        at = item if item < term_period else item % term_period
        term, largest = real_at(terms, term_encoding, terms_are_floats, at), words[_WORDS * place]
        if bits == 0:
            # Bounds only grow, so even a stale read can show that most terms need no atomic.
            if largest < magnitude(term):
                atomic_max(words, _WORDS * place, magnitude(term))
            continue
        own = _WORDS * ((position & (copies - 1)) * length * width + place)
        units = in_units(term, scale_for(float_from(largest), bits), bits)
        for limb in range(1, _WORDS):
            if limb_of(units) != 0:
                atomic_add(words, own + limb, limb_of(units))
            units = rest_of(units, bits)


def round_limbs(
    block: Block, words: Pointer[int64], size: int, copies: int, bits: int, sums: Pointer[float64]
) -> None:
    for item in my_items(block, size):
        high, middle, low = int64(0), int64(0), int64(0)
        for own in range(_WORDS * item, _WORDS * copies * size, _WORDS * size):
            high, middle, low = high + words[own + 1], middle + words[own + 2], low + words[own + 3]
        sums[item] = total(high, middle, low, float_from(words[_WORDS * item]), bits)
