"""Rows as a file may hold them: with nothing of the rows or columns that a query removed."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from gpuframe.columns import Table, table_to_arrow
from gpuframe.io.compaction import compacted, has_dictionary
from gpuframe.io.metadata import written_schema


def table_for_file(table: Table, *, writes_buffers: bool) -> pa.Table:
    origins = [column.untouched_as for column in table.columns.values()]
    return rows_for_file(table_to_arrow(table), origins, writes_buffers=writes_buffers)


def rows_for_file(
    rows: pa.Table, origins: Sequence[str | None], *, writes_buffers: bool
) -> pa.Table:
    """`origins` has each column's `Column.untouched_as`.

    IPC writes buffers as they are. Parquet encodes row by row, and copies only dictionaries whole.
    """
    if list(origins) == rows.column_names:
        return rows
    columns = [
        compacted(values)
        if origin is None and (writes_buffers or has_dictionary(values.type))
        else values
        for values, origin in zip(rows.columns, origins, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=written_schema(rows.schema))
