"""A check on the data, as an expression."""

from __future__ import annotations

from planner import values
from planner.expr import Expr
from planner.functions.registry import Site, call, returning, scalar_function
from planner.operand import Operand, boolean
from planner.types import Boolean


def require(condition: Expr, problem: str) -> Expr:
    """`condition`, but a row that reaches it and finds it false raises ComputeError."""
    return call("require", condition, options=(problem,))


@scalar_function("require", returning(Boolean), can_raise=lambda _: True)
def _require(site: Site, condition: Operand) -> Operand:
    site.fail_if(values.negation(condition.value), site.options[0])
    return boolean(values.YES)
