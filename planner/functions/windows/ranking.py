"""Ordered functions that number rows: by their place, by their rank, or by their run."""

from __future__ import annotations

from typing import Any

from planner.functions.registry import SCALAR_FUNCTIONS, Typed, returning
from planner.functions.windows.offsets import neighbour
from planner.functions.windows.registry import WindowContext, of_one, ordered, window_function
from planner.ir.expr import Direction, Expr, Window
from planner.ir.machine import FLOAT64, INT64
from planner.ir.types import Bounds, Float64, Int64
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact, read
from planner.physical.values import Constant, Value, any_of, binary, convert, negation

_operators = kernels.scan.operators
_ZERO, _ONE = Constant(INT64, 0), Constant(INT64, 1)


def rank(x: Expr, method: str, descending: bool) -> Expr:
    """The rank from 1 among the group's values, and null where `x` is."""
    by_value = Window(order=((x, Direction(descending, nulls_last=True)),))
    return by_value.around(ordered("rank", x, options=(method,)), refines=True)


def _count(ctx: WindowContext, value: Value) -> Operand:
    return exact(Int64, value, Bounds(0, ctx.row_limit))


@window_function("rows_before", returning(Int64), streams=lambda _: True)
def _rows_before(ctx: WindowContext) -> Operand:
    return _count(ctx, binary("-", ctx.place, ctx.first))


@window_function("rows_after", returning(Int64))
def _rows_after(ctx: WindowContext) -> Operand:
    return _count(ctx, binary("-", ctx.end, binary("+", ctx.place, _ONE)))


def _differs(ctx: WindowContext, x: Operand, back: int) -> Value:
    """Whether the row `back` places before has another value, or lies outside the group."""
    other, exists = neighbour(ctx, x, back)
    (column,) = ctx.stored(x)
    return any_of(
        negation(exists), SCALAR_FUNCTIONS["ne_missing"].lower(ctx, read(column), other).value
    )


def _runs_so_far(ctx: WindowContext, x: Operand) -> Value:
    return ctx.running(_operators.add, _ONE, _ZERO, _differs(ctx, x, 1), commutes=True)


@window_function("rle_id", of_one(lambda _: Int64), reads_codes=True)
def _rle_id(ctx: WindowContext, x: Operand) -> Operand:
    return _count(ctx, binary("-", _runs_so_far(ctx, x), _ONE))


def _rank_signature(name: str, args: tuple[Expr, ...], options: tuple[Any, ...]) -> Typed:
    return of_one(lambda _: Float64 if options[0] == "average" else Int64)(name, args, options)


@window_function("rank", _rank_signature, propagates_nulls=True, reads_codes=True)
def _rank(ctx: WindowContext, x: Operand) -> Operand:
    """The group is sorted by `x`, nulls last."""
    (method,) = ctx.options

    def ordinal(place: Value) -> Value:
        return binary("+", binary("-", place, ctx.first), _ONE)

    def lowest() -> Value:
        starts_tie = _differs(ctx, x, 1)
        return ordinal(ctx.running(_operators.larger, ctx.place, _ZERO, starts_tie))

    def highest() -> Value:
        beyond, ends_tie = Constant(INT64, 1 << 62), _differs(ctx, x, -1)
        return ordinal(ctx.running(_operators.smaller, ctx.place, beyond, ends_tie, reverse=True))

    if method == "average":
        doubled = convert(binary("+", highest(), lowest()), FLOAT64)
        return Operand(Float64, binary("*", doubled, Constant(FLOAT64, 0.5)))
    if method == "ordinal":
        return _count(ctx, ordinal(ctx.place))
    if method == "dense":
        return _count(ctx, _runs_so_far(ctx, x))
    return _count(ctx, lowest() if method == "min" else highest())
