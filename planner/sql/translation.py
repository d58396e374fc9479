"""The SQL entry points: a whole query, and one expression over a frame's columns."""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp

from planner.ir.expr import Column, Expr
from planner.ir.plan import Plan
from planner.ir.types import Schema
from planner.sql import Role
from planner.sql.bind import calls, operators, predicates  # noqa: F401  (they register)
from planner.sql.bind.names import distinct_names
from planner.sql.bind.pending import FirstOccurrence, contains_node, formula_of
from planner.sql.bind.queries import bind_query
from planner.sql.bind.relational import Namer, renamed
from planner.sql.bind.scope import BoundQuery, Field, Scope
from planner.sql.bind.select_list import bind_item
from planner.sql.expression_strings import check_join_key, parsed_expression
from planner.sql.functions import scalars, strings, temporal, time_conversions, windows  # noqa: F401  (they register)
from planner.sql.parse.errors import BindError, reported, unsupported
from planner.sql.parse.keywords import folded
from planner.sql.parse.syntax import parsed_statement

_NEEDS_A_QUERY = "Write a whole query with gf.sql()."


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
    with reported(text, operation), parsed_expression(text, schema, operation, role) as node:
        fields = [Field(None, name, Column(dtype, name)) for name, dtype in schema.items()]
        item = bind_item(node, Scope(Namer(), _refuse_subquery, fields=fields))
        if role == "join key":
            check_join_key(node, item.expr)
        if contains_node(FirstOccurrence, item.expr):
            what = "DISTINCT in this aggregate of an expression string"
            raise unsupported(what, item.node, _NEEDS_A_QUERY)
        return item.name, formula_of(item.expr)


def _refuse_subquery(node: exp.Expr, _: Scope) -> BoundQuery:
    raise unsupported("A subquery in an expression string", node, _NEEDS_A_QUERY)
