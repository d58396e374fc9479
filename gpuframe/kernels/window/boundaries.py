"""Head flags: a bitmap that marks the first row of each window partition."""

from __future__ import annotations

from ..core.bitmap import set_bit
from ..primitives import Pointer, exported, int32, int64, leading_zeros, select, uint32


@exported
def mark_group(bitmap: Pointer[int32], end: int, count: int) -> None:
    set_bit(bitmap, end)
    if end == count:
        set_bit(bitmap, 0)


@exported
def last_set_bit(word: int, index: int, otherwise: int) -> int:
    """The bitmap position of the highest set bit of `word`, which is word number `index`."""
    bits = int64(uint32(word))
    return select(bits != 0, 32 * index + 63 - int64(leading_zeros(bits)), int64(otherwise))


@exported
def first_set_bit(word: int, index: int, otherwise: int) -> int:
    bits = int64(uint32(word))
    return last_set_bit(bits & -bits, index, otherwise)


@exported
def group_first(word: int, row: int, in_earlier_words: int) -> int:
    return last_set_bit(word & ((2 << (row & 31)) - 1), row >> 5, in_earlier_words)


@exported
def group_end(word: int, row: int, in_later_words: int) -> int:
    return first_set_bit(word & -(2 << (row & 31)), row >> 5, in_later_words)
