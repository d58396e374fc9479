"""Binary searches of sorted arrays."""

from __future__ import annotations

from typing import TypeVar

from ..primitives import (
    Pointer,
    advance,
    device,
    exported,
    float64,
    int64,
    int128,
    select,
    text,
    uint8,
)
from ..string.text import text_at, text_compare

Key = TypeVar("Key", int64, int128, float64)


@exported
def contains_number(wanted: Key, count: int, keys: Pointer[Key]) -> bool:
    """Branchless binary search: every row takes the same number of steps, so no warp diverges."""
    first = 0
    while count > 1:
        half = count >> 1
        first = select(keys[first + half] <= wanted, first + half, first)
        count -= half
    return count > 0 and keys[first] == wanted


@device
def floor_entry(wanted: int, count: int, pairs: Pointer[int64]) -> tuple[int, int]:
    """The last (key, value) pair whose key is at most `wanted`, or else the first pair."""
    first = int64(0)
    while count > 1:
        half = count >> 1
        first = select(pairs[2 * (first + half)] <= wanted, first + half, first)
        count -= half
    return pairs[2 * first], pairs[2 * first + 1]


@exported
def find_text(wanted: int128, count: int, offsets: Pointer[int64], content: Pointer[uint8]) -> int:
    """The position of `wanted`, or -1."""
    low, high = 0, count
    while low < high:
        middle = (low + high) >> 1
        key = text_at(advance(content, offsets[middle]), offsets[middle + 1] - offsets[middle])
        order = text_compare(key, wanted)
        if order == 0:
            return middle
        if order < 0:
            low = middle + 1
        else:
            high = middle
    return -1


@exported
def upper_bound(ascending: Pointer[int64], count: int, value: int) -> int:
    """Branchless upper bound of `value`. The last entry must be greater than it."""
    first = 0
    while count > 1:
        half = count >> 1
        first = select(ascending[first + half - 1] <= value, first + half, first)
        count -= half
    return first


@exported
def find_code(wanted: text, entries: Pointer[text], count: int) -> int64:
    """A string's code in a sorted dictionary, or -1."""
    low, high = int64(0), int64(count)
    while low < high:
        middle = (low + high) >> 1
        is_before = text_compare(entries[middle], wanted) < 0
        low, high = select(is_before, middle + 1, low), select(is_before, high, middle)
    return low if low < count and text_compare(entries[low], wanted) == 0 else int64(-1)
