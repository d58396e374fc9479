"""Arrow's lists to the form that kernels compute on, and back. See `kernels/core/lists.py`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpuframe.columns.arrow.buffers import download_validity, upload_validity
from gpuframe.columns.arrow.enums import download_enum, upload_enum
from gpuframe.columns.arrow.fixed_width import download_fixed, upload_fixed
from gpuframe.columns.arrow.text import download_text, packed_text, upload_text
from gpuframe.columns.arrow.types import arrow_type_of, dtype_of
from gpuframe.columns.column import Column, bitmap_bytes
from gpuframe.columns.movement import converted
from gpuframe.targets.base import Target
from planner.ir.machine import INT128, TEXT
from planner.ir.source import Layout
from planner.ir.types import DataType, Enum, Float, Int64, List, String
from planner.physical.abi import LIST_ITEM_BYTES
from planner.physical.device import kernels

_lists = kernels.core.lists


def upload_lists(target: Target, values: pa.ChunkedArray) -> Column:
    dtype = dtype_of(values.type)
    assert isinstance(dtype, List)
    lists = values.cast(arrow_type_of(dtype)).combine_chunks()
    items = _upload_items(target, lists.values, dtype.inner)
    assert items.data is not None
    if items.validity:
        target.run(_lists.pack_items, items.length, items.length, items.data, items.validity)
    rows, offsets = len(lists), target.uploaded(lists.offsets.to_numpy().view(np.uint8))
    views = target.allocate(LIST_ITEM_BYTES * rows)
    target.run(_lists.view_lists, rows, rows, offsets, items.data, views)
    validity = upload_validity(target, [lists]) or target.filled(bitmap_bytes(rows), 0xFF)
    return Column(
        target, Layout(dtype, TEXT, True), rows, views, validity, (items.data, *items.heaps)
    )


def _upload_items(target: Target, items: pa.Array, dtype: DataType) -> Column:
    if isinstance(dtype, Enum):
        return converted(upload_enum(target, "item", pa.chunked_array([items]), dtype), INT128)
    if pa.types.is_large_string(items.type):
        return upload_text(target, pa.chunked_array([items]))
    if pa.types.is_floating(items.type):
        items = items.cast(pa.float64()).view(pa.int64())
    return converted(upload_fixed(target, pa.chunked_array([items])), INT128)


def download_lists(column: Column) -> pa.LargeListArray:
    target, dtype = column.target, column.layout.dtype
    assert isinstance(dtype, List)
    if column.length == 0:
        return pa.array([], arrow_type_of(dtype))
    offsets, content = packed_text(column)
    count = content.nbytes // LIST_ITEM_BYTES
    validity = target.filled(bitmap_bytes(count), 0xFF)
    target.run(_lists.unpack_items, count, count, content, validity)
    items = Column(target, Layout(Int64, INT128, True), count, content, validity)
    if dtype.inner == String:
        values = download_text(replace(items, layout=Layout(String, TEXT, True)))
    elif isinstance(dtype.inner, Enum):
        values = download_enum(items, dtype.inner, arrow_type_of(dtype.inner))
    elif isinstance(dtype.inner, Float):
        values = (
            download_fixed(items, pa.int64()).view(pa.float64()).cast(arrow_type_of(dtype.inner))
        )
    else:
        values = download_fixed(items, arrow_type_of(dtype.inner))
    ends = pa.py_buffer(target.download(offsets).view(np.int64) // LIST_ITEM_BYTES)
    buffers = [download_validity(column), ends]
    return pa.Array.from_buffers(arrow_type_of(dtype), column.length, buffers, children=[values])
