"""Row-local expressions that are made of several scalar functions."""

from __future__ import annotations

import math
import re

from planner.build.checks import as_condition, require_choice
from planner.display import show
from planner.errors import InvalidOperationError, SchemaError
from planner.expr import Expr, Literal
from planner.functions import call, case, cast, conjunction, literal
from planner.types import TICKS_PER_SECOND, Date, Datetime, Duration, Float

_BOUND_TESTS = {
    "both": ("ge", "le"),
    "left": ("ge", "lt"),
    "right": ("gt", "le"),
    "none": ("gt", "lt"),
}
_LOGARITHMS: dict[float, str] = {math.e: "log", 2: "log2", 10: "log10"}
_REGEX_SYNTAX = frozenset(r"\.+*?()|[]{}^$")

_MONTHS = {"y": 12, "q": 3, "mo": 1}
_DAYS = {"w": 7, "d": 1}
_NANOSECONDS = {"h": 3600 * 10**9, "m": 60 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_OFFSET_TERM = r"([0-9]+)(mo|ms|us|ns|[yqwdhms])"


def between(value: Expr, low: Expr, high: Expr, closed: str) -> Expr:
    require_choice("is_between", "closed", closed, _BOUND_TESTS)
    above, below = _BOUND_TESTS[closed]
    return call("and", call(above, value, low), call(below, value, high))


def is_in(value: Expr, items: tuple[Literal, ...], nulls_equal: bool) -> Expr:
    found = call("is_in", value, options=items)
    if not nulls_equal:
        return found
    return call("coalesce", found, literal(any(item.value is None for item in items)))


def fill_nan(value: Expr, replacement: Expr) -> Expr:
    if not isinstance(value.dtype, Float):
        return value
    return case([(call("is_nan", value), replacement)], value)


def all_true(*conditions: Expr) -> Expr:
    return conjunction([as_condition("when", condition) for condition in conditions])


def choose(*operands: Expr) -> Expr:
    """Takes value, condition, value, condition, ..., and last the value otherwise."""
    return case(list(zip(operands[1::2], operands[:-1:2], strict=True)), operands[-1])


def logarithm(value: Expr, base: float) -> Expr:
    if not (isinstance(base, int | float) and base > 0):
        raise InvalidOperationError(f"log: the base must be a number above 0, not {base!r}.")
    if base in _LOGARITHMS:
        return call(_LOGARITHMS[base], value)
    return call("truediv", call("log", value), literal(math.log(base)))


def contains(text: Expr, pattern: Expr, is_literal: bool) -> Expr:
    is_plain = isinstance(pattern, Literal) and _REGEX_SYNTAX.isdisjoint(str(pattern.value))
    if not (is_literal or is_plain):
        raise InvalidOperationError(
            f"str.contains: {show(pattern)} would be read as a regular expression, which is not "
            "supported. Pass literal=True to match it as it is, or use LIKE in a SQL string."
        )
    return call("contains", text, pattern)


def date_of(value: Expr) -> Expr:
    _require_calendar("dt.date", value)
    return cast(value, Date)


def offset_by(value: Expr, offset: str) -> Expr:
    """`value` moved by an offset such as "-1mo2d": by months, then by days and less."""
    _require_calendar("dt.offset_by", value)
    months, days, nanoseconds = _parse_offset(offset)
    dtype = value.dtype
    if nanoseconds and dtype == Date:
        raise InvalidOperationError(
            f"dt.offset_by: {show(value)} is a Date, and {offset!r} has units below a day. "
            "Cast it to Datetime first."
        )
    if days and isinstance(dtype, Datetime) and dtype.time_zone not in (None, "UTC"):
        raise InvalidOperationError(
            f"dt.offset_by: calendar days in the zone of {show(value)}, {dtype.time_zone}, are not "
            "supported. Give the offset in hours."
        )
    if months:
        value = call("add_months", value, literal(months))
    if not isinstance(dtype, Datetime):
        return call("add_days", value, literal(days)) if days else value
    ticks = (days * 86_400 * 10**9 + nanoseconds) * TICKS_PER_SECOND[dtype.time_unit] // 10**9
    return call("add", value, cast(literal(ticks), Duration(dtype.time_unit))) if ticks else value


def _parse_offset(offset: str) -> tuple[int, ...]:
    if not (isinstance(offset, str) and re.fullmatch(f"[+-]?(?:{_OFFSET_TERM})+", offset)):
        units = ", ".join(_MONTHS | _DAYS | _NANOSECONDS)
        raise InvalidOperationError(
            f"dt.offset_by: cannot read {offset!r}. Write it like '-1mo2d', in the units {units}."
        )
    sign = -1 if offset.startswith("-") else 1
    terms = re.findall(_OFFSET_TERM, offset)
    return tuple(
        sign * sum(int(count) * sizes.get(unit, 0) for count, unit in terms)
        for sizes in (_MONTHS, _DAYS, _NANOSECONDS)
    )


def _require_calendar(operation: str, value: Expr) -> None:
    if not (value.dtype == Date or isinstance(value.dtype, Datetime)):
        raise SchemaError(
            f"{operation}: {show(value)} is {value.dtype}, not Date or Datetime. Cast it first."
        )
