"""Valid Arrow data to a target, batch by batch."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import replace
from functools import reduce

import pyarrow as pa

from gpuframe.columns import host_columns
from gpuframe.columns.arrow.enums import schema_with_categories, upload_enum
from gpuframe.columns.arrow.fixed_width import upload_fixed
from gpuframe.columns.arrow.text import upload_text
from gpuframe.columns.arrow.types import dtype_of, dtype_of_field, is_host_type, schema_of
from gpuframe.columns.column import Column, bitmap_bytes
from gpuframe.columns.encoding import encoded, upload_dictionary
from gpuframe.columns.movement import concatenate, narrowed
from gpuframe.columns.table import Table
from gpuframe.targets.base import Target
from planner.ir.machine import INT8, TEXT, narrowest_storage
from planner.ir.source import Layout
from planner.ir.types import Bounds, Enum, Null, String

UPLOAD_ROWS = 2**24
"""Batches are coalesced to this many rows, to amortize the fixed cost of a transfer."""


def upload_table(table: pa.Table, target: Target, label: str) -> Table:
    schema = schema_with_categories(
        table.schema, lambda place: (chunk.dictionary for chunk in table.column(place).chunks)
    )
    uploaded = upload_batches(schema, [table], target, label)
    # Export restores the fields as they came, without the categories that were added.
    for (name, column), field in zip(uploaded.columns.items(), table.schema, strict=True):
        if isinstance(column.layout.dtype, Enum):
            uploaded.columns[name] = replace(column, field=field)
    return uploaded


def upload_batches(
    schema: pa.Schema,
    batches: Iterable[pa.Table],
    target: Target,
    label: str,
    plain_texts: Container[str] = (),
) -> Table:
    """One table of all the batches. Earlier ones are uploaded, and freed, while later ones decode.

    A batch's columns have the logical types of `schema`, whose Arrow types export restores.
    No dictionary is made for the columns that `plain_texts` names.
    """
    builders = [_ColumnBuilder(target, field, field.name not in plain_texts) for field in schema]
    rows = 0
    for batch in batches:
        rows += batch.num_rows
        for column, values in zip(builders, batch.columns, strict=True):
            column.append(values)
    columns = dict(zip(schema_of(schema), (each.finish() for each in builders), strict=True))
    return Table(target, columns, rows, schema.metadata, label)


def keeps_host_memory(arrow_type: pa.DataType) -> bool:
    """Whether an uploaded column still refers to the Arrow buffers that it was made from."""
    return pa.types.is_dictionary(arrow_type) or is_host_type(arrow_type)


class _ColumnBuilder:
    def __init__(self, target: Target, field: pa.Field, encodes: bool) -> None:
        self._target, self._field, self._encodes = target, field, encodes
        self._pending: list[pa.ChunkedArray] = []
        self._pending_rows = 0
        self._chunks: list[Column] = []

    def append(self, values: pa.ChunkedArray) -> None:
        if self._pending and self._pending[0].type != values.type:
            self._upload_pending()
        self._pending.append(values)
        self._pending_rows += len(values)
        # Dictionaries are unified once, at the end. Host columns are never uploaded.
        if self._pending_rows >= UPLOAD_ROWS and not keeps_host_memory(values.type):
            self._upload_pending()

    def finish(self) -> Column:
        if not (self._pending or self._chunks):
            self.append(pa.chunked_array([], self._field.type))
        if self._pending:
            self._upload_pending()
        column = _concatenated(self._chunks)
        self._chunks.clear()
        if self._encodes and column.layout.storage == TEXT:
            column = encoded(column)
        return replace(column, field=self._field)

    def _upload_pending(self) -> None:
        pending, self._pending, self._pending_rows = self._pending, [], 0
        values = pending[0] if len(pending) == 1 else host_columns.concatenate(pending)
        self._chunks.append(_upload(self._target, self._field, values))


def _upload(target: Target, field: pa.Field, values: pa.ChunkedArray) -> Column:
    if isinstance(declared := dtype_of_field(field), Enum):
        return upload_enum(target, field.name, values, declared)
    if is_host_type(values.type):
        return host_columns.host_column(target, values)
    if (dtype := dtype_of(values.type)) == Null:
        rows = len(values)
        validity = target.filled(bitmap_bytes(rows)) if rows else None
        layout = Layout(Null, INT8, rows > 0, Bounds(0, 0))
        return Column(target, layout, rows, target.filled(rows), validity)
    if pa.types.is_dictionary(values.type):
        return upload_dictionary(target, values)
    return (upload_text if dtype == String else upload_fixed)(target, values)


def _concatenated(chunks: list[Column]) -> Column:
    if len(chunks) == 1:
        return chunks[0]
    layout = replace(chunks[0].layout, nullable=any(chunk.layout.nullable for chunk in chunks))
    if layout.dtype == String:
        return concatenate(chunks, Layout(String, TEXT, layout.nullable))
    if layout.bounds is None:
        return concatenate(chunks, layout)
    bounds = reduce(Bounds.union, (chunk.layout.bounds for chunk in chunks if chunk.layout.bounds))
    # Measured again, because a chunk of nothing but nulls has put zero within the bounds.
    return narrowed(concatenate(chunks, replace(layout, storage=narrowest_storage(bounds))))
