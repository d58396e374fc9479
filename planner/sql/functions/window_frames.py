"""The window specification: PARTITION BY, ORDER BY and the frame."""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce

from sqlglot import exp

from planner.errors import SchemaError, suggestion
from planner.functions import call, cumulative, literal, window_call
from planner.functions.literals import check_utc
from planner.functions.windows.frames import WindowFrame
from planner.functions.windows.range_frames import Offset
from planner.ir.constants import SECONDS_PER_DAY, unit_of
from planner.ir.expr import Direction, Expr, Window
from planner.ir.types import DataType, Date, Duration, Float, Int64
from planner.sql.bind.dispatch import bind, refuse_windows
from planner.sql.bind.intervals import Interval, interval_of
from planner.sql.bind.scope import Scope
from planner.sql.functions.signatures import constant
from planner.sql.parse.errors import BindError, at, unsupported
from planner.sql.parse.keywords import folded
from planner.sql.parse.syntax import order_entries

WHOLE_PARTITION = WindowFrame(None, None)
ROWS_BEFORE = window_call("rows_before")

_DEFAULT_FRAME = exp.WindowSpec(kind="range", start="UNBOUNDED", start_side="preceding")
_PARTS = ("partition_by", "order", "spec")
_MAX_OFFSET = Int64.limits.high


@dataclass(frozen=True)
class Framing:
    """A window, and in it a frame that may measure its offsets along `by`."""

    window: Window
    frame: WindowFrame
    by: Expr | None = None

    @property
    def starts_peers(self) -> Expr:
        """Whether the row is the first of its peers, the rows that tie on every order key."""
        changes = (
            call("ne_missing", key, window_call("shift", key, options=(1,)))
            for key, _ in self.window.order
        )
        return reduce(partial(call, "or"), changes, call("eq", ROWS_BEFORE, literal(0)))

    @property
    def peer_group(self) -> Expr:
        """The number, from 1, of the row's peer group."""
        return cumulative("cum_sum", self.starts_peers)

    def by_peers(self, start: Offset | None, end: Offset | None) -> Framing:
        """The same window with a frame whose offsets count peer groups, for GROUPS."""
        return Framing(self.window, WindowFrame(start, end, Direction()), self.peer_group)


def named_windows(definitions: Sequence[exp.Window]) -> dict[str, exp.Window]:
    named: dict[str, exp.Window] = {}
    for definition in definitions:
        if folded(definition.name) in named:
            raise BindError(f"Two windows are named {definition.name!r}. Rename one.", definition)
        named[folded(definition.name)] = _with_base(definition, named)
    return named


def bind_framing(node: exp.Window, scope: Scope) -> Framing:
    node = _with_base(node, scope.windows)
    keys = tuple(_key(key, scope) for key in node.args.get("partition_by") or ())
    order = tuple((_key(key, scope), direction) for key, direction in order_entries(node))
    return _framing(Window(keys, order), node.args.get("spec") or _DEFAULT_FRAME, scope)


def bind_within_window(node: exp.Expr, scope: Scope) -> Expr:
    refuse_windows(expr := bind(node, scope), "another", node)
    return expr


def _key(node: exp.Expr, scope: Scope) -> Expr:
    if not (key := bind_within_window(node, scope)).dtype.is_comparable():
        raise BindError(f"A window cannot group or order by {key.dtype}.", node, SchemaError)
    return key


def _with_base(node: exp.Window, named: Mapping[str, exp.Window]) -> exp.Window:
    """`node` with the parts of the named window that it builds on."""
    if not (name := node.alias):
        return node
    if (base := named.get(folded(name))) is None:
        raise BindError(
            f"No window is named {name!r}. {suggestion(name, named)}", node.args["alias"]
        )
    if any(node.args.get(part) and base.args.get(part) for part in _PARTS):
        raise BindError(
            f"The window {name!r} can be added to, but its own parts cannot be replaced."
        )
    parts = {part: node.args.get(part) or base.args.get(part) for part in _PARTS}
    return exp.Window(**parts).copy()


