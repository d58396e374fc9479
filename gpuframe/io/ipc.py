"""Arrow IPC, in its file format and its stream format."""

from __future__ import annotations

import contextlib
import mmap
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np
import pyarrow as pa

from gpuframe.columns.upload import keeps_host_memory
from gpuframe.io.files import DamagedFileError, File, Input, writing
from gpuframe.io.listing import Listing
from gpuframe.io.source import FileSource, Piece, positions_of
from planner.build.checks import require_choice
from planner.rules.skipping import Summaries

Compression: TypeAlias = Literal["uncompressed", "lz4", "zstd"]

MAPPED_FROM_BYTES = 64 << 20
"""A mapping saves a copy, but kills the process if the file is shortened in mid-read."""

_PIECE_BYTES = 64 << 20
_BATCH_ROWS = 2**20
"""Rows in a written batch. A reader can give each batch to a thread."""

_FILE_MAGIC = b"ARROW1"
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_END_OF_OLD_STREAM = b"\0\0\0\0"


class IpcSource(FileSource):
    """Files or streams, whichever each one holds."""

    format = "Arrow IPC"

    def __init__(self, listing: Listing) -> None:
        with listing.files[0].reading(self.format):
            schema = _reader(listing.files[0].open()).schema
        super().__init__(listing, schema)

    def _pieces(
        self, file: Input, names: Sequence[str], is_wanted: Callable[[Summaries], bool]
    ) -> Iterator[Piece]:
        opened = _OpenFile(file.open(), names)
        self._require_same_columns(opened.schema)
        return (Piece(partial(opened.read, numbers)) for numbers in opened.stretches())


class _OpenFile:
    """Columns that are only uploaded come from a mapping, so no frame ever refers to one."""

    def __init__(self, file: pa.NativeFile, names: Sequence[str]) -> None:
        reader = _reader(file)
        self._file, self.schema = file, reader.schema
        is_stream = isinstance(reader, pa.ipc.RecordBatchStreamReader)
        self._batch_count = None if is_stream else reader.num_record_batches
        # To pyarrow no fields means all of them, and one is enough to count the rows.
        self._fields = positions_of(names, self.schema.names) or [0][: len(self.schema)]
        self._copied = [at for at in self._fields if keeps_host_memory(self.schema.field(at).type)]
        self._mapped = sorted(set(self._fields) - set(self._copied))
        self._mapping = self._map() if self._mapped else None

    def stretches(self) -> list[range | None]:
        """The numbers of the batches in each piece. A stream is one piece."""
        if self._batch_count is None:
            return [None]
        numbers = range(self._batch_count)
        step = max(1, len(numbers) * _PIECE_BYTES // self._file.size())
        return [numbers[start : start + step] for start in numbers[::step]]

    def read(self, numbers: range | None) -> pa.Table:
        if self._mapping is None:
            return _read(self._file, self._fields, numbers)
        table = _read(pa.BufferReader(self._mapping), self._mapped, numbers, in_place=True)
        if numbers is not None and len(numbers) != self._batch_count:
            _fault_in(table)  # A lone piece leaves that to the upload, which has more threads.
        if not self._copied:
            return table
        copied = _read(self._file, self._copied, numbers)
        both = dict(zip(self._mapped + self._copied, table.columns + copied.columns, strict=True))
        names = [self.schema.field(at).name for at in self._fields]
        return pa.table([both[at] for at in self._fields], names=names)

    def _map(self) -> pa.Buffer | None:
        """A mapping, unless the file is small or its values must be decompressed anyway."""
        if not isinstance(self._file, pa.OSFile) or self._file.size() < MAPPED_FROM_BYTES:
            return None
        try:
            mapping = pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
        except OSError:
            return None  # Not every file system can.
        if not self._batch_count:
            return mapping
        sample = _reader(pa.BufferReader(mapping)).get_batch(0).select(self._mapped)
        buffers = (buffer for column in sample.columns for buffer in column.buffers() if buffer)
        is_in_place = all(0 <= each.address - mapping.address < mapping.size for each in buffers)
        return mapping if is_in_place else None


def write_ipc(table: pa.Table, path: File, compression: Compression | None = None) -> None:
    _write("write_ipc", pa.ipc.new_file, _with_fixed_dictionaries(table), path, compression)


def write_ipc_stream(table: pa.Table, path: File, compression: Compression | None = None) -> None:
    _write("write_ipc_stream", pa.ipc.new_stream, table, path, compression)


def _reader(
    file: pa.NativeFile, fields: list[int] | None = None
) -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
    if file.size() == 0:
        raise DamagedFileError("it is empty")
    options = pa.ipc.IpcReadOptions(included_fields=fields)
    if file.read_at(len(_FILE_MAGIC), 0) == _FILE_MAGIC:
        return pa.ipc.open_file(file, options=options)
    file.seek(0)
    return pa.ipc.open_stream(file, options=options)


def _read(
    file: pa.NativeFile, fields: list[int], numbers: range | None, in_place: bool = False
) -> pa.Table:
    if numbers is None:
        return _read_whole_stream(file, _reader(file, fields))
    reader = _reader(file)
    # Given fields, the file reader copies even from a mapping, and misreads old files' unions.
    reads_all = in_place or any("union<" in str(each) for each in reader.schema.types)
    if not reads_all:
        reader = _reader(file, fields)
    table = pa.Table.from_batches([reader.get_batch(number) for number in numbers])
    return table.select(fields) if reads_all else table


def _fault_in(table: pa.Table) -> None:
    """Touch each mapped page here, on one of many threads, so that the upload need not wait."""
    for chunk in (chunk for values in table.columns for chunk in values.chunks):
        for buffer in filter(None, chunk.buffers()):
            np.frombuffer(buffer, np.uint8)[:: mmap.PAGESIZE].max()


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
    require_choice(operation, "compression", compression or "uncompressed", get_args(Compression))
    # pyarrow's compressor crashes on the absent buffers that an empty union may have.
    codec = None if compression == "uncompressed" or not table.num_rows else compression
    batches = [each for each in table.to_batches(_BATCH_ROWS) if each.num_rows or codec is None]
    options = pa.ipc.IpcWriteOptions(compression=codec, allow_64bit=True)
    with writing(operation, path) as file:
        # Closing writes the end marker, which a failed write must not get.
        writer = new_writer(file, table.schema, options=options)
        for batch in batches:
            writer.write_batch(batch)
        writer.close()
