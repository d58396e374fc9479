"""Loading Parquet columns with kernels. Each batch of chunks uploads while the last one decodes."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import NamedTuple

from gpuframe.columns import Column
from gpuframe.columns.movement import take_ranges
from gpuframe.io.parquet.chunks import Chunk, Leaf, chunk_of
from gpuframe.io.parquet.columns import DecodedColumn, FixedWidthColumn, TextColumn
from gpuframe.io.parquet.footer import Footer
from gpuframe.io.parquet.metadata import RowGroup, span_of
from gpuframe.io.parquet.page_index import Cover, covers
from gpuframe.io.parquet.pages import PageBatch
from gpuframe.io.parquet.statistics import summary_for
from gpuframe.io.splits import Decoder
from gpuframe.targets.base import Target
from planner.formats import abi
from planner.ir.types import Bounds, DataType, String

_BATCHES_IN_BUDGET = 8
_MAX_BATCH_FILES = 256
"""A batch may hold each of its files open."""
_TEXT_ROW_BYTES = 20
"""A view and an index."""


class FileGroups(NamedTuple):
    """Some of one file's row groups."""

    decoder: Decoder
    footer: Footer
    numbers: Sequence[int]
    windows: Sequence[range | None]
    """For each, the rows to give, if not all."""
    leaves: Mapping[str, Leaf]


class _Part(NamedTuple):
    """The wanted rows of a row group, and the pages that hold them in each column."""

    file: FileGroups
    group: RowGroup
    rows: range
    covers: Mapping[str, Cover]


def decode_columns(
    files: Sequence[FileGroups],
    dtypes: Mapping[str, DataType],
    rows: int,
    plain_texts: Container[str],
    target: Target,
) -> dict[str, Column]:
    """There must be rows. Raises NotForKernelsError if a column turns out to need pyarrow."""
    parts = [part for file in files for part in _covered(file)]
    lengths = {name: sum(len(part.covers[name].rows) for part in parts) for name in dtypes}
    columns = [_column(files, name, dtype, lengths[name], target) for name, dtype in dtypes.items()]
    batch_bytes = min(
        target.profile.decoded_batch_bytes, target.memory.room() // _BATCHES_IN_BUDGET
    )
    batches = _batches(_chunks(parts, list(dtypes)), batch_bytes)
    for batch in _prefetched(batches, len(columns), target):
        _decode(batch, columns, target)
        del batch  # The next one takes its memory.
    # One at a time, so that each frees its working memory before the next needs any.
    finished = ((name, columns.pop(0).finish(encodes=name not in plain_texts)) for name in dtypes)
    return {
        name: column if column.length == rows else _trimmed(column, parts, name)
        for name, column in finished
    }


def _column(
    files: Sequence[FileGroups], name: str, dtype: DataType, rows: int, target: Target
) -> DecodedColumn:
    may_have_nulls = any(file.leaves[name].is_optional for file in files)
    if dtype == String:
        return TextColumn(name, dtype, rows, target, may_have_nulls)
    # A guess from both ends is enough for sorted columns too, and reads few statistics.
    likely = None
    for file, place in ((files[0], 0), (files[-1], -1)) if dtype.is_exact() else ():
        leaf, group = file.leaves[name].number, file.footer.groups[file.numbers[place]]
        if extremes := summary_for(file.footer.leaves, leaf, dtype)(group.chunks[leaf]).extremes:
            seen = Bounds(*map(int, extremes)).clamped(dtype.limits)
            likely = seen.union(likely or seen)
    return FixedWidthColumn(name, dtype, rows, target, may_have_nulls, likely)


def _covered(file: FileGroups) -> list[_Part]:
    """Reads the offset indexes of the row groups that have a window."""
    parts, leaves = [], [leaf.number for leaf in file.leaves.values()]
    for number, window in zip(file.numbers, file.windows, strict=True):
        group = file.footer.groups[number]
        found: Sequence[Cover | None] = [None] * len(leaves)
        if window:
            with file.decoder.file.reading(file.decoder.format):
                file.decoder.require_unchanged(handle := file.decoder.file.open())
                found = covers(handle, group, leaves, window)
        if every := range(group.rows):
            own = {
                name: cover or Cover((span_of(group.chunks[leaf]),), every)
                for name, leaf, cover in zip(file.leaves, leaves, found, strict=True)
            }
            parts.append(_Part(file, group, window or every, own))
    return parts


