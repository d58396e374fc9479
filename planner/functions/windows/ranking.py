"""Window functions that number rows: row numbers, ranks and run ids."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from planner.functions.aggregates.registry import aggregate
from planner.functions.aggregates.sums import row_count
from planner.functions.literals import literal
from planner.functions.registry import ScalarFunction, Typed, call, returning
from planner.functions.scalar.casts import cast
from planner.functions.scalar.logic import case
from planner.functions.windows.offsets import ShiftOptions, neighbour
from planner.functions.windows.registry import WindowContext, WindowFunction, of_one, window_call
from planner.ir.expr import Expr, RowIndex, WindowCall
from planner.ir.machine import FLOAT64, INT64
from planner.ir.types import Float64, Int64
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.values import Constant, Value, any_of, binary, convert, negation

_operators = kernels.scan.operators
_ZERO, _ONE = Constant(INT64, 0), Constant(INT64, 1)


class RankOptions(NamedTuple):
    method: str


@WindowFunction(
    "rows_before", returning(Int64), streams=lambda _: True, decompose=lambda _: RowIndex()
)
def _rows_before(ctx: WindowContext) -> Operand:
    return row_count(ctx, binary("-", ctx.place, ctx.first))


def _row_number() -> Expr:
    return call("add", RowIndex(), literal(1, Int64))


@WindowFunction(
    "rows_after", returning(Int64), decompose=lambda _: call("sub", aggregate("len"), _row_number())
)
def _rows_after(ctx: WindowContext) -> Operand:
    return row_count(ctx, binary("-", ctx.end, binary("+", ctx.place, _ONE)))


def _differs(ctx: WindowContext, x: Operand, back: int) -> Value:
    """Whether the row `back` places before has another value, or lies outside the group."""
    other, exists = neighbour(ctx, x, back)
    (column,) = ctx.materialize(x)
    return any_of(
        negation(exists), ScalarFunction.named("ne_missing").lower(ctx, read(column), other).value
    )


def _runs_so_far(ctx: WindowContext, x: Operand) -> Value:
    return ctx.running(_operators.add, _ONE, _ZERO, _differs(ctx, x, 1), commutes=True)


def _differs_from_shifted(x: Expr, back: int) -> Expr:
    """`_differs` as an expression."""
    shift = partial(window_call, "shift", options=ShiftOptions(back))
    return call("or", call("is_null", shift(literal(1, Int64))), call("ne_missing", x, shift(x)))


def _dense_rank(x: Expr) -> Expr:
    return window_call("cum_sum", _differs_from_shifted(x, 1))


def at_peer_end(value: Expr, x: Expr, *, last: bool) -> Expr:
    """`value` at the first or last of this row's peers: the adjacent rows with the same `x`."""
    marked = case([(_differs_from_shifted(x, -1 if last else 1), value)], None)
    return window_call("backward_fill" if last else "forward_fill", marked)


@WindowFunction(
    "rle_id",
    of_one(lambda _: Int64),
    reads_codes=True,
    decompose=lambda node: call("sub", _dense_rank(node.args[0]), literal(1, Int64)),
)
def _rle_id(ctx: WindowContext, x: Operand) -> Operand:
    return row_count(ctx, binary("-", _runs_so_far(ctx, x), _ONE))


def _rank_signature(name: str, args: tuple[Expr, ...], options: RankOptions) -> Typed:
    return of_one(lambda _: Float64 if options.method == "average" else Int64)(name, args, options)


def _decompose_rank(node: WindowCall) -> Expr:
    (x,), ordinal = node.args, _row_number()
    lowest, highest = (at_peer_end(ordinal, x, last=last) for last in (False, True))
    middle = call("mul", cast(call("add", lowest, highest), Float64), literal(0.5))
    ranks = {"ordinal": ordinal, "dense": _dense_rank(x), "min": lowest, "max": highest}
    return case([(call("is_not_null", x), ranks.get(node.options.method, middle))], None)


@WindowFunction(
    "rank",
    _rank_signature,
    options=RankOptions,
    propagates_nulls=True,
    reads_codes=True,
    decompose=_decompose_rank,
)
def _rank(ctx: WindowContext[RankOptions], x: Operand) -> Operand:
    """The group is sorted by `x`, nulls last."""
    method = ctx.options.method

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
        return row_count(ctx, ordinal(ctx.place))
    if method == "dense":
        return row_count(ctx, _runs_so_far(ctx, x))
    return row_count(ctx, lowest() if method == "min" else highest())
