"""Placeholders for aggregates and subqueries, which the binder later replaces with operators."""

from __future__ import annotations

from planner.ir.expr import Expr, transform, walk
from planner.ir.node import node
from planner.ir.plan import Plan


@node
class SqlAggregate(Expr):
    """One SQL aggregate call. Its arg computes it, from one or more `Aggregate` nodes."""

    function: str


@node
class FirstOccurrence(Expr):
    """Marks one row of a group for each distinct value of `args`, for DISTINCT aggregates."""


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
class AnySubquery(Subquery):
    """`args <comparison> ANY (plan)`. IN is the comparison `eq`."""

    comparison: str


def contains_node(kind: type[Expr], *exprs: Expr) -> bool:
    return any(isinstance(part, kind) for part in walk(*exprs))


def formula_of(expr: Expr) -> Expr:
    return transform(expr, lambda part: part.args[0] if isinstance(part, SqlAggregate) else None)
