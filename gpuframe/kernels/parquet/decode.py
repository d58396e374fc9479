"""Decoding unpacked pages into their columns, a warp to a page.

A page holds only the values that are not null. They are decoded to the start of its rows, and then
spread out. A column of text gets a view for each text that a page spells out, and for each row the
index of its view.
"""

from __future__ import annotations

from planner.formats import abi

from ..core.packed import write
from ..core.tiles import lane
from ..primitives import (
    WARP,
    WARP_BITS,
    Block,
    Pointer,
    atomic_add,
    atomic_max,
    ballot,
    device,
    int64,
    load_relaxed,
    pointer_to,
    popcount,
    select,
    shuffle,
    sync_warp,
    uint32,
    uint64,
)
from . import texts
from .batch import Batch, Record, chunk_of, column_of, next_page, page_at, report
from .delta import decode_deltas
from .hybrid import Dictionary, decode_indices, decode_levels
from .reading import byte_at, word_at
from .values import (
    LEAST,
    Extremes,
    Out,
    Physical,
    decode_bits,
    decode_plain,
    decode_streams,
    no_extremes,
    put,
)

_LENGTH_BYTES, _MAX_INDEX_BITS = 4, 32


def decode_pages(block: Block, batch: Batch, count: int) -> None:
    """It may run again on the same pages, once the host has widened a column."""
    number = next_page(batch, abi.DECODE_TICKET)
    while number < count:
        page = page_at(batch, number)
        report(batch, page[abi.CHUNK], _decode(batch, page))
        number = next_page(batch, abi.DECODE_TICKET)


def rebuild_texts(block: Block, batch: Batch, count: int) -> None:
    """Completes the pages of DELTA_BYTE_ARRAY, once the host has made room for their texts."""
    number = next_page(batch, abi.PREFIX_TICKET)
    while number < count:
        page = page_at(batch, number)
        column = column_of(batch, chunk_of(batch, page))
        if page[abi.ENCODING] == abi.DELTA_BYTE_ARRAY:
            # The views that nulls left over are empty.
            views, entries = _views(column, page), page[abi.VALUE_COUNT]
            texts.rebuild(entries, views, column[abi.HEAP] + page[abi.HEAP_OFFSET])
            is_valid = texts.are_utf8(entries, views)
            report(batch, page[abi.CHUNK], select(is_valid, abi.NO_DEFECT, abi.BAD_TEXT))
        number = next_page(batch, abi.PREFIX_TICKET)


@device
def _views(column: Record, page: Record) -> texts.Views:
    return pointer_to(column[abi.ENTRIES] + 16 * page[abi.FIRST_ENTRY], int64)


@device
def _decode(batch: Batch, page: Record) -> int:
    chunk = chunk_of(batch, page)
    column, rows, first = column_of(batch, chunk), page[abi.VALUE_COUNT], page[abi.PAGE_ROW]
    at = column[abi.RAW] + page[abi.RAW_OFFSET]
    end, nulls, is_data = at + page[abi.RAW_SIZE], int64(0), page[abi.KIND] != abi.DICTIONARY_PAGE
    validity, is_text = (
        pointer_to(column[abi.VALIDITY], int64),
        chunk[abi.PHYSICAL] == abi.BYTE_ARRAY,
    )
    if is_data and rows and chunk[abi.IS_OPTIONAL]:
        levels, levels_end = (
            page[abi.BODY] + page[abi.LEVELS_START],
            page[abi.BODY] + page[abi.LEVELS_END],
        )
        if page[abi.KIND] == abi.DATA_PAGE:
            levels, levels_end = _sized(at, end)
            at = levels_end
        nulls = decode_levels(levels, levels_end, rows, validity, first)
        if nulls < 0:
            return abi.BAD_LEVELS
    if page[abi.KIND] == abi.DATA_PAGE_V2 and nulls != page[abi.DECLARED_NULLS]:
        return abi.UNSUPPORTED
    count, stride = rows - nulls, column[abi.OUT_BITS] >> 3
    out = Out(column[abi.OUT] + first * stride, column[abi.OUT_BITS], stride)
    defect, extremes = int64(abi.NO_DEFECT), no_extremes()
    if count and is_text and page[abi.ENCODING] != abi.RLE_DICTIONARY:
        defect = _view_texts(page, column, at, end, count)
        for index in range(lane(), select(is_data, count, 0), WARP):
            put(out, index, (page[abi.FIRST_ENTRY] + index, int64(0)), extremes)
    elif count and is_data:
        defect, extremes = _decode_values(batch, page, at, end, count, out)
    if nulls and not defect:
        _spread(out, rows, count, validity, first)
    _publish(column, nulls, extremes)
    return defect


@device
def _sized(at: int, end: int) -> tuple[int, int]:
    """The bytes that follow their length, or none if they would pass `end`."""
    length, start = word_at(at) & 0xFFFFFFFF, at + _LENGTH_BYTES
    return (start, start + length) if length <= end - start else (end, end)


