"""Two-phase aggregation: a partial aggregate of each partition, and a final one to merge them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from planner.functions import aggregate
from planner.functions.aggregates.registry import AggregateFunction
from planner.ir.expr import Aggregate, Column, Expr, Named, transform, walk
from planner.ir.helper_names import helper_name
from planner.ir.plan import GroupBy, Plan, Project


class TwoPhases(NamedTuple):
    """`final` takes the rows of every partition's `partial`, in the partitions' order."""

    partial: Callable[[Plan], Plan]
    final: Callable[[Plan], GroupBy]


def is_mergeable(part: Expr) -> bool:
    return isinstance(part, Aggregate) and AggregateFunction.of(part).is_mergeable


def aggregates_of(plan: GroupBy) -> list[Aggregate]:
    """The outermost ones."""
    exprs = (expr for _, expr in plan.aggregates)
    parts = walk(*exprs, into=lambda part: not isinstance(part, Aggregate))
    return [part for part in parts if isinstance(part, Aggregate)]


def has_two_phases(plan: GroupBy) -> bool:
    return all(key.is_row_local for _, key in plan.keys) and all(
        is_mergeable(part) and all(arg.is_row_local for arg in part.args)
        for part in aggregates_of(plan)
    )


def two_phases(plan: GroupBy) -> TwoPhases:
    partials: dict[Expr, Column] = {}

    def partial(expr: Expr) -> Column:
        name = helper_name(f"partial{len(partials)}", expr)
        return partials.setdefault(expr, Column(expr.dtype, name))

    def merged(part: Expr) -> Expr | None:
        if not isinstance(part, Aggregate):
            return None
        function = AggregateFunction.of(part)
        if function.merge:
            return function.merge(part, partial)
        return aggregate(function.rollup, partial(part))

    results = tuple((name, transform(expr, merged)) for name, expr in plan.aggregates)
    keys = tuple((helper_name(f"key{n}", key), key) for n, (_, key) in enumerate(plan.keys))
    computed = tuple((column.name, expr) for expr, column in partials.items())
    merged_keys: Named = tuple(
        (name, Column(key.dtype, own))
        for (name, key), (own, _) in zip(plan.keys, keys, strict=True)
    )

    def first_phase(rows: Plan) -> Plan:
        if not (keys or computed):
            return Project(GroupBy(rows, (), (("rows", aggregate("len")),)), ())
        return GroupBy(rows, keys, computed, plan.maintain_order)

    return TwoPhases(
        first_phase, lambda rows: GroupBy(rows, merged_keys, results, plan.maintain_order)
    )
