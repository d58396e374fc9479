"""One row of a group, picked by aggregates so that nothing is sorted."""

from __future__ import annotations

from collections.abc import Sequence

from planner.expr import Aggregate, Direction, Expr
from planner.functions.aggregates import aggregate, both
from planner.functions.logic import case
from planner.functions.registry import call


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
