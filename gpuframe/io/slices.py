"""Exporting a frame for a writer a slice at a time, so that threads share the work.

Only the slices in flight are ever in Arrow's wide types, on the target or on the host.
"""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from gpuframe.columns import Column, Table, dtype_of, table_to_arrow
from gpuframe.columns.arrow.buffers import download_validity
from gpuframe.columns.arrow.compaction import compacted, has_dictionary
from gpuframe.columns.dictionary import TextDictionary
from gpuframe.columns.movement import sliced
from gpuframe.io.chunks import with_one_dictionary
from gpuframe.io.export import table_for_file, values_for_file
from gpuframe.threads import in_parallel
from planner.ir.source import Layout
from planner.ir.types import String

SLICE_ROWS = 2**18
"""Enough to hide the Python that runs for each column, and few enough to keep 16 cores busy."""

SLICE_BYTES = 128 << 20
MAX_BYTES_IN_FLIGHT = 1 << 30

_MAX_DICTIONARY_BYTES = 1 << 18
"""A larger dictionary is decoded on the target, since each slice would have to prune it."""


class Slices:
    """A table's rows, and the schema that every slice of them fits."""

    def __init__(self, table: Table) -> None:
        columns = {name: _with_final_field(column) for name, column in table.columns.items()}
        self.table = Table(table.target, columns, table.rows, table.metadata)
        self.row_bytes = 1 + sum(map(_row_bytes, columns.values()))
        """An estimate, as Arrow."""

    @cached_property
    def empty(self) -> pa.Table:
        """No rows, under the file's schema."""
        return table_for_file(self.slice(0, 0), writes_buffers=False)

    def ranges(self, rows: int) -> list[tuple[int, int]]:
        """The start and length of each slice. A table with no rows has one."""
        total = self.table.rows
        return [(start, min(rows, total - start)) for start in range(0, total or 1, rows)]

    def slice(self, start: int, count: int) -> Table:
        columns = {name: sliced(each, start, count) for name, each in self.table.columns.items()}
        return Table(self.table.target, columns, count, self.table.metadata)


def rows_within_limit(row_bytes: int, most: int = SLICE_ROWS) -> int:
    """A power of two, so that slices start on a word of a validity bitmap."""
    return min(most, 1 << (SLICE_BYTES // row_bytes or 1).bit_length() - 1)


def ipc_batches(table: Table) -> Generator[pa.Table, None, None]:
    """The rows in order, as tables of one schema whose buffers hold nothing else."""
    slices = Slices(table)
    rows = rows_within_limit(slices.row_bytes)
    if table.rows <= rows or not table.columns:
        yield table_for_file(table, writes_buffers=True)
        return
    schema = slices.empty.schema
    fields = dict(zip(table.columns, schema, strict=True))
    # All of a file's batches share one dictionary, which only the whole column can prune.
    whole = {
        name: with_one_dictionary(
            values_for_file(exported(column), column.untouched_as, writes_buffers=True)
        )
        for name, column in slices.table.columns.items()
        if has_dictionary(fields[name].type)
    }

    def batches(span: tuple[int, int]) -> list[pa.Table]:
        columns = [
            whole[name].slice(*span)
            if name in whole
            else _ipc_values(sliced(column, *span), fields[name].type)
            for name, column in slices.table.columns.items()
        ]
        if [each.type for each in columns] == schema.types:
            return [pa.Table.from_arrays(columns, schema=schema)]
        start, count = span  # Its text outgrew 32-bit offsets.
        assert count > 1
        return batches((start, count // 2)) + batches((start + count // 2, count - count // 2))

    ahead = MAX_BYTES_IN_FLIGHT // (rows * slices.row_bytes)
    for each in in_parallel(batches, slices.ranges(rows), ahead):
        yield from each


def exported(column: Column) -> pa.ChunkedArray:
    return table_to_arrow(Table(column.target, {"": column}, column.length)).column(0)


def as_codes(column: Column) -> pa.DictionaryArray | None:
    """Text with a small dictionary, as its codes and the entries that they use."""
    layout, dictionary = column.layout, column.layout.dictionary
    if not isinstance(dictionary, TextDictionary):
        return None
    if dictionary.texts.nbytes > _MAX_DICTIONARY_BYTES:
        return None
    index_type = pa.int8() if len(dictionary) <= 2**7 else pa.int16()
    integers = Layout(dtype_of(index_type), layout.storage, layout.nullable)
    codes = exported(replace(column, layout=integers, field=None)).chunk(0)
    values = pa.DictionaryArray.from_arrays(codes, dictionary.texts, safe=False)
    return compacted(pa.chunked_array([values])).chunk(0)


def _ipc_values(column: Column, arrow_type: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if column.layout.dtype != String:
        return values_for_file(exported(column), column.untouched_as, writes_buffers=True)
    if not pa.types.is_string_view(arrow_type) or (coded := as_codes(column)) is None:
        return exported(column)  # Text is packed into new buffers.
    # Equal texts share their bytes. pyarrow cannot take views, but takes them as 16 bytes.
    _, views, *contents = coded.dictionary.cast(arrow_type).buffers()
    entries = pa.Array.from_buffers(pa.binary(16), len(coded.dictionary), [None, views])
    buffers = entries.take(coded.indices).buffers() + [each for each in contents if each]
    return pa.Array.from_buffers(arrow_type, column.length, buffers)


def _with_final_field(column: Column) -> Column:
    """A field that came without nulls may have gained some, in any slice."""
    if column.field is None or column.field.nullable:
        return column
    nulls = 0
    if column.host is not None:
        nulls = column.host.null_count
    elif (bits := download_validity(column)) is not None:
        nulls = pa.Array.from_buffers(pa.bool_(), column.length, [None, bits]).false_count
    return replace(column, field=column.field.with_nullable(True)) if nulls else column


def _row_bytes(column: Column) -> int:
    dictionary, rows = column.layout.dictionary, column.length or 1
    if column.host is not None:
        return int(column.host.get_total_buffer_size()) // rows  # `nbytes` crashes on some unions.
    if isinstance(dictionary, TextDictionary):
        return 8 + int(dictionary.texts.nbytes) // (len(dictionary) or 1)
    return max(8, column.layout.storage.nbytes) + sum(heap.nbytes for heap in column.heaps) // rows
