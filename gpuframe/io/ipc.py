"""Arrow IPC, in its file format and its stream format."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias, get_args

import pyarrow as pa

from gpuframe.io.checks import chosen_names, sound
from gpuframe.io.files import DamagedFileError, File, Readable, reading, writing
from planner.errors import InvalidOperationError

Compression: TypeAlias = Literal["uncompressed", "lz4", "zstd"]

FORMAT = "Arrow IPC"
_FILE_MAGIC = b"ARROW1"
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_END_OF_OLD_STREAM = b"\0\0\0\0"


def read_ipc(source: Readable, *, columns: Sequence[str] | None = None) -> pa.Table:
    """A file or a stream, whichever `source` holds."""
    with reading("read_ipc", source, FORMAT) as file:
        schema = read_schema(file)
        return read_columns(file, schema, chosen_names("read_ipc", schema.names, columns))


def write_ipc(table: pa.Table, path: File, compression: Compression | None = None) -> None:
    _write("write_ipc", pa.ipc.new_file, _with_fixed_dictionaries(table), path, compression)


def write_ipc_stream(table: pa.Table, path: File, compression: Compression | None = None) -> None:
    _write("write_ipc_stream", pa.ipc.new_stream, table, path, compression)


def read_schema(file: pa.NativeFile) -> pa.Schema:
    return _reader(file, None).schema


def read_columns(file: pa.NativeFile, schema: pa.Schema, names: Sequence[str]) -> pa.Table:
    """Decode and check only these columns, which `schema` must have once each."""
    # To pyarrow no fields means all of them, and one is enough to count the rows.
    fields = sorted(map(schema.get_field_index, names)) or [0][: len(schema)]
    reader = _reader(file, pa.ipc.IpcReadOptions(included_fields=fields))
    is_stream = isinstance(reader, pa.ipc.RecordBatchStreamReader)
    table = _read_whole_stream(file, reader) if is_stream else reader.read_all()
    return sound(table.select(names))


def _reader(
    file: pa.NativeFile, options: pa.ipc.IpcReadOptions | None
) -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
    if file.size() == 0:
        raise DamagedFileError("it is empty")
    is_file = file.read_at(len(_FILE_MAGIC), 0) == _FILE_MAGIC
    file.seek(0)
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file, options=options)


def _read_whole_stream(file: pa.NativeFile, reader: pa.ipc.RecordBatchStreamReader) -> pa.Table:
    """pyarrow accepts a stream that stops between two messages. Only the end marker tells."""
    batches, end_of_batches = [], file.tell()
    for batch in reader:
        batches.append(batch)
        end_of_batches = file.tell()
    rest = file.read_at(file.tell() - end_of_batches, end_of_batches)
    if not (rest.endswith(_END_OF_STREAM) or rest == _END_OF_OLD_STREAM):
        rows = sum(batch.num_rows for batch in batches)
        raise DamagedFileError(f"the stream stops after {rows:,} rows, without its end marker")
    return pa.Table.from_batches(batches, reader.schema)


def _with_fixed_dictionaries(table: pa.Table) -> pa.Table:
    """A stream can replace a dictionary between batches, and a file cannot."""
    for index, values in enumerate(table.columns):
        # pyarrow refuses null and nested entries even where the chunks agree. The writer judges.
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            if values.type.num_fields or pa.types.is_dictionary(values.type):
                table = table.set_column(index, table.field(index), values.unify_dictionaries())
    return table


def _write(
    operation: str,
    new_writer: Callable[..., pa.ipc.RecordBatchFileWriter | pa.ipc.RecordBatchStreamWriter],
    table: pa.Table,
    path: File,
    compression: Compression | None,
) -> None:
    if compression is not None and compression not in get_args(Compression):
        raise InvalidOperationError(
            f"{operation}: compression must be one of {get_args(Compression)}, not {compression!r}."
        )
    codec = None if compression == "uncompressed" else compression
    options = pa.ipc.IpcWriteOptions(compression=codec, allow_64bit=True)
    with writing(operation, path) as file:
        # Closing writes the end marker, which a failed write must not get.
        writer = new_writer(file, table.schema, options=options)
        writer.write_table(table)
        writer.close()
