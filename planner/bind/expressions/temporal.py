"""Row-local expressions on dates, datetimes and durations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Literal as OneOf
from typing import get_args

from planner.bind.checks import require_choice
from planner.errors import InvalidOperationError, SchemaError
from planner.functions import call, case, cast, conjunction, literal
from planner.functions.coercion import expect, is_number
from planner.functions.scalar.require import require
from planner.functions.scalar.string.substrings import as_text
from planner.functions.scalar.temporal.formatting import iso_format
from planner.functions.scalar.temporal.zones import local_time
from planner.ir.display import show
from planner.ir.durations import Span, check_span, fixed_ticks, parse_span
from planner.ir.expr import Expr
from planner.ir.types import (
    DataType,
    Date,
    Datetime,
    Duration,
    Float64,
    HasTimeUnit,
    Int32,
    Int64,
    Integer,
    Null,
    String,
)
from planner.ir.zones import find_zone
from planner.physical.time_formats import CLOCK_FIELDS, READABLE_FIELDS, fields_of

TimeUnit = OneOf["s", "ms", "us", "ns"]
EpochUnit = OneOf["d", "s", "ms", "us", "ns"]
Ambiguous = OneOf["raise", "earliest", "latest", "null"]
NonExistent = OneOf["raise", "null"]

_SECOND = 10**9
NANOSECONDS = {
    "weeks": 7 * 86_400 * _SECOND,
    "days": 86_400 * _SECOND,
    "hours": 3600 * _SECOND,
    "minutes": 60 * _SECOND,
    "seconds": _SECOND,
    "milliseconds": 10**6,
    "microseconds": 10**3,
    "nanoseconds": 1,
}
_CLOCK_LIMITS = {"hours": 23, "minutes": 59, "seconds": 59, "microseconds": 999_999}
_ONE = literal(1)


def date_of(time: Expr) -> Expr:
    _require_instant("dt.date", time)
    return cast(local_time(time), Date)


def offset_by(time: Expr, offset: str) -> Expr:
    _require_instant("dt.offset_by", time)
    span, dtype = parse_span("dt.offset_by", "by", offset), time.dtype
    check_span("dt.offset_by", "by", span, dtype)
    if span.nanoseconds and dtype == Date:
        raise InvalidOperationError(
            f"dt.offset_by: {show(time)} is a Date, and {offset!r} has units below a day. "
            "Cast it to Datetime first."
        )
    return add_span(time, span)


def add_span(time: Expr, span: Span, amount: Callable[[int], Expr] = literal) -> Expr:
    """Add the months, then the days, then the ticks. `amount` makes each count an expression."""
    for step, count in (("add_months", span.months), ("add_days", 7 * span.weeks + span.days)):
        if count:
            time = call(step, time, amount(count))
    ticks = fixed_ticks(Span(nanoseconds=span.nanoseconds), time.dtype)
    if isinstance(time.dtype, Datetime) and ticks:
        return call("add", time, cast(amount(ticks), Duration(time.dtype.time_unit)))
    return time


def month_start(time: Expr) -> Expr:
    _require_instant("dt.month_start", time)
    return call("add_days", time, call("sub", _ONE, call("day", time)))


def month_end(time: Expr) -> Expr:
    _require_instant("dt.month_end", time)
    return call("add_days", time, call("sub", call("days_in_month", time), call("day", time)))


def is_leap_year(time: Expr) -> Expr:
    _require_instant("dt.is_leap_year", time)
    february = call("make_date", call("year", time), literal(2), _ONE)
    return call("eq", call("days_in_month", february), literal(29))


def era_number(time: Expr, years: int) -> Expr:
    """The century or the millennium, the first of which starts with the year 1."""
    return call("floordiv", call("add", call("year", time), literal(years - 1)), literal(years))


def fractional_second(time: Expr) -> Expr:
    fraction = call("truediv", call("nanosecond", time), literal(_SECOND))
    return call("add", call("second", time), fraction)


def epoch(time: Expr, unit: EpochUnit) -> Expr:
    _require_instant("dt.epoch", time)
    require_choice("dt.epoch", "time_unit", unit, get_args(EpochUnit))
    return cast(cast(time, Date), Int32) if unit == "d" else cast(cast(time, Datetime(unit)), Int64)


def from_epoch(count: Expr, unit: EpochUnit) -> Expr:
    require_choice("from_epoch", "time_unit", unit, get_args(EpochUnit))
    if unit == "d":
        expect("from_epoch", count, DataType.is_integer, "an integer")
        return cast(count, Date)
    expect("from_epoch", count, is_number, "a number")
    dtype = Datetime("ns" if unit == "ns" else "us")
    return cast(_ticks(count, Datetime(unit).tick_nanoseconds, dtype), dtype)


def total(duration: Expr, unit: str, fractional: bool) -> Expr:
    expect(f"dt.total_{unit}", duration, lambda dtype: isinstance(dtype, Duration), "a Duration")
    duration = cast(duration, Duration()) if duration.dtype == Null else duration
    tick, size = duration.dtype.tick_nanoseconds, NANOSECONDS[unit]
    ticks = cast(duration, Float64 if fractional else Int64)
    if tick >= size:
        return call("mul", ticks, literal(tick // size))
    return call("truediv" if fractional else "trunc_div", ticks, literal(size // tick))


def with_time_unit(time: Expr, unit: TimeUnit) -> Expr:
    if not isinstance(time.dtype, HasTimeUnit):
        raise _wrong_type("dt.cast_time_unit", time, "Datetime or Duration")
    return cast(time, replace(time.dtype, time_unit=unit))


def convert_time_zone(time: Expr, zone: str) -> Expr:
    find_zone("dt.convert_time_zone", zone)
    return cast(time, _in_zone("dt.convert_time_zone", time, zone))


def replace_time_zone(
    time: Expr, zone: str | None, ambiguous: str = "raise", non_existent: str = "raise"
) -> Expr:
    operation = "dt.replace_time_zone"
    require_choice(operation, "ambiguous", ambiguous, get_args(Ambiguous))
    require_choice(operation, "non_existent", non_existent, get_args(NonExistent))
    dtype = _in_zone(operation, time, zone)
    if zone is None:
        return local_time(time)
    find_zone(operation, zone)
    if dtype == time.dtype and ambiguous == "raise":
        return time
    return call("in_zone", local_time(time), options=(dtype, ambiguous, non_existent))


def duration(*counts: Expr, units: tuple[str, ...], time_unit: TimeUnit) -> Expr:
    """The sum of each of `counts` in its own unit, a key of `NANOSECONDS`."""
    dtype = Duration(time_unit)
    for count in counts:
        expect("duration", count, is_number, "a number")
    terms = (_ticks(n, NANOSECONDS[unit], dtype) for n, unit in zip(counts, units, strict=True))
    return cast(reduce(partial(call, "add"), terms), dtype)


def make_datetime(date: Expr, clock: Mapping[str, Expr], time_unit: TimeUnit) -> Expr:
    """`clock` has any of the hours, minutes, seconds and microseconds."""
    midnight, tests = cast(date, Datetime(time_unit)), []
    if not clock:
        return midnight
    for unit, count in clock.items():
        expect("datetime", count, DataType.is_integer, "an integer")
        low, high = call("ge", count, literal(0)), call("le", count, literal(_CLOCK_LIMITS[unit]))
        problem = (
            f"datetime: the {unit} must be 0 to {_CLOCK_LIMITS[unit]}. Add a duration instead."
        )
        tests.append(require(call("and", low, high), problem))
    elapsed = duration(*clock.values(), units=tuple(clock), time_unit=time_unit)
    return case([(conjunction(tests), call("add", midnight, elapsed))], None)


def with_parts(time: Expr, *values: Expr, parts: tuple[str, ...], ambiguous: str) -> Expr:
    """`time` with each of `parts`, such as "day", set to its value. A Date has no clock to set."""
    _require_instant("dt.replace", time)
    local, given = local_time(time), dict(zip(parts, values, strict=True))

    def part(name: str) -> Expr:
        old = call(name, local)
        return call("coalesce", given[name], old) if name in given else old

    result = call("make_date", *map(part, ("year", "month", "day")))
    if isinstance(dtype := time.dtype, Datetime):
        clock = {unit: part(unit.removesuffix("s")) for unit in _CLOCK_LIMITS}
        result = make_datetime(result, clock, dtype.time_unit)  # type: ignore[arg-type]
        if dtype.time_unit == "ns" and "microsecond" not in given:
            rest = call("mod", call("nanosecond", local), literal(1000))
            result = call("add", result, cast(rest, Duration("ns")))
        result = replace_time_zone(result, dtype.time_zone, ambiguous)
    return case([(call("is_not_null", time), result)], None)


def to_text(time: Expr, format: str | None, operation: str = "dt.to_string") -> Expr:
    _require_instant(operation, time)
    if format is None or format in ("iso", "iso:strict"):
        format = iso_format(time.dtype, "T" if format == "iso:strict" else " ")
    fields = fields_of(operation, format)
    if time.dtype == Date and fields & set(CLOCK_FIELDS):
        lack = "time of day. Cast it to Datetime"
    elif "z" in fields and not getattr(time.dtype, "time_zone", None):
        lack = "time zone. Use dt.replace_time_zone()"
    else:
        return call("time_to_text", time, options=(String, True, format))
    raise InvalidOperationError(
        f"{operation}: {format!r} shows what {show(time)} lacks: a {lack} first."
    )


def from_text(
    text: Expr,
    dtype: DataType,
    format: str | None,
    *,
    strict: bool = True,
    ambiguous: str = "raise",
    operation: str = "str.strptime",
    is_posix: bool = False,
    written: str | None = None,
) -> Expr:
    """A format with an offset gives a time in UTC, unless `dtype` has another zone.

    `written` is the format as the user wrote it, if that was in another syntax.
    """
    written = written or format
    require_choice(operation, "ambiguous", ambiguous, get_args(Ambiguous))
    if not dtype.is_instant():
        raise SchemaError(f"{operation}: dtype must be Date or Datetime, not {dtype}. Use cast().")
    fields = set() if format is None else _readable_fields(operation, format, written)
    if isinstance(dtype, Datetime):
        if dtype.time_zone is not None:
            find_zone(operation, dtype.time_zone)
        elif "z" in fields:
            dtype = replace(dtype, time_zone="UTC")
    options = dtype, bool(strict), format, ambiguous, is_posix, written
    return call("time_from_text", as_text(operation, text), options=options)


def unit_shown_by(format: str | None) -> TimeUnit:
    """The time unit that a format's fractional seconds imply."""
    shown = str(format)
    return "ns" if "9f" in shown else "ms" if "3f" in shown else "us"


