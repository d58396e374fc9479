"""Defensive copies of the Arrow memory that a frame would otherwise share with its caller.

Arrow arrays can wrap memory that NumPy or a bytearray still writes to, and can be written through.
"""

from __future__ import annotations

import contextlib

import pyarrow as pa

from gpuframe.columns.arrow.buffers import from_ipc_stream, to_ipc_stream
from gpuframe.columns.arrow.types import dtype_of
from gpuframe.columns.arrow.upload import keeps_host_memory
from planner.ir.types import String


def detached(table: pa.Table) -> pa.Table:
    """The same table, with a copy of each host column and of each dictionary's entries."""
    for place, field in enumerate(table.schema):
        if table.num_rows and keeps_host_memory(field.type):
            table = table.set_column(place, field, _copied(pa.table([table.column(place)], [""])))
    return table


def _copied(column: pa.Table) -> pa.ChunkedArray:
    arrow_type = column.field(0).type
    if pa.types.is_dictionary(arrow_type) and dtype_of(arrow_type) == String:
        return pa.chunked_array(_with_own_entries(column.column(0).chunks), arrow_type)
    # `copy_to` copies all that a slice was cut from, and an IPC stream only the slice's own rows.
    # A stream loses extension types, though, or runs their code.
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if "extension<" not in str(arrow_type):
            return from_ipc_stream(to_ipc_stream(column)).column(0)
        column = column.combine_chunks()
    batches = [batch.copy_to(pa.default_cpu_memory_manager()) for batch in column.to_batches()]
    return pa.Table.from_batches(batches, column.schema).column(0)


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