def _framing(window: Window, spec: exp.WindowSpec, scope: Scope) -> Framing:
    if spec.text("exclude").upper() not in ("", "NO OTHERS"):
        raise unsupported("EXCLUDE in a frame")
    kind, whole = spec.text("kind").upper(), Framing(window, WHOLE_PARTITION)
    has_offsets = any(isinstance(spec.args.get(end), exp.Expr) for end in ("start", "end"))
    if kind == "RANGE" and has_offsets:
        if len(window.order) != 1:
            raise BindError("A RANGE frame with an offset needs exactly one ORDER BY key.")
        ((key, direction),) = window.order
        return Framing(
            window, WindowFrame(*_ends(spec, partial(_along, key, scope)), direction), key
        )
    start, end = _ends(spec, partial(_counted, scope))
    if kind == "ROWS" or start is end is None:
        return Framing(window, WindowFrame(start, end))
    if not window.order and not has_offsets:
        return whole
    return whole.by_peers(start, end)


_Measure = Callable[[exp.Expr, int, Callable[[Fraction], int]], Offset]
"""Takes an offset as written, its sign, and the rounding that keeps a frame from growing."""


def _ends(spec: exp.WindowSpec, measure: _Measure) -> tuple[Offset | None, Offset | None]:
    def read(end: str, outward: str, rounding: Callable[[Fraction], int]) -> Offset | None:
        value, side = spec.args.get(end) or "CURRENT ROW", spec.text(f"{end}_side").upper()
        if value == "CURRENT ROW":
            return Offset(0)
        if side not in ("PRECEDING", "FOLLOWING"):
            raise BindError("Syntax error: a frame's offset needs PRECEDING or FOLLOWING.")
        if isinstance(value, exp.Expr):
            with at(value):
                return measure(value, -1 if side == "PRECEDING" else 1, rounding)
        if side != outward:
            raise BindError(f"A frame cannot {end} at UNBOUNDED {side}.")
        return None

    return read("start", "PRECEDING", math.ceil), read("end", "FOLLOWING", math.floor)


def _counted(scope: Scope, node: exp.Expr, sign: int, _: object) -> Offset:
    count = _amount(bind(node, scope))
    if count.denominator != 1:
        raise BindError("A frame's offset in ROWS or GROUPS must be a whole number.")
    return Offset(sign * int(count))


def _along(
    key: Expr, scope: Scope, node: exp.Expr, sign: int, rounding: Callable[[Fraction], int]
) -> Offset:
    dtype, interval = key.dtype, interval_of(node, partial(bind, scope=scope))
    if interval is not None and dtype.is_temporal():
        check_utc("RANGE", key)
        months, ticks = _in_ticks(interval, dtype)
        return Offset(rounding(sign * ticks), sign * months)
    if interval is None and (dtype.is_numeric() or dtype == Date):
        amount = sign * _amount(bind(node, scope)) * 10**dtype.scale
        return Offset(float(amount) if isinstance(dtype, Float) else rounding(amount))
    raise BindError(
        f"This offset cannot measure an ORDER BY key of {dtype}. "
        "Give a number for numbers, and an INTERVAL for times.",
        kind=SchemaError,
    )


def _in_ticks(interval: Interval, dtype: DataType) -> tuple[int, Fraction]:
    months, days, microseconds = (
        _amount(interval.get(part, literal(0))) for part in ("months", "days", "microseconds")
    )
    if months and isinstance(dtype, Duration):
        raise BindError("A duration has no calendar. Give the offset in days.", kind=SchemaError)
    return int(months), (days * SECONDS_PER_DAY + microseconds / 10**6) / unit_of(dtype)


def _amount(value: Expr) -> Fraction:
    amount = constant(value, "A frame's offset")
    if not isinstance(amount, int | float | decimal.Decimal) or not 0 <= amount <= _MAX_OFFSET:
        raise BindError("A frame's offset must be a number from 0 that fits BIGINT.")
    return Fraction(amount)
