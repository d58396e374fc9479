"""Zstd (RFC 8878), a warp to a page.

It declines what is damaged, and what writers of Parquet seldom use: dictionaries, checksums and
skippable frames. The host then unpacks the batch, or says what is wrong with it.
"""

from __future__ import annotations

from typing import NamedTuple

from planner.formats import abi, zstd

from ..core.tiles import lane
from ..primitives import (
    WARP,
    WARP_BITS,
    Block,
    Pointer,
    advance,
    block_memory,
    device,
    int32,
    int64,
    pointer_to,
    select,
    shuffle,
    sync_warp,
    thread,
    uint8,
    uint16,
)
from . import fse
from .batch import Batch, chunk_of, column_of, next_page, page_at, report
from .huffman import BYTES, MAX_BITS, MAX_WEIGHT_LOG, Huffman, decode_literals, read_tree
from .lz77 import copy_bytes, copy_symbols, running_total
from .reading import byte_at, low_bits, word_at
from .sequences import MAX_STATES, NO_TABLE, Recent, Span, Tables, execute, read_tables

RESIDENT_BLOCKS = 2

_MAGIC, _MAX_BLOCK_BYTES, _MAX_WINDOW_LOG = 0xFD2FB528, 1 << 17, 27
_SINGLE_SEGMENT, _DECLINED_FLAGS = 0x20, 0x0F
_RAW, _REPEATED, _COMPRESSED, _WITH_LAST_TREE = range(4)
_TREE = zstd.ALPHABETS
"""This place among the tables' logs says whether there is a Huffman tree."""

# A warp's block memory, in int32s.
_WEIGHTS = 1 << MAX_BITS - 1
_WEIGHT_STATES = _WEIGHTS + BYTES // 4
_COUNTS = _WEIGHT_STATES + (1 << MAX_WEIGHT_LOG)
_STATES = _COUNTS + zstd.SYMBOLS
_LOGS = _STATES + zstd.ALPHABETS * MAX_STATES
assert _LOGS + _TREE < 2 * zstd.WARP_WORDS


class _Memory(NamedTuple):
    huffman: Huffman
    tables: Tables
    counts: fse.Counts


def unpack_zstd(block: Block, batch: Batch, count: int, alphabets: Pointer[int64]) -> None:
    own = pointer_to(advance(block_memory(block), (thread() >> WARP_BITS) * zstd.WARP_WORDS), int32)
    weights = pointer_to(advance(own, _WEIGHTS), uint8)
    memory = _Memory(
        Huffman(pointer_to(own, uint16), weights, advance(own, _WEIGHT_STATES)),
        Tables(alphabets, advance(own, _STATES), advance(own, _LOGS)),
        advance(own, _COUNTS),
    )
    number = next_page(batch, abi.UNPACK_TICKET)
    while number < count:
        page = page_at(batch, number)
        chunk = chunk_of(batch, page)
        at, end = page[abi.BODY] + page[abi.LEVELS_END], page[abi.BODY] + page[abi.BODY_BYTES]
        out, size = column_of(batch, chunk)[abi.RAW] + page[abi.RAW_OFFSET], page[abi.RAW_SIZE]
        if chunk[abi.CODEC] == abi.ZSTD:
            if not page[abi.IS_COMPRESSED]:
                copy_bytes(out, at, size)
            elif not _frames(at, end, Span(out, out + size), memory):
                report(batch, page[abi.CHUNK], int64(abi.UNSUPPORTED))
        number = next_page(batch, abi.UNPACK_TICKET)


@device
def _frames(at: int, end: int, out: Span, memory: _Memory) -> bool:
    made = out.start
    while at < end:
        at, stated = _frame_header(at, end)
        frame, recent, is_last = made, (int32(1), int32(4), int32(8)), False
        sync_warp()
        for kind in range(lane(), _TREE + 1, WARP):
            memory.tables.logs[kind] = NO_TABLE
        sync_warp()
        while not is_last:
            if at + 3 > end:
                return False
            header, at = word_at(at) & 0xFFFFFF, at + 3
            is_last, kind, size = header & 1 != 0, header >> 1 & 3, header >> 3
            after = at + select(kind == _REPEATED, 1, size)
            room = Span(made, min(out.end, made + _MAX_BLOCK_BYTES))
            if after > end or size > _MAX_BLOCK_BYTES:
                return False
            if kind == _COMPRESSED:
                made, recent = _block(at, after, room, frame, recent, memory)
            elif kind < _COMPRESSED and made + size <= room.end:
                _write_plain(kind, at, made, size)
                made += size
            else:
                return False
            if made == 0:
                return False
            at = after
        if stated not in (-1, made - frame):
            return False
    return made == out.end


