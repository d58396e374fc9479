"""Loading Parquet columns with kernels. Each batch of chunks uploads while the last one decodes."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from operator import mul

import numpy as np
from numpy.typing import NDArray

from gpuframe.columns import Column
from gpuframe.columns.movement import take_ranges
from gpuframe.io.parquet.chunks import Chunks, FileGroups, NotForKernelsError, chunks_of
from gpuframe.io.parquet.columns import (
    DecodedColumn,
    FixedWidthColumn,
    TextColumn,
    encode_few_entries,
    full_bitmaps,
)
from gpuframe.io.parquet.pages import PageBatch
from gpuframe.io.parquet.statistics import summary_for
from gpuframe.targets.base import Target
from planner.formats import abi
from planner.ir.types import Bounds, DataType, String

_BATCHES_IN_BUDGET = 8
_TEXT_ROW_BYTES = 20
"""A view and an index."""


def decode_columns(
    files: Sequence[FileGroups],
    dtypes: Mapping[str, DataType],
    rows: int,
    plain_texts: Container[str],
    target: Target,
) -> dict[str, Column]:
    """There must be rows. Raises NotForKernelsError if a column turns out to need pyarrow."""
    chunks = chunks_of(files, list(dtypes))
    sizes, room = _working_bytes(chunks), target.memory.room()
    if sizes.max(initial=0) > room:
        raise NotForKernelsError(chunks.name_of(int(sizes.argmax())), "too large for memory_limit")
    columns = _columns(files, chunks, dtypes, target)
    batch_bytes = min(target.profile.decoded_batch_bytes, room // _BATCHES_IN_BUDGET)
    for batch in _prefetched(_batches(chunks, sizes, batch_bytes), len(columns), target):
        _decode(batch, columns, target)
        del batch  # The next one takes its memory.
    encode_few_entries([c for n, c in zip(dtypes, columns, strict=True) if n not in plain_texts])
    # One at a time, so that each frees its working memory before the next needs any.
    finished = ((name, columns.pop(0).finish(encodes=name not in plain_texts)) for name in dtypes)
    return {
        name: column if column.length == rows else _trimmed(column, chunks.of_column(number))
        for number, (name, column) in enumerate(finished)
    }


def _columns(
    files: Sequence[FileGroups], chunks: Chunks, dtypes: Mapping[str, DataType], target: Target
) -> list[DecodedColumn]:
    records = chunks.records.reshape(-1, len(dtypes), abi.CHUNK_WORDS)
    lengths = list(map(sum, records[..., abi.ROWS].T.tolist()))
    optional = records[..., abi.IS_OPTIONAL].max(axis=0).tolist()
    bitmaps = full_bitmaps(list(map(mul, lengths, optional)), target)
    return [
        TextColumn(name, dtype, rows, target, bitmap)
        if dtype == String
        else FixedWidthColumn(name, dtype, rows, target, bitmap, _likely_bounds(files, name, dtype))
        for (name, dtype), rows, bitmap in zip(dtypes.items(), lengths, bitmaps, strict=True)
    ]


def _likely_bounds(files: Sequence[FileGroups], name: str, dtype: DataType) -> Bounds | None:
    """A guess from both ends is enough for sorted columns too, and reads few statistics."""
    if not dtype.is_exact():
        return None
    likely = None
    for place in (0, -1) if len(files) + len(files[0].numbers) > 2 else (0,):
        file = files[place]
        leaf, group = file.leaves[name].number, file.footer.groups[file.numbers[place]]
        if extremes := summary_for(file.footer.leaves, leaf, dtype)(group.chunks[leaf]).extremes:
            seen = Bounds(*map(int, extremes)).clamped(dtype.limits)
            likely = seen.union(likely or seen)
    return likely


def _trimmed(column: Column, chunks: Chunks) -> Column:
    """Without the rows that share a page with a window but lie outside it."""
    kept, starts = [range(0)], chunks.records[:, abi.FIRST_ROW] + chunks.windows[:, 0]
    for start, count in zip(starts.tolist(), chunks.windows[:, 1].tolist(), strict=True):
        kept.append(range(kept.pop().start if kept[-1].stop == start else start, start + count))
    return take_ranges(column, kept)


def _working_bytes(chunks: Chunks) -> NDArray[np.float64]:
    # As floats, the sizes that a damaged footer claims cannot overflow.
    fields = abi.SOURCE_BYTES, abi.MAX_RAW_BYTES, abi.ROWS
    source, raw, rows = np.maximum(chunks.records[:, fields].T, 0.0)
    is_text = chunks.records[:, abi.PHYSICAL] == abi.BYTE_ARRAY
    # The source counts twice, since the next batch's uploads meanwhile.
    texts = is_text * np.minimum(_TEXT_ROW_BYTES * rows, 5 * raw + rows)
    return np.asarray(2 * source + raw + texts, np.float64)


def _batches(chunks: Chunks, sizes: NDArray[np.float64], max_bytes: int) -> Iterator[Chunks]:
    """Within a batch, a column has one codec, so the host may unpack all its pages or none."""
    totals = np.concatenate([[0], np.minimum(sizes, max_bytes + 1).cumsum()])
    codecs = chunks.records[:, abi.CODEC].reshape(-1, len(chunks.names))
    changes = (codecs[1:] != codecs[:-1]).any(axis=1).nonzero()[0] + 1
    start = 0
    for end in (*(changes * len(chunks.names)).tolist(), len(chunks)):
        while start < end:
            fitting = int(totals.searchsorted(totals[start] + max_bytes, "right")) - 1
            stop = min(max(fitting, start + 1), end)
            yield chunks[start:stop]
            start = stop


def _prefetched(
    batches: Iterator[Chunks], column_count: int, target: Target
) -> Iterator[PageBatch]:
    allocated = (PageBatch(chunks, column_count, target) for chunks in batches)
    batch = next(allocated)
    batch.upload()
    with ThreadPoolExecutor(1, "gpuframe-reader") as reader:
        for following in allocated:
            uploading = reader.submit(copy_context().run, following.upload)
            yield batch
            batch = following
            uploading.result()
    yield batch


def _decode(batch: PageBatch, columns: Sequence[DecodedColumn], target: Target) -> None:
    # The columns take turns, and a batch may start within a row group.
    records, step = batch.chunks.records, len(columns)
    counts = records[:, abi.ROWS].tolist()
    spans = {
        number: (first, sum(counts[at::step]))
        for at, (number, first) in enumerate(records[:step, [abi.COLUMN, abi.FIRST_ROW]].tolist())
    }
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
