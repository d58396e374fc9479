"""Placement of expensive predicates: one with a host call goes where the rows are fewest."""

from __future__ import annotations

from planner.functions.registry import ScalarFunction
from planner.ir.expr import Call, Expr, FunctionCall, walk
from planner.ir.plan import Join, Plan
from planner.optimizer.cardinality import estimate_rows
from planner.optimizer.lineage import trace

_FEW_ROWS = 10_000
"""A host call on this many rows is too quick to warn about."""
_MARGIN = 2
"""A join's cardinality estimate is less certain than its input's."""


def can_fail(expr: Expr) -> bool:
    """Whether it `can_raise` for any reason other than the warning about a host call."""
    return expr.can_raise and any(map(_fails_itself, walk(expr)))


def is_cheaper_below(term: Expr, side: Plan, join: Join) -> bool:
    """Whether a conjunct would see about as few rows somewhere in `side` as above the join."""
    fewest = (min(estimate_rows(plan) for plan, _ in trace(side, name)) for name in term.columns)
    rows = max(fewest, default=0)
    return rows <= _FEW_ROWS or rows <= _MARGIN * estimate_rows(join)


def _fails_itself(part: Expr) -> bool:
    if isinstance(part, Call):
        return part.fallible and ScalarFunction.of(part).can_raise(part)
    return isinstance(part, FunctionCall) and part.fallible