@device
def _frame_header(at: int, end: int) -> tuple[int, int]:
    """The address after it, which is past `end` if it is declined, and the stated size or -1."""
    word = word_at(at)
    flags = word >> 32 & 255
    is_single = flags & _SINGLE_SEGMENT != 0
    width = select(flags >> 6 == 0, int64(is_single), int64(1) << (flags >> 6))
    at += select(is_single, 5, 6)
    stated = low_bits(word_at(min(at, end)), min(8 * width, 63)) + select(width == 2, 256, 0)
    is_declined = (word & 0xFFFFFFFF != _MAGIC) | (flags & _DECLINED_FLAGS != 0)
    is_declined |= (not is_single) & (10 + (word >> 43 & 31) > _MAX_WINDOW_LOG)
    return select(is_declined, end + 1, at + width), select(width == 0, -1, stated)


@device
def _write_plain(kind: int, at: int, out: int, size: int) -> None:
    if kind == _RAW:
        copy_bytes(out, at, size)
        return
    for place in range(lane(), size, WARP):
        pointer_to(out, uint8)[place] = uint8(byte_at(at))
    sync_warp()


@device
def _block(
    at: int, end: int, room: Span, frame: int, recent: Recent, memory: _Memory
) -> tuple[int, Recent]:
    """Gives the end of its output, or zero."""
    at, literals = _literals(at, end, room, memory)
    if at >= end:
        return int64(0), recent
    is_in_room, made, word = literals.end == room.end, room.start, word_at(at)
    count, at = word & 255, at + 1
    if count == 255:
        count, at = 0x7F00 + (word >> 8 & 0xFFFF), at + 2
    elif count >= 128:
        count, at = count - 128 << 8 | word >> 8 & 255, at + 1
    if count and at < end:
        at = read_tables(at, end, memory.tables, memory.counts) if lane() == 0 else at
        sync_warp()
        at = shuffle(at, 0)
    if select(count > 0, at >= end, at != end):
        return int64(0), recent
    if count:
        literals, made, recent = execute(
            Span(at, end), count, memory.tables, literals, room, frame, recent
        )
    left = literals.end - literals.start
    if made and not is_in_room:
        copy_bytes(made, literals.start, left)
    elif made and made != literals.start:
        own = select(lane() == 0, left, 0)
        copy_symbols(made, int64(0), own, running_total(own), literals.start, int64(-1))
    return select(made == 0, 0, made + left), recent


@device
def _literals(at: int, end: int, room: Span, memory: _Memory) -> tuple[int, Span]:
    """Gives the address after them, which is past `end` if they are damaged, and where they are.

    They are decoded to the end of the block's room, which the output reaches only as they run out.
    """
    word = word_at(at)
    kind, form = word & 3, word >> 2 & 3
    if kind < _COMPRESSED:
        header = select(form & 1 == 0, 1, 2 + (form >> 1))
        size = low_bits(word, 8 * header) >> select(header == 1, 3, 4)
        stored = select(kind == _RAW, size, 1)
    else:
        header = 2 + max(form, 1)
        bits = 4 * header - 2
        size, stored = low_bits(word >> 4, bits), low_bits(word >> 4 + bits, bits)
    at, after, literals = at + header, at + header + stored, Span(room.end - size, room.end)
    if after > end or literals.start < room.start:
        return end + 1, literals
    if kind == _RAW:
        return after, Span(at, after)
    if kind == _REPEATED:
        _write_plain(kind, at, literals.start, size)
        return after, literals
    if kind == _COMPRESSED and lane() == 0:
        at, memory.tables.logs[_TREE] = read_tree(at, after, memory.huffman, memory.counts), 0
    sync_warp()
    at, streams = shuffle(at, 0), select(form == 0, 1, 4)
    is_whole = at < after and memory.tables.logs[_TREE] != NO_TABLE
    is_whole = is_whole and decode_literals(
        at, after, streams, memory.huffman, literals.start, size
    )
    sync_warp()
    return select(is_whole, after, end + 1), literals
