"""Copying Arrow arrays so that their buffers hold nothing but their rows' values.

Slicing and `take` share what they can: dictionaries, the bytes behind views, a list view's items.
pyarrow's writers then store all of that, with the values of rows that a query removed.
"""

from __future__ import annotations

import contextlib

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpuframe.columns.arrow.types import (
    LIST_VIEWS,
    OFFSET_TYPES,
    is_host_type,
    is_view,
    types_within,
)
from planner import arrow_compute as pc

_Rows = NDArray[np.int64]
"""Row numbers. A negative one stands for a value that no row reaches, such as a null's child."""

_VIEW_ROWS = 2**20
"""Views are rebuilt in chunks, because a cast to them takes at most 2 GiB."""
_CLASSLESS = ("month_interval", "day_time_interval")
"""Types that pyarrow has no array class for, and can hold only within a chunked array."""


def has_dictionary(arrow_type: pa.DataType) -> bool:
    return any(map(pa.types.is_dictionary, types_within(arrow_type)))


def has_views(arrow_type: pa.DataType) -> bool:
    """Whether rows point into buffers that slicing and `take` leave whole."""
    return any(is_view(kind) or isinstance(kind, LIST_VIEWS) for kind in types_within(arrow_type))


def compacted(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """A compact copy. An ordered dictionary keeps all its entries, which are its categories."""
    kind = values.type
    if any(str(each) in _CLASSLESS for each in types_within(kind)):
        return values.take(np.arange(len(values)))
    chunks = values.chunks
    if has_dictionary(kind) and len(chunks) > 1:
        # Chunks that shared a dictionary must go on sharing one, for the IPC file format.
        with contextlib.suppress(pa.ArrowException):
            chunks = [pa.concat_arrays(chunks)]
    elif is_view(kind):
        chunks = [c[at : at + _VIEW_ROWS] for c in chunks for at in range(0, len(c), _VIEW_ROWS)]
    return pa.chunked_array(map(_compacted_chunk, chunks), kind)


def _compacted_chunk(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_dictionary(kind):
        return _dictionary(values, _compacted_chunk(values.indices))
    if is_view(kind):
        # A cast shares the validity bitmap, which may be part of a large buffer.
        return pa.concat_arrays([values.cast(OFFSET_TYPES[kind])]).cast(kind)
    # Other columns come from the target in new buffers, with zeros under their nulls.
    hides_values = values.null_count and is_host_type(kind)
    if hides_values or kind.num_fields or isinstance(kind, pa.BaseExtensionType):
        return _gathered(values, np.arange(len(values)))
    # The IPC writer pads a slice with the bytes, or the bits, that follow it.
    is_slice = values.get_total_buffer_size() > values.nbytes or pa.types.is_boolean(kind)
    return pa.concat_arrays([values]) if is_slice else values


def _gathered(values: pa.Array, rows: _Rows, nullable: bool = True) -> pa.Array:
    """A deep `take`. Unreached values are null, or zero if the field may not be null."""
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(_gathered(values.storage, rows, nullable))
    if pa.types.is_null(kind):
        return pa.nulls(len(rows))
    if pa.types.is_dictionary(kind):
        if not nullable:  # Unreached values repeat a row that is reached, if one is.
            rows = np.where(rows < 0, rows.max(initial=-1), rows)
        return _dictionary(values, _gathered(values.indices, rows))
    if pa.types.is_union(kind):
        return _union(values, rows)
    if pa.types.is_run_end_encoded(kind):
        return _runs(values, rows)

    is_valid = _picked(values.is_valid().to_numpy(zero_copy_only=False), rows, not nullable)
    rows = np.where(is_valid, rows, -1)
    validity = None if is_valid.all() else pa.array(is_valid).buffers()[1]
    if pa.types.is_struct(kind):
        buffers: list[pa.Buffer] = []
        children = [
            _gathered(values.field(at), rows, each.nullable) for at, each in enumerate(kind)
        ]
    elif kind.num_fields:
        buffers, items = _list_layout(values, rows)
        children = [_gathered(values.values, items, kind.field(0).nullable)]
    else:
        buffers, children = _leaf(values, rows).buffers()[1:], None
    return pa.Array.from_buffers(kind, len(rows), [validity, *buffers], children=children)


def _leaf(values: pa.Array, rows: _Rows) -> pa.Array:
    if not is_view(values.type):
        return values.take(pa.array(rows, mask=rows < 0))
    # pyarrow cannot take views. Only the range that is wanted is converted.
    reached = rows[rows >= 0]
    start, stop = (reached.min(), reached.max() + 1) if len(reached) else (0, 0)
    plain = values[start:stop].cast(OFFSET_TYPES[values.type])
    return _leaf(plain, rows - start).cast(values.type)


def _dictionary(values: pa.DictionaryArray, indices: pa.Array) -> pa.DictionaryArray:
    entries, kind = values.dictionary, values.type
    if not kind.ordered:
        used = indices.unique().drop_null().sort()
        if len(used) < len(entries):
            indices = pc.index_in(indices, used).cast(kind.index_type)
        entries = _gathered(entries, used.to_numpy().astype(np.int64))
    return pa.DictionaryArray.from_arrays(indices, entries, ordered=kind.ordered, safe=False)


def _list_layout(values: pa.Array, rows: _Rows) -> tuple[list[pa.Buffer], _Rows]:
    """The new offsets and any sizes, and the rows of the items. A map is a list of structs."""
    kind = values.type
    if pa.types.is_fixed_size_list(kind):
        items = (rows[:, None] + values.offset) * kind.list_size + np.arange(kind.list_size)
        return [], np.where(rows[:, None] < 0, -1, items).ravel()
    is_large = pa.types.is_large_list(kind) or pa.types.is_large_list_view(kind)
    offset_type = pa.int64() if is_large else pa.int32()
    starts = _buffer_at(values, 1, offset_type, rows)
    if has_sizes := isinstance(kind, LIST_VIEWS):
        sizes = _buffer_at(values, 2, offset_type, rows)
    else:
        sizes = _buffer_at(values, 1, offset_type, np.where(rows < 0, -1, rows + 1)) - starts
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    items = np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])
    layout = (offsets[:-1], sizes) if has_sizes else (offsets,)
    return [pa.array(each, offset_type).buffers()[1] for each in layout], items


