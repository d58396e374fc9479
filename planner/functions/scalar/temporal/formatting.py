"""Dates and datetimes as text, and back."""

from __future__ import annotations

from fractions import Fraction
from functools import partial
from typing import NamedTuple

from planner.functions.checked_int import CheckedInt, as_int, checked, fixed
from planner.functions.registry import CallContext, ScalarFunction, as_requested, has_checks
from planner.functions.scalar.string.building import made
from planner.functions.scalar.temporal.zones import LocalTime, as_local, utc_offset, zone_of
from planner.ir.constants import SECONDS_PER_DAY, unit_of
from planner.ir.machine import INT64, INT128, UINT8
from planner.ir.types import TICKS_PER_SECOND, Bounds, DataType, Date, Datetime, String
from planner.physical import values
from planner.physical.abi import TIME_NAMES
from planner.physical.device import kernels
from planner.physical.operand import Operand
from planner.physical.time_formats import encoded
from planner.physical.values import Blob, Value, all_of, apply, compare, integer

_FRACTIONS = {"s": "", "ms": "%.3f", "us": "%.6f", "ns": "%.9f"}
_REMEDY = "Give its format, or get null with strict=False"
_SQL_REMEDY = "Give its format to strptime, or get null with TRY_CAST or try_strptime"
_READABLE_SECONDS = 3 * 10**11
"""Beyond the year 9999, and beyond eleven digits of `%s`."""


class FormatOptions(NamedTuple):
    dtype: DataType
    strict: bool
    format: str | None = None


class ParseOptions(NamedTuple):
    dtype: DataType
    strict: bool
    format: str | None = None
    ambiguous: str | None = None
    """The choice for a local time that occurs twice. By default it follows `strict`."""
    is_posix: bool = False
    """With no format, this also allows a year of any length, no leap second, and a time or an
    offset that the type cannot hold."""
    shown_format: str | None = None
    """The format as the user wrote it, for errors."""


def iso_format(dtype: DataType, separator: str = " ") -> str:
    if not isinstance(dtype, Datetime):
        return "%F"
    return f"%F{separator}%T{_FRACTIONS[dtype.time_unit]}{'%:z' if dtype.time_zone else ''}"


def _usual_formats(dtype: DataType, year: str = "%Y", second: str = "%S") -> list[str]:
    """Only those that start with the year, since 03/04/2024 could be either of two days."""
    times = [f"{gap}{clock}" for clock in (f"%R:{second}%.f", "%R") for gap in " T"]
    if dtype == Date:
        times = []
    elif isinstance(dtype, Datetime) and dtype.time_zone:
        times += [f"{time}%z" for time in times]
    return [date + time for date in (f"{year}-%m-%d", f"{year}/%m/%d") for time in (*times, "")]


_CAST_FORMATS = _usual_formats(Datetime("us", "UTC"), year="%-Y", second="%#S")
_LOOSE_FORMATS = _CAST_FORMATS + [
    f"{format} {zone}"
    for format in _CAST_FORMATS
    if format.endswith("%.f")
    for zone in ("UTC", "%z")
]
_UNREAD_WORDS = [
    each
    for word in ("epoch", "infinity", "-infinity")
    for each in (word, word.title(), word.upper())
]
_UNREAD_STARTS = [
    *("%-Y %m %d", "%-Y\\%m\\%d", "-%-Y-%m-%d", "%q%Y-%m-%d", "%C%Y-%m-%d", "%-Y-%m-%d (BC)"),
    *(
        f"%-Y{mark}%m{mark}%d{gap}{clock}"
        for mark in "-/"
        for gap in " T"
        for clock in ("24:00", "%T%.f ", "%T%.f%z:")
    ),
]
"""Times that other programs read and we do not: other separators, far years, zones by name."""


def _read(text: Operand, per_second: int, formats: list[bytes], when: Value) -> Value:
    steps = Blob(UINT8.pointer, b"".join(formats))
    args = (
        text.value,
        integer(per_second),
        steps,
        integer(len(formats)),
        Blob(UINT8.pointer, TIME_NAMES),
    )
    return apply(kernels.temporal.formatting.parse_time, INT128, *args, when=when)


