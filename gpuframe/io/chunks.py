"""A writer's input: one table, or a streamed result whose chunks are cast to one schema."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TypeAlias

import pyarrow as pa

from gpuframe.columns.arrow.types import dtype_of_field, map_fields
from planner.ir.types import Enum

Rows: TypeAlias = pa.Table | Iterable[pa.Table]
"""Never empty: a result with no rows is one table."""

BATCH_ROWS = 2**20
"""The most rows in a batch of an IPC file. A reader can give each batch to a thread."""


def chunks_of(rows: Rows) -> Iterator[pa.Table]:
    return iter([rows] if isinstance(rows, pa.Table) else rows)


def without_date64(chunk: pa.Table) -> pa.Table:
    """pyarrow writes a date64 to CSV and Parquet as a date, and here it has a time of day."""
    for place, field in enumerate(chunk.schema):
        if pa.types.is_date64(field.type):
            times = chunk.column(place).cast(pa.timestamp("ms"))
            chunk = chunk.set_column(place, field.with_type(times.type), times)
    return chunk


def with_one_dictionary(values: pa.ChunkedArray) -> pa.ChunkedArray:
    # pyarrow refuses null and nested entries even where the chunks agree. The writer judges.
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return values.unify_dictionaries()
    return values


def of_one_schema(rows: Rows, *, keeps_dictionaries: bool) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """A file's schema is written before its later chunks are seen, so it must allow for any."""
    chunks = chunks_of(rows)
    first = list(islice(chunks, 2))
    if len(first) == 1:
        return first[0].schema, iter(first)

    def widened(field: pa.Field) -> pa.Field:
        kind = field.type
        # Every chunk of an Enum has the same dictionary.
        if not pa.types.is_dictionary(kind) or isinstance(dtype_of_field(field), Enum):
            return field
        if not keeps_dictionaries:
            return field.with_type(kind.value_type)
        index_type = kind.index_type if kind.bit_width >= 32 else pa.int32()
        return field.with_type(pa.dictionary(index_type, kind.value_type, kind.ordered))

    fields = [map_fields(field, widened).with_nullable(True) for field in first[0].schema]
    schema = pa.schema(fields, first[0].schema.metadata)
    return schema, (_conformed(chunk, schema) for chunk in chain(iter(first), chunks))


def _conformed(chunk: pa.Table, schema: pa.Schema) -> pa.Table:
    if not chunk.num_columns:
        return chunk
    columns = [
        values if values.type == field.type else as_type(values, field.type)
        for values, field in zip(chunk.columns, schema, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def as_type(values: pa.ChunkedArray, arrow_type: pa.DataType) -> pa.ChunkedArray:
    """The same values in another Arrow type of their logical type."""
    if pa.types.is_dictionary(values.type) and pa.types.is_string_view(values.type.value_type):
        # pyarrow cannot pick from views.
        values = values.cast(pa.dictionary(values.type.index_type, pa.large_string()))
    if pa.types.is_dictionary(values.type) and not pa.types.is_dictionary(arrow_type):
        values = values.cast(values.type.value_type)
    if pa.types.is_dictionary(arrow_type) and not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    if pa.types.is_date64(arrow_type):
        values = values.cast(pa.int64())  # A direct cast would drop a timestamp's time of day.
    return values.cast(arrow_type)
