"""Aggregates that select rows of a group: first, last, arg_min and the like. None sorts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from planner.functions.aggregates.registry import (
    AggregateContext,
    AggregateFunction,
    Partial,
    aggregate,
    with_filter_of,
)
from planner.functions.literals import literal
from planner.functions.registry import call
from planner.functions.scalar.casts import cast
from planner.functions.scalar.logic import case, conjunction
from planner.functions.scalar.require import require
from planner.functions.windows.registry import window_call
from planner.ir.expr import TRUE, Aggregate, Direction, Expr, RowIndex, Window
from planner.ir.messages import show_columns
from planner.ir.types import Int64
from planner.physical.operand import Operand


def at_end_of(end: Aggregate, order: Sequence[tuple[Expr, Direction]]) -> Expr:
    """A `first` or `last` as it would be if the group were sorted stably.

    Each key in turn narrows the rows to those that tie for that end.
    """
    where, is_last = end.where, AggregateFunction.of(end).end == "last"
    for key, (descending, nulls_last) in order:
        best: Expr = aggregate("min" if descending == is_last else "nan_max", key, where=where)
        if nulls_last == is_last:
            has_null = aggregate("any", call("is_null", key), where=where)
            best = case([(call("not", has_null), best)], None)
        where = conjunction([where, call("eq_missing", key, best)])
    return end.with_args((*end.inputs, where))


def value_at(x: Expr, index: Expr, where: Expr = TRUE) -> Expr:
    """`x` at one position, from the end if negative, among the rows for which `where` holds."""
    if (
        isinstance(index, Aggregate)
        and AggregateFunction.of(index).yields == "position"
        and index.where == where
    ):
        return aggregate("first", x, where=_at_extreme(index))
    count, index = aggregate("len", where=where), cast(index, Int64)
    position = case([(call("lt", index, literal(0)), call("add", index, count))], index)
    inside = conjunction([call("ge", position, literal(0)), call("lt", position, count)])
    is_wanted = conjunction([where, call("eq", position_among(where), position)])
    value = aggregate("first", x, where=is_wanted)
    subject = f"get of {columns}" if (columns := show_columns(x)) else "get"
    problem = f"{subject}: the index is out of range. Indices run from -len to len - 1."
    return case([(require(inside, problem, shown=[index], noun="index"), value)], None)


def _extreme_of(position: Aggregate) -> Expr:
    return with_filter_of(position, position.function.removeprefix("arg_"), *position.inputs)


def _at_extreme(position: Aggregate) -> Expr:
    """Whether a row has the value that an `arg_min` or `arg_max` looks for."""
    return conjunction([position.where, call("eq", *position.inputs, _extreme_of(position))])


def position_among(where: Expr) -> Expr:
    """For a row where the condition holds, how many earlier rows of its group it holds for."""
    if where == TRUE:
        return window_call("rows_before")
    return call("sub", window_call("cum_count", case([(where, TRUE)], None)), literal(1))


def _merge_end(node: Aggregate, partial: Partial) -> Expr:
    has_rows = call("gt", partial(with_filter_of(node, "len")), literal(0))
    return aggregate(node.function, partial(node), where=has_rows)


_fetching = partial(
    AggregateFunction,
    result_type=lambda dtype: dtype,
    takes_opaque=True,
    skips_nulls=False,
    yields="value",
    merge=_merge_end,
    with_order=lambda node, window: at_end_of(node, window.order),
)


@_fetching("first", end="first", sql=("first", "arbitrary"))
def _first(ctx: AggregateContext, x: Operand) -> Operand:
    return ctx.at_end(x, last=False)


@_fetching("last", end="last", sql=("last",))
def _last(ctx: AggregateContext, x: Operand) -> Operand:
    return ctx.at_end(x, last=True)


def _n_unique(node: Aggregate, keys: tuple[Expr, ...]) -> Expr:
    """Count the rows that are the first to have their value."""
    (x,), where = node.inputs, node.where
    if x.can_raise:
        x = case([(where, x)], None)
    first = Window((*keys, x)).around(aggregate("min", RowIndex(), where=where))
    return aggregate("len", where=conjunction([where, call("eq", RowIndex(), first)]))


def _arg_extreme(node: Aggregate, keys: tuple[Expr, ...]) -> Expr:
    """Count the group's rows before the first that has the extreme value."""
    (x,), where, over = node.inputs, node.where, Window(keys).around
    is_extreme = conjunction([where, call("eq", x, over(_extreme_of(node)))])
    winner = over(aggregate("min", RowIndex(), where=is_extreme))
    before = aggregate("len", where=conjunction([where, call("lt", RowIndex(), winner)]))
    return case([(call("is_not_null", aggregate("min", x, where=where)), before)], None)


def _arg_in_order(node: Aggregate, window: Window) -> Expr:
    return aggregate("min", window.around(position_among(node.where)), where=_at_extreme(node))


AggregateFunction(
    "n_unique", lambda _: Int64, yields="count", expand=_n_unique, rolling="count", is_distinct=True
)
for _name in ("arg_min", "arg_max"):
    AggregateFunction(
        _name, lambda _: Int64, yields="position", expand=_arg_extreme, with_order=_arg_in_order
    )
