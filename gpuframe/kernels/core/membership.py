"""Binary search in a sorted list of constants."""

from __future__ import annotations

from ..primitives import Pointer, advance, device, int64, int128, select, uint8
from ..string.text import text_at, text_compare


@device
def has_number(wanted: float, count: int, keys: Pointer[float]) -> bool:
    """Branchless binary search: every row takes the same number of steps, so no warp diverges."""
    first = 0
    while count > 1:
        half = count >> 1
        first = select(keys[first + half] <= wanted, first + half, first)
        count -= half
    return count > 0 and keys[first] == wanted


@device
def pair_up_to(wanted: int, count: int, pairs: Pointer[int64]) -> tuple[int, int]:
    """The last (key, value) pair whose key is at most `wanted`, or else the first pair."""
    first = int64(0)
    while count > 1:
        half = count >> 1
        first = select(pairs[2 * (first + half)] <= wanted, first + half, first)
        count -= half
    return pairs[2 * first], pairs[2 * first + 1]


@device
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
