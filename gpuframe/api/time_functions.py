"""The functions that make dates, datetimes and durations from numbers."""

from __future__ import annotations

from functools import partial

from gpuframe.api.arguments import IntoExpr, as_expression
from gpuframe.api.expr import Expr
from gpuframe.api.recipes import Node, called, row_by_row
from planner.build import times
from planner.build.times import Ambiguous, EpochUnit, TimeUnit


def date(year: IntoExpr, month: IntoExpr, day: IntoExpr) -> Expr:
    """The Date with these parts, named "date". One that is not in the calendar raises.

    >>> sales.select(gf.date(2024, "units", 1)).item(0, 0)
    datetime.date(2024, 3, 1)
    """
    return Expr(called("make_date", *map(as_expression, (year, month, day)))).alias("date")


def datetime(
    year: IntoExpr,
    month: IntoExpr,
    day: IntoExpr,
    hour: IntoExpr = None,
    minute: IntoExpr = None,
    second: IntoExpr = None,
    microsecond: IntoExpr = None,
    *,
    time_unit: TimeUnit = "us",
    time_zone: str | None = None,
    ambiguous: Ambiguous = "raise",
) -> Expr:
    """The Datetime at which the clocks of `time_zone` show these parts."""
    parts = {"hours": hour, "minutes": minute, "seconds": second, "microseconds": microsecond}
    clock = {unit: as_expression(count) for unit, count in parts.items() if count is not None}

    def build(midnight: Node, *counts: Node) -> Node:
        time = times.make_datetime(midnight, dict(zip(clock, counts, strict=True)), time_unit)
        return times.replace_time_zone(time, time_zone, ambiguous)

    calendar = called("make_date", *map(as_expression, (year, month, day)))
    return Expr(row_by_row("datetime", build, (calendar, *clock.values())))


def duration(
    *,
    weeks: IntoExpr = None,
    days: IntoExpr = None,
    hours: IntoExpr = None,
    minutes: IntoExpr = None,
    seconds: IntoExpr = None,
    milliseconds: IntoExpr = None,
    microseconds: IntoExpr = None,
    nanoseconds: IntoExpr = None,
    time_unit: TimeUnit | None = None,
) -> Expr:
    """The sum of these lengths, in which a day has 24 hours.

    >>> sales.select(gf.duration(hours="units").dt.total_minutes()).to_series().to_list()
    [180, 300, None, 120]
    """
    counts = weeks, days, hours, minutes, seconds, milliseconds, microseconds, nanoseconds
    pairs = zip(times.NANOSECONDS, counts, strict=True)
    given = {unit: count for unit, count in pairs if count is not None} or {"days": 0}
    finest: TimeUnit = "us" if nanoseconds is None else "ns"
    build = partial(times.duration, units=tuple(given), time_unit=time_unit or finest)
    return Expr(row_by_row("duration", build, list(map(as_expression, given.values()))))


def from_epoch(column: IntoExpr, time_unit: EpochUnit = "s") -> Expr:
    """The Datetime that lies so many units after 1970 began, or the Date if the unit is "d"."""
    build = partial(times.from_epoch, unit=time_unit)
    return Expr(row_by_row("from_epoch", build, [as_expression(column)]))
