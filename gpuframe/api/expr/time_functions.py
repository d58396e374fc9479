"""The functions that make dates, datetimes and durations from numbers, and ranges of them."""

from __future__ import annotations

import datetime as dt
from functools import partial

from gpuframe.api.expr.arguments import IntoExpr, as_expression
from gpuframe.api.expr.expression import Expr
from gpuframe.api.expr.unbound import Node, called, row_by_row
from gpuframe.api.frame.dataframe import DataFrame
from gpuframe.api.frame.reshaping import rows_of
from gpuframe.api.frame.series import Series
from planner.bind.expressions import temporal
from planner.bind.expressions.temporal import Ambiguous, EpochUnit, TimeUnit
from planner.bind.relations import ranges
from planner.bind.relations.columns import select
from planner.bind.relations.time_windows import Closed
from planner.errors import InvalidOperationError
from planner.functions import cast, literal
from planner.ir.plan import Rows
from planner.ir.types import DataType, Date, Datetime, Int64


def date(year: IntoExpr, month: IntoExpr, day: IntoExpr) -> Expr:
    """The Date with these parts, named "date". An invalid date raises.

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
    """The Datetime with these parts, as local time in `time_zone`."""
    parts = {"hours": hour, "minutes": minute, "seconds": second, "microseconds": microsecond}
    clock = {unit: as_expression(count) for unit, count in parts.items() if count is not None}

    def build(midnight: Node, *counts: Node) -> Node:
        time = temporal.make_datetime(midnight, dict(zip(clock, counts, strict=True)), time_unit)
        return temporal.replace_time_zone(time, time_zone, ambiguous)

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
    pairs = zip(temporal.NANOSECONDS, counts, strict=True)
    given = {unit: count for unit, count in pairs if count is not None} or {"days": 0}
    finest: TimeUnit = "us" if nanoseconds is None else "ns"
    build = partial(temporal.duration, units=tuple(given), time_unit=time_unit or finest)
    return Expr(row_by_row("duration", build, list(map(as_expression, given.values()))))


def from_epoch(column: IntoExpr, time_unit: EpochUnit = "s") -> Expr:
    """Convert a count of units since the Unix epoch to a Datetime, or to a Date for unit "d"."""
    build = partial(temporal.from_epoch, unit=time_unit)
    return Expr(row_by_row("from_epoch", build, [as_expression(column)]))


def date_range(
    start: dt.date,
    end: dt.date,
    interval: str | dt.timedelta = "1d",
    *,
    closed: Closed = "both",
    eager: bool = False,
) -> Series:
    """The dates from `start` to `end`, `interval` apart. `eager` must be True.

    >>> from datetime import date
    >>> gf.date_range(date(2024, 1, 31), date(2024, 4, 1), "1mo", eager=True).dt.day().to_list()
    [31, 29, 31]
    """
    return _range("date_range", (start, end), Date, interval, closed, eager)


def datetime_range(
    start: dt.date,
    end: dt.date,
    interval: str | dt.timedelta = "1d",
    *,
    closed: Closed = "both",
    time_unit: TimeUnit = "us",
    time_zone: str | None = None,
    eager: bool = False,
) -> Series:
    """The same for datetimes, in `time_zone` or else in that of `start`."""
    start_type = literal(start).dtype if isinstance(start, dt.date) else None
    own_zone = getattr(start_type, "time_zone", None)
    if own_zone and not time_zone and isinstance(end, dt.datetime) and end.tzinfo is None:
        raise InvalidOperationError("datetime_range: only start has a time zone. Pass time_zone.")
    dtype = Datetime(time_unit, time_zone or own_zone)
    return _range("datetime_range", (start, end), dtype, interval, closed, eager)


def _range(
    operation: str,
    bounds: tuple[dt.date, dt.date],
    dtype: DataType,
    interval: object,
    closed: Closed,
    eager: bool,
) -> Series:
    if not eager:
        raise InvalidOperationError(
            f"{operation}: a range is not an expression. Pass eager=True to get a Series."
        )
    low, high = (cast(ranges.bound(operation, each, dtype), Int64) for each in bounds)
    ((start, end),) = rows_of(select(Rows(1), (("start", low), ("end", high))))
    plan = ranges.evenly_spaced(operation, start, end, dtype, interval, closed)
    return DataFrame._from_plan(plan).to_series()
