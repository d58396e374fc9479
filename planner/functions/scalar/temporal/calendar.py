"""Date and time field extraction, and calendar arithmetic."""

from __future__ import annotations

import calendar
import datetime as dt
from collections.abc import Callable
from fractions import Fraction

from planner.functions.checked_int import CheckedInt, as_int, checked, fixed, in_unit_of
from planner.functions.coercion import expect, expect_integers
from planner.functions.registry import CallContext, ScalarFunction, Typed, has_checks
from planner.functions.scalar.casts import cast
from planner.functions.scalar.temporal.zones import LocalTime, as_local, zone_of
from planner.ir.constants import EPOCH, held, ticks_per_day, unit_of
from planner.ir.expr import Call, Expr, Scalar
from planner.ir.machine import INT64
from planner.ir.types import Bounds, DataType, Date, Datetime, Int8, Int16, Int32, Int64, Null
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand
from planner.physical.values import any_of, apply, compare

_calendar = kernels.temporal.calendar
_YEARS_PER_CYCLE, _DAYS_PER_CYCLE = 400, 146097
_BEYOND_ANY_YEARS = 2**23
_BEYOND_ANY_MONTHS = 2**50
"""So many months lead out of every type's range, and their days still fit in 64 bits."""


def _split_cycles(days: int) -> tuple[int, dt.date]:
    """Whole cycles of the calendar since 1970, and the rest as a date that Python can hold."""
    cycles, rest = divmod(days, _DAYS_PER_CYCLE)
    return cycles, EPOCH.date() + dt.timedelta(days=rest)


def _year_of(days: int) -> int:
    cycles, date = _split_cycles(days)
    return date.year + cycles * _YEARS_PER_CYCLE


def _years(days: Bounds, slack: int = 0) -> Bounds:
    return Bounds(_year_of(days.low - slack), _year_of(days.high + slack))


def _estimated_years(node: Call, bounds_of: Callable[[Expr], Bounds | None]) -> Bounds | None:
    days = bounds_of(node.args[0]) if node.args[0].dtype == Date else None
    return days and _years(days)


def _instant(name: str, expr: Expr) -> Expr:
    expect(name, expr, DataType.is_instant, "a Date or a Datetime")
    return cast(expr, Date) if expr.dtype == Null else expr


def _calendar_field(
    name: str,
    function: DeviceFunction,
    dtype: DataType,
    bounds: Bounds | Callable[[Bounds], Bounds],
) -> None:
    """`bounds` are the field's own, or follow from those of the days."""

    def signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
        return (_instant(name, args[0]),), dtype

    @ScalarFunction(
        name,
        signature,
        can_raise=has_checks,
        bounds=_estimated_years if callable(bounds) else bounds,
    )
    def lower(ctx: CallContext, operand: Operand) -> Operand:
        days = in_unit_of(Date, as_local(operand))
        part = apply(function, INT64, days.held_in(INT64))
        return checked(ctx, CheckedInt(part, bounds(days.bounds) if callable(bounds) else bounds))


def _clock_field(name: str, dtype: DataType, seconds: Fraction, count: int) -> None:
    """A field whose unit lasts `seconds`, and which wraps around at `count`."""

    def signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
        expect(name, args[0], lambda dtype: isinstance(dtype, Datetime), "a Datetime")
        return (cast(args[0], Datetime()) if args[0].dtype == Null else args[0],), dtype

    @ScalarFunction(name, signature, bounds=Bounds(0, count - 1) if seconds >= 1 else None)
    def lower(ctx: CallContext, operand: Operand) -> Operand:
        unit = unit_of(operand.dtype)
        # Every zone is a whole number of seconds from UTC.
        ticks = as_int(operand if seconds < 1 else as_local(operand))
        since_zero = ticks.remainder(fixed(int(count * seconds / unit)), "floor")
        return checked(ctx, since_zero.scaled(unit / seconds))


