"""The files that a query names in FROM, for a caller that has no other tables."""

from __future__ import annotations

from sqlglot import exp

from planner.sql.parse.errors import BindError, reported
from planner.sql.parse.keywords import folded
from planner.sql.parse.syntax import parsed_statement


def named_files(text: str) -> list[str]:
    """Each quoted table name that no WITH clause defines, once."""
    with reported(text, "sql"), parsed_statement(text) as tree:
        defined = {folded(cte.alias) for cte in tree.find_all(exp.CTE)}
        files = []
        for table in tree.find_all(exp.Table):
            name = table.this
            is_plain = isinstance(name, exp.Identifier) and not table.db
            if is_plain and folded(name.name) in defined:
                continue
            if not (is_plain and name.quoted):
                raise BindError(
                    "a table is a file's name in quotes: FROM 'flights.parquet'.", table
                )
            files.append(name.name)
        return list(dict.fromkeys(files))
