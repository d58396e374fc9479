"""Two-phase aggregation: a partial aggregate of each partition, and a final one to merge them.

Group-bys that have no such form as they are written are rewritten first.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from planner.distributed.windows import hoisted, is_within, replaced
from planner.functions import aggregate
from planner.functions.aggregates.registry import AggregateFunction
from planner.ir.expr import Aggregate, Column, Expr, Named, Over, RowIndex, transform, walk
from planner.ir.helper_names import helper_columns, helper_name
from planner.ir.plan import GroupBy, Plan, Project
from planner.rewrites.window_normal_form import aggregate_of, normalise, outermost

Rewrite = Callable[[GroupBy], Plan]


def aggregates_of(plan: GroupBy) -> list[Aggregate]:
    """The outermost ones."""
    exprs = (expr for _, expr in plan.aggregates)
    parts = walk(*exprs, into=lambda part: not isinstance(part, Aggregate))
    return [part for part in parts if isinstance(part, Aggregate)]


def has_two_phases(plan: GroupBy) -> bool:
    return all(key.is_row_local for _, key in plan.keys) and all(
        AggregateFunction.of(part).is_mergeable and all(arg.is_row_local for arg in part.args)
        for part in aggregates_of(plan)
    )


def two_phases(plan: GroupBy) -> tuple[Callable[[Plan], Plan], Callable[[Plan], GroupBy]]:
    """The partial step, and the final one, which takes every partition's rows in their order."""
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

    return first_phase, lambda rows: GroupBy(rows, merged_keys, results, plan.maintain_order)


def looks_beyond_groups(plan: GroupBy) -> bool:
    """Whether a group's result depends on other groups' rows."""
    return not all(key.is_row_local for _, key in plan.keys) or bool(_beyond_groups(plan))


def within_groups(plan: GroupBy) -> Plan:
    """With whatever depends on other groups' rows computed first."""
    if all(key.is_row_local for _, key in plan.keys):
        return hoisted(plan, _beyond_groups(plan))
    # The keys alone: the same expression inside an aggregate is evaluated within its group.
    own = helper_columns("key", (key for _, key in plan.keys), plan.input.schema)
    rows = plan.input.append_columns(own)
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


def in_mergeable_terms(plan: GroupBy) -> Plan:
    """Aggregates that merge, of columns that windows compute. The keys are row-local."""
    keys = tuple(dict.fromkeys(key for _, key in plan.keys))

    def mergeable(window: Expr) -> Expr:
        node = aggregate_of(window)
        decompose = AggregateFunction.of(node).decompose
        return decompose(node, keys) if decompose else node

    results = [normalise(expr, keys) for _, expr in plan.aggregates]
    changes = {window: mergeable(window) for window in outermost(results)}
    outputs = zip(dict(plan.aggregates), (replaced(each, changes) for each in results), strict=True)
    groups = replace(plan, aggregates=tuple(outputs))
    return hoisted(groups, outermost([arg for part in aggregates_of(groups) for arg in part.args]))
