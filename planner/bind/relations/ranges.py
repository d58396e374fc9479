"""Evenly spaced dates and datetimes."""

from __future__ import annotations

import datetime as dt

from planner.bind.expressions import scalars, temporal
from planner.errors import InvalidOperationError
from planner.functions import call, literal
from planner.ir.durations import check_span, parse_span
from planner.ir.expr import Expr, Literal, RowIndex
from planner.ir.plan import Filter, Plan, Project, Rows
from planner.ir.types import DataType, Datetime

_DAY = temporal.NANOSECONDS["days"]
_SHORTEST_MONTH = 28 * _DAY


def bound(operation: str, value: object, dtype: DataType) -> Expr:
    """A range's start or end as `dtype`. A naive datetime is read in the zone of `dtype`."""
    if not isinstance(value, dt.date):
        raise InvalidOperationError(
            f"{operation}: start and end must be Python dates or datetimes, not {value!r}."
        )
    if not isinstance(dtype, Datetime):
        return literal(dt.date(value.year, value.month, value.day))
    if getattr(value, "tzinfo", None) is None:
        return temporal.replace_time_zone(
            literal(value, Datetime(dtype.time_unit)), dtype.time_zone
        )
    if dtype.time_zone is None:
        raise InvalidOperationError(f"{operation}: only end has a time zone. Pass time_zone.")
    return literal(value, dtype)


def evenly_spaced(
    operation: str, start: int, end: int, dtype: DataType, interval: object, closed: str
) -> Plan:
    """The bounds are in ticks of `dtype`.

    Each value is `start` plus a multiple of `interval`, so a short month shifts no later one.
    """
    span, tick = parse_span(operation, "interval", interval), dtype.tick_nanoseconds
    check_span(operation, "interval", span, dtype)
    if span.sign <= 0 or span.nanoseconds % tick:
        raise InvalidOperationError(
            f"{operation}: interval={interval!r} must be positive, and whole steps of {dtype}."
        )
    # Changes of UTC offset can shorten calendar days, by at most one day in total.
    longest = (end - start) * tick + _DAY * span.follows_calendar
    max_rows = max(0, longest // (span.months * _SHORTEST_MONTH + span.fixed_nanoseconds) + 1)
    low, high = Literal(dtype, start), Literal(dtype, end)
    time = temporal.add_span(low, span, lambda count: call("mul", RowIndex(), literal(count)))
    candidates = Project(Rows(max_rows), (("literal", time),))
    return Filter(candidates, scalars.between(candidates.column("literal"), low, high, closed))
