"""Reading Arrow IPC, in its file format and its stream format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa

from gpuframe.columns.arrow.enums import schema_with_categories
from gpuframe.columns.arrow.upload import keeps_host_memory
from gpuframe.io.files import DamagedFileError, UnclearFileError
from gpuframe.io.ipc.index import BatchEntry, Span, file_batches, stream_batches, unfinished_stream
from gpuframe.io.listing.paths import Listing
from gpuframe.io.metadata import Metadata
from gpuframe.io.source import (
    FileSource,
    Request,
    inspect_files,
    positions_of,
    require_same_columns,
)
from gpuframe.io.splits import TEXT_ROW_BYTES, Split, fixed_bytes
from gpuframe.io.stores.handle import RemoteFile
from gpuframe.io.unification import StoredSchema, stored_schema
from gpuframe.targets.mappings import map_file

MAPPED_FROM_BYTES = 64 << 20
"""A mapping saves a copy, but kills the process if the file is shortened in mid-read."""

_SPLIT_BYTES = 64 << 20

_FILE_MAGIC = b"ARROW1"
_FEATHER_1_MAGIC = b"FEA1"
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_END_OF_OLD_STREAM = b"\0\0\0\0"


class IpcSource(FileSource):
    """Files or streams, whichever each one holds."""

    format = "Arrow IPC"

    def __init__(self, listing: Listing) -> None:
        (_, metadata), found = inspect_files(listing.files, self.format, _schema_and_metadata)
        super().__init__(listing, [each[0] if each else None for each in found], metadata)

    def _is_all_null(self, handle: pa.NativeFile, name: str) -> bool:
        opened = _OpenFile(handle, [name])
        tables = map(opened.read, opened.batch_ranges())
        return all(each.null_count == len(each) for table in tables for each in table.columns)

    def _splits(self, request: Request) -> Iterator[Split]:
        if request.max_bytes is not None:
            schema = _reader(request.handle).schema
            require_same_columns(request.scanned, stored_schema(schema))
            return _sized_splits(request, request.max_bytes, schema)
        opened = _OpenFile(request.handle, request.names)
        require_same_columns(request.scanned, stored_schema(opened.schema))
        return (Split(partial(opened.read, numbers)) for numbers in opened.batch_ranges())


class _OpenFile:
    """Reads uploaded columns from a memory map. Host columns and dictionaries are copied.

    So no frame ever refers to the mapping.
    """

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

    def batch_ranges(self) -> list[range | None]:
        """The numbers of the batches in each split. A stream is one split."""
        if self._batch_count is None:
            return [None]
        numbers = range(self._batch_count)
        step = max(1, len(numbers) * _SPLIT_BYTES // self._file.size())
        return [numbers[start : start + step] for start in numbers[::step]]

    def read(self, numbers: range | None, _handle: object = None) -> pa.Table:
        if isinstance(self._file, RemoteFile):
            # With a handle each, the splits' requests run side by side.
            return _read(self._file.prefetched(), self._fields, numbers)
        if self._mapping is None:
            return _read(self._file, self._fields, numbers)
        table = _read(pa.BufferReader(self._mapping), self._mapped, numbers, in_place=True)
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
            mapping = pa.py_buffer(map_file(self._file.fileno()))
        except OSError:
            return None  # Not every file system can.
        if not self._batch_count:
            return mapping
        sample = _reader(pa.BufferReader(mapping)).get_batch(0).select(self._mapped)
        buffers = (buffer for column in sample.columns for buffer in column.buffers() if buffer)
        is_in_place = all(0 <= each.address - mapping.address < mapping.size for each in buffers)
        return mapping if is_in_place else None


def _schema_and_metadata(file: pa.NativeFile) -> tuple[StoredSchema, Metadata | None]:
    schema = _reader(file).schema
    stored = stored_schema(schema)
    if stored.has_unlisted_categories:
        stored = stored_schema(schema_with_categories(schema, partial(_dictionaries, file)))
    return stored, schema.metadata


def _dictionaries(file: pa.NativeFile, place: int) -> Iterator[pa.Array]:
    """A file has one dictionary for a column, and a stream may have one for each batch."""
    reader = _reader(file, [place])
    if isinstance(reader, pa.ipc.RecordBatchFileReader):
        reader = map(reader.get_batch, range(min(reader.num_record_batches, 1)))
    for batch in reader:
        (dictionary := batch.column(0).dictionary).validate(full=True)
        yield dictionary


def _sized_splits(request: Request, max_bytes: int, schema: pa.Schema) -> Iterator[Split]:
    is_file = _is_file(request.handle)
    widths = [fixed_bytes(each) for each in schema.types]
    chosen = [widths[at] for at in positions_of(request.names, schema.names)]

    def bytes_of(batch: BatchEntry) -> int:
        """An estimate: variable-width columns share evenly the bytes that the others leave."""
        left = max(0, batch.nbytes - batch.rows * sum(filter(None, widths)))
        varying = batch.rows * TEXT_ROW_BYTES + left // max(1, widths.count(None))
        return batch.rows * sum(filter(None, chosen)) + chosen.count(None) * varying

    def split(batches: list[BatchEntry], end: int) -> Split:
        if is_file:
            read = partial(_read_batches, request.names, range(end - len(batches), end))
        else:
            spans = sorted({span for each in batches for span in (*each.needs, each.span)})
            read = partial(_read_messages, request.names, spans)
        return Split(read, sum(each.rows for each in batches), sum(map(bytes_of, batches)))

    pending: list[BatchEntry] = []
    count = nbytes = stored = 0
    for batch in (file_batches if is_file else stream_batches)(request.handle):
        is_full = nbytes + bytes_of(batch) > max_bytes or stored > _SPLIT_BYTES
        if pending and is_full:
            yield split(pending, count)
            pending, nbytes, stored = [], 0, 0
        pending.append(batch)
        count, nbytes, stored = count + 1, nbytes + bytes_of(batch), stored + batch.span[1]
    if pending:
        yield split(pending, count)


def _read_batches(names: Sequence[str], numbers: range, file: pa.NativeFile) -> pa.Table:
    return _OpenFile(file, names).read(numbers)


def _read_messages(names: Sequence[str], spans: Sequence[Span], file: pa.NativeFile) -> pa.Table:
    """Some of a stream's messages make a stream of their own."""
    stream = b"".join([*(file.read_at(length, at) for at, length in spans), _END_OF_STREAM])
    return _OpenFile(pa.BufferReader(stream), names).read(None)


