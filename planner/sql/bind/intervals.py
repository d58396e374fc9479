"""INTERVAL. No type holds months, so an interval is kept as components until it is applied."""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction

from sqlglot import exp

from planner.errors import SchemaError
from planner.functions import call, cast, literal
from planner.ir.expr import Expr
from planner.ir.types import Date, Duration, Int64, Integer
from planner.sql.functions.temporal import DAYS, MICROSECONDS, MONTHS, as_timestamp, checked_unit
from planner.sql.parse.errors import BindError, at, unsupported
from planner.sql.parse.syntax import only, unwrapped

Interval = dict[str, Expr]
"""The counts of months, days and microseconds. A missing component is zero."""

_SIZES = {"months": MONTHS, "days": DAYS, "microseconds": MICROSECONDS}
_MICROSECONDS_PER_DAY = 24 * MICROSECONDS["hour"]
_QUANTITY = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*([a-zA-Z]+)\s*", re.ASCII)
_CLOCK = re.compile(r"(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d{1,6})?))?\s*$", re.ASCII)


def interval_of(node: exp.Expr, bind: Callable[[exp.Expr], Expr]) -> Interval | None:
    """The interval that `node` spells out, if it is one."""
    node = unwrapped(node)
    with at(node):
        match node:
            case exp.Interval():
                only(node, "this", "unit")
                return _from_node(node, bind)
            case exp.Cast(this=exp.Literal(is_string=True)) if node.to.is_type("interval"):
                return _from_text(node.name)
            case exp.Neg() if inner := interval_of(node.this, bind):
                return negated(inner)
            case exp.Mul():
                for first, second in ((node.this, node.expression), (node.expression, node.this)):
                    is_simple = isinstance(unwrapped(first), exp.Interval | exp.Cast)
                    if is_simple and (inner := interval_of(first, bind)):
                        factor = _as_integer(bind(second))
                        return {part: call("mul", count, factor) for part, count in inner.items()}
    return None


def negated(interval: Interval) -> Interval:
    return {part: call("neg", count) for part, count in interval.items()}


def shifted(start: Expr, interval: Interval) -> Expr:
    """`start` plus the interval. The result is a timestamp, even from a date."""
    moment = start if start.dtype == Date else as_timestamp(start)
    for part in ("months", "days"):
        if part in interval:
            moment = call(f"add_{part}", moment, interval[part])
    if "microseconds" not in interval:
        return as_timestamp(moment)
    return call("add", as_timestamp(moment), cast(interval["microseconds"], Duration("us")))


def as_duration(interval: Interval) -> Expr:
    if "months" in interval:
        hint = "Add it to a date or a timestamp, or count in days."
        raise unsupported("An interval of months or years as a value", hint=hint)
    ticks = interval.get("microseconds", literal(0))
    if "days" in interval:
        ticks = call("add", ticks, call("mul", interval["days"], literal(_MICROSECONDS_PER_DAY)))
    return cast(ticks, Duration("us"))


def _from_node(node: exp.Interval, bind: Callable[[exp.Expr], Expr]) -> Interval:
    unit = node.args.get("unit")
    if isinstance(node.this, exp.Literal) and isinstance(unit, exp.Var | None):
        return _from_text(f"{node.name} {unit.name if unit else ''}")
    if not isinstance(unit, exp.Var):
        raise unsupported("This form of INTERVAL", hint="Write INTERVAL (count) unit.")
    part, size = _component(unit.name)
    return {part: call("mul", _as_integer(bind(node.this)), literal(size))}


def _from_text(text: str) -> Interval:
    """Text such as `1 year 2 days 03:00:00`."""
    quantities = text
    if clock := _CLOCK.search(text):
        sign, hours, minutes, seconds = clock.groups("0")
        quantities = f"{text[: clock.start()]} {sign}{hours} h {sign}{minutes} m {sign}{seconds} s"
    if _QUANTITY.sub("", quantities) or not quantities:
        raise BindError(
            f"Cannot read {text.strip()!r} as an interval. Write, say, '2 days 3 hours'."
        )
    totals: dict[str, Fraction] = {}
    for count, unit in _QUANTITY.findall(quantities):
        part, size = _component(unit)
        # DuckDB drops the fraction of `'1.5' day` but keeps that of `'1.5 day'`; sqlglot gives
        # both the same tree.
        if "." in count and checked_unit(unit) not in ("second", "millisecond"):
            raise unsupported(f"A fraction of a {checked_unit(unit)}", hint="Use a smaller unit.")
        totals[part] = totals.get(part, 0) + Fraction(count) * size
    return {part: literal(round(total), Int64) for part, total in totals.items()}


def _component(spelling: str) -> tuple[str, int]:
    unit = checked_unit(spelling)
    return next((part, sizes[unit]) for part, sizes in _SIZES.items() if unit in sizes)


def _as_integer(count: Expr) -> Expr:
    if not isinstance(count.dtype, Integer):
        raise BindError(
            f"An interval is counted by an integer, not {count.dtype}.", kind=SchemaError
        )
    return cast(count, Int64)
