"""Searches in rows that are ordered by slot and then by time."""

from __future__ import annotations

from ..primitives import Pointer, device, int64, select, text
from ..string.text import text_compare


@device
def bucket_of(time: int, earliest: int, shift: int) -> int64:
    """Shifting before subtracting keeps any two times from overflowing."""
    return int64((time >> shift) - (earliest >> shift))


@device
def cell_start(
    cell: int,
    count: int,
    order: Pointer[int64],
    slots: Pointer[int],
    times: Pointer[int],
    buckets: int,
    earliest: int,
    shift: int,
) -> int64:
    """How many rows lie in earlier cells. `times` are in order, and `order` leads to `slots`."""
    low, high = int64(0), int64(count)
    while low < high:
        middle = (low + high) >> 1
        its_cell = int64(slots[order[middle]]) * buckets + bucket_of(times[middle], earliest, shift)
        is_before = its_cell < cell
        low, high = select(is_before, middle + 1, low), select(is_before, high, middle)
    return low


@device
def first_after(times: Pointer[int], start: int, end: int, time: int, or_equal: bool) -> int64:
    """The first place from `start` whose time is after `time`, or `end` if there is none."""
    low, high = int64(start), int64(end)
    while low < high:
        middle = (low + high) >> 1
        found = times[middle]
        is_after = (found > time) | (or_equal & (found == time))
        low, high = select(is_after, low, middle + 1), select(is_after, middle, high)
    return low


@device
def code_of(wanted: text, entries: Pointer[text], count: int) -> int64:
    """The place of a text in a dictionary, or -1."""
    low, high = int64(0), int64(count)
    while low < high:
        middle = (low + high) >> 1
        is_before = text_compare(entries[middle], wanted) < 0
        low, high = select(is_before, middle + 1, low), select(is_before, high, middle)
    return low if low < count and text_compare(entries[low], wanted) == 0 else int64(-1)
