"""Lengths of time as Polars writes them: "30s", "1d2h", "-1mo", or "3i" for an integer column."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import astuple, dataclass

from planner.errors import InvalidOperationError
from planner.ir.types import DataType, Integer

_SECOND = 10**9
_DAY = 86_400 * _SECOND

_UNITS = {
    "ns": ("nanoseconds", 1),
    "us": ("nanoseconds", 10**3),
    "ms": ("nanoseconds", 10**6),
    "s": ("nanoseconds", _SECOND),
    "m": ("nanoseconds", 60 * _SECOND),
    "h": ("nanoseconds", 3600 * _SECOND),
    "d": ("days", 1),
    "w": ("weeks", 1),
    "mo": ("months", 1),
    "q": ("months", 3),
    "y": ("months", 12),
    "i": ("indexes", 1),
}
_TERM = re.compile(r"([0-9]{1,20})([a-z]+)")
_WHOLE = re.compile(rf"[-+]?(?:{_TERM.pattern})+")


@dataclass(frozen=True)
class Span:
    """A length of time, or of an integer index. All its components have one sign."""

    months: int = 0
    weeks: int = 0
    """Separate from `days`, because windows of whole weeks start on Mondays."""
    days: int = 0
    nanoseconds: int = 0
    indexes: int = 0

    @property
    def sign(self) -> int:
        total = sum(astuple(self))
        return (total > 0) - (total < 0)

    @property
    def fixed_nanoseconds(self) -> int:
        """The length of all but the months. A day has 24 hours, as it does in UTC."""
        return (7 * self.weeks + self.days) * _DAY + self.nanoseconds

    @property
    def follows_calendar(self) -> bool:
        """Whether its length depends on a time zone's daylight-saving transitions."""
        return bool(self.months or self.weeks or self.days)

    def __neg__(self) -> Span:
        return Span(*(-part for part in astuple(self)))


def parse_span(operation: str, argument: str, value: object) -> Span:
    """What the user gave as `argument`: a duration string or a timedelta."""
    if isinstance(value, dt.timedelta):
        days, nanoseconds = divmod(abs(value) // dt.timedelta(microseconds=1) * 1000, _DAY)
        span = Span(days=days, nanoseconds=nanoseconds)
        return -span if value.days < 0 else span
    is_well_formed = isinstance(value, str) and _WHOLE.fullmatch(value)
    terms = _TERM.findall(str(value)) if is_well_formed else []
    if not terms or any(unit not in _UNITS for _, unit in terms):
        raise InvalidOperationError(
            f"{operation}: {argument}={value!r} is not a duration. Give a timedelta, or text such "
            f"as '30s' or '1d2h' in the units {', '.join(_UNITS)}."
        )
    parts: dict[str, int] = {}
    for count, unit in terms:
        part, size = _UNITS[unit]
        parts[part] = parts.get(part, 0) + int(count) * size
    if "indexes" in parts and len(parts) > 1:
        raise InvalidOperationError(
            f"{operation}: {argument}={value!r} mixes 'i' with units of time. Use 'i' alone for "
            "an integer column, and the others for dates and times."
        )
    return -Span(**parts) if str(value).startswith("-") else Span(**parts)


def check_span(operation: str, argument: str, span: Span, dtype: DataType) -> None:
    """Refuse a span whose units do not measure a column of `dtype`."""
    if isinstance(dtype, Integer):
        if span != Span(indexes=span.indexes):
            raise InvalidOperationError(
                f"{operation}: {argument} is a length of time, but the column is {dtype}. "
                "Count in 'i', as in '3i'."
            )
    elif span.indexes:
        raise InvalidOperationError(
            f"{operation}: {argument} counts in 'i', but the column is {dtype}. "
            "Give a length of time, such as '3d'."
        )


def fixed_ticks(span: Span, dtype: DataType) -> int:
    """All but the months, in steps of an integer or temporal `dtype`, rounded toward zero."""
    if isinstance(dtype, Integer):
        return span.indexes
    return span.sign * (abs(span.fixed_nanoseconds) // dtype.tick_nanoseconds)
