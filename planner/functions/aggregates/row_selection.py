"""One row of a group, picked by aggregates so that nothing is sorted."""

from __future__ import annotations

from collections.abc import Sequence

from planner.functions.aggregates.registry import aggregate, both
from planner.functions.literals import literal
from planner.functions.registry import call
from planner.functions.scalar.casts import cast
from planner.functions.scalar.logic import case
from planner.functions.scalar.require import require
from planner.functions.windows.registry import ordered
from planner.ir.expr import TRUE, Aggregate, Direction, Expr
from planner.ir.messages import show_columns
from planner.ir.types import Int64

_EXTREMES = ("arg_min", "arg_max")


def at_end_of(end: Aggregate, order: Sequence[tuple[Expr, Direction]]) -> Expr:
    """A `first` or `last` as it would be if the group were sorted stably.

    Each key in turn narrows the rows to those that tie for that end.
    """
    where, is_last = end.where, end.function == "last"
    for key, (descending, nulls_last) in order:
        best = aggregate("min" if descending == is_last else "nan_max", key, where=where)
        if nulls_last == is_last:
            has_null = aggregate("any", call("is_null", key), where=where)
            best = case([(call("not", has_null), best)], None)
        where = both(where, call("eq_missing", key, best))
    return end.with_args((*end.inputs, where))


def value_at(x: Expr, index: Expr, where: Expr = TRUE) -> Expr:
    """`x` at one position, from the end if negative, among the rows for which `where` holds."""
    if isinstance(index, Aggregate) and index.function in _EXTREMES and index.where == where:
        return aggregate("first", x, where=at_extreme(index))
    count, index = aggregate("len", where=where), cast(index, Int64)
    position = case([(call("lt", index, literal(0)), call("add", index, count))], index)
    inside = both(call("ge", position, literal(0)), call("lt", position, count))
    value = aggregate("first", x, where=both(where, call("eq", position_among(where), position)))
    subject = f"get of {columns}" if (columns := show_columns(x)) else "get"
    problem = f"{subject}: the index is out of range. Indices run from -len to len - 1."
    return case([(require(inside, problem, shown=[index], noun="index"), value)], None)


def at_extreme(position: Aggregate) -> Expr:
    """Whether a row has the value that an `arg_min` or `arg_max` looks for."""
    (x,), where = position.inputs, position.where
    extreme = aggregate(position.function.removeprefix("arg_"), x, where=where)
    return both(where, call("eq", x, extreme))


def position_among(where: Expr) -> Expr:
    """For a row where the condition holds, how many earlier rows of its group it holds for."""
    if where == TRUE:
        return ordered("rows_before")
    return call("sub", ordered("cum_count", case([(where, TRUE)], None)), literal(1))