def _refuse_unread(ctx: CallContext, text: Operand, starts: list[str], is_unread: Value) -> None:
    """A null would claim that the text is no time at all."""
    formats = [encoded(word, is_posix=True) for word in _UNREAD_WORDS]
    formats += [encoded(start, is_posix=True, is_prefix=True) for start in starts]
    is_time = compare(">", _read(text, 1, formats, is_unread), integer(-4 * _READABLE_SECONDS))
    problem = (
        "a text spells a time in a form that is not supported. Rewrite it with replace() or "
        "CASE, or read it with try_strptime() and a format"
    )
    ctx.fail_if(all_of(is_unread, is_time), problem)


@ScalarFunction("time_to_text", as_requested, options=FormatOptions)
def _time_to_text(ctx: CallContext[FormatOptions], time: Operand) -> Operand:
    format = iso_format(time.dtype) if ctx.options.format is None else ctx.options.format
    offset, unit, day = utc_offset(time), unit_of(time.dtype), fixed(SECONDS_PER_DAY)
    ticks = as_int(as_local(time, offset))
    seconds, nanoseconds = ticks.scaled(unit), fixed(0)
    if unit < 1:
        nanoseconds = ticks.remainder(fixed(unit.denominator), "floor").scaled(unit * 10**9)
    parts = seconds.quotient(day, "floor"), seconds.remainder(day, "floor"), nanoseconds, offset
    tables = Blob(UINT8.pointer, encoded(format)), Blob(UINT8.pointer, TIME_NAMES)
    args = *(part.held_in(INT64) for part in parts), *tables
    return Operand(String, made(time.valid, (kernels.temporal.formatting.write_time, args)))


@ScalarFunction(
    "time_from_text", as_requested, options=ParseOptions, can_raise=has_checks, label="parsing"
)
def _time_from_text(ctx: CallContext[ParseOptions], text: Operand) -> Operand:
    dtype, strict, format, ambiguous, is_posix, shown_format = ctx.options
    ambiguous = ambiguous or ("raise" if strict else "null")
    formats = (
        [format] if format is not None else _LOOSE_FORMATS if is_posix else _usual_formats(dtype)
    )
    is_clock_time = not getattr(dtype, "time_zone", None)
    encode = partial(
        encoded, ignores_offset=is_clock_time, is_date=dtype == Date, is_posix=is_posix
    )
    per_second = TICKS_PER_SECOND[getattr(dtype, "time_unit", "s")]
    read = _read(text, per_second, list(map(encode, formats)), text.valid)

    most = _READABLE_SECONDS * per_second
    bounds = Bounds(-most, most).clamped(Datetime().limits)
    number = values.binary(">>", read, fixed(1).value)
    low, high = (integer(end) for end in bounds)
    valid = all_of(compare(">=", number, low), compare("<=", number, high))
    ticks = CheckedInt(values.convert(number, INT64), bounds)
    if strict:
        kind = "Date" if dtype == Date else "Datetime"
        year = "the year" if is_posix else "a four-digit year"
        how = f"with {year} first" if format is None else f"as {shown_format!r}"
        remedy = _SQL_REMEDY if is_posix else _REMEDY
        problem = f"a text does not spell a {kind} {how}. {remedy}"
        ctx.fail_if(values.negation(valid), problem)
    elif is_posix:
        starts = _UNREAD_STARTS if format is None else []
        _refuse_unread(ctx, text, starts, all_of(text.valid, values.negation(valid)))
    if zone_of(dtype):
        is_local = all_of(valid, compare("==", values.binary("+", number, number), read))
        reading = LocalTime.of(dtype, ticks, all_of(text.valid, is_local))
        local, exists = reading.resolved(ctx, ambiguous, "raise" if strict else "null", is_local)
        ticks = CheckedInt(
            values.select(is_local, local.value, ticks.value), local.bounds.union(bounds)
        )
        valid = all_of(valid, exists)
    elapsed = ticks.scaled(Fraction(1, per_second) / unit_of(dtype))
    return checked(ctx, elapsed, strict=strict, where=valid)
