"""Rewrites of the group-bys that have no two-phase form as they are written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from planner.distributed.aggregates import aggregates_of
from planner.distributed.rows import named, with_columns
from planner.distributed.windows import hoisted, is_within, replaced
from planner.functions.aggregates.registry import AggregateFunction
from planner.ir.expr import Aggregate, Expr, Over, RowIndex, walk
from planner.ir.plan import GroupBy, Plan
from planner.rewrites.window_normal_form import normalise, outermost

Rewrite = Callable[[GroupBy], Plan]


def looks_beyond_groups(plan: GroupBy) -> bool:
    """Whether a group's result depends on other groups' rows."""
    return not all(key.is_row_local for _, key in plan.keys) or bool(_beyond_groups(plan))


def within_groups(plan: GroupBy) -> Plan:
    """With whatever depends on other groups' rows computed first."""
    if all(key.is_row_local for _, key in plan.keys):
        return hoisted(plan, _beyond_groups(plan))
    # The keys alone: the same expression inside an aggregate is evaluated within its group.
    own = named("key", (key for _, key in plan.keys), plan.input.schema)
    rows = with_columns(plan.input, own)
    keys = zip(dict(plan.keys), map(rows.column, dict(own)), strict=True)
    return replace(plan, input=rows, keys=tuple(keys))


def _beyond_groups(plan: GroupBy) -> list[Expr]:
    keys = [key for _, key in plan.keys]
    parts = walk(*(expr for _, expr in plan.aggregates))
    return [
        part
        for part in parts
        if isinstance(part, RowIndex)
        or (isinstance(part, Over) and not part.refines and not is_within(part, keys))
    ]


def unmergeable(plan: GroupBy) -> str | None:
    """The name of an aggregate that needs all of a group's rows at once."""
    for part in aggregates_of(plan):
        function = AggregateFunction.of(part)
        if not (function.is_mergeable or function.expand or function.decompose):
            return part.function
    return None


def in_mergeable_terms(plan: GroupBy) -> Plan:
    """Aggregates that merge, of columns that windows compute. The keys are row-local."""
    keys = tuple(dict.fromkeys(key for _, key in plan.keys))

    def mergeable(window: Expr) -> Expr:
        node = window.args[0]
        assert isinstance(node, Aggregate)
        decompose = AggregateFunction.of(node).decompose
        return decompose(node, keys) if decompose else node

    results = [normalise(expr, keys) for _, expr in plan.aggregates]
    changes = {window: mergeable(window) for window in outermost(results)}
    outputs = zip(dict(plan.aggregates), (replaced(each, changes) for each in results), strict=True)
    groups = replace(plan, aggregates=tuple(outputs))
    return hoisted(groups, outermost([arg for part in aggregates_of(groups) for arg in part.args]))
