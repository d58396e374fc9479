"""Arrow's offsets and bytes to `text` storage, and back."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from gpuframe.columns.arrow.buffers import (
    download_validity,
    host_bytes,
    nonempty_chunks,
    upload_validity,
)
from gpuframe.columns.column import ENCODINGS, Column, bytes_for
from gpuframe.targets.base import Buffer, Target
from gpuframe.threads import by_shares
from planner.ir.machine import INT32, INT64, TEXT
from planner.ir.source import Layout
from planner.ir.types import String
from planner.physical.device import kernels

_MAX_SEGMENTS_BITS = 16
"""Offsets come from a two-level prefix sum: enough segments to fill a GPU, and few for the host."""

_MIN_SEGMENT_BITS = 5
_MAX_INT32_OFFSET = 2**31 - 1


def upload_text(target: Target, values: pa.ChunkedArray) -> Column:
    """Valid text of any of Arrow's three plain types, as `text` storage."""
    values = without_views(values)
    offset_storage = INT64 if pa.types.is_large_string(values.type) else INT32
    width = offset_storage.nbytes
    chunks = nonempty_chunks(values)
    offsets, contents, places = [], [], []
    rows = size = 0
    for chunk in chunks:
        _, offset_buffer, content = chunk.buffers()
        offsets.append(host_bytes(offset_buffer, chunk.offset * width, (len(chunk) + 1) * width))
        ends = offsets[-1].view(offset_storage)
        first, last = int(ends[0]), int(ends[-1])
        contents.append(host_bytes(content, first, last - first))
        places.append((rows, size - first))
        rows, size = rows + len(chunk), size + last - first

    heap = target.uploaded(*contents)
    texts = target.allocate(bytes_for(TEXT, rows))
    if rows:
        head = np.array(places, np.int64).ravel().view(np.uint8)
        both = target.uploaded(head, *offsets)  # A small upload costs as much as a launch.
        target.run(
            kernels.string.columns.make_views,
            rows,
            both.part(head.nbytes, both.nbytes - head.nbytes),
            ENCODINGS[offset_storage],
            heap,
            both.part(0, head.nbytes),
            len(chunks),
            rows,
            texts,
        )
    validity = upload_validity(target, chunks)
    layout = Layout(String, TEXT, validity is not None)
    return Column(target, layout, rows, texts, validity, (heap,))


def without_views(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """`string_view` as offsets and bytes, and any other column as it is."""
    if not pa.types.is_string_view(values.type):
        return values
    return by_shares(lambda share: share.cast(pa.large_string()), values)


def download_text(column: Column) -> pa.LargeStringArray:
    """A column of `text` storage. The bytes are put in order on the target."""
    target, rows = column.target, column.length
    if rows == 0:
        return pa.array([], pa.large_string())
    buffers = [pa.py_buffer(target.download(buffer)) for buffer in packed_text(column)]
    return pa.Array.from_buffers(pa.large_string(), rows, [download_validity(column), *buffers])


def packed_text(column: Column) -> tuple[Buffer, Buffer]:
    """Arrow's offsets and bytes, on the target, of a column that has rows."""
    target, rows = column.target, column.length
    segment_bits = max(_MIN_SEGMENT_BITS, rows.bit_length() - _MAX_SEGMENTS_BITS)
    segments = (rows - 1 >> segment_bits) + 1
    offsets, totals = target.allocate(8 * (rows + 1)), target.allocate(8 * segments)
    arguments = column.data, column.validity, rows, segment_bits, offsets
    target.run(kernels.string.columns.sum_lengths, segments, *arguments, totals)

    sizes = target.download(totals).view(np.int64)
    ends = np.cumsum(sizes)
    starts = target.uploaded((ends - sizes).view(np.uint8))
    content = target.allocate(int(ends[-1]))
    target.run(kernels.string.columns.gather_bytes, rows, *arguments, starts, content)
    return offsets, content


def as_text_type(texts: pa.LargeStringArray, arrow_type: pa.DataType) -> pa.Array:
    """The texts in another of Arrow's plain types, unless they outgrow its 32-bit offsets."""
    fits = texts.buffers()[2].size <= _MAX_INT32_OFFSET
    return texts.cast(arrow_type) if fits else texts