_calendar_field("year", _calendar.year, Int32, _years)
_calendar_field("iso_year", _calendar.iso_year, Int32, lambda days: _years(days, slack=3))
_calendar_field("quarter", _calendar.quarter, Int8, Bounds(1, 4))
_calendar_field("month", _calendar.month, Int8, Bounds(1, 12))
_calendar_field("week", _calendar.week, Int8, Bounds(1, 53))
_calendar_field("day", _calendar.day, Int8, Bounds(1, 31))
_calendar_field("days_in_month", _calendar.days_in_month, Int8, Bounds(28, 31))
_calendar_field("weekday", _calendar.weekday, Int8, Bounds(1, 7))
_calendar_field("ordinal_day", _calendar.ordinal_day, Int16, Bounds(1, 366))
_clock_field("hour", Int8, Fraction(3600), 24)
_clock_field("minute", Int8, Fraction(60), 60)
_clock_field("second", Int8, Fraction(1), 60)
_clock_field("millisecond", Int32, Fraction(1, 10**3), 10**3)
_clock_field("microsecond", Int32, Fraction(1, 10**6), 10**6)
_clock_field("nanosecond", Int32, Fraction(1, 10**9), 10**9)


def _step_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    start, count = _instant(name, args[0]), args[1]
    expect_integers(name, count)
    return (start, count), start.dtype


def _fold_days(node: Call, start: int, days: int) -> Scalar:
    if zone_of(node.dtype):
        raise ValueError(node.dtype)
    return held(node.dtype, start + days * ticks_per_day(node.dtype))


def _fold_months(node: Call, start: int, months: int) -> Scalar:
    _, date = _split_cycles(start // ticks_per_day(node.dtype))
    years, month = divmod(date.month - 1 + months, 12)
    cycles, years = divmod(years, _YEARS_PER_CYCLE)
    _, length = calendar.monthrange(date.year + years, month + 1)
    later = dt.date(date.year + years, month + 1, min(date.day, length))
    return _fold_days(node, start, (later - date).days + cycles * _DAYS_PER_CYCLE)


def _days_later(ctx: CallContext, start: Operand, days: CheckedInt) -> Operand:
    """The same local time, however long those days are."""
    later = as_int(as_local(start)) + days.scaled(Fraction(ticks_per_day(ctx.dtype)))
    if zone_of(ctx.dtype):
        later = LocalTime.of(ctx.dtype, later, start.valid).reached_from(start)
    return checked(ctx, later)


@ScalarFunction(
    "add_days", _step_signature, can_raise=has_checks, fold=_fold_days, label="addition"
)
def _add_days(ctx: CallContext, start: Operand, days: Operand) -> Operand:
    return _days_later(ctx, start, as_int(days))


@ScalarFunction(
    "add_months", _step_signature, can_raise=has_checks, fold=_fold_months, label="addition"
)
def _add_months(ctx: CallContext, start: Operand, count: Operand) -> Operand:
    """A day that the month lacks becomes its last."""
    months = as_int(count).saturated(_BEYOND_ANY_MONTHS)
    spans = [end * length for end in months.bounds for length in (28, 31)]
    args = in_unit_of(Date, as_local(start)).held_in(INT64), months.held_in(INT64)
    days = apply(_calendar.days_in_months_from, INT64, *args)
    return _days_later(ctx, start, CheckedInt(days, Bounds(min(spans) - 3, max(spans))))


def _date_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    expect_integers("date", *args)
    return tuple(cast(arg, Int64) if arg.dtype == Null else arg for arg in args), Date


@ScalarFunction(
    "make_date", _date_signature, can_raise=has_checks, label="date", sql=("make_date",), arity=3
)
def _make_date(ctx: CallContext, *parts: Operand) -> Operand:
    year, month, day = (as_int(part).saturated(_BEYOND_ANY_YEARS) for part in parts)
    days = apply(_calendar.from_civil, INT64, *(n.held_in(INT64) for n in (year, month, day)))
    runs_on = compare("!=", apply(_calendar.day, INT64, days), day.value)
    problem = "a year, month and day are not in the calendar. Filter out such rows first"
    ctx.fail_if(any_of(month.is_outside(Bounds(1, 12)), runs_on), problem)
    spans = [(end - EPOCH.year) * length for end in year.bounds for length in (365, 366)]
    return checked(ctx, CheckedInt(days, Bounds(min(spans), max(spans) + 366)))
