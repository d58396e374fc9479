"""The files that a query names in FROM, for a caller that has no other tables."""

from __future__ import annotations

from sqlglot import exp

from planner.sql.problems import Problem, reported
from planner.sql.syntax import parse_statement


def named_files(text: str) -> list[str]:
    """Each quoted table name that no WITH clause defines, once."""
    with reported(text, "sql"):
        tree = parse_statement(text)
        defined = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
        files = []
        for table in tree.find_all(exp.Table):
            name = table.this
            is_plain = isinstance(name, exp.Identifier) and not table.db
            if is_plain and name.name.lower() in defined:
                continue
            if not (is_plain and name.quoted):
                raise Problem("a table is a file's name in quotes: FROM 'flights.parquet'.", table)
            files.append(name.name)
        return list(dict.fromkeys(files))
