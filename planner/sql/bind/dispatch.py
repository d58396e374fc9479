"""Dispatch from each kind of sqlglot expression node to the rule that translates it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from planner.ir.expr import Expr, Over, walk
from planner.sql.bind.coercion import as_condition
from planner.sql.bind.pending import Reduction, holds
from planner.sql.bind.scope import Scope
from planner.sql.parse.errors import BindError, at
from planner.sql.parse.syntax import only, refusal

_Rule = Callable[[Any, Scope], Expr]
_RULES: dict[type[exp.Expr], tuple[_Rule, list[str]]] = {}
"""Filled by the modules that `translation` imports."""


def translates(*kinds: type[exp.Expr], parts: str = "") -> Callable[[_Rule], _Rule]:
    """Register a rule. A node that has any part beyond `this` and `parts` is refused."""

    def register(rule: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(kinds, (rule, parts.split())))
        return rule

    return register


def bind(node: exp.Expr, scope: Scope) -> Expr:
    """The typed expression. Aggregates and subqueries in it are nodes of `pending`."""
    if type(node) not in _RULES:
        raise refusal(node)
    rule, parts = _RULES[type(node)]
    with at(node):
        only(node, "this", *parts)
        return rule(node, scope)


def bind_operands(node: exp.Expr, scope: Scope) -> list[Expr]:
    return [bind(node.this, scope), bind(node.expression, scope)]


def bind_condition(node: exp.Expr, scope: Scope) -> Expr:
    with at(node):
        return as_condition(bind(node, scope))


def bind_row_condition(node: exp.Expr, scope: Scope, clause: str) -> Expr:
    condition = bind_condition(node, scope)
    refuse_aggregates(condition, clause, node)
    return condition


def refuse_windows(expr: Expr, clause: str, node: exp.Expr) -> None:
    if holds(Over, expr):
        raise BindError(f"A window function cannot be used in {clause}. Use a subquery.", node)


def refuse_aggregates(expr: Expr, clause: str, node: exp.Expr) -> None:
    """Refuse window functions too."""
    refuse_windows(expr, clause, node)
    for part in walk(expr):
        if isinstance(part, Reduction):
            raise BindError(f"The aggregate {part.function}() cannot be used in {clause}.", node)
