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
from gpuframe.columns.arrow.types import dtype_of, dtype_of_field
from gpuframe.columns.column import Column, bitmap_bytes
from gpuframe.columns.encoding import encoded, upload_dictionary
from gpuframe.columns.movement import compacted, concatenate
from gpuframe.columns.table import Table
from gpuframe.targets.base import Target
from planner.ir.machine import INT8, TEXT, narrowest_storage
from planner.ir.source import Layout
from planner.ir.types import Bounds, Enum, Null, String
from planner.repeated_names import distinct_names

PART_ROWS = 2**24
"""Batches gather to this many rows, so that a transfer's fixed costs do not count."""


def upload_table(table: pa.Table, target: Target, label: str) -> Table:
    uploaded = upload_batches(schema_with_categories(table), [table], target, label)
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
    growing = [_GrowingColumn(target, field, field.name not in plain_texts) for field in schema]
    rows = 0
    for batch in batches:
        rows += batch.num_rows
        for column, values in zip(growing, batch.columns, strict=True):
            column.append(values)
    columns = dict(zip(distinct_names(schema.names), (g.finish() for g in growing), strict=True))
    return Table(target, columns, rows, schema.metadata, label)


def keeps_host_memory(arrow_type: pa.DataType) -> bool:
    """Whether an uploaded column still refers to the Arrow buffers that it was made from."""
    return pa.types.is_dictionary(arrow_type) or not dtype_of(arrow_type).is_comparable()


class _GrowingColumn:
    def __init__(self, target: Target, field: pa.Field, encodes: bool) -> None:
        self._target, self._field, self._encodes = target, field, encodes
        self._waiting: list[pa.ChunkedArray] = []
        self._waiting_rows = 0
        self._parts: list[Column] = []

    def append(self, values: pa.ChunkedArray) -> None:
        if self._waiting and self._waiting[0].type != values.type:
            self._upload_waiting()
        self._waiting.append(values)
        self._waiting_rows += len(values)
        # Dictionaries wait to the end, to be merged once. Passengers have nowhere to go.
        if self._waiting_rows >= PART_ROWS and not keeps_host_memory(values.type):
            self._upload_waiting()

    def finish(self) -> Column:
        if not (self._waiting or self._parts):
            self.append(pa.chunked_array([], self._field.type))
        if self._waiting:
            self._upload_waiting()
        column = _joined(self._parts)
        self._parts.clear()
        if self._encodes and column.layout.storage == TEXT:
            column = encoded(column)
        return replace(column, field=self._field)

    def _upload_waiting(self) -> None:
        waiting, self._waiting, self._waiting_rows = self._waiting, [], 0
        values = waiting[0] if len(waiting) == 1 else host_columns.concatenate(waiting)
        self._parts.append(_upload(self._target, self._field, values))


def _upload(target: Target, field: pa.Field, values: pa.ChunkedArray) -> Column:
    if isinstance(declared := dtype_of_field(field), Enum):
        return upload_enum(target, field.name, values, declared)
    dtype = dtype_of(values.type)
    if not dtype.is_comparable():
        return host_columns.carry(target, values)
    if dtype == Null:
        rows = len(values)
        validity = target.filled(bitmap_bytes(rows)) if rows else None
        layout = Layout(Null, INT8, rows > 0, Bounds(0, 0))
        return Column(target, layout, rows, target.filled(rows), validity)
    if pa.types.is_dictionary(values.type):
        return upload_dictionary(target, values)
    return (upload_text if dtype == String else upload_fixed)(target, values)


def _joined(parts: list[Column]) -> Column:
    if len(parts) == 1:
        return parts[0]
    layout = replace(parts[0].layout, nullable=any(part.layout.nullable for part in parts))
    if layout.dtype == String:
        return concatenate(parts, Layout(String, TEXT, layout.nullable))
    if layout.bounds is None:
        return concatenate(parts, layout)
    bounds = reduce(Bounds.union, (part.layout.bounds for part in parts if part.layout.bounds))
    # Measured again, because a part of nothing but nulls has put zero within the bounds.
    return compacted(concatenate(parts, replace(layout, storage=narrowest_storage(bounds))))
