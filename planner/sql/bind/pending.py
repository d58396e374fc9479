"""Expressions that stand for work on whole relations. None is left in a finished plan."""

from __future__ import annotations

from planner.ir.expr import Expr, transform, walk
from planner.ir.node import node
from planner.ir.plan import Plan


@node
class Reduction(Expr):
    """One SQL aggregate. Its arg is the formula, which may take several `Aggregate` nodes."""

    function: str


@node
class FirstOccurrence(Expr):
    """True at one row of a group for each distinct value of `args`."""


@node
class Subquery(Expr):
    """A query inside an expression. Its plan may read columns of the queries around it."""

    plan: Plan


@node
class ScalarSubquery(Subquery):
    pass


@node
class Exists(Subquery):
    pass


@node
class AnyRow(Subquery):
    """Whether `comparison` holds between `args` and some row. IN is the comparison `eq`."""

    comparison: str


def holds(kind: type[Expr], *exprs: Expr) -> bool:
    return any(isinstance(part, kind) for part in walk(*exprs))


def formula_of(expr: Expr) -> Expr:
    return transform(expr, lambda part: part.args[0] if isinstance(part, Reduction) else None)
