"""Scatter-add in two kernels: atomics into wide sums, which are then added to the array.

An `encoding` is as in `core/packed.py`. A sum is a float64, or an int128 in two words.
"""

from __future__ import annotations

import math

from planner.physical.abi import BAD_INDEX, BAD_VALUE

from ..core.grid import my_items
from ..core.packed import read, write
from ..primitives import (
    Block,
    Pointer,
    atomic_add,
    device,
    float32,
    float64,
    int64,
    int128,
    pointer_to,
    select,
    uint64,
)


@device
def integer_at(words: Pointer[int64], encoding: int, index: int) -> int:
    word = read(words, encoding, index)
    return select(encoding < 0, int128(word), int128(uint64(word)))


@device
def float_at(words: Pointer[int64], encoding: int, is_float: int, index: int) -> float:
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
    indices: Pointer[int64],
    index_encoding: int,
    terms: Pointer[int64],
    term_encoding: int,
    terms_are_floats: int,
    term_period: int,
    count: int,
    length: int,
    width: int,
    sums: Pointer[int64],
    sums_are_floats: int,
    copies: int,
    status: Pointer[int64],
) -> None:
    """Each index picks one of `length` rows of `width` sums. Terms repeat after `term_period`.

    Atomics on few addresses contend, so the sums are replicated `copies` times, a power of two.
    """
    for item in my_items(block, count):
        position, column = (item, 0) if width == 1 else divmod(item, width)
        index = integer_at(indices, index_encoding, position)
        if (index < -length) | (index >= length):
            status[BAD_INDEX] = position + 1
            continue
        row = int64(index) + select(index < 0, length, 0)
        target = ((position & (copies - 1)) * length + row) * width + column
        at = item if item < term_period else item % term_period
        if sums_are_floats:
            value = float_at(terms, term_encoding, terms_are_floats, at)
            atomic_add(pointer_to(sums, float64), target, value)
        elif terms_are_floats:
            value = float_at(terms, term_encoding, terms_are_floats, at)
            if math.fabs(value) < 2.0**64:
                size = int128(uint64(math.fabs(value)))
                _atomic_add_int128(sums, target, select(value < 0, -size, size))
            else:
                status[BAD_VALUE] = 1
        else:
            _atomic_add_int128(sums, target, integer_at(terms, term_encoding, at))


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
            old = float_at(before, encoding, are_floats, item)
            value = select(value == 0, old, old + value)  # An untouched -0.0 keeps its sign.
            if bits == 32:
                pointer_to(after, float32)[item] = float32(value)
            else:
                pointer_to(after, float64)[item] = value
        else:
            total = integer_at(before, encoding, item)
            for target in range(item, copies * size, size):
                total += pointer_to(sums, int128)[target]
            lowest = select(encoding < 0, -(int128(1) << (bits - 1)), int128(0))
            if (total - lowest) >> bits != 0:
                status[BAD_VALUE] = 1
            write(after, bits, item, int64(total), 0)
