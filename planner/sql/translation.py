"""The SQL entry points: a whole query, and one expression over a frame's columns."""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from planner.errors import unknown_column
from planner.ir.expr import Column, Expr
from planner.ir.plan import Plan
from planner.ir.types import Boolean, Schema
from planner.sql import Role
from planner.sql.bind import calls, operators, predicates  # noqa: F401  (they register)
from planner.sql.bind.names import distinct_names
from planner.sql.bind.pending import FirstOccurrence, contains_node, formula_of
from planner.sql.bind.queries import bind_query
from planner.sql.bind.relational import Namer, renamed
from planner.sql.bind.scope import BoundQuery, Field, Scope
from planner.sql.bind.select_list import bind_item
from planner.sql.functions import scalars, strings, temporal, time_conversions, windows  # noqa: F401  (they register)
from planner.sql.parse.errors import BindError, reported, unsupported
from planner.sql.parse.keywords import folded
from planner.sql.parse.syntax import (
    has_ignored_text,
    parsed_select_item,
    parsed_statement,
    tokenize,
    unwrapped,
)

_NEEDS_A_QUERY = "Write a whole query with gf.sql()."
_CALLS = (exp.Anonymous, exp.Extract, exp.DayOfWeek, exp.Substring, exp.StrPosition, exp.Trim)


def translate_query(text: str, tables: Mapping[str, Plan]) -> Plan:
    with reported(text, "sql"), parsed_statement(text) as tree:
        known = {
            folded(name): BoundQuery(plan, tuple(plan.schema)) for name, plan in tables.items()
        }
        if len(known) < len(tables):
            raise BindError(f"Table names ignore case, so these clash: {', '.join(tables)}.")
        result = bind_query(tree, Scope(Namer(), bind_query, known))
        return renamed(result.plan, distinct_names(result.names))


def translate_expression(text: str, schema: Schema, operation: str, role: Role) -> tuple[str, Expr]:
    with reported(text, operation), parsed_select_item(tokens := tokenize(text), text) as node:
        if hint := _why_not_sql(text, tokens, node, role):
            error = unknown_column(operation, text, schema)
            raise type(error)(f"{error} {hint}")
        fields = [Field(None, name, Column(dtype, name)) for name, dtype in schema.items()]
        item = bind_item(node, Scope(Namer(), _refuse_subquery, fields=fields))
        if role == "join key":
            _check_join_key(node, item.expr)
        if contains_node(FirstOccurrence, item.expr):
            what = "DISTINCT in this aggregate of an expression string"
            raise unsupported(what, item.node, _NEEDS_A_QUERY)
        return item.name, formula_of(item.expr)


def _why_not_sql(text: str, tokens: list[Token], node: exp.Expr, role: Role) -> str | None:
    """A string that names no column is read as SQL only if that is unambiguous.

    Many a name or value also parses as SQL, such as `2024-03-01`, `price usd` and `null`.
    """
    if isinstance(node, exp.Alias) and tokens[-2].token_type != TokenType.ALIAS:
        return "In SQL here, an alias needs AS."
    is_bare = isinstance(unwrapped(node), exp.Column)
    if has_ignored_text(text, tokens) and (is_bare or role == "sort key"):
        return "As SQL, a part of it would be ignored."
    is_condition = role == "filter" and not isinstance(unwrapped(node), exp.Null)
    has_as = any(token.token_type == TokenType.ALIAS for token in tokens)
    if not (is_condition or has_as or node.find(exp.Column, *_CALLS)):
        return "For a constant, use gf.lit()."
    return None


def _check_join_key(node: exp.Expr, key: Expr) -> None:
    """Each side computes a key from its own columns, so `a = b` would not compare the sides."""
    is_condition = key.dtype == Boolean and not isinstance(unwrapped(node), exp.Column)
    if is_condition or isinstance(node, exp.Alias):
        raise BindError(
            f"A join key cannot {'be a condition' if is_condition else 'have an alias'}. Name each "
            "side's key in left_on and right_on, or pass a condition to join_where()."
        )


def _refuse_subquery(node: exp.Expr, _: Scope) -> BoundQuery:
    raise unsupported("A subquery in an expression string", node, _NEEDS_A_QUERY)
