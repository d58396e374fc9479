"""Time zones as tables of their offsets from UTC, found by probing `zoneinfo`."""

from __future__ import annotations

import bisect
import datetime as dt
import re
import zoneinfo
from functools import cache
from typing import NamedTuple

from planner.errors import InvalidOperationError
from planner.ir.constants import SECONDS_PER_DAY
from planner.ir.types import Bounds

CYCLE_SECONDS = 146_097 * SECONDS_PER_DAY
"""The calendar repeats after 400 years, weekdays included, and so does a zone's last rule."""
CYCLE_START = int(dt.datetime(2100, 1, 1, tzinfo=dt.UTC).timestamp())
"""Later than every transition that the database lists explicitly."""

_BEFORE_ANY_CHANGE = int(dt.datetime(1840, 1, 1, tzinfo=dt.UTC).timestamp())
# No zone has kept an offset for less than this.
_PROBE_SECONDS = 3 * SECONDS_PER_DAY
_FIXED_OFFSET = re.compile(r"[-+]\d\d:?\d\d")


class Transition(NamedTuple):
    """From `start`, in seconds since 1970, a zone's clocks are `offset` seconds ahead of UTC."""

    start: int
    offset: int


def find_zone(operation: str, name: str) -> dt.tzinfo:
    try:
        if _FIXED_OFFSET.fullmatch(name):
            return dt.timezone(dt.datetime.strptime(name, "%z").utcoffset() or dt.timedelta())
        return zoneinfo.ZoneInfo(name)
    except (LookupError, OSError, TypeError, ValueError):
        raise InvalidOperationError(
            f"{operation}: {name!r} is not a known time zone. Give a name such as "
            "'Europe/Berlin'. If the system has no zone database, install the tzdata package."
        ) from None


def transitions_during(name: str, seconds: Bounds) -> list[Transition]:
    """The eras that times within `seconds` fall in, once those past the cycle are wrapped."""
    transitions, (low, high) = _transitions(name), seconds
    if high >= CYCLE_START + CYCLE_SECONDS:
        low = min(low, CYCLE_START)
    first, last = (
        bisect.bisect_right(transitions, end, key=lambda transition: transition.start)
        for end in (low, high)
    )
    return transitions[max(first - 1, 0) : max(last, 1)]


@cache
def _transitions(name: str) -> list[Transition]:
    """`zoneinfo` does not list its transitions, so they are found by bisection."""
    zone = find_zone("time zone", name)
    epoch, second = dt.datetime(1970, 1, 1, tzinfo=zone), dt.timedelta(seconds=1)

    def offset_at(seconds: int) -> dt.timedelta:
        in_utc = epoch + second * seconds
        return zone.fromutc(in_utc) - in_utc

    current = offset_at(_BEFORE_ANY_CHANGE)
    transitions = [Transition(_BEFORE_ANY_CHANGE, current // second)]
    for probe in range(
        _BEFORE_ANY_CHANGE, CYCLE_START + CYCLE_SECONDS + _PROBE_SECONDS, _PROBE_SECONDS
    ):
        if (offset := offset_at(probe)) != current:
            since = range(probe - _PROBE_SECONDS, probe + 1)
            change = bisect.bisect_left(since, True, key=lambda at: offset_at(at) == offset)
            transitions.append(Transition(since[change], offset // second))
            current = offset
    return transitions
