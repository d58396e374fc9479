"""String columns: Arrow's offsets and bytes to views and back, and dictionary encoding."""

from __future__ import annotations

from typing import NamedTuple

from ..core.grid import my_items
from ..core.packed import is_present, read
from ..join.hash_table import insert, text_address, text_tag
from ..primitives import (
    Block,
    Pointer,
    advance,
    atomic_add,
    compare_and_swap,
    int32,
    int64,
    registers,
    text,
    uint8,
)
from .text import bytes_of, length_of, text_at

MAX_KEY_BYTES = (1 << 31) - 1
SECOND_WORD_IS_AN_ADDRESS = 0b10


def make_views(
    block: Block,
    offsets: Pointer[int64],
    encoding: int,
    heap: Pointer[uint8],
    chunks: Pointer[int64],
    chunk_count: int,
    count: int,
    out: Pointer[text],
) -> None:
    """Turn the offsets of many chunks into views. Each chunk has one more offset than rows.

    `chunks` holds a pair for each: its first row, and the base of its offsets in `heap`.
    """
    for row in my_items(block, count):
        chunk, after = 0, chunk_count
        while after - chunk > 1:
            middle = (chunk + after) >> 1
            if chunks[2 * middle] <= row:
                chunk = middle
            else:
                after = middle
        start = read(offsets, encoding, row + chunk)
        length = read(offsets, encoding, row + chunk + 1) - start
        out[row] = text_at(advance(heap, chunks[2 * chunk + 1] + start), length)


def dictionary_encode(
    block: Block,
    texts: Pointer[text],
    validity: Pointer[int32],
    count: int,
    table: Pointer[int64],
    capacity: int,
    limit: int,
    found: Pointer[int64],
    distinct: Pointer[text],
    codes: Pointer[int32],
    slots: Pointer[int32],
) -> None:
    """Dictionary-encode: row `i` holds `distinct[codes[slots[i]] - 1]`.

    `found[0]` counts the distinct strings. Once it passes `limit` the results are invalid, and each
    thread stops at its next new string. `table`, `found` and `codes` start as zeros.
    """
    key = registers(2, int64)
    for row in my_items(block, count):
        if not is_present(validity, row):
            continue
        value = texts[row]
        slot = -1
        if length_of(value) <= MAX_KEY_BYTES:
            key[0], key[1] = text_tag(value, capacity), text_address(value)
            slot = insert(table, capacity, key, int64(2), SECOND_WORD_IS_AN_ADDRESS, int64(0))
        if slot < 0:
            atomic_add(found, 0, limit + 1)
            return
        slots[row] = int32(slot)
        # Only later launches read the code, so threads that lose the swap do not wait.
        if codes[slot] == 0 and compare_and_swap(codes, slot, 0, -1) == 0:
            code = atomic_add(found, 0, 1) + 1
            if code > limit:
                return
            codes[slot] = int32(code)
            distinct[code - 1] = value


class Segments(NamedTuple):
    """A string column in segments of `2**segment_bits` rows, and room for its Arrow offsets."""

    texts: Pointer[text]
    validity: Pointer[int32]
    rows: int
    segment_bits: int
    offsets: Pointer[int64]


def sum_lengths(block: Block, segments: Segments, totals: Pointer[int64]) -> None:
    """Prefix-sum the lengths within each segment into `offsets`, and store the segment totals."""
    texts, validity, count, segment_bits, offsets = segments
    for segment in my_items(block, ((count - 1) >> segment_bits) + 1):
        total = 0
        for row in range(segment << segment_bits, min((segment + 1) << segment_bits, count)):
            if is_present(validity, row):
                total += length_of(texts[row])
            offsets[row + 1] = total
        totals[segment] = total


def gather_bytes(
    block: Block, segments: Segments, starts: Pointer[int64], out: Pointer[uint8]
) -> None:
    """Add each segment's start to the offsets from `sum_lengths`, and copy the bytes."""
    texts, validity, count, segment_bits, offsets = segments
    for row in my_items(block, count):
        if row == 0:
            offsets[0] = 0
        end = offsets[row + 1] + starts[row >> segment_bits]
        offsets[row + 1] = end
        if is_present(validity, row):
            source, length = bytes_of(texts[row]), length_of(texts[row])
            for i in range(length):
                out[end - length + i] = source[i]
