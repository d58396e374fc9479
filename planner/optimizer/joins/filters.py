"""Predicate pushdown at a join, with outer-join simplification and transitive predicates."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from planner.functions import call
from planner.functions.registry import ScalarFunction
from planner.ir.expr import Call, Column, Expr, substitute, walk
from planner.ir.plan import Filter, Join, JoinKind, Plan
from planner.ir.predicates import Op, conjuncts, disjuncts, is_call
from planner.ir.types import Float
from planner.optimizer.editing import DROPS_UNMATCHED_LEFT, DROPS_UNMATCHED_RIGHT
from planner.optimizer.joins.keys import with_condition
from planner.optimizer.lineage import trace
from planner.optimizer.rules.disjunctions import factored_terms
from planner.optimizer.rules.host_call_placement import can_fail, is_cheaper_below


class FilterPlacement(NamedTuple):
    """The rewritten join, and the conjuncts to apply to each input and to its output."""

    join: Join
    left: list[Expr]
    right: list[Expr]
    above: list[Expr]


def split_at_join(join: Join, terms: Sequence[Expr]) -> FilterPlacement:
    how = _simplified_kind(join, terms)
    own = factored_terms(join.condition)
    left: list[Expr] = []
    right: list[Expr] = []
    above: list[Expr] = []

    def can_push_condition(term: Expr, side: Plan) -> bool:
        if not _reads_only(term, side) or can_fail(term):
            return False
        if not term.can_raise:
            return True
        keyed = with_condition(join, list(dict.fromkeys(own))) if how == "inner" else join
        return is_cheaper_below(term, side, keyed)

    def can_push_filter(term: Expr, side: Plan) -> bool:
        # Only above an outer join does a conjunct already see every row of a side.
        sees_all = how in ("left", "right") and not above
        return _reads_only(term, side) if sees_all else can_push_condition(term, side)

    for term in terms:
        if how == "inner":
            own.append(term)
        elif how in ("left", "semi", "anti") and can_push_filter(term, join.left):
            left.append(term)
        elif how == "right" and can_push_filter(term, join.right):
            right.append(term)
        else:
            above.append(term)

    condition = []
    for term in dict.fromkeys(own):
        if how in DROPS_UNMATCHED_LEFT and can_push_condition(term, join.left):
            left.append(term)
        elif how in DROPS_UNMATCHED_RIGHT and can_push_condition(term, join.right):
            right.append(term)
        else:
            condition.append(term)

    join = with_condition(join if how == join.how else replace(join, how=how), condition)
    if not join.nulls_equal:
        _add_transitive_predicates(join, left, right)
    return FilterPlacement(join, left, right, above)


def _reads_only(term: Expr, side: Plan) -> bool:
    return term.columns <= side.schema.keys()


def _simplified_kind(join: Join, terms: Sequence[Expr]) -> JoinKind:
    """Outer-join simplification: the join's kind once null-rejecting `terms` are applied."""
    if join.how not in ("left", "right", "full"):
        return join.how
    keeps_left, keeps_right = (
        join.how in (kind, "full") and not any(_rejects_nulls(t, padded.schema) for t in terms)
        for kind, padded in (("left", join.right), ("right", join.left))
    )
    if keeps_left:
        return "full" if keeps_right else "left"
    return "right" if keeps_right else "inner"


def _rejects_nulls(term: Expr, nulls: Collection[str]) -> bool:
    """Whether the conjunct cannot be true when all of the named columns are null."""
    match term:
        case Call(function=Op.AND):
            return any(_rejects_nulls(part, nulls) for part in conjuncts(term))
        case Call(function=Op.OR):
            return all(_rejects_nulls(branch, nulls) for branch in disjuncts(term))
        case Call(function=Op.IS_NOT_NULL, args=(operand,)):
            return _is_null(operand, nulls)
        case Call(function=Op.NOT, args=(Call(function=Op.IS_NULL, args=(operand,)),)):
            return _is_null(operand, nulls)
    return _is_null(term, nulls)


def _is_null(expr: Expr, nulls: Collection[str]) -> bool:
    parts = walk(expr, into=lambda e: isinstance(e, Call) and ScalarFunction.of(e).propagates_nulls)
    return any(isinstance(part, Column) and part.name in nulls for part in parts)


def _add_transitive_predicates(join: Join, left: list[Expr], right: list[Expr]) -> None:
    """Transitive predicates: copy each side's tests of a join key to the other side's key."""
    for left_key, right_key in zip(join.left_keys, join.right_keys, strict=True):
        on_left = list(_tests_of_key(left_key, join.left, left))
        on_right = list(_tests_of_key(right_key, join.right, right))
        if join.how in DROPS_UNMATCHED_LEFT:
            left += _implied_tests(left_key, join.left, on_left, right_key, on_right)
        if join.how in DROPS_UNMATCHED_RIGHT:
            right += _implied_tests(right_key, join.right, on_right, left_key, on_left)


def _tests_of_key(key: Expr, side: Plan, pending: Sequence[Expr]) -> Iterator[Expr]:
    """The conjuncts that a side's non-null keys are known to satisfy."""
    # Equal floats can differ, in the sign of zero.
    if not isinstance(key, Column) or isinstance(key.dtype, Float):
        return
    known = [(key.name, term) for term in pending]
    for plan, name in trace(side, key.name):
        if isinstance(plan, Filter) and plan.predicate.is_row_local:
            known += [(name, term) for term in conjuncts(plan.predicate)]
    for name, term in known:
        is_implied = is_call(term, Op.IS_NOT_NULL)
        if term.columns == {name} and not term.can_raise and not is_implied:
            yield substitute(term, {name: key})


def _implied_tests(
    key: Expr, side: Plan, known: Sequence[Expr], other_key: Expr, other_tests: Sequence[Expr]
) -> list[Expr]:
    if key.can_raise:
        return []
    tests = [substitute(test, dict.fromkeys(other_key.columns, key)) for test in other_tests]
    if isinstance(key, Column) and _is_null_extended(side, key.name):
        tests.append(call("is_not_null", key))  # This simplifies that outer join.
    return [test for test in tests if test not in known]


def _is_null_extended(side: Plan, name: str) -> bool:
    """Whether an outer join below null-extends the column."""
    return any(
        plan.how in ("full", "left" if name_there in plan.right.schema else "right")
        for plan, name_there in trace(side, name)
        if isinstance(plan, Join)
    )
