"""Plan-editing helpers and node properties that several rules share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from planner.functions import conjunction
from planner.ir.expr import Aggregate, Call, Case, Column, Expr, Literal, Named, walk
from planner.ir.plan import Extension, Filter, GroupBy, Join, Plan, Project, Sort

DROPS_UNMATCHED_LEFT = ("inner", "semi", "right")
DROPS_UNMATCHED_RIGHT = ("inner", "semi", "left", "anti")
"""The join kinds that do not preserve that side's unmatched rows, so it may be filtered."""

_MAX_TERMS = 64
_MAX_INLINED_NODES = 32
"""Expressions are walked by recursion, so rules must not grow them without limit."""


def filtered(plan: Plan, terms: Sequence[Expr]) -> Plan:
    for start in range(0, len(terms), _MAX_TERMS):
        plan = Filter(plan, conjunction(terms[start : start + _MAX_TERMS]))
    return plan


def only_renames(project: Project) -> bool:
    return all(isinstance(expr, Column) for _, expr in project.outputs)


def checks_repeats(join: Join) -> bool:
    """Whether the join validates key uniqueness, in which case no rule may drop its input rows."""
    return bool(join.left_repeats_error or join.right_repeats_error)


def groups_are_independent(plan: GroupBy) -> bool:
    """Whether dropping one group's rows leaves the other groups as they were."""
    parts = walk(*(expr for _, expr in plan.aggregates))
    return (
        bool(plan.keys)
        and all(key.is_row_local for _, key in plan.keys)
        and all(isinstance(part, Aggregate | Call | Case | Column | Literal) for part in parts)
    )


def is_small(expr: Expr) -> bool:
    return next(islice(walk(expr), _MAX_INLINED_NODES, None), None) is None


def with_expressions(plan: Plan, rewrite: Callable[[Expr], Expr]) -> Plan:
    """The node with each of its own expressions rewritten."""
    new = {expr: rewrite(expr) for expr in plan.expressions}
    if all(before == after for before, after in new.items()):
        return plan

    def named(outputs: Named) -> Named:
        return tuple((name, new[expr]) for name, expr in outputs)

    match plan:
        case Project():
            return replace(plan, outputs=named(plan.outputs))
        case Filter():
            return replace(plan, predicate=new[plan.predicate])
        case GroupBy():
            return replace(plan, keys=named(plan.keys), aggregates=named(plan.aggregates))
        case Sort():
            return replace(plan, keys=tuple(replace(key, expr=new[key.expr]) for key in plan.keys))
        case Extension():
            return plan.with_expressions(new)
        case Join():
            return replace(
                plan,
                left_keys=tuple(new[key] for key in plan.left_keys),
                right_keys=tuple(new[key] for key in plan.right_keys),
                condition=new[plan.condition],
            )
    return plan
