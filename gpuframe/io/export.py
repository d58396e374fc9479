"""Export that leaks nothing: no buffer or metadata keeps rows or columns that a query removed."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from gpuframe.columns import Table, table_to_arrow
from gpuframe.columns.arrow.compaction import compacted, has_dictionary, has_views
from gpuframe.columns.arrow.transfer import detached
from gpuframe.columns.arrow.types import is_host_type, is_view, schema_of
from gpuframe.io.chunks import BATCH_ROWS
from gpuframe.io.metadata import written_schema


def table_for_caller(table: Table, *, adds_categories: bool = True) -> pa.Table:
    """A copy that shares no memory with the frame. Text dictionaries keep their unused entries."""
    rows = table_to_arrow(table, adds_categories=adds_categories)
    for place, (field, column) in enumerate(zip(rows.schema, table.columns.values(), strict=True)):
        if column.host is not None and column.untouched_as is None and has_views(field.type):
            rows = rows.set_column(place, field, compacted(rows.column(place)))
    return detached(rows)


def table_for_file(table: Table, *, writes_buffers: bool) -> pa.Table:
    origins = [column.untouched_as for column in table.columns.values()]
    return rows_for_file(table_to_arrow(table), origins, writes_buffers=writes_buffers)


def rows_for_file(
    rows: pa.Table, origins: Sequence[str | None], *, writes_buffers: bool
) -> pa.Table:
    """`origins` has each column's `Column.untouched_as`.

    IPC writes buffers as they are. Parquet re-encodes the rows, but copies full dictionaries.
    """
    if not rows.num_columns:
        return rows
    columns = [
        values_for_file(values, origin, writes_buffers=writes_buffers)
        for values, origin in zip(rows.columns, origins, strict=True)
    ]
    is_unchanged = list(origins) == list(schema_of(rows.schema))
    schema = rows.schema if is_unchanged else written_schema(rows.schema)
    return pa.Table.from_arrays(columns, schema=schema)


def values_for_file(
    values: pa.ChunkedArray, origin: str | None, *, writes_buffers: bool
) -> pa.ChunkedArray:
    # Each batch that is cut from an array of views would repeat all of the array's bytes.
    would_repeat = writes_buffers and len(values) > BATCH_ROWS and is_view(values.type)
    if would_repeat or _would_leak(values, origin is not None, writes_buffers):
        return compacted(values)
    return values


def _would_leak(values: pa.ChunkedArray, is_untouched: bool, writes_buffers: bool) -> bool:
    if has_dictionary(values.type):
        return not is_untouched
    if writes_buffers and is_untouched and is_host_type(values.type):
        # The library that it came from may have masked or filtered it.
        return values.null_count > 0 or has_views(values.type)
    return writes_buffers and not is_untouched
