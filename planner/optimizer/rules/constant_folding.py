"""Constant folding and Boolean simplification.

Column statistics are never used: folding a comparison that the column's range decides would make
the kernel depend on the literal, so a new threshold would need a recompile.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from planner.functions.registry import ScalarFunction
from planner.ir.expr import FALSE, TRUE, Call, Case, Expr, Literal, substitute, transform
from planner.ir.plan import Filter, Plan
from planner.ir.predicates import Op
from planner.ir.types import Boolean
from planner.optimizer.editing import with_expressions


def fold_constants(plan: Plan) -> Plan | None:
    folded = with_expressions(plan, fold)
    if isinstance(folded, Filter) and folded.predicate == TRUE:
        return folded.input
    return None if folded is plan else folded


def fold(expr: Expr) -> Expr:
    return transform(expr, _fold_node) if expr.args else expr


def inline(expressions: Sequence[Expr], definitions: Mapping[str, Expr]) -> Sequence[Expr]:
    """Substitute definitions for columns and fold, visiting shared subexpressions once."""
    return fold(substitute(Expr(Boolean, args=tuple(expressions)), definitions)).args


def _fold_node(expr: Expr) -> Expr | None:
    if isinstance(expr, Case):
        return _without_decided_branches(expr)
    if isinstance(expr, Call):
        return _simplified_logic(expr) or _evaluated(expr)
    return None


def _evaluated(call: Call) -> Expr | None:
    function = ScalarFunction.of(call)
    values = [arg.value for arg in call.args if isinstance(arg, Literal)]
    if function.propagates_nulls and None in values:
        return Literal(call.dtype, None)
    if function.fold is None or len(values) < len(call.args):
        return None
    try:
        return Literal(call.dtype, function.fold(call, *values))
    except (ArithmeticError, ValueError):
        # It is an error only if a row reaches it.
        return None


def _simplified_logic(call: Call) -> Expr | None:
    if call.dtype != Boolean:
        return None
    match call:
        case Call(function=Op.NOT, args=(Call(function=Op.NOT, args=(operand,)),)):
            return operand
        case Call(function=Op.AND | Op.OR, args=(left, right)):
            absorbing, identity = (FALSE, TRUE) if call.function == Op.AND else (TRUE, FALSE)
            if absorbing in (left, right):
                return absorbing
            if left in (identity, right):
                return right
            if right == identity:
                return left
    return None


def _without_decided_branches(case: Case) -> Expr:
    open_branches: list[Expr] = []
    otherwise = case.otherwise
    for condition, value in case.branches:
        if not isinstance(condition, Literal):
            open_branches += (condition, value)
        elif condition.value:
            otherwise = value
            break
    return case.with_args((*open_branches, otherwise)) if open_branches else otherwise
