"""Copying Arrow's buffers as they are: to a target, back, and through an IPC stream."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gpuframe.columns.column import Column, bitmap_bytes
from gpuframe.targets.base import Buffer, HostBytes, Target


def nonempty_chunks(values: pa.ChunkedArray) -> list[pa.Array]:
    """The chunks that have rows. An empty one need not have buffers."""
    return [chunk for chunk in values.chunks if len(chunk)]


def host_bytes(buffer: pa.Buffer, start: int, count: int) -> HostBytes:
    """A view, not a copy. Arrow may leave out a buffer that has no bytes."""
    return np.frombuffer(buffer, np.uint8, count, start) if count else np.empty(0, np.uint8)


def upload_values(target: Target, chunks: Sequence[pa.Array]) -> Buffer:
    """The value buffers of fixed-width chunks, end to end. Booleans stay packed."""
    if chunks and pa.types.is_boolean(chunks[0].type):
        return _upload_bits(target, [_bits_of(chunk, 1) for chunk in chunks])
    width = chunks[0].type.byte_width if chunks else 0
    slices = [
        host_bytes(chunk.buffers()[1], chunk.offset * width, len(chunk) * width) for chunk in chunks
    ]
    return target.uploaded(*slices)


def upload_validity(target: Target, chunks: Sequence[pa.Array]) -> Buffer | None:
    """One bitmap for all the chunks, or None if they have no nulls."""
    if not any(chunk.null_count for chunk in chunks):
        return None
    longest = max(len(chunk) for chunk in chunks)
    ones = pa.py_buffer(b"\xff" * bitmap_bytes(longest))
    all_valid = pa.Array.from_buffers(pa.bool_(), longest, [None, ones])
    bits = [_bits_of(chunk, 0) if chunk.null_count else all_valid[: len(chunk)] for chunk in chunks]
    return _upload_bits(target, bits)


def download_array(column: Column, arrow_type: pa.DataType) -> pa.Array:
    """A column whose storage is as wide as `arrow_type`."""
    assert column.data is not None
    # A query's result may lie at the start of a buffer that had room for every input row.
    values = column.data.part(0, -(-column.length * arrow_type.bit_width // 8))
    buffers = [download_validity(column), pa.py_buffer(column.target.download(values))]
    return pa.Array.from_buffers(arrow_type, column.length, buffers)


def download_validity(column: Column) -> pa.Buffer | None:
    if column.validity is None:
        return None
    return pa.py_buffer(column.target.download(column.validity.part(0, -(-column.length // 8))))


def to_ipc_stream(table: pa.Table) -> pa.Buffer:
    """Serializes only a slice's own rows, where pickling would copy its parent's buffers."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(allow_64bit=True)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        if table.num_columns:
            writer.write_table(table)
        else:
            writer.write_batch(pa.record_batch({"": pa.nulls(table.num_rows)}).select([]))
    return sink.getvalue()


def from_ipc_stream(stream: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()


def _bits_of(chunk: pa.Array, buffer: int) -> pa.BooleanArray:
    buffers = [None, chunk.buffers()[buffer]]
    return pa.Array.from_buffers(pa.bool_(), len(chunk), buffers, offset=chunk.offset)


def _upload_bits(target: Target, slices: Sequence[pa.BooleanArray]) -> Buffer:
    # Concatenation also shifts a single slice down to bit 0.
    joined = pa.concat_arrays(slices)
    assert joined.offset == 0
    bitmap = target.allocate(bitmap_bytes(len(joined)))
    target.upload([host_bytes(joined.buffers()[1], 0, -(-len(joined) // 8))], bitmap)
    return bitmap
