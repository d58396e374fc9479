"""Binary searches for as-of joins, in rows sorted by their key's slot and then by time."""

from __future__ import annotations

from ..core.storage import Register, Stored, Unsigned, Wide
from ..primitives import Pointer, exported, int64, select


@exported
def bucket_of(time: Wide, earliest: Wide, shift: int) -> int64:
    """The time's bucket. Shifting before subtracting avoids overflow."""
    return int64((time >> shift) - (earliest >> shift))


@exported
def bucket_start(
    cell: int,
    count: int,
    order: Pointer[int64],
    slots: Pointer[Unsigned],
    times: Pointer[Register],
    buckets: int,
    earliest: Wide,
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


@exported
def first_after(times: Pointer[Stored], start: int, end: int, time: Wide, or_equal: bool) -> int64:
    """Upper bound of `time` in [start, end), or with `or_equal` its lower bound."""
    low, high = int64(start), int64(end)
    while low < high:
        middle = (low + high) >> 1
        found = times[middle]
        is_after = (found > time) | (or_equal & (found == time))
        low, high = select(is_after, low, middle + 1), select(is_after, middle, high)
    return low
