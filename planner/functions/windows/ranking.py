"""Ordered functions that number rows: by their place, by their rank, or by their run."""

from __future__ import annotations

from typing import Any

from planner.functions.registry import SCALAR_FUNCTIONS, Typed, returning
from planner.functions.windows.offsets import neighbour
from planner.functions.windows.registry import WindowContext, of_one, ordered, window_function
from planner.ir.expr import Direction, Expr, Window
from planner.ir.types import Bounds, Float64, Int64
from planner.physical.operand import Operand, exact, read
from planner.physical.values import Constant, Value, any_of, binary, convert, negation

_ZERO, _ONE = Constant("int64", 0), Constant("int64", 1)


def rank(x: Expr, method: str, descending: bool) -> Expr:
    """The rank from 1 among the group's values, and null where `x` is."""
    by_value = Window(order=((x, Direction(descending, nulls_last=True)),))
    return by_value.around(ordered("rank", x, options=(method,)), refines=True)


def _count(site: WindowContext, value: Value) -> Operand:
    return exact(Int64, value, Bounds(0, site.row_limit))


@window_function("rows_before", returning(Int64), streams=lambda _: True)
def _rows_before(site: WindowContext) -> Operand:
    return _count(site, binary("-", site.place, site.first))


@window_function("rows_after", returning(Int64))
def _rows_after(site: WindowContext) -> Operand:
    return _count(site, binary("-", site.end, binary("+", site.place, _ONE)))


def _differs(site: WindowContext, x: Operand, back: int) -> Value:
    """Whether the row `back` places before has another value, or lies outside the group."""
    other, exists = neighbour(site, x, back)
    (column,) = site.stored(x)
    return any_of(
        negation(exists), SCALAR_FUNCTIONS["ne_missing"].lower(site, read(column), other).value
    )


def _runs_so_far(site: WindowContext, x: Operand) -> Value:
    return site.running("scan.operators.add", _ONE, _ZERO, _differs(site, x, 1), commutes=True)


@window_function("rle_id", of_one(lambda _: Int64), reads_codes=True)
def _rle_id(site: WindowContext, x: Operand) -> Operand:
    return _count(site, binary("-", _runs_so_far(site, x), _ONE))


def _rank_signature(name: str, args: tuple[Expr, ...], options: tuple[Any, ...]) -> Typed:
    return of_one(lambda _: Float64 if options[0] == "average" else Int64)(name, args, options)


@window_function("rank", _rank_signature, propagates_nulls=True, reads_codes=True)
def _rank(site: WindowContext, x: Operand) -> Operand:
    """The group is sorted by `x`, nulls last."""
    (method,) = site.options

    def ordinal(place: Value) -> Value:
        return binary("+", binary("-", place, site.first), _ONE)

    def lowest() -> Value:
        starts_tie = _differs(site, x, 1)
        return ordinal(site.running("scan.operators.larger", site.place, _ZERO, starts_tie))

    def highest() -> Value:
        beyond, ends_tie = Constant("int64", 1 << 62), _differs(site, x, -1)
        return ordinal(
            site.running("scan.operators.smaller", site.place, beyond, ends_tie, reverse=True)
        )

    if method == "average":
        doubled = convert(binary("+", highest(), lowest()), "float64")
        return Operand(Float64, binary("*", doubled, Constant("float64", 0.5)))
    if method == "ordinal":
        return _count(site, ordinal(site.place))
    if method == "dense":
        return _count(site, _runs_so_far(site, x))
    return _count(site, lowest() if method == "min" else highest())
