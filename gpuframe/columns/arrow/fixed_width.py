"""Numbers, Booleans and times, from Arrow's value buffers and back."""

from __future__ import annotations

import pyarrow as pa

from gpuframe.columns.arrow.buffers import (
    download_array,
    nonempty_chunks,
    upload_validity,
    upload_values,
)
from gpuframe.columns.arrow.types import dtype_of, value_storage
from gpuframe.columns.column import STORAGE_BITS, Column
from gpuframe.columns.movement import converted, narrowed
from gpuframe.targets.base import Target
from planner.ir.source import Layout


def upload_fixed(target: Target, values: pa.ChunkedArray) -> Column:
    """Exact values are narrowed to their bounds after the upload, as the target does it faster."""
    chunks = nonempty_chunks(values)
    data, validity = upload_values(target, chunks), upload_validity(target, chunks)
    layout = Layout(dtype_of(values.type), value_storage(values.type), validity is not None)
    column = Column(target, layout, len(values), data, validity)
    return narrowed(column) if layout.dtype.is_exact() else column


def download_fixed(column: Column, arrow_type: pa.DataType) -> pa.Array:
    """The values of a column of any storage, which must fit `arrow_type`."""
    # Values under nulls are zeroed, because they may be whatever was in that memory before.
    if column.layout.nullable or STORAGE_BITS[column.layout.storage] != arrow_type.bit_width:
        column = converted(column, value_storage(arrow_type))
    return download_array(column, arrow_type)
