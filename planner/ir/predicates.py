"""Taking predicates apart."""

from __future__ import annotations

from planner.ir.expr import Call, Expr
from planner.ir.types import Boolean

MIRRORED_TESTS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
"""What each inequality becomes when its operands change places."""


def disjuncts(predicate: Expr) -> list[Expr]:
    """The branches of a chain of ORs, left to right."""
    branches, stack = [], [predicate]
    while stack:
        expr = stack.pop()
        if isinstance(expr, Call) and expr.function == "or" and expr.dtype == Boolean:
            stack.extend(reversed(expr.args))
        else:
            branches.append(expr)
    return branches