def _union(values: pa.UnionArray, rows: _Rows) -> pa.Array:
    kind = values.type
    codes = np.where(rows < 0, kind.type_codes[:1] or 0, _buffer_at(values, 1, pa.int8(), rows))
    is_dense = kind.mode == "dense"
    if is_dense:
        rows = np.where(rows < 0, -1, _buffer_at(values, 2, pa.int32(), rows))
    offsets, children = np.zeros(len(rows), np.int32), []
    for at, code in enumerate(kind.type_codes):
        is_own = codes == code
        offsets[is_own] = np.arange(is_own.sum())
        own_rows = rows[is_own] if is_dense else np.where(is_own, rows, -1)
        children.append(_gathered(values.field(at), own_rows, kind.field(at).nullable))
    buffers = [None, pa.py_buffer(codes.astype(np.int8)), pa.py_buffer(offsets)]
    return pa.Array.from_buffers(kind, len(rows), buffers[: 2 + is_dense], children=children)


def _runs(values: pa.RunEndEncodedArray, rows: _Rows) -> pa.Array:
    runs = np.searchsorted(values.run_ends.to_numpy(), rows + values.offset, "right")
    runs = np.where(rows < 0, -1, runs)
    lasts = np.flatnonzero(np.diff(runs, append=-2))
    children = [
        pa.array(lasts + 1, values.type.run_end_type),
        _gathered(values.values, runs[lasts]),
    ]
    return pa.Array.from_buffers(values.type, len(rows), [None], children=children)


def _buffer_at(values: pa.Array, buffer: int, kind: pa.DataType, rows: _Rows) -> _Rows:
    """The integers that one of the array's own buffers has for `rows`, and 0 where unreached."""
    if not (count := rows.max(initial=-1) + 1):
        return np.zeros_like(rows)
    buffers = [None, values.buffers()[buffer]]
    numbers = pa.Array.from_buffers(kind, count, buffers, offset=values.offset).to_numpy()
    return _picked(numbers, rows, 0).astype(np.int64)


def _picked(values: NDArray[np.generic], rows: _Rows, unreached: int) -> NDArray[np.generic]:
    return np.append(values, np.array(unreached, values.dtype))[np.maximum(rows, -1)]
