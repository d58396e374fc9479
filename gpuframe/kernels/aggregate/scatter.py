"""Scatter-add in two kernels: atomics into wide sums, which are then added to the array.

An `encoding` is as in `core/packed.py`. A sum is a float64, or an int128 in two words.

A reproducible sum of floats is as in `fixed_point.py`, in four words: its bound (the magnitude of
its largest term) and three limbs. All replicas of a sum use the first one's bound.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from planner.physical.abi import BAD_INDEX, BAD_VALUE, LIMBS

from ..core.grid import my_items
from ..core.packed import read, write
from ..primitives import (
    Block,
    Pointer,
    atomic_add,
    atomic_max,
    device,
    float32,
    float64,
    float_from,
    int64,
    int128,
    pointer_to,
    select,
    uint64,
)
from .fixed_point import (
    leading_limb,
    limb_remainder,
    limbs_to_float,
    magnitude_bits,
    scale_for,
    to_fixed_point,
)

_WORDS = 1 + LIMBS


class Terms(NamedTuple):
    """Each index picks one of `length` rows of `width` sums. The values repeat after `period`."""

    indices: Pointer[int64]
    index_encoding: int
    values: Pointer[int64]
    encoding: int
    are_floats: int
    period: int
    total: int
    length: int
    width: int


@device
def _integer_at(words: Pointer[int64], encoding: int, index: int) -> int:
    word = read(words, encoding, index)
    return select(encoding < 0, int128(word), int128(uint64(word)))


@device
def _float_at(words: Pointer[int64], encoding: int, is_float: int, index: int) -> float:
    if not is_float:
        word = read(words, encoding, index)
        return float64(word) if encoding < 0 else float64(uint64(word))
    if encoding == 32:
        return float64(pointer_to(words, float32)[index])
    return pointer_to(words, float64)[index]


@device
def _atomic_add_int128(sums: Pointer[int64], target: int, term: int) -> None:
    """A 128-bit atomic add. It skips the high word when the carry cancels the sign extension."""
    low = int64(term)
    before = atomic_add(sums, 2 * target, low)
    high = int64(term >> 64) + int64(uint64(before + low) < uint64(low))
    if high != 0:
        atomic_add(sums, 2 * target + 1, high)


def scatter_add(
    block: Block,
    terms: Terms,
    sums: Pointer[int64],
    sums_are_floats: int,
    copies: int,
    status: Pointer[int64],
) -> None:
    """Atomics on few addresses contend, so there are `copies` of the sums, a power of two."""
    length, width = terms.length, terms.width
    for item in my_items(block, terms.total):
        position, column = (item, 0) if width == 1 else divmod(item, width)
        index = _integer_at(terms.indices, terms.index_encoding, position)
        if (index < -length) | (index >= length):
            status[BAD_INDEX] = position + 1
            continue
        row = int64(index) + select(index < 0, length, 0)
        target = ((position & (copies - 1)) * length + row) * width + column
        at = item if item < terms.period else item % terms.period
        if sums_are_floats:
            value = _float_at(terms.values, terms.encoding, terms.are_floats, at)
            atomic_add(pointer_to(sums, float64), target, value)
        elif terms.are_floats:
            value = _float_at(terms.values, terms.encoding, terms.are_floats, at)
            if math.fabs(value) < 2.0**64:
                size = int128(uint64(math.fabs(value)))
                _atomic_add_int128(sums, target, select(value < 0, -size, size))
            else:
                status[BAD_VALUE] = 1
        else:
            _atomic_add_int128(sums, target, _integer_at(terms.values, terms.encoding, at))


def add_sums(
    block: Block,
    before: Pointer[int64],
    after: Pointer[int64],
    encoding: int,
    are_floats: int,
    size: int,
    sums: Pointer[int64],
    copies: int,
    status: Pointer[int64],
) -> None:
    bits = abs(encoding)
    for item in my_items(block, size):
        if are_floats:
            value = 0.0
            for target in range(item, copies * size, size):
                value += pointer_to(sums, float64)[target]
            old = _float_at(before, encoding, are_floats, item)
            value = select(value == 0, old, old + value)  # An untouched -0.0 keeps its sign.
            if bits == 32:
                pointer_to(after, float32)[item] = float32(value)
            else:
                pointer_to(after, float64)[item] = value
        else:
            total = _integer_at(before, encoding, item)
            for target in range(item, copies * size, size):
                total += pointer_to(sums, int128)[target]
            lowest = select(encoding < 0, -(int128(1) << (bits - 1)), int128(0))
            if (total - lowest) >> bits != 0:
                status[BAD_VALUE] = 1
            write(after, bits, item, int64(total), 0)


def scatter_limbs(
    block: Block,
    terms: Terms,
    words: Pointer[int64],
    copies: int,
    status: Pointer[int64],
    bits: int,
) -> None:
    """Launched twice: with `bits` zero to find the bounds, and then to add the limbs."""
    length, width = terms.length, terms.width
    for item in my_items(block, terms.total):
        position, column = (item, 0) if width == 1 else divmod(item, width)
        index = _integer_at(terms.indices, terms.index_encoding, position)
        if (index < -length) | (index >= length):
            status[BAD_INDEX] = position + 1
            continue
        target = (int64(index) + select(index < 0, length, 0)) * width + column
        at = item if item < terms.period else item % terms.period
        term = _float_at(terms.values, terms.encoding, terms.are_floats, at)
        largest = words[_WORDS * target]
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
