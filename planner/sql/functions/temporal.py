"""DuckDB's functions on dates and times."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from planner.bind.expressions.temporal import date_of, month_end, with_time_unit
from planner.bind.relations.time_windows import truncate
from planner.errors import SchemaError, suggestion
from planner.functions import call, cast, literal
from planner.functions.scalar.temporal.zones import zone_of
from planner.ir.expr import Column, Expr, walk
from planner.ir.types import Date, Datetime, Float64, Int64, Null, String
from planner.sql.functions.signatures import SCALARS, constant
from planner.sql.parse.errors import BindError, unsupported
from planner.sql.parse.keywords import folded

MICROSECONDS = {
    "microsecond": 1,
    "millisecond": 10**3,
    "second": 10**6,
    "minute": 60 * 10**6,
    "hour": 3600 * 10**6,
}
DAYS = {"day": 1, "week": 7}
MONTHS = {"month": 1, "quarter": 3, "year": 12, "decade": 120}

_SPELLINGS = {
    spelling: name
    for name, spellings in {
        "microsecond": "us usec",
        "millisecond": "ms msec",
        "second": "s sec",
        "minute": "m min",
        "hour": "h hr",
        "day": "d dayofmonth",
        "week": "w weekofyear",
        "month": "mon",
        "year": "y yr",
        "dayofweek": "dow weekday",
        "dayofyear": "doy",
    }.items()
    for spelling in spellings.split()
}


def unit_name(spelling: str) -> str:
    """The usual name of a unit or a part, which may be written short or in the plural."""
    word = folded(spelling)
    singular = word if len(word) <= 2 else word.removesuffix("s")
    return _SPELLINGS.get(singular, singular)


def as_timestamp(value: Expr) -> Expr:
    if isinstance(value.dtype, Datetime):
        return value
    if value.dtype not in (Date, Null, String):
        raise BindError(f"Expected a date or a timestamp, not {value.dtype}.", kind=SchemaError)
    return cast(value, Datetime("us"))


def refuse_local_clock(value: Expr, what: str) -> None:
    """A time with no zone is taken for UTC, so one derived from another zone is refused."""
    zones = (zone_of(part.dtype) for part in walk(value) if isinstance(part, Column))
    if not getattr(value.dtype, "time_zone", None) and (zone := next(filter(None, zones), None)):
        raise unsupported(what, hint=f"Say which zone the time is in: AT TIME ZONE '{zone}'.")


def _as_date(value: Expr) -> Expr:
    return value if value.dtype == Date else date_of(as_timestamp(value))


def _with_microseconds(value: Expr) -> Expr:
    return with_time_unit(as_timestamp(value), "us")


def _ticks(value: Expr) -> Expr:
    return cast(_with_microseconds(value), Int64)


def _within_minute(unit: str, value: Expr) -> Expr:
    ticks = call("mod", _ticks(value), literal(MICROSECONDS["minute"]))
    return call("floordiv", ticks, literal(MICROSECONDS[unit]))


def _calendar(function: str) -> Callable[[Expr], Expr]:
    return lambda value: cast(call(function, value), Int64)


def _clock(function: str) -> Callable[[Expr], Expr]:
    return lambda value: cast(call(function, as_timestamp(value)), Int64)


_PARTS: dict[str, Callable[[Expr], Expr]] = {
    **{name: _calendar(name) for name in ("year", "quarter", "month", "week", "day")},
    **{name: _clock(name) for name in ("hour", "minute", "second")},
    **{name: partial(_within_minute, name) for name in ("millisecond", "microsecond")},
    "isoyear": _calendar("iso_year"),
    "isodow": _calendar("weekday"),
    "dayofyear": _calendar("ordinal_day"),
    "dayofweek": lambda value: cast(call("mod", call("weekday", value), literal(7)), Int64),
    "decade": lambda value: cast(call("trunc_div", call("year", value), literal(10)), Int64),
    "epoch": lambda value: call("truediv", cast(_ticks(value), Float64), literal(10**6)),
}
SCALARS.update(_PARTS)
SCALARS.update({name: _PARTS[unit_name(name)] for name in ("dayofmonth", "weekday", "weekofyear")})


@SCALARS.define("date_part", "datepart")
def _date_part(part: Expr, value: Expr) -> Expr:
    name = unit_name(str(constant(part, "The part")))
    if name not in _PARTS:
        raise unsupported(f"The date part {name!r}", hint=suggestion(name, _PARTS))
    return _PARTS[name](value)


@SCALARS.define("date_trunc", "datetrunc")
def _date_trunc(part: Expr, value: Expr) -> Expr:
    unit, time = _unit(part), _with_microseconds(value)
    if unit in MICROSECONDS:
        return truncate(time, f"{MICROSECONDS[unit]}us")
    return truncate(time, f"{MONTHS[unit]}mo" if unit in MONTHS else f"1{unit[0]}")


@SCALARS.define("date_diff", "datediff")
def _date_diff(part: Expr, start: Expr, end: Expr) -> Expr:
    """How many boundaries of the unit lie between. But weeks are whole spans of seven days."""
    unit = _unit(part)
    is_mixed = not all(getattr(each.dtype, "time_zone", None) for each in (start, end))
    if unit in MICROSECONDS and is_mixed and (zone_of(start.dtype) or zone_of(end.dtype)):
        what = f"Counting {unit}s between times of which only one has a zone"
        raise unsupported(what, hint="Give the other a zone with AT TIME ZONE.")
    if unit in DAYS:
        return call("trunc_div", days_between(start, end), literal(DAYS[unit]))
    count, size = (_month_number, MONTHS[unit]) if unit in MONTHS else (_ticks, MICROSECONDS[unit])
    return call("sub", *(call("floordiv", count(value), literal(size)) for value in (end, start)))


@SCALARS.define("last_day")
def _last_day(value: Expr) -> Expr:
    return month_end(_as_date(value))


def days_between(start: Expr, end: Expr) -> Expr:
    return call("sub", cast(_as_date(end), Int64), cast(_as_date(start), Int64))


def _month_number(value: Expr) -> Expr:
    date = _as_date(value)
    years = call("mul", _PARTS["year"](date), literal(12))
    return call("add", years, call("sub", call("month", date), literal(1)))


def _unit(part: Expr) -> str:
    return checked_unit(str(constant(part, "The unit")))


def checked_unit(spelling: str) -> str:
    name, units = unit_name(spelling), [*MONTHS, *DAYS, *MICROSECONDS]
    if name not in units:
        raise unsupported(f"The unit {spelling!r}", hint=suggestion(name, units))
    return name
