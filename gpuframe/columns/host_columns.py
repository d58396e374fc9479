"""Columns of types that have no kernels. Their values stay on the host, where pyarrow moves them.

Work is done on whole chunked arrays where it can be: pyarrow has no Python class for a single
chunk of some interval types.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa

from gpuframe.columns.arrow.buffers import filled_chunks, upload_values
from gpuframe.columns.arrow.types import arrow_type_of, dtype_of
from gpuframe.columns.column import Column
from gpuframe.targets.base import Target
from planner.ir.machine import HOST
from planner.ir.source import Layout

_SPLICED_ROWS = 2**14
"""Rows in a chunk that is made of slices: few enough for 16-bit run ends."""


def carry(target: Target, values: pa.ChunkedArray) -> Column:
    """A column of `host` storage. Its validity goes to the target, so kernels can test for null."""
    # `null_count` misses the nulls of unions, runs and dictionaries, which lie in their children.
    valid = filled_chunks(values.is_valid())
    nullable = any(chunk.false_count for chunk in valid)
    validity = upload_values(target, valid) if nullable else None
    layout = Layout(dtype_of(values.type), HOST, nullable)
    return Column(target, layout, len(values), None, validity, host=values)


def concatenate(parts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    if any(part.type != parts[0].type for part in parts):
        # Lists of one logical type can differ in their offsets' width or their items' encoding.
        parts = [part.cast(arrow_type_of(dtype_of(part.type))) for part in parts]
    if dtype_of(parts[0].type).is_comparable():
        # Making a table lets go of the GIL, which is slow to get back while a file is decoded.
        return pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
    return pa.concat_tables(pa.table([part], [""]) for part in parts).column(0)


def take(values: pa.ChunkedArray, rows: pa.Int64Array) -> pa.ChunkedArray:
    """The values at `rows`, by the fastest way that pyarrow has for their type."""
    try:
        plain = _without_views(values.type)
        if plain == values.type:
            return values.take(rows)
        return values.cast(plain).take(rows).cast(values.type)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid, pa.ArrowCapacityError):
        # There is no kernel for runs, nor for chunks that cannot be joined into one array.
        batches = (rows[at : at + _SPLICED_ROWS] for at in range(0, len(rows), _SPLICED_ROWS))
        chunks = [chunk for batch in batches for chunk in _spliced(values, batch.to_pylist())]
        return pa.chunked_array(chunks, values.type)


def _without_views(arrow_type: pa.DataType) -> pa.DataType:
    """The type with offsets in place of text and binary views, which pyarrow cannot take.

    Extension types are left alone: casting one over views corrupts its long values.
    """
    if pa.types.is_string_view(arrow_type):
        return pa.large_string()
    if pa.types.is_binary_view(arrow_type):
        return pa.large_binary()
    children = map(arrow_type.field, range(arrow_type.num_fields))
    fields = [child.with_type(_without_views(child.type)) for child in children]
    if pa.types.is_struct(arrow_type):
        return pa.struct(fields)
    if pa.types.is_list(arrow_type):
        return pa.list_(*fields)
    if pa.types.is_large_list(arrow_type):
        return pa.large_list(*fields)
    if pa.types.is_fixed_size_list(arrow_type):
        return pa.list_(*fields, arrow_type.list_size)
    if pa.types.is_map(arrow_type):
        return pa.map_(*fields[0].type, arrow_type.keys_sorted)
    return arrow_type


def _spliced(values: pa.ChunkedArray, rows: list[int | None]) -> list[pa.Array]:
    slices: list[pa.Array] = []
    for start, count in _runs(rows):
        if start is None:
            slices.append(pa.nulls(count, values.type))
        else:
            slices += filled_chunks(values.slice(start, count))
    try:
        return [pa.concat_arrays(slices)]
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid, pa.ArrowCapacityError):
        return slices


def _runs(rows: list[int | None]) -> Iterator[tuple[int | None, int]]:
    """The start and length of each stretch of consecutive row numbers, or of nulls."""
    start, count = rows[0], 0
    for row in rows:
        if row != (None if start is None else start + count):
            yield start, count
            start, count = row, 0
        count += 1
    yield start, count