@device
def _decode_values(
    batch: Batch, page: Record, at: int, end: int, count: int, out: Out
) -> tuple[int, Extremes]:
    chunk, encoding = chunk_of(batch, page), page[abi.ENCODING]
    physical, damaged = (
        Physical(chunk[abi.PHYSICAL], chunk[abi.WIDTH]),
        (int64(abi.BAD_VALUES), no_extremes()),
    )
    is_boolean, whole = physical.kind == abi.BOOLEAN, int64(abi.NO_DEFECT)
    if encoding == abi.RLE_DICTIONARY or (encoding == abi.RLE and is_boolean):
        bits, dictionary = int64(1), Dictionary(int64(0), int64(0), int64(2))
        if encoding == abi.RLE:
            at, end = _sized(at, end)
        elif page[abi.DICTIONARY] < 0 or at == end or byte_at(at) > _MAX_INDEX_BITS:
            return damaged
        else:
            bits, at, dictionary = byte_at(at), at + 1, _dictionary(batch, page)
        return decode_indices(at, end, bits, count, dictionary, physical, out)
    if encoding == abi.PLAIN and is_boolean:
        return (whole, decode_bits(at, count, out)) if count <= 8 * (end - at) else damaged
    if encoding == abi.PLAIN:
        fits = count * physical.width <= end - at
        return (whole, decode_plain(at, count, physical, out)) if fits else damaged
    if encoding == abi.BYTE_STREAM_SPLIT and not is_boolean:
        fits = count * physical.width == end - at
        return (whole, decode_streams(at, count, physical, out)) if fits else damaged
    if encoding == abi.DELTA_BINARY_PACKED and physical.kind <= abi.UNSIGNED:
        after, extremes = decode_deltas(at, end, count, physical, out)
        return (select(after > end, abi.UNSUPPORTED, whole), extremes) if after else damaged
    return int64(abi.UNSUPPORTED), no_extremes()


@device
def _dictionary(batch: Batch, page: Record) -> Dictionary:
    chunk, own = chunk_of(batch, page), page_at(batch, page[abi.DICTIONARY])
    values = column_of(batch, chunk)[abi.RAW] + own[abi.RAW_OFFSET]
    values = select(chunk[abi.PHYSICAL] == abi.BYTE_ARRAY, 0, values)
    return Dictionary(values, own[abi.FIRST_ENTRY], own[abi.VALUE_COUNT])


@device
def _view_texts(page: Record, column: Record, at: int, end: int, count: int) -> int:
    encoding, views = page[abi.ENCODING], _views(column, page)
    if encoding == abi.PLAIN:
        is_whole = texts.view_plain(at, end, count, views)
    elif abi.DELTA_LENGTH_BYTE_ARRAY <= encoding <= abi.DELTA_BYTE_ARRAY:
        if encoding == abi.DELTA_BYTE_ARRAY:
            at = texts.decode_lengths(at, end, count, views, int64(1))
        is_whole = at != 0 and texts.view_lengths(at, end, count, views)
    else:
        return abi.UNSUPPORTED
    if not is_whole:
        return abi.BAD_VALUES
    if encoding != abi.DELTA_BYTE_ARRAY:
        return select(texts.are_utf8(count, views), abi.NO_DEFECT, abi.BAD_TEXT)
    size = texts.rebuilt_bytes(count, views)
    if size >= 0 and lane() == 0:
        # The extra byte tells the host that there is a page to rebuild, even of empty texts.
        page[abi.HEAP_OFFSET] = atomic_add(column, abi.HEAP_BYTES, size + 1)
    return select(size < 0, abi.BAD_VALUES, abi.NO_DEFECT)


@device
def _spread(out: Out, rows: int, count: int, validity: Pointer[int64], first: int) -> None:
    """Moves the values up to their rows, the last first, and zeroes the null rows."""
    sync_warp()
    for start in range((rows - 1) & -WARP, -1, -WARP):
        index, row = start + lane(), first + start + lane()
        # Atomics cleared the bits, so a plain load could find a stale word in the cache.
        is_present = index < rows and load_relaxed(validity, row >> 6) >> (row & 63) & 1 != 0
        present = ballot(is_present)
        count -= popcount(present)
        source = out.address + (count + popcount(uint32(present & (1 << lane()) - 1))) * out.stride
        low = word_at(source) if is_present else int64(0)
        high = word_at(source + 8) if is_present and out.bits == 128 else int64(0)
        sync_warp()
        if index < rows:
            write(pointer_to(out.address, int64), out.bits, index, low, high)


@device
def _publish(column: Record, nulls: int, extremes: Extremes) -> None:
    least, most = extremes
    for step in range(WARP_BITS):
        other = shuffle((least, most), lane() ^ 1 << step)
        least, most = min(least, other[0]), max(most, other[1])
    if lane() == 0:
        atomic_add(column, abi.NULLS, nulls)
        atomic_max(pointer_to(column, uint64), abi.INVERTED_LEAST, uint64(~(least ^ LEAST)))
        atomic_max(pointer_to(column, uint64), abi.MOST, uint64(most ^ LEAST))
