"""The files that a query names in FROM, for a caller that has no other tables."""

from __future__ import annotations

from typing import NamedTuple

from sqlglot import exp

from planner.sql.parse.errors import BindError, reported
from planner.sql.parse.keywords import folded
from planner.sql.parse.syntax import function_name, parsed_statement

_FORMAT_OF_FUNCTION = {
    "read_csv": "csv",
    "read_csv_auto": "csv",
    "read_json": "json",
    "read_json_auto": "json",
    "read_ndjson": "ndjson",
    "read_ndjson_auto": "ndjson",
    "read_parquet": "parquet",
}


class NamedFile(NamedTuple):
    path: str
    format: str | None = None
    """Given by a table function, where the path's suffix would otherwise decide."""

    @property
    def table_name(self) -> str:
        """What the binder looks for among its tables."""
        return f"read_{self.format}('{self.path}')" if self.format else self.path


def file_call(table: exp.Table) -> NamedFile | None:
    """The file of a call such as `read_json('a.json')`."""
    match table.this:
        case exp.Anonymous(expressions=[exp.Literal(is_string=True) as path]) as call:
            if found := _FORMAT_OF_FUNCTION.get(function_name(call)):
                return NamedFile(path.name, found)
    return None


def named_files(text: str) -> list[NamedFile]:
    """Each call of a reader, and each quoted table name that no WITH clause defines, once."""
    with reported(text, "sql"), parsed_statement(text) as tree:
        defined = {folded(cte.alias) for cte in tree.find_all(exp.CTE)}
        files = []
        for table in tree.find_all(exp.Table):
            if called := file_call(table):
                files.append(called)
                continue
            name = table.this
            is_plain = isinstance(name, exp.Identifier) and not table.db
            if is_plain and folded(name.name) in defined:
                continue
            if not (is_plain and name.quoted):
                raise BindError(
                    "a table is a file's name in quotes, as in FROM 'flights.parquet', or a reader "
                    "given only that, as in FROM read_json('flights.log').",
                    table,
                )
            files.append(NamedFile(name.name))
        return list(dict.fromkeys(files))