def _chunks(parts: Sequence[_Part], names: Sequence[str]) -> Iterator[Chunk]:
    firsts = [0] * len(names)
    for file, group, _, own in parts:
        with file.decoder.file.reading(file.decoder.format):
            found = [
                chunk_of(file.decoder, group, file.leaves[name], name, at, firsts[at], own[name])
                for at, name in enumerate(names)
            ]
        yield from found
        firsts = [first + len(own[name].rows) for first, name in zip(firsts, names, strict=True)]


def _trimmed(column: Column, parts: Sequence[_Part], name: str) -> Column:
    """Without the rows that share a page with a window but lie outside it."""
    kept, first = [range(0)], 0
    for part in parts:
        decoded = part.covers[name].rows
        start = first + part.rows.start - decoded.start
        kept.append(
            range(kept.pop().start if kept[-1].stop == start else start, start + len(part.rows))
        )
        first += len(decoded)
    return take_ranges(column, kept)


def _batches(chunks: Iterator[Chunk], max_bytes: int) -> Iterator[list[Chunk]]:
    """Within a batch, a column is unpacked all by kernels or all on the host."""
    batch: list[Chunk] = []
    on_host: dict[str, bool] = {}
    nbytes = files = 0
    for chunk in chunks:
        record, is_on_host = chunk.record, chunk.record[abi.CODEC] == abi.ON_HOST
        own = record[abi.SOURCE_BYTES] + record[abi.MAX_RAW_BYTES]
        if record[abi.PHYSICAL] == abi.BYTE_ARRAY:
            own += min(
                _TEXT_ROW_BYTES * record[abi.ROWS], 5 * record[abi.MAX_RAW_BYTES] + record[abi.ROWS]
            )
        files += bool(batch) and batch[-1].decoder is not chunk.decoder
        is_full = nbytes + own > max_bytes or files == _MAX_BATCH_FILES
        if batch and (is_full or on_host.get(chunk.name, is_on_host) != is_on_host):
            yield batch
            batch, on_host, nbytes, files = [], {}, 0, 0
        batch.append(chunk)
        on_host[chunk.name], nbytes = is_on_host, nbytes + own
    yield batch


def _prefetched(
    batches: Iterator[list[Chunk]], column_count: int, target: Target
) -> Iterator[PageBatch]:
    def upload(chunks: list[Chunk] | None) -> PageBatch | None:
        return PageBatch(chunks, column_count, target) if chunks else None

    batch, second = upload(next(batches)), next(batches, None)
    with ThreadPoolExecutor(1, "gpuframe-reader") as reader:
        while batch:
            coming = reader.submit(copy_context().run, upload, second) if second else None
            yield batch
            del batch
            second = next(batches, None)
            batch = coming.result() if coming else None


def _decode(batch: PageBatch, columns: Sequence[DecodedColumn], target: Target) -> None:
    spans: dict[int, tuple[int, int]] = {}
    for record in (chunk.record for chunk in batch.chunks):
        first, count = spans.get(record[abi.COLUMN], (record[abi.FIRST_ROW], 0))
        spans[record[abi.COLUMN]] = first, count + record[abi.ROWS]
    batch.find_pages()
    raw = batch.unpack(spans)
    while True:
        for number, span in spans.items():
            columns[number].open(batch.columns[number], *span)
        found = batch.decode()
        fitting = [columns[number].fits(found[number], span[0]) for number, span in spans.items()]
        if all(fitting):
            break
    sizes = {number: int(found[number, abi.HEAP_BYTES]) for number in spans}
    rebuilt = {
        number: target.allocate(size + abi.PADDING_BYTES) for number, size in sizes.items() if size
    }
    for number, heap in rebuilt.items():
        batch.columns[number, abi.HEAP] = heap.address
    if rebuilt:
        batch.rebuild_texts()
    for number, span in spans.items():
        heaps = (raw[number], rebuilt[number]) if number in rebuilt else (raw[number],)
        columns[number].close(found[number], *span, heaps)
