"""Getting terms that can move out of an OR."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.functions import call, conjunction
from planner.ir.expr import Expr, conjuncts
from planner.ir.plan import Join, Plan
from planner.ir.predicates import disjuncts
from planner.ir.types import Schema
from planner.optimizer.editing import (
    DROPS_UNMATCHED_LEFT,
    DROPS_UNMATCHED_RIGHT,
    checks_repeats,
    filtered,
)


def factored_terms(predicate: Expr) -> list[Expr]:
    """The terms of a row-local predicate, with what all branches of an OR share taken out."""
    return [part for term in conjuncts(predicate) for part in _factored(term)]


def derive_filters_from_disjunctions(join: Join) -> Plan | None:
    """If each branch of an OR in the condition tests a table, filter it by the OR of the tests."""
    if checks_repeats(join):
        return None
    alternatives = [
        [conjuncts(branch) for branch in branches]
        for term in conjuncts(join.condition)
        if len(branches := disjuncts(term)) > 1
    ]

    def restricted(side: Plan) -> Plan:
        implied = (_implied(each, table) for each in alternatives for table in _tables(side))
        return filtered(side, [term for term in implied if term])

    if not alternatives:
        return None
    return replace(
        join,
        left=restricted(join.left) if join.how in DROPS_UNMATCHED_LEFT else join.left,
        right=restricted(join.right) if join.how in DROPS_UNMATCHED_RIGHT else join.right,
    )


def _factored(term: Expr) -> list[Expr]:
    branches = [conjuncts(branch) for branch in disjuncts(term)]
    if len(branches) == 1:
        return [term]
    common = [
        part
        for part in branches[0]
        if not part.can_raise and all(part in branch for branch in branches[1:])
    ]
    if not common:
        return [term]
    rests = [[part for part in branch if part not in common] for branch in branches]
    return [*common, _any_of(rests)] if all(rests) else common


def _implied(branches: Sequence[Sequence[Expr]], table: Schema) -> Expr | None:
    tests = [
        [part for part in branch if part.columns <= table.keys() and not part.can_raise]
        for branch in branches
    ]
    return _any_of(tests) if all(tests) else None


def _any_of(branches: Sequence[Sequence[Expr]]) -> Expr:
    level = list(dict.fromkeys(map(conjunction, branches)))
    while len(level) > 1:
        pairs = [level[start : start + 2] for start in range(0, len(level), 2)]
        level = [call("or", *pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return level[0]


def _tables(side: Plan) -> Iterator[Schema]:
    """The columns of each input to a tree of joins."""
    stack = [side]
    while stack:
        plan = stack.pop()
        if not isinstance(plan, Join):
            yield plan.schema
        else:
            stack += [plan.left] if plan.how in ("semi", "anti") else plan.inputs
