"""SQL text, in DuckDB's dialect, to the same nodes that the expression API builds.

This module holds the caches. Those that need sqlglot, which is slow to load, come on first use.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal as OneOf

from planner.ir.expr import Expr
from planner.ir.plan import Plan, scan
from planner.ir.source import Source
from planner.ir.types import DataType, Schema
from planner.sql.prepared_statement import PreparedStatement

__all__ = ["Role", "parse_expression", "parse_query"]

Role = OneOf["value", "filter", "sort key", "join key"]
"""What an expression string is given as, which decides what it may be."""
_Columns = tuple[tuple[str, DataType], ...]


def parse_expression(text: str, schema: Schema, operation: str, role: Role) -> tuple[str, Expr]:
    """The output name and the node of one SQL expression. Errors name `operation`."""
    return _expression(text, tuple(schema.items()), operation, role)


def parse_query(text: str, tables: Mapping[str, Plan]) -> Plan:
    """The plan of one query over the named tables."""
    schemas = tuple((name, tuple(table.schema.items())) for name, table in tables.items())
    return _template(text, schemas).filled(list(tables.values()))


@lru_cache(maxsize=4096)
def _expression(text: str, columns: _Columns, operation: str, role: Role) -> tuple[str, Expr]:
    from planner.sql.translation import translate_expression

    return translate_expression(text, dict(columns), operation, role)


@lru_cache(maxsize=256)
def _template(text: str, schemas: tuple[tuple[str, _Columns], ...]) -> PreparedStatement:
    from planner.sql.translation import translate_query

    stand_ins = {name: scan(Source(dict(columns), name)) for name, columns in schemas}
    return PreparedStatement(translate_query(text, stand_ins), list(stand_ins.values()))
