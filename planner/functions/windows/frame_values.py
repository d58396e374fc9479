"""The value of one row of each row's frame, counted from either end."""

from __future__ import annotations

from typing import NamedTuple

from planner.functions.aggregates.sums import row_count
from planner.functions.checked_int import as_int
from planner.functions.literals import literal
from planner.functions.registry import Typed
from planner.functions.scalar.logic import alike, choose
from planner.functions.windows.frames import Frames, WindowFrame
from planner.functions.windows.registry import WindowContext, WindowFunction, window_call
from planner.ir.expr import TRUE, Expr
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
    load,
)

_ZERO, _ONE = Constant(INT64, 0), Constant(INT64, 1)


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


def _signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    choices, dtype = alike(name, args[:2], options)
    return (*choices, *args[2:]), dtype


@WindowFunction(
    "nth_in_frame",
    _signature,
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
    before = load(address(totals), binary("-", frames.start, _ONE), follows_some)
    args = address(totals), frames.start, frames.end, binary("+", before, skipped)
    return apply(kernels.join.asof.first_after, INT64, *args, Constant(BOOLEAN, False), when=exists)
