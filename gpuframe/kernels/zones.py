"""A time zone's offset from UTC, looked up in a sorted table of (start, offset) pairs."""

from __future__ import annotations

from .primitives import Pointer, device, int64, select


@device
def offset_at(seconds: int, eras: Pointer[int64], count: int, cycle_start: int, cycle: int) -> int:
    """The table covers one `cycle` from `cycle_start`, and later times repeat it."""
    if seconds >= cycle_start + cycle:
        seconds = cycle_start + (seconds - cycle_start) % cycle
    first = int64(0)
    while count > 1:
        half = count >> 1
        first = select(eras[2 * (first + half)] <= seconds, first + half, first)
        count -= half
    return eras[2 * first + 1]
