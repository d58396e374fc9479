"""Host columns: those of types that have no kernels. pyarrow moves their values, on the host.

Work is done on whole chunked arrays where it can be: pyarrow has no Python class for a single
chunk of some interval types.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import pyarrow as pa

from gpuframe.columns.arrow.buffers import nonempty_chunks, upload_values
from gpuframe.columns.arrow.types import (
    OFFSET_TYPES,
    arrow_type_of,
    dtype_of,
    is_host_type,
    is_view,
    map_fields,
)
from gpuframe.columns.column import Column
from gpuframe.targets.base import Target
from planner.ir.machine import HOST
from planner.ir.source import Layout

_SPLICED_ROWS = 2**14
"""Rows in a chunk that is made of slices: few enough for 16-bit run ends."""


def host_column(target: Target, values: pa.ChunkedArray) -> Column:
    """A column of `host` storage. Its validity goes to the target, so kernels can test for null."""
    # `null_count` misses the nulls of unions, runs and dictionaries, which lie in their children.
    valid = nonempty_chunks(values.is_valid())
    nullable = any(chunk.false_count for chunk in valid)
    validity = upload_values(target, valid) if nullable else None
    layout = Layout(dtype_of(values.type), HOST, nullable)
    return Column(target, layout, len(values), None, validity, host=values)


def concatenate(arrays: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    if any(each.type != arrays[0].type for each in arrays):
        # Lists of one logical type can differ in their offsets' width or their items' encoding.
        arrays = [each.cast(arrow_type_of(dtype_of(each.type))) for each in arrays]
    if not is_host_type(arrays[0].type):
        # Making a table releases the GIL, which is slow to reacquire while a file is decoded.
        return pa.chunked_array([chunk for each in arrays for chunk in each.chunks], arrays[0].type)
    return pa.concat_tables(pa.table([each], [""]) for each in arrays).column(0)


def take(values: pa.ChunkedArray, rows: pa.Int64Array) -> pa.ChunkedArray:
    """The values at `rows`, by the fastest way that pyarrow has for their type."""
    try:
        plain = map_fields(pa.field("", values.type), _without_views).type
        if plain == values.type:
            return values.take(rows)
        return values.cast(plain).take(rows).cast(values.type)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid, pa.ArrowCapacityError):
        # There is no kernel for runs, nor for chunks that cannot be joined into one array.
        batches = (rows[at : at + _SPLICED_ROWS] for at in range(0, len(rows), _SPLICED_ROWS))
        chunks = [chunk for batch in batches for chunk in _spliced(values, batch.to_pylist())]
        return pa.chunked_array(chunks, values.type)


def _without_views(field: pa.Field) -> pa.Field:
    """Offsets in place of text and binary views, which pyarrow cannot take.

    Extension types are left alone: casting one over views corrupts its long values.
    """
    return field.with_type(OFFSET_TYPES[field.type]) if is_view(field.type) else field


def _spliced(values: pa.ChunkedArray, rows: list[int | None]) -> list[pa.Array]:
    slices: list[pa.Array] = []
    place = 0
    # A run of consecutive row numbers has one offset from its places in the result.
    for offset, run in groupby(None if row is None else row - at for at, row in enumerate(rows)):
        count = len(list(run))
        if offset is None:
            slices.append(pa.nulls(count, values.type))
        else:
            slices += nonempty_chunks(values.slice(place + offset, count))
        place += count
    try:
        return [pa.concat_arrays(slices)]
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid, pa.ArrowCapacityError):
        return slices
