"""DuckDB's conversions of times: to and from epochs and text, and between time zones."""

from __future__ import annotations

import re
from functools import partial

from planner.bind.expressions import temporal
from planner.functions import call, cast, literal
from planner.functions.scalar.temporal.zones import local_time
from planner.ir.expr import Expr
from planner.ir.types import Datetime, Duration, Int64, Integer, String
from planner.physical.time_formats import DIRECTIVE
from planner.sql.bind.casts import converted, rounded_time, trimmed, with_plain_year
from planner.sql.bind.coercion import as_double
from planner.sql.functions.signatures import SCALARS, constant
from planner.sql.functions.temporal import as_timestamp
from planner.sql.parse.errors import unsupported

_SHARED_DIRECTIVES = re.compile(r"[aAbBhpGjuUVwWYT%]|-?[dHIjmMSy]")
_OUR_DIRECTIVES = {
    "f": "%6f",
    "g": "%3f",
    "n": "%9f",
    "z": "%#z",
    "c": "%F %T",
    "x": "%F",
    "X": "%T",
}
# DuckDB reads a year of any length, and no leap second.
_WHEN_READ = {"Y": "%-Y", "F": "%-Y-%m-%d", "S": "%#S", "-S": "%#S", "T": "%R:%#S"}


def _format(format: Expr) -> str:
    def translated(directive: re.Match[str]) -> str:
        if _SHARED_DIRECTIVES.fullmatch(directive[1]):
            return directive[0]
        if directive[1] not in _OUR_DIRECTIVES:
            raise unsupported(f"The directive {directive[0]!r}")
        return _OUR_DIRECTIVES[directive[1]]

    return DIRECTIVE.sub(translated, str(constant(format, "The format")))


@SCALARS.define("strftime")
def _strftime(time: Expr, format: Expr) -> Expr:
    if time.dtype == String:
        time, format = format, time
    moment = as_timestamp(time)
    if not getattr(moment.dtype, "time_zone", None):
        moment = temporal.convert_time_zone(moment, "UTC")
    return temporal.to_text(with_plain_year(moment), _format(format), "strftime")


def _strptime(text: Expr, format: Expr, *, name: str, strict: bool) -> Expr:
    ours = DIRECTIVE.sub(lambda found: _WHEN_READ.get(found[1], found[0]), _format(format))
    return temporal.from_text(
        trimmed(text),
        Datetime("ns" if "%9f" in ours else "us"),
        ours.strip(),
        strict=strict,
        operation=name,
        is_posix=True,
        written=str(constant(format, "The format")),
    )


SCALARS.update(
    strptime=partial(_strptime, name="strptime", strict=True),
    try_strptime=partial(_strptime, name="try_strptime", strict=False),
    epoch_us=lambda time: temporal.epoch(as_timestamp(time), "us"),
    epoch_ns=lambda time: temporal.epoch(as_timestamp(time), "ns"),
    dayname=lambda time: temporal.to_text(as_timestamp(time), "%A"),
    monthname=lambda time: temporal.to_text(as_timestamp(time), "%B"),
)


@SCALARS.define("epoch_ms")
def _epoch_ms(value: Expr) -> Expr:
    """From a time to milliseconds, or back."""
    if isinstance(value.dtype, Integer):
        return temporal.from_epoch(value, "ms")
    return temporal.epoch(rounded_time(as_timestamp(value), "ms"), "ms")


def _microseconds(seconds: Expr) -> Expr:
    return converted(call("mul", as_double(seconds), literal(1e6)), Int64, strict=True)


@SCALARS.define("to_timestamp")
def _to_timestamp(seconds: Expr) -> Expr:
    return cast(_microseconds(seconds), Datetime("us", "UTC"))


@SCALARS.define("make_timestamp")
def _make_timestamp(first: Expr, *rest: Expr) -> Expr:
    """From microseconds since 1970, or from six parts."""
    if not rest:
        return temporal.from_epoch(first, "us")
    if len(rest) != 5:
        raise unsupported("make_timestamp() of other than one argument or six")
    month, day, hour, minute, seconds = rest
    whole_seconds = call("floordiv", fraction := _microseconds(seconds), literal(10**6))
    clock = {"hours": hour, "minutes": minute, "seconds": whole_seconds}
    time = temporal.make_datetime(call("make_date", first, month, day), clock, "us")
    return call("add", time, cast(call("mod", fraction, literal(10**6)), Duration("us")))


@SCALARS.define("timezone")
def _timezone(zone: Expr, time: Expr) -> Expr:
    """AT TIME ZONE: the local time of an instant, or the instant of a local time."""
    name, moment = str(constant(zone, "The time zone")), as_timestamp(time)
    there = temporal.convert_time_zone(moment, name)
    if getattr(moment.dtype, "time_zone", None):
        return local_time(there)
    instant = call("in_zone", moment, options=(there.dtype, "latest", "later"))
    return temporal.convert_time_zone(instant, "UTC")
