"""A time zone's offset from UTC, looked up in a sorted table of (start, offset) pairs."""

from __future__ import annotations

from ..core.search import floor_entry
from ..primitives import Pointer, exported, int64


@exported
def offset_at(seconds: int, table: Pointer[int64], count: int, cycle_start: int, cycle: int) -> int:
    """The table ends with one `cycle` of seconds from `cycle_start`, which later times repeat."""
    if seconds >= cycle_start + cycle:
        seconds = cycle_start + (seconds - cycle_start) % cycle
    return floor_entry(seconds, count, table)[1]
