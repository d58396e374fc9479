"""Window functions that fetch another row of the group: shift, fills, sort_by, nth value."""

from __future__ import annotations

from functools import partial
from typing import Literal, NamedTuple

from planner.functions.aggregates.sums import row_count
from planner.functions.checked_int import as_int
from planner.functions.literals import literal
from planner.functions.registry import Typed
from planner.functions.scalar.logic import alike, choose
from planner.functions.windows.frames import Frames, WindowFrame
from planner.functions.windows.range_frames import Offset
from planner.functions.windows.registry import WindowContext, WindowFunction, of_one, window_call
from planner.ir.expr import TRUE, Expr, WindowCall
from planner.ir.machine import BOOLEAN, INT64
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.values import (
    YES,
    Constant,
    Value,
    address,
    all_of,
    apply,
    binary,
    compare,
    integer,
    load,
    negation,
)

_ZERO, _ONE = Constant(INT64, 0), Constant(INT64, 1)
_SAME_TYPE = of_one(lambda dtype: dtype)


class ShiftOptions(NamedTuple):
    back: int


class FillOptions(NamedTuple):
    limit: int | None = None


def neighbour(ctx: WindowContext, x: Operand, back: int) -> tuple[Operand, Value]:
    """`x` at the row `back` places before this one, and whether the group has such a row."""
    place = binary("-", ctx.place, integer(back))
    if abs(back) == 1:
        exists = negation(ctx.starts_group if back > 0 else ctx.ends_group)
    else:
        exists = compare(">=", place, ctx.first) if back > 0 else compare("<", place, ctx.end)
    (column,) = ctx.materialize(x)
    return read(column, place, exists), exists


def _shift_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    return (alike if len(args) > 1 else _SAME_TYPE)(name, args, options)


def _between(start: int, end: int) -> WindowFrame:
    return WindowFrame(Offset(start), Offset(end))


@WindowFunction(
    "shift",
    _shift_signature,
    options=ShiftOptions,
    reads_codes=True,
    frame=lambda node: _between(-node.options.back, -node.options.back),
)
def _shift(ctx: WindowContext[ShiftOptions], x: Operand, fill: Operand | None = None) -> Operand:
    # No frame is longer than the limit, and a place must not overflow.
    back = min(max(ctx.options.back, -ctx.row_limit), ctx.row_limit)
    shifted, exists = neighbour(ctx, x, back)
    return shifted if fill is None else choose(exists, shifted, fill)


def _filled(ctx: WindowContext[FillOptions], x: Operand, *, backward: bool) -> Operand:
    """Scan for the place of the nearest value, and read it there."""
    if x.valid == YES:
        return x
    (column,) = ctx.materialize(x)
    nowhere = Constant(INT64, 1 << 62 if backward else -1)
    operator = kernels.scan.operators.smaller if backward else kernels.scan.operators.larger
    has_value = read(column).valid
    source = ctx.running(operator, ctx.place, nowhere, has_value, reverse=backward, commutes=True)
    found = compare("!=", source, nowhere)
    if (limit := ctx.options.limit) is not None:
        distance = binary("-", *((source, ctx.place) if backward else (ctx.place, source)))
        found = all_of(found, compare("<=", distance, integer(limit)))
    return read(column, source, found)


def _define_fill(direction: Literal["forward", "backward"]) -> None:
    backward = direction == "backward"

    def frame(node: WindowCall) -> WindowFrame | None:
        if (limit := node.options.limit) is None:
            return None
        return _between(0, limit) if backward else _between(-limit, 0)

    WindowFunction(
        f"{direction}_fill",
        _SAME_TYPE,
        options=FillOptions,
        reads_codes=True,
        carry=lambda node: direction if node.options.limit is None else None,
        frame=frame,
    )(partial(_filled, backward=backward))


_define_fill("forward")
_define_fill("backward")


@WindowFunction("sort_by", _SAME_TYPE, sorts=True, reads_codes=True)
def _sort_by(ctx: WindowContext, x: Operand, *keys: Operand) -> Operand:
    (column,) = ctx.materialize(x)
    order = ctx.sorted_places(list(zip(keys, ctx.options, strict=True)))
    return read(column, load(order, ctx.place))


class NthOptions(NamedTuple):
    frame: WindowFrame
    from_end: bool


def nth_in_frame(
    x: Expr,
    n: Expr,
    *,
    frame: WindowFrame,
    by: Expr | None = None,
    from_end: bool = False,
    where: Expr = TRUE,
    default: Expr | None = None,
) -> Expr:
    """`x` at the `n`th row of the frame, from 1, for which `where` holds, or else `default`.

    `frame` and `by` are as for `rolling.framed`.
    """
    args = x, default or literal(None), n, where, *([] if by is None else [by])
    return window_call("nth_in_frame", *args, options=(frame, from_end))


def _nth_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    choices, dtype = alike(name, args[:2], options)
    return (*choices, *args[2:]), dtype


@WindowFunction(
    "nth_in_frame",
    _nth_signature,
    options=NthOptions,
    reads_codes=True,
    frame=lambda node: node.options.frame,
)
def _nth_in_frame(
    ctx: WindowContext[NthOptions],
    x: Operand,
    default: Operand,
    n: Operand,
    where: Operand,
    by: Operand | None = None,
) -> Operand:
    frames, (column,) = Frames(ctx, ctx.options.frame, by), ctx.materialize(x)
    skipped = binary("-", as_int(n).saturated(ctx.row_limit + 1).held_in(INT64), _ONE)
    count = frames.count(where.is_true)
    exists = all_of(n.valid, compare(">=", skipped, _ZERO), compare("<", skipped, count))
    if ctx.options.from_end:
        skipped = binary("-", binary("-", count, _ONE), skipped)
    place = _place_after(frames, skipped, where.is_true, exists)
    return choose(exists, read(column, place, exists), default)


def _place_after(frames: Frames, skipped: Value, counts: Value, exists: Value) -> Value:
    """The frame's first row that `counts` and has `skipped` such rows before it."""
    if counts == YES:
        return binary("+", frames.start, skipped)
    ctx = frames.ctx
    so_far = ctx.running(kernels.scan.operators.add, _ONE, _ZERO, counts, commutes=True)
    (totals,) = ctx.materialize(row_count(ctx, so_far))
    follows_some = all_of(exists, compare(">", frames.start, ctx.first))
    before = load(totals, binary("-", frames.start, _ONE), follows_some)
    args = address(totals), frames.start, frames.end, binary("+", before, skipped)
    return apply(kernels.join.asof.first_after, INT64, *args, Constant(BOOLEAN, False), when=exists)
