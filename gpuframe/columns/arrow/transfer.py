"""Importing Arrow tables to a target, and exporting them."""

from __future__ import annotations

import contextlib

import pyarrow as pa

from gpuframe.columns.arrow.buffers import from_ipc_stream, to_ipc_stream
from gpuframe.columns.arrow.enums import download_enum
from gpuframe.columns.arrow.fixed_width import download_fixed
from gpuframe.columns.arrow.lists import download_lists
from gpuframe.columns.arrow.text import as_text_type, download_text
from gpuframe.columns.arrow.types import (
    dtype_of,
    dtype_of_field,
    field_of,
    has_unlisted_categories,
    index_type_for,
    with_categories,
)
from gpuframe.columns.arrow.upload import keeps_host_memory, upload_table
from gpuframe.columns.arrow.validation import defect_of
from gpuframe.columns.column import Column
from gpuframe.columns.dictionary import TextDictionary
from gpuframe.columns.movement import decoded, look_up
from gpuframe.columns.table import Table
from gpuframe.targets.base import Target
from planner.errors import InvalidOperationError, OutOfMemoryError
from planner.ir.types import Enum, List, Null, String
from planner.repeated_names import real_name


def table_from_arrow(table: pa.Table, target: Target, label: str = "frame") -> Table:
    """Check Arrow data from anywhere, and upload it."""
    if defect := defect_of(table):
        raise InvalidOperationError(f"from_arrow: {defect}. Repair the column or leave it out.")
    try:
        return upload_table(detached(table), target, label).as_untouched()
    except OutOfMemoryError as error:
        cause = str(error)
    # Raised out here, so that no traceback keeps what was uploaded.
    raise OutOfMemoryError(
        f"{table.num_rows:,} rows do not fit on {target.name}, in: upload a frame. {cause} "
        "Write them to a file, and let a query on a scan take them batch by batch."
    )


def table_to_arrow(table: Table, *, adds_categories: bool = True) -> pa.Table:
    """Without `adds_categories`, an imported Enum's field metadata stays exactly as it came."""
    if not table.columns:
        return without_columns(table.rows, table.metadata)
    exported = [
        _export(real_name(name), column, adds_categories) for name, column in table.columns.items()
    ]
    fields, arrays = zip(*exported, strict=True)
    return pa.Table.from_arrays(list(arrays), schema=pa.schema(fields, table.metadata))


def without_columns(rows: int, metadata: dict[bytes, bytes] | None = None) -> pa.Table:
    # Selecting nothing is pyarrow's only way to a table that has rows but no columns.
    return pa.table({"": pa.nulls(rows)}, metadata=metadata).select([])


def move_table(table: Table, target: Target) -> Table:
    """The same table on `target`, by way of the host."""
    if table.target is target:
        return table
    moved = upload_table(table_to_arrow(table), target, table.label)
    moved = moved.as_untouched(column.untouched_as for column in table.columns.values())
    columns = dict(zip(table.columns, moved.columns.values(), strict=True))
    return Table(target, columns, table.rows, table.metadata, table.label)


def _export(
    name: str, column: Column, adds_categories: bool
) -> tuple[pa.Field, pa.Array | pa.ChunkedArray]:
    """A column under the field that it came with, changed only where the values demand it."""
    dtype, field = column.layout.dtype, column.field
    if isinstance(dtype, Enum) and field is not None and has_unlisted_categories(field):
        field = with_categories(field, dtype) if adds_categories else field
    elif field is None or dtype_of_field(field) != dtype:
        field = field_of(name, dtype)
    values = _download(column, field.type)
    nullable = field.nullable or values.null_count > 0
    return pa.field(name, values.type, nullable, field.metadata), values


def _download(column: Column, arrow_type: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if column.host is not None:
        return column.host
    if isinstance(column.layout.dtype, List):
        return download_lists(column)
    if isinstance(column.layout.dtype, Enum):
        return download_enum(column, column.layout.dtype, arrow_type)
    if column.layout.dtype == Null:
        return pa.nulls(column.length)
    if column.layout.dtype != String:
        return download_fixed(column, arrow_type)
    if pa.types.is_dictionary(arrow_type):
        dictionary = column.layout.dictionary
        if isinstance(dictionary, TextDictionary) and (imported := dictionary.imported):
            found = column.arrow_indices or look_up(imported.positions, column)
            assert found.layout.bounds is not None
            indices = download_fixed(found, index_type_for(arrow_type, found.layout.bounds))
            return pa.DictionaryArray.from_arrays(
                indices, imported.entries, ordered=arrow_type.ordered, safe=False
            )
        arrow_type = arrow_type.value_type
    return as_text_type(download_text(decoded(column)), arrow_type)


def detached(table: pa.Table) -> pa.Table:
    """The same table, with a copy of each host column and of each dictionary's entries.

    Arrow arrays can wrap memory that NumPy or a bytearray still writes to, and can be written
    through, so a frame must not share any with its caller.
    """
    for place, field in enumerate(table.schema):
        if table.num_rows and keeps_host_memory(field.type):
            table = table.set_column(place, field, _copied(table.column(place)))
    return table


def _copied(values: pa.ChunkedArray) -> pa.ChunkedArray:
    arrow_type, column = values.type, pa.table([values], [""])
    if pa.types.is_dictionary(arrow_type) and dtype_of(arrow_type) == String:
        return pa.chunked_array(_with_own_entries(values.chunks), arrow_type)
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