def _readable_fields(operation: str, format: str, written: str | None) -> set[str]:
    fields = fields_of(operation, format)
    has_am_pm, has_date = bool(fields & set("pP")), bool(fields & set("YymdjBHIMS"))
    if unreadable := fields - set(READABLE_FIELDS):
        problem = f"has %{min(unreadable)}, which can be written but not read"
    elif has_am_pm != ("I" in fields) or (has_am_pm and "H" in fields):
        problem = "needs %I and %p together, or else %H"
    elif "s" in fields and (has_date or "z" in fields):
        problem = "has other fields beside %s"
    elif not fields & set("Yys"):
        problem = "has no year"
    else:
        return fields
    raise InvalidOperationError(f"{operation}: the format {written!r} {problem}. Change it.")


def _ticks(count: Expr, nanoseconds: int, dtype: HasTimeUnit) -> Expr:
    """`count` units of `nanoseconds` each, as Int64 ticks of `dtype`."""
    tick = dtype.tick_nanoseconds
    number = cast(count, Int64 if isinstance(count.dtype, Integer) else Float64)
    if nanoseconds < tick:
        return call("trunc_div", cast(number, Int64), literal(tick // nanoseconds))
    return cast(call("mul", number, literal(nanoseconds // tick)), Int64)


def _in_zone(operation: str, time: Expr, zone: str | None) -> Datetime:
    if not isinstance(time.dtype, Datetime):
        raise _wrong_type(operation, time, "Datetime")
    return replace(time.dtype, time_zone=zone)


def _require_instant(operation: str, time: Expr) -> None:
    if not time.dtype.is_instant():
        raise _wrong_type(operation, time, "Date or Datetime")


def _wrong_type(operation: str, value: Expr, wanted: str) -> SchemaError:
    return SchemaError(f"{operation}: {show(value)} is {value.dtype}, not {wanted}. Cast it first.")
