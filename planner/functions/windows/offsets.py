"""Window functions that fetch another row of the group: shift, fills and sort_by."""

from __future__ import annotations

from functools import partial
from typing import Literal, NamedTuple

from planner.functions.registry import Typed
from planner.functions.scalar.logic import alike, choose
from planner.functions.windows.frames import WindowFrame
from planner.functions.windows.range_frames import Offset
from planner.functions.windows.registry import WindowContext, WindowFunction, of_one
from planner.ir.expr import Expr, WindowCall
from planner.ir.machine import INT64
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.values import Constant, Value, binary, compare, integer, negation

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
    if x.valid == values.YES:
        return x
    (column,) = ctx.materialize(x)
    nowhere = Constant(INT64, 1 << 62 if backward else -1)
    operator = kernels.scan.operators.smaller if backward else kernels.scan.operators.larger
    has_value = read(column).valid
    source = ctx.running(operator, ctx.place, nowhere, has_value, reverse=backward, commutes=True)
    found = compare("!=", source, nowhere)
    if (limit := ctx.options.limit) is not None:
        distance = binary("-", *((source, ctx.place) if backward else (ctx.place, source)))
        found = values.all_of(found, compare("<=", distance, integer(limit)))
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
    return read(column, values.load(values.address(order), ctx.place))
