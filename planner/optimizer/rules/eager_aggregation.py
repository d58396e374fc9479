"""Eager aggregation: pre-aggregate a left join's right side, so that the join is many-to-one."""

from __future__ import annotations

from dataclasses import replace

from planner.functions import aggregate
from planner.functions.aggregates.registry import AggregateFunction
from planner.ir.expr import TRUE, Aggregate, Column, Expr, substitute, transform, walk
from planner.ir.helper_names import helper_columns
from planner.ir.plan import GroupBy, Join, Plan, Project
from planner.ir.types import Float64
from planner.optimizer.cardinality import estimate_distinct, estimate_rows
from planner.optimizer.editing import (
    checks_repeats,
    groups_are_independent,
    only_renames,
    with_expressions,
)

_MIN_ROWS_PER_KEY = 3
_MIN_MATCH_RATE = 0.5
"""With fewer duplicates, or fewer matches, the extra group-by costs more than it saves."""


def aggregate_before_left_join(plan: GroupBy) -> Plan | None:
    """Applies to left-side group keys with decomposable aggregates of right-side columns."""
    names, join = {}, plan.input
    if isinstance(join, Project) and only_renames(join):
        names, join = dict(join.outputs), join.input
    if not (isinstance(join, Join) and join.how == "left" and join.condition == TRUE):
        return None
    if join.ordered or checks_repeats(join) or not groups_are_independent(plan):
        return None
    direct = with_expressions(replace(plan, input=join), lambda expr: substitute(expr, names))
    assert isinstance(direct, GroupBy)
    aggs = [e for e in walk(*(expr for _, expr in direct.aggregates)) if isinstance(e, Aggregate)]
    if not (
        all(key.columns <= join.left.schema.keys() for _, key in direct.keys)
        and all(_is_decomposable(agg, join.right) for agg in aggs)
        and _is_profitable(join)
    ):
        return None

    own_keys = helper_columns("key", join.right_keys, join.left.schema)
    groups = GroupBy(join.right, own_keys, helper_columns("part", aggs, join.left.schema))
    combined: dict[Expr, Expr] = {
        agg: aggregate(AggregateFunction.of(agg).rollup, groups.column(name))
        for agg, (name, _) in zip(aggs, groups.aggregates, strict=True)
    }
    keys = tuple(groups.column(name) for name, _ in groups.keys)
    probed = replace(direct, input=replace(join, right=groups, right_keys=keys))
    return with_expressions(probed, lambda expr: transform(expr, combined.get))


def _is_decomposable(agg: Aggregate, right: Plan) -> bool:
    """Whether it merges from per-key partial results, and ignores an unmatched row's nulls."""
    function = AggregateFunction.of(agg)
    if not (function.rollup and function.skips_nulls) or agg.where != TRUE:
        return False
    (value,) = agg.inputs
    # A partial sum of another type could overflow, or be rounded, where the total is not.
    if function.merge and agg.dtype != Float64:
        return False
    return isinstance(value, Column) and value.name in right.schema


def _is_profitable(join: Join) -> bool:
    rows = estimate_rows(join.right)
    return (
        rows >= _MIN_ROWS_PER_KEY * estimate_distinct(join.right, join.right_keys)
        and estimate_rows(join) >= _MIN_MATCH_RATE * rows
    )
