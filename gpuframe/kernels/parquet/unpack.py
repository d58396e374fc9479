"""Verifying pages, and decompressing them into their columns' buffers."""

from __future__ import annotations

from planner.formats import abi

from ..primitives import Block, Pointer, device, select, uint32
from .batch import Batch, Record, chunk_of, column_of, next_page, page_at, report
from .checksum import crc32
from .lz77 import copy_bytes, unpack_lz4, unpack_snappy


def unpack_pages(block: Block, batch: Batch, count: int, tables: Pointer[uint32]) -> None:
    number = next_page(batch, abi.UNPACK_TICKET)
    while number < count:
        page = page_at(batch, number)
        report(batch, page[abi.CHUNK], _unpack(batch, page, tables))
        number = next_page(batch, abi.UNPACK_TICKET)


@device
def _unpack(batch: Batch, page: Record, tables: Pointer[uint32]) -> int:
    chunk = chunk_of(batch, page)
    column, body, checksum = column_of(batch, chunk), page[abi.BODY], page[abi.CHECKSUM]
    if checksum != abi.NO_CHECKSUM and crc32(body, page[abi.BODY_BYTES], tables) != checksum:
        return abi.BAD_CHECKSUM
    if column[abi.IS_UNPACKED]:
        return abi.NO_DEFECT
    at, end = body + page[abi.LEVELS_END], body + page[abi.BODY_BYTES]
    out, size = column[abi.RAW] + page[abi.RAW_OFFSET], page[abi.RAW_SIZE]
    if not page[abi.IS_COMPRESSED]:
        copy_bytes(out, at, size)
        return abi.NO_DEFECT
    if chunk[abi.CODEC] == abi.SNAPPY:
        is_whole = unpack_snappy(at, end, out, size)
    else:
        is_whole = unpack_lz4(at, end, out, size)
    return select(is_whole, abi.NO_DEFECT, abi.BAD_COMPRESSION)