def _reader(
    file: pa.NativeFile, fields: list[int] | None = None
) -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
    if file.size() == 0:
        raise DamagedFileError("it is empty")
    options = pa.ipc.IpcReadOptions(included_fields=fields)
    if _is_file(file):
        return pa.ipc.open_file(file, options=options)
    if file.read_at(len(_FEATHER_1_MAGIC), 0) == _FEATHER_1_MAGIC:
        raise UnclearFileError(
            "it is Feather version 1, which is older than Arrow IPC. Pass gf.from_arrow() the "
            "result of pyarrow.feather.read_table(path)"
        )
    file.seek(0)
    return pa.ipc.open_stream(file, options=options)


def _is_file(file: pa.NativeFile) -> bool:
    return bool(file.read_at(len(_FILE_MAGIC), 0) == _FILE_MAGIC)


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


def _read_whole_stream(file: pa.NativeFile, reader: pa.ipc.RecordBatchStreamReader) -> pa.Table:
    """pyarrow accepts a stream that stops between two messages. Only the end marker tells."""
    batches, end_of_batches = [], file.tell()
    for batch in reader:
        batches.append(batch)
        end_of_batches = file.tell()
    rest = file.read_at(file.tell() - end_of_batches, end_of_batches)
    if not (rest.endswith(_END_OF_STREAM) or rest == _END_OF_OLD_STREAM):
        raise unfinished_stream(sum(batch.num_rows for batch in batches))
    return pa.Table.from_batches(batches, reader.schema)
