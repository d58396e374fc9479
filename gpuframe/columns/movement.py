"""Copying rows between columns: slices, gathers, concatenation and changes of storage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa

from gpuframe.columns import host_columns
from gpuframe.columns.arrow.buffers import download_array
from gpuframe.columns.arrow.types import arrow_type_of
from gpuframe.columns.column import ENCODINGS, STORAGE_BITS, Column, bitmap_bytes, bytes_for
from gpuframe.columns.dictionary import TextDictionary
from gpuframe.columns.statistics import measure
from gpuframe.targets.base import BUFFER_ALIGNMENT, Buffer, Target
from planner.ir.machine import HOST, INT64, TEXT, Machine, narrowest_storage
from planner.ir.source import Layout
from planner.ir.types import Bounds, Int64, String
from planner.physical.device import kernels


def take(column: Column, layout: Layout, rows: Column | None, start: int, count: int) -> Column:
    """Gathers the rows `rows[start : start + count]`, or without `rows` slices that range.

    Row numbers must be in range; a null one gives a null. The result is stored as `layout` says.
    """
    data, validity = _allocate(column.target, layout, count)
    host = None if column.host is None else _take_on_host(column.host, rows, start, count)
    result = Column(column.target, layout, count, data, validity, column.heaps, host, column.field)
    move_into(column, rows, start, count, result, 0)
    return result


def take_ranges(column: Column, ranges: Sequence[range]) -> Column:
    """These ranges of rows, end to end. The column must not be in `host` storage."""
    length, first = sum(map(len, ranges)), 0
    data, validity = _allocate(column.target, column.layout, length)
    result = Column(column.target, column.layout, length, data, validity, column.heaps)
    for rows in ranges:
        move_into(column, None, rows.start, len(rows), result, first)
        first += len(rows)
    return result


def sliced(column: Column, start: int, count: int) -> Column:
    """A range of rows for export, with its field and origin. It shares memory if it is aligned."""
    indices = column.arrow_indices and sliced(column.arrow_indices, start, count)
    if start % (8 * BUFFER_ALIGNMENT):
        copy = take(column, column.layout, None, start, count)
        return replace(copy, arrow_indices=indices, untouched_as=column.untouched_as)
    storage, data, validity = column.layout.storage, column.data, column.validity
    return replace(
        column,
        length=count,
        data=data and data.part(bytes_for(storage, start), bytes_for(storage, count)),
        validity=validity and validity.part(bitmap_bytes(start), bitmap_bytes(count)),
        host=None if column.host is None else column.host.slice(start, count),
        arrow_indices=indices,
    )


def concatenate(columns: Sequence[Column], layout: Layout) -> Column:
    """The rows of one or more columns, end to end, stored as `layout` says.

    Columns with a dictionary become `text` if `layout` has none.
    """
    target, field = columns[0].target, common_field(columns)
    host = host_columns.concatenate([c.host for c in columns]) if layout.storage == HOST else None
    decoding = layout.dictionary is None
    moves = [_texts_and_codes(column) if decoding else (column, None) for column in columns]
    heaps = {id(heap): heap for values, _ in moves for heap in values.heaps}
    length = sum(column.length for column in columns)
    data, validity = _allocate(target, layout, length)
    result = Column(target, layout, length, data, validity, tuple(heaps.values()), host, field)
    first = 0
    for column, (values, rows) in zip(columns, moves, strict=True):
        move_into(values, rows, 0, column.length, result, first)
        first += column.length
    return result


def first_rows(columns: Sequence[Column]) -> Column:
    """Each column's first row, in one launch. They share a type, a storage and any dictionary."""
    first, count = columns[0], len(columns)
    target, layout = first.target, replace(first.layout, nullable=True)
    if bounds := [column.layout.bounds for column in columns if column.layout.bounds]:
        layout = replace(layout, bounds=reduce(Bounds.union, bounds))
    addresses = [each.address if each else 0 for c in columns for each in (c.data, c.validity)]
    table, width = (
        target.uploaded(np.array(addresses, np.int64).view(np.uint8)),
        layout.storage.nbytes,
    )
    data, validity = target.allocate(count * width), target.filled(bitmap_bytes(count))
    target.run(kernels.core.first_rows.gather, count, table, count, width, data, validity)
    heaps = tuple(dict.fromkeys(heap for column in columns for heap in column.heaps))
    return Column(target, layout, count, data, validity, heaps, field=common_field(columns))


