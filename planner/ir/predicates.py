"""The operators that the planner reasons about, and accessors for predicates made of them."""

from __future__ import annotations

from typing import TypeGuard

from planner.ir.expr import TRUE, Call, Expr, Literal
from planner.ir.types import Boolean


class Op:
    """The only functions that a rule may identify. Of any other, it reads the definition."""

    AND, OR, NOT = "and", "or", "not"
    EQ, NE, LT, LE, GT, GE = "eq", "ne", "lt", "le", "gt", "ge"
    EQ_MISSING, NE_MISSING = "eq_missing", "ne_missing"
    IS_NULL, IS_NOT_NULL, IS_IN, CAST = "is_null", "is_not_null", "is_in", "cast"


INEQUALITIES = Op.LT, Op.LE, Op.GT, Op.GE
COMMUTED = {Op.EQ: Op.EQ, Op.NE: Op.NE, Op.LT: Op.GT, Op.LE: Op.GE, Op.GT: Op.LT, Op.GE: Op.LE}
"""What each comparison becomes when its operands are swapped."""


def is_call(expr: Expr, *operators: str) -> TypeGuard[Call]:
    return isinstance(expr, Call) and expr.function in operators


def constant_comparison(term: Expr) -> tuple[str, Expr, Literal] | None:
    """The operator, operand and constant of a comparison, commuted to put the constant last."""
    if isinstance(term, Call) and term.function in COMMUTED:
        left, right = term.args
        if isinstance(right, Literal):
            return term.function, left, right
        if isinstance(left, Literal):
            return COMMUTED[term.function], right, left
    return None


def conjuncts(predicate: Expr) -> list[Expr]:
    """The terms of a chain of ANDs, left to right."""
    return [term for term in _chain(predicate, Op.AND) if term != TRUE]


def disjuncts(predicate: Expr) -> list[Expr]:
    """The branches of a chain of ORs, left to right."""
    return _chain(predicate, Op.OR)


def _chain(predicate: Expr, operator: str) -> list[Expr]:
    terms, stack = [], [predicate]
    while stack:
        expr = stack.pop()
        if isinstance(expr, Call) and expr.function == operator and expr.dtype == Boolean:
            stack.extend(reversed(expr.args))
        else:
            terms.append(expr)
    return terms
