"""Verifying pages, and decompressing them into their columns' buffers."""

from __future__ import annotations

from planner.formats import abi

from ..primitives import Block, Pointer, device, int64, select, uint32
from .batch import Batch, Record, chunk_of, column_of, next_page, page_at, report
from .checksum import crc32
from .lz77 import copy_bytes, unpack_lz4, unpack_snappy
from .reading import varint

RESIDENT_BLOCKS = 4

_Task = tuple[int, int, int, int]
"""The start and the end of the input, and the place and the size of the output in its page."""


def unpack_pages(
    block: Block, batch: Batch, count: int, tables: Pointer[uint32], pieces: Pointer[int64]
) -> None:
    """The warps take the pages, and then the pieces of those that were split."""
    number = next_page(batch, abi.UNPACK_TICKET)
    while number < count + batch.header[abi.PIECE_COUNT]:
        piece = number - count
        page = page_at(batch, number if piece < 0 else pieces[2 * piece])
        is_split = page[abi.FIRST_PIECE] != abi.NOT_SPLIT
        if piece < 0 and not _matches_checksum(page, tables):
            report(batch, page[abi.CHUNK], int64(abi.BAD_CHECKSUM))
        elif is_split == (piece >= 0) and chunk_of(batch, page)[abi.CODEC] < abi.ZSTD:
            task = _piece(page, pieces, piece) if is_split else _whole(page)
            is_whole = _unpack(batch, page, task)
            report(batch, page[abi.CHUNK], select(is_whole, abi.NO_DEFECT, abi.BAD_COMPRESSION))
        number = next_page(batch, abi.UNPACK_TICKET)


@device
def _matches_checksum(page: Record, tables: Pointer[uint32]) -> bool:
    stated = page[abi.CHECKSUM]
    return (
        stated == abi.NO_CHECKSUM or crc32(page[abi.BODY], page[abi.BODY_BYTES], tables) == stated
    )


@device
def _whole(page: Record) -> _Task:
    body = page[abi.BODY]
    return body + page[abi.LEVELS_END], body + page[abi.BODY_BYTES], int64(0), page[abi.RAW_SIZE]


@device
def _piece(page: Record, pieces: Pointer[int64], piece: int) -> _Task:
    offset = (piece - page[abi.FIRST_PIECE]) * abi.PIECE_BYTES
    left = page[abi.RAW_SIZE] - offset
    end = pieces[2 * piece + 3] if left > abi.PIECE_BYTES else _whole(page)[1]
    return pieces[2 * piece + 1], end, offset, min(left, abi.PIECE_BYTES)


@device
def _unpack(batch: Batch, page: Record, task: _Task) -> bool:
    (at, end, offset, size), chunk = task, chunk_of(batch, page)
    out = column_of(batch, chunk)[abi.RAW] + page[abi.RAW_OFFSET] + offset
    if not page[abi.IS_COMPRESSED]:
        copy_bytes(out, at, size)
        return True
    if chunk[abi.CODEC] == abi.LZ4:
        return unpack_lz4(at, end, out, size)
    declared = size
    if page[abi.FIRST_PIECE] == abi.NOT_SPLIT:
        declared, at = varint(at, end)
    return declared == size and unpack_snappy(at, end, out, size)
