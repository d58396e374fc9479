"""Page indexes: the statistics of a column chunk's pages, and which pages hold which rows.

An index that does not agree with its chunk is ignored, so that the whole chunk is read.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa

from gpuframe.io.parquet.metadata import ChunkMetadata, RowGroup, span_of
from gpuframe.io.parquet.statistics import Summary, page_as_chunk
from gpuframe.io.parquet.thrift import BINARY, BOOL, DAMAGE, I32, I64, Type, list_of, parse, struct
from gpuframe.io.stores.handle import RemoteFile, Span
from planner.optimizer.scan_pruning import ZoneMap

MIN_CHUNK_BYTES = 32 << 10
"""A smaller chunk is decoded sooner than its index is."""

_HEADER_BYTES = 16 << 10
"""A page's header may hold statistics. A longer one than this counts as damaged."""

_LOCATION = struct(offset=(1, I64), size=(2, I32), first_row=(3, I64))
_OFFSET_INDEX = struct(pages=(1, list_of(_LOCATION)))
_COLUMN_INDEX = struct(
    null_pages=(1, list_of(BOOL)),
    min_values=(2, list_of(BINARY)),
    max_values=(3, list_of(BINARY)),
    null_counts=(5, list_of(I64)),
)
_DATA_PAGE_HEADER = struct(num_values=(1, I32))
_PAGE_HEADER = struct(version_1=(5, _DATA_PAGE_HEADER), version_2=(8, _DATA_PAGE_HEADER))


class Cover(NamedTuple):
    """The parts of a file that, end to end, are a column chunk of these rows of a row group."""

    spans: tuple[Span, ...]
    rows: range


class Pages(NamedTuple):
    """Where each data page starts, and then where the last one ends."""

    offsets: list[int]
    rows: list[int]

    def number_at(self, row: int) -> int:
        return bisect_right(self.rows, row) - 1

    def header_span(self, page: int) -> Span:
        return self.offsets[page], min(self.offsets[page + 1] - self.offsets[page], _HEADER_BYTES)

    def agrees_with_header(self, handle: pa.NativeFile, page: int) -> bool:
        """A wrong row number in the index would otherwise shift a column against the others."""
        header = _parsed(_PAGE_HEADER, handle, self.header_span(page))
        own = header and (header.version_1 or header.version_2)
        return bool(own) and own.num_values == self.rows[page + 1] - self.rows[page]


def has_offset_index(chunk: ChunkMetadata) -> bool:
    """Whether it has one that is worth reading."""
    return chunk.offset_index is not None and chunk.total_compressed_size >= MIN_CHUNK_BYTES


def page_zone_maps(
    handle: pa.NativeFile, group: RowGroup, leaf: int, summary: Summary
) -> tuple[Pages, Callable[[int], ZoneMap]] | None:
    """A flat column's pages, and the zone map of each by its number."""
    chunk = group.chunks[leaf]
    index = _parsed(_COLUMN_INDEX, handle, chunk.column_index)
    if not index or not (pages := _pages_of(handle, chunk, group.rows)):
        return None
    count = len(pages.rows) - 1
    nulls = index.null_counts or [None] * count
    lists = index.null_pages, index.min_values, index.max_values, nulls
    if any(len(each or ()) != count for each in lists):
        return None

    def zone_map(page: int) -> ZoneMap:
        rows = pages.rows[page + 1] - pages.rows[page]
        # Some writers flag any page without statistics as null, so the count must confirm it.
        if index.null_pages[page]:
            return ZoneMap(has_values=nulls[page] != rows)
        ends = index.min_values[page], index.max_values[page]
        return summary(page_as_chunk(*ends, nulls[page], rows))._replace(has_values=True)

    return pages, cache(zone_map)


def covers(
    handle: pa.NativeFile, group: RowGroup, leaves: Sequence[int], rows: range
) -> list[Cover | None]:
    """For each flat leaf, its dictionary and the pages with `rows`, if its index shows them."""
    chunks = [group.chunks[leaf] for leaf in leaves]
    source = _prefetched(handle, (each.offset_index for each in chunks if has_offset_index(each)))
    found = [_pages_of(source, c, group.rows) if has_offset_index(c) else None for c in chunks]
    source = _prefetched(handle, (p.header_span(p.number_at(rows.start)) for p in found if p))

    def cover(chunk: ChunkMetadata, pages: Pages) -> Cover | None:
        # The decoder checks the total of rows, and so the row number at the other end.
        first, stop = pages.number_at(rows.start), bisect_left(pages.rows, rows.stop)
        if not pages.agrees_with_header(source, first):
            return None
        start, offsets = span_of(chunk)[0], pages.offsets
        spans = (start, offsets[0] - start), (offsets[first], offsets[stop] - offsets[first])
        return Cover(tuple(s for s in spans if s[1]), range(pages.rows[first], pages.rows[stop]))

    return [pages and cover(chunk, pages) for chunk, pages in zip(chunks, found, strict=True)]


def _pages_of(handle: pa.NativeFile, chunk: ChunkMetadata, rows: int) -> Pages | None:
    """The pages must fill the chunk after its dictionary, and share out its rows in order."""
    index = _parsed(_OFFSET_INDEX, handle, chunk.offset_index)
    if not (index and index.pages):
        return None
    offsets, sizes, firsts = zip(
        *((p.offset, p.size, p.first_row) for p in index.pages), strict=True
    )
    if None in offsets + sizes + firsts:
        return None
    start, length = span_of(chunk)
    pages = Pages([*offsets, start + length], [*firsts, rows])
    is_sound = (
        0 <= start <= offsets[0]
        and chunk.data_page_offset in (start, offsets[0])
        and min(sizes) > 0
        and sizes == tuple(end - at for at, end in pairwise(pages.offsets))
        and firsts[0] == 0
        and all(row < later for row, later in pairwise(pages.rows))
    )
    return pages if is_sound else None


def _parsed(kind: Type, handle: pa.NativeFile, span: Span | None) -> Any:
    if span is None or min(span) <= 0 or sum(span) > handle.size():
        return None
    content = handle.read_at(span[1], span[0])
    try:
        return parse(kind, content)
    except DAMAGE:
        return None


def _prefetched(handle: pa.NativeFile, spans: Iterable[Span]) -> pa.NativeFile:
    return handle.prefetched(spans) if isinstance(handle, RemoteFile) else handle