def nulls(target: Target, layout: Layout, count: int) -> Column:
    """A column of a nullable layout, with no values."""
    validity = target.filled(bitmap_bytes(count))
    if layout.storage != HOST:
        data = target.filled(bytes_for(layout.storage, count))
        return Column(target, layout, count, data, validity)
    host = pa.chunked_array([pa.nulls(count, arrow_type_of(layout.dtype))])
    return Column(target, layout, count, None, validity, host=host)


def look_up(values: Column, rows: Column) -> Column:
    """Gather: `values[row]` for every one of `rows`."""
    layout = replace(values.layout, nullable=values.layout.nullable or rows.layout.nullable)
    return take(values, layout, rows, 0, rows.length)


def look_up_by_runs(values: Column, rows: Column, runs: Sequence[tuple[int, int]]) -> Column:
    """`look_up` where each run of rows counts from its own origin in `values`.

    A run is its length and its origin. `values` must be stored as integers, and have no nulls.
    """
    wide = converted(values, INT64)  # The kernel loads whole words, which must be aligned.
    assert wide.data is not None
    layout = replace(values.layout, nullable=rows.layout.nullable)
    result = Column(rows.target, layout, rows.length, *_allocate(rows.target, layout, rows.length))
    start = 0
    for length, origin in runs:
        rest = wide.data.part(8 * origin, 8 * (wide.length - origin))
        move_into(replace(wide, data=rest), rows, start, length, result, start)
        start += length
    return result


def converted(column: Column, storage: Machine) -> Column:
    """A copy in another storage that holds the values, with zero under every null."""
    return take(column, replace(column.layout, storage=storage), None, 0, column.length)


def narrowed(column: Column) -> Column:
    """A column of integer storage with exact bounds, in the narrowest storage that holds them."""
    bounds, nulls = measure(column)
    layout = replace(column.layout, bounds=bounds, nullable=nulls > 0)
    storage = narrowest_storage(bounds)
    if STORAGE_BITS[storage] == STORAGE_BITS[layout.storage]:
        # Values in both a signed and an unsigned range have the same bits in each.
        layout = replace(layout, storage=storage)
        return replace(column, layout=layout, validity=column.validity if nulls else None)
    return take(column, replace(layout, storage=storage), None, 0, column.length)


def decoded(column: Column) -> Column:
    """A String column in `text` storage."""
    if column.layout.dictionary is None:
        return column
    return concatenate([column], Layout(String, TEXT, column.layout.nullable))


def common_field(columns: Sequence[Column]) -> pa.Field | None:
    """The first column's field, unless another came with another Arrow type or with none."""
    first = columns[0].field
    if first is not None and all(
        c.field is not None and c.field.type == first.type for c in columns
    ):
        return first
    return None


def _texts_and_codes(column: Column) -> tuple[Column, Column | None]:
    dictionary = column.layout.dictionary
    if dictionary is None:
        return column, None
    assert isinstance(dictionary, TextDictionary)
    return dictionary.entries, column


def _allocate(target: Target, layout: Layout, count: int) -> tuple[Buffer | None, Buffer | None]:
    data = None if layout.storage == HOST else target.allocate(bytes_for(layout.storage, count))
    return data, target.allocate(bitmap_bytes(count)) if layout.nullable else None


def move_into(
    values: Column, rows: Column | None, start: int, count: int, result: Column, first: int
) -> None:
    if count and (result.data or result.validity):
        result.target.run(
            kernels.core.movement.move,
            count,
            values.data,
            ENCODINGS[values.layout.storage],
            values.validity,
            rows.data if rows else None,
            ENCODINGS[rows.layout.storage] if rows else 64,
            rows.validity if rows else None,
            start,
            count,
            result.data,
            STORAGE_BITS[result.layout.storage],
            result.validity,
            first,
        )


def _take_on_host(
    values: pa.ChunkedArray, rows: Column | None, start: int, count: int
) -> pa.ChunkedArray:
    if rows is None:
        return values.slice(start, count)
    numbers = take(rows, Layout(Int64, INT64, rows.layout.nullable), None, start, count)
    return host_columns.take(values, download_array(numbers, pa.int64()))
