"""The functions that make a frame from files, Arrow data, SQL or other frames."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import pyarrow as pa

from gpuframe import io
from gpuframe.api.base import Planned, plan_of
from gpuframe.api.construction import table_of_arrow
from gpuframe.api.dataframe import DataFrame
from gpuframe.api.lazyframe import LazyFrame
from gpuframe.columns.transfer import upload_table
from gpuframe.targets import current_target
from planner.build import concat as stacking
from planner.errors import InvalidOperationError
from planner.plan import scan

_Frame = TypeVar("_Frame", bound=Planned)


def from_arrow(data: Any) -> DataFrame:
    """Copy to the target anything that exports an Arrow table: pyarrow, Polars, pandas, DuckDB."""
    return DataFrame._from_table(table_of_arrow("from_arrow", data))


def read_ipc(source: io.Readable, *, columns: Sequence[str] | None = None) -> DataFrame:
    """Read an Arrow IPC file or stream, whichever `source` holds."""
    return _uploaded(io.read_ipc(source, columns=columns))


def scan_ipc(source: str | os.PathLike[str]) -> LazyFrame:
    """Start a query on an Arrow IPC file. It reads and uploads only the columns that it uses."""
    return LazyFrame._from_plan(scan(io.scan_ipc(source)))


def read_parquet(source: io.Readable, *, columns: Sequence[str] | None = None) -> DataFrame:
    """Read a Parquet file."""
    return _uploaded(io.read_parquet(source, columns=columns))


def read_csv(
    source: io.Readable,
    *,
    columns: Sequence[str] | None = None,
    separator: str = ",",
    has_header: bool = True,
    null_values: str | Sequence[str] = "NA",
) -> DataFrame:
    """Read UTF-8 text. An unquoted field is null if it is empty or one of `null_values`."""
    table = io.read_csv(
        source, columns=columns, separator=separator, has_header=has_header, null_values=null_values
    )
    return _uploaded(table)


def sql(query: str, /, **tables: Any) -> LazyFrame:
    """A SELECT statement in DuckDB's dialect, over frames or anything that exports Arrow.

    >>> gf.sql("SELECT shop FROM s WHERE units > 2", s=sales).collect().rows()
    [('north',), ('south',)]
    """
    from planner.sql import parse_query  # sqlglot is slow to import.

    if not isinstance(query, str):
        raise InvalidOperationError(
            f"sql: expected the query's text, not {type(query).__name__}. Pass tables by keyword."
        )
    plans = {
        name: table._plan if isinstance(table, Planned) else scan(table_of_arrow("sql", table))
        for name, table in tables.items()
    }
    return LazyFrame._from_plan(parse_query(query, plans))


def concat(items: Iterable[_Frame], *, how: stacking.Stacking = "vertical") -> _Frame:
    """The rows of several frames, one frame after another. The result is lazy if the first is.

    "diagonal" matches columns by name and fills the gaps with nulls. The "_relaxed" forms cast
    each column to a type that holds every frame's values.

    >>> gf.concat([sales, sales]).shape
    (8, 3)
    """
    frames = list(items) if isinstance(items, Iterable) else []
    if not frames:
        raise InvalidOperationError("concat: give a list of one or more frames.")
    plan = stacking.concat([plan_of("concat", frame) for frame in frames], how)
    return frames[0]._from_plan(plan)


def _uploaded(table: pa.Table) -> DataFrame:
    """A frame of what a reader gave, and has already checked."""
    return DataFrame._from_table(upload_table(table, current_target(), "frame"))
