"""Expression binding: dispatch on the type of a sqlglot node to the rule that binds it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from sqlglot import exp

from planner.ir.expr import Expr, Over, walk
from planner.sql.bind.coercion import as_condition
from planner.sql.bind.pending import SqlAggregate, contains_node
from planner.sql.bind.scope import Scope
from planner.sql.parse.errors import BindError, at
from planner.sql.parse.syntax import only, refusal

_Rule = Callable[[Any, Scope], Expr]
_R = TypeVar("_R", bound=_Rule)
_RULES: dict[type[exp.Expr], tuple[_Rule, list[str]]] = {}
"""Filled by the modules that `translation` imports."""


def binds(*kinds: type[exp.Expr], parts: str = "") -> Callable[[_R], _R]:
    """Register a rule. A node with any argument beyond `this` and `parts` is unsupported."""

    def register(rule: _R) -> _R:
        _RULES.update(dict.fromkeys(kinds, (rule, parts.split())))
        return rule

    return register


def bind(node: exp.Expr, scope: Scope) -> Expr:
    """The typed expression. Its aggregates and subqueries are the placeholders of `pending`."""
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
    if contains_node(Over, expr):
        raise BindError(f"A window function cannot be used in {clause}. Use a subquery.", node)


def refuse_aggregates(expr: Expr, clause: str, node: exp.Expr) -> None:
    """Refuse window functions too."""
    refuse_windows(expr, clause, node)
    for part in walk(expr):
        if isinstance(part, SqlAggregate):
            raise BindError(f"The aggregate {part.function}() cannot be used in {clause}.", node)
