"""SQL text, in DuckDB's dialect, to the same nodes that the expression API builds.

This module holds the caches. The modules that need sqlglot, which is slow to import, are loaded on
first use.
"""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from functools import lru_cache
from typing import Literal as OneOf

from planner.ir.expr import Expr
from planner.ir.plan import Plan, bottom_up, scan
from planner.ir.source import Source
from planner.ir.types import DataType, Schema
from planner.weak_cache import WeakCache

__all__ = ["Role", "parse_expression", "parse_query"]

Role = OneOf["value", "filter", "sort key", "join key"]
"""Where an expression string is used, which decides the forms that it may take."""
_Columns = tuple[tuple[str, ...], tuple[DataType, ...]]
"""A schema as a cache key: names and types. A pair for each column would burden the collector."""

_plans: WeakCache[Plan] = WeakCache(256)


def parse_expression(text: str, schema: Schema, operation: str, role: Role) -> tuple[str, Expr]:
    """The output name and the node of one SQL expression. Errors name `operation`."""
    return _expression(text, _columns(schema), operation, role)


def parse_query(text: str, tables: Mapping[str, Plan]) -> Plan:
    """The plan of one query over the named tables."""
    key = text, *tables, *map(id, tables.values())
    if (plan := _plans.get(key)) is None:
        schemas = tuple((name, _columns(table.schema)) for name, table in tables.items())
        prepared, parameters = _prepared_statement(text, schemas)
        # The plan is built on copies, so that its entry goes when the caller drops a table.
        arguments = dict(zip(parameters, map(copy, tables.values()), strict=True))
        plan = bottom_up(prepared, lambda node, original: arguments.get(original, node))
        _plans.put(key, plan, owners=tables.values())
    return plan


def _columns(schema: Schema) -> _Columns:
    return tuple(schema), tuple(schema.values())


def _schema(columns: _Columns) -> Schema:
    return dict(zip(*columns, strict=True))


@lru_cache(maxsize=4096)
def _expression(text: str, columns: _Columns, operation: str, role: Role) -> tuple[str, Expr]:
    from planner.sql.translation import translate_expression

    return translate_expression(text, _schema(columns), operation, role)


@lru_cache(maxsize=256)
def _prepared_statement(
    text: str, schemas: tuple[tuple[str, _Columns], ...]
) -> tuple[Plan, list[Plan]]:
    """The plan for any tables of these schemas, and the scans that stand for them in it."""
    from planner.sql.translation import translate_query

    parameters = {name: scan(Source(_schema(columns), name)) for name, columns in schemas}
    return translate_query(text, parameters), list(parameters.values())
