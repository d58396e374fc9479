"""OR predicates: factoring out common conjuncts, and deriving single-table filters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.functions import conjunction
from planner.functions.registry import balanced
from planner.ir.expr import Expr
from planner.ir.plan import Join, Plan
from planner.ir.predicates import conjuncts, disjuncts
from planner.ir.types import Schema
from planner.optimizer.editing import (
    DROPS_UNMATCHED_LEFT,
    DROPS_UNMATCHED_RIGHT,
    checks_repeats,
    filtered,
)


def factored_terms(predicate: Expr) -> list[Expr]:
    """The conjuncts of a row-local predicate, after `(a & b) | (a & c)` becomes `a & (b | c)`."""
    return [conjunct for term in conjuncts(predicate) for conjunct in _factored(term)]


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
        conjunct
        for conjunct in branches[0]
        if not conjunct.can_raise and all(conjunct in branch for branch in branches[1:])
    ]
    if not common:
        return [term]
    rests = [[conjunct for conjunct in branch if conjunct not in common] for branch in branches]
    return [*common, _any_of(rests)] if all(rests) else common


def _implied(branches: Sequence[Sequence[Expr]], table: Schema) -> Expr | None:
    tests = [
        [
            conjunct
            for conjunct in branch
            if conjunct.columns <= table.keys() and not conjunct.can_raise
        ]
        for branch in branches
    ]
    return _any_of(tests) if all(tests) else None


def _any_of(branches: Sequence[Sequence[Expr]]) -> Expr:
    return balanced("or", list(dict.fromkeys(map(conjunction, branches))))


def _tables(side: Plan) -> Iterator[Schema]:
    """The columns of each input to a tree of joins."""
    stack = [side]
    while stack:
        plan = stack.pop()
        if not isinstance(plan, Join):
            yield plan.schema
        else:
            stack += [plan.left] if plan.how in ("semi", "anti") else plan.inputs
