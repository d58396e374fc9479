"""Aggregating a left join's right side first, so that each left row meets one row."""

from __future__ import annotations

from dataclasses import replace

from planner.functions import aggregate
from planner.ir.expr import TRUE, Aggregate, Column, Expr, substitute, transform, walk
from planner.ir.helper_names import helper_name
from planner.ir.plan import GroupBy, Join, Plan, Project, unused_name
from planner.ir.types import Float64
from planner.optimizer.cardinality import estimate_distinct, estimate_rows
from planner.optimizer.editing import (
    checks_repeats,
    groups_are_independent,
    only_renames,
    with_expressions,
)

_COMBINED_BY = {"count": "sum", "sum": "sum", "min": "min", "max": "max", "nan_max": "nan_max"}
_MIN_ROWS_PER_KEY = 3
_MIN_SHARE_MATCHED = 0.5
"""With fewer repeats, or fewer matches, the extra group-by costs more than it saves."""


def aggregate_before_left_join(plan: GroupBy) -> Plan | None:
    """For groups of the left's columns, with aggregates of the right's that combine from parts."""
    join = plan.input
    if isinstance(join, Project) and only_renames(join):
        names, join = dict(join.outputs), join.input
    else:
        names = {}
    if not (isinstance(join, Join) and join.how == "left" and join.condition == TRUE):
        return None
    if join.ordered or checks_repeats(join) or not groups_are_independent(plan):
        return None
    direct = with_expressions(replace(plan, input=join), lambda expr: substitute(expr, names))
    assert isinstance(direct, GroupBy)
    parts = [e for e in walk(*(expr for _, expr in direct.aggregates)) if isinstance(e, Aggregate)]
    if not (
        all(key.columns <= join.left.schema.keys() for _, key in direct.keys)
        and all(_splits(part, join.right) for part in parts)
        and _pays(join)
    ):
        return None

    def numbered(stem: str, exprs: tuple[Expr, ...]) -> tuple[tuple[str, Expr], ...]:
        names = (helper_name(f"{stem}{number}", expr) for number, expr in enumerate(exprs))
        return tuple(zip((unused_name(n, join.left.schema) for n in names), exprs, strict=True))

    groups = GroupBy(join.right, numbered("key", join.right_keys), numbered("part", tuple(parts)))
    combined: dict[Expr, Expr] = {
        part: aggregate(_COMBINED_BY[part.function], groups.column(name))
        for part, (name, _) in zip(parts, groups.aggregates, strict=True)
    }
    keys = tuple(groups.column(name) for name, _ in groups.keys)
    probed = replace(direct, input=replace(join, right=groups, right_keys=keys))
    return with_expressions(probed, lambda expr: transform(expr, combined.get))


def _splits(part: Aggregate, right: Plan) -> bool:
    """Whether it combines from results for each key, and ignores the nulls of an unmatched row."""
    if part.function not in _COMBINED_BY or part.where != TRUE:
        return False
    (value,) = part.inputs
    # A partial sum of another type could overflow, or be rounded, where the total is not.
    if part.function == "sum" and part.dtype != Float64:
        return False
    return isinstance(value, Column) and value.name in right.schema


def _pays(join: Join) -> bool:
    rows = estimate_rows(join.right)
    return (
        rows >= _MIN_ROWS_PER_KEY * estimate_distinct(join.right, join.right_keys)
        and estimate_rows(join) >= _MIN_SHARE_MATCHED * rows
    )
