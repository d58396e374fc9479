"""Binary searches for as-of joins, in rows sorted by their key's slot and then by time."""

from __future__ import annotations

from ..primitives import Pointer, device, int64, select


@device
def bucket_of(time: int, earliest: int, shift: int) -> int64:
    """The time's bucket. Shifting before subtracting avoids overflow."""
    return int64((time >> shift) - (earliest >> shift))


@device
def bucket_start(
    cell: int,
    count: int,
    order: Pointer[int64],
    slots: Pointer[int],
    times: Pointer[int],
    buckets: int,
    earliest: int,
    shift: int,
) -> int64:
    """The first row of a (slot, bucket) cell. `times` is sorted; `slots` is read via `order`."""
    low, high = int64(0), int64(count)
    while low < high:
        middle = (low + high) >> 1
        its_cell = int64(slots[order[middle]]) * buckets + bucket_of(times[middle], earliest, shift)
        is_before = its_cell < cell
        low, high = select(is_before, middle + 1, low), select(is_before, high, middle)
    return low


@device
def first_after(times: Pointer[int], start: int, end: int, time: int, or_equal: bool) -> int64:
    """Upper bound of `time` in [start, end), or with `or_equal` its lower bound."""
    low, high = int64(start), int64(end)
    while low < high:
        middle = (low + high) >> 1
        found = times[middle]
        is_after = (found > time) | (or_equal & (found == time))
        low, high = select(is_after, low, middle + 1), select(is_after, middle, high)
    return low
