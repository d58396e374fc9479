"""Ordered functions that give a row the value of another row of its group."""

from __future__ import annotations

from typing import Any

from planner.functions.registry import Typed
from planner.functions.scalar.logic import alike, choose
from planner.functions.windows.registry import WindowContext, of_one, window_function
from planner.ir.expr import Expr
from planner.ir.machine import INT64
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.values import Constant, Value, binary, compare, integer, negation

_SAME_TYPE = of_one(lambda dtype: dtype)


def neighbour(ctx: WindowContext, x: Operand, back: int) -> tuple[Operand, Value]:
    """`x` at the row `back` places before this one, and whether the group has such a row."""
    place = binary("-", ctx.place, integer(back))
    if abs(back) == 1:
        exists = negation(ctx.starts_group if back > 0 else ctx.ends_group)
    else:
        exists = compare(">=", place, ctx.first) if back > 0 else compare("<", place, ctx.end)
    (column,) = ctx.stored(x)
    return read(column, place, exists), exists


def _shift_signature(name: str, args: tuple[Expr, ...], options: tuple[Any, ...]) -> Typed:
    return (alike if len(args) > 1 else _SAME_TYPE)(name, args, options)


@window_function("shift", _shift_signature, reads_codes=True)
def _shift(ctx: WindowContext, x: Operand, fill: Operand | None = None) -> Operand:
    # No frame is longer than the limit, and a place must not overflow.
    back = min(max(ctx.options[0], -ctx.row_limit), ctx.row_limit)
    shifted, exists = neighbour(ctx, x, back)
    return shifted if fill is None else choose(exists, shifted, fill)


def _filled(ctx: WindowContext, x: Operand, *, backward: bool) -> Operand:
    """Scan for the place of the nearest value, and read it there. An option limits the distance."""
    (column,) = ctx.stored(x)
    nowhere = Constant(INT64, 1 << 62 if backward else -1)
    operator = kernels.scan.operators.smaller if backward else kernels.scan.operators.larger
    has_value = read(column).valid
    source = ctx.running(operator, ctx.place, nowhere, has_value, reverse=backward, commutes=True)
    found = compare("!=", source, nowhere)
    for limit in ctx.options:
        distance = binary("-", *((source, ctx.place) if backward else (ctx.place, source)))
        found = values.all_of(found, compare("<=", distance, integer(limit)))
    return read(column, source, found)


@window_function("forward_fill", _SAME_TYPE, reads_codes=True)
def _forward_fill(ctx: WindowContext, x: Operand) -> Operand:
    return x if x.valid == values.YES else _filled(ctx, x, backward=False)


@window_function("backward_fill", _SAME_TYPE, reads_codes=True)
def _backward_fill(ctx: WindowContext, x: Operand) -> Operand:
    return x if x.valid == values.YES else _filled(ctx, x, backward=True)


@window_function("sort_by", _SAME_TYPE, reads_codes=True)
def _sort_by(ctx: WindowContext, x: Operand, *keys: Operand) -> Operand:
    """The options are a `Direction` for each key."""
    (column,) = ctx.stored(x)
    order = ctx.sorted_places(list(zip(keys, ctx.options, strict=True)))
    return read(column, values.load(values.address(order), ctx.place))
