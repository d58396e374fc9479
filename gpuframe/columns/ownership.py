"""Copies of the Arrow memory that a frame would otherwise share with its caller.

Arrow arrays can wrap memory that NumPy or a bytearray still writes to, and can be written through.
"""

from __future__ import annotations

import contextlib

import pyarrow as pa

from gpuframe.columns.arrow_types import dtype_of
from gpuframe.columns.upload import keeps_host_memory
from planner.types import String


def detached(table: pa.Table) -> pa.Table:
    """The same table, with a copy of each passenger and of each dictionary's entries."""
    for place, field in enumerate(table.schema):
        if keeps_host_memory(field.type):
            table = table.set_column(place, field, _copied(table.select([place])))
    return table


def _copied(column: pa.Table) -> pa.ChunkedArray:
    arrow_type = column.field(0).type
    if pa.types.is_dictionary(arrow_type) and dtype_of(arrow_type) == String:
        return pa.chunked_array(_with_own_entries(column.column(0).chunks), arrow_type)
    # Batches, since pyarrow has no Python class for an array of some interval types.
    batches = [_copied_batch(batch) for batch in column.to_batches()]
    return pa.Table.from_batches(batches, column.schema).column(0)


def _copied_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
    # `copy_to` copies the whole buffers that a slice was cut from, so a slice is compacted first.
    if 2 * batch.nbytes < batch.get_total_buffer_size():
        with contextlib.suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):
            batch = pa.concat_batches([batch])
    return batch.copy_to(pa.default_cpu_memory_manager())


def _with_own_entries(chunks: list[pa.DictionaryArray]) -> list[pa.DictionaryArray]:
    """The indices are left shared: they pass through the target, which copies them."""
    copies, entries = [], None
    for chunk in chunks:
        if entries is None or not chunk.dictionary.equals(entries):
            entries = chunk.dictionary.copy_to(pa.default_cpu_memory_manager())
        ordered = chunk.type.ordered
        copies.append(
            pa.DictionaryArray.from_arrays(chunk.indices, entries, ordered=ordered, safe=False)
        )
    return copies
