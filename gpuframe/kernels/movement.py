"""The one kernel that narrows, widens, slices, gathers and concatenates columns."""

from __future__ import annotations

from .packed import extract, fetch, fetch_high, write
from .primitives import (
    BLOCK,
    WARP,
    Block,
    Pointer,
    address_of,
    ballot,
    block_count,
    block_index,
    device,
    int32,
    int64,
    pointer_to,
    registers,
    select,
    thread,
)

IN_FLIGHT = 4
"""Rows that a thread loads before it uses any, so that a gather's cache misses overlap."""

TILE = BLOCK * IN_FLIGHT
STRETCH_UNIT = max(TILE, 32)


@device
def _fetch_validity(wanted: bool, validity: Pointer[int64], index: int) -> int:
    """Like `fetch`, for a bitmap that is absent when every row is valid."""
    return fetch(wanted, validity, 1, index) if address_of(validity) else -int64(wanted)


@device
def _append_bit(bitmap: Pointer[int64], first: int, end: int, position: int, bit: bool) -> None:
    """Every lane calls this, with consecutive positions from a multiple of `WARP`.

    The rows from `first` to `end` are being written, and the bits before `first` are kept. No
    other warp touches the same 32 bits, so this needs neither atomics nor a cleared bitmap.
    """
    votes = int64(ballot(bit))
    if position & (WARP - 1) == 0 and position < end:
        words = pointer_to(bitmap, int32)
        earlier = int64(words[position >> 5]) if position & 31 or position < first else 0
        words[position >> 5] = int32(earlier | votes << (position & 31))


def move(
    block: Block,
    values: Pointer[int64],
    encoding: int,
    validity: Pointer[int64],
    rows: Pointer[int64],
    rows_encoding: int,
    rows_validity: Pointer[int64],
    start: int,
    count: int,
    out: Pointer[int64],
    out_bits: int,
    out_validity: Pointer[int64],
    first: int,
) -> None:
    """`out[first + i] = values[rows[start + i]]` for `i` below `count`. Null slots become zero.

    Without `rows`, it is `values[start + i]`. Any bitmap may be absent. Launches that share a
    result must fill it from front to back.
    """
    sources = registers(IN_FLIGHT, int64)
    lows = registers(IN_FLIGHT, int64)
    highs = registers(IN_FLIGHT, int64)
    flags = registers(IN_FLIGHT, int64)

    # Threads follow the result's positions, from a multiple of 32, so that a warp fills one word.
    origin, end = first & ~31, first + count
    share = (end - origin + block_count(block) - 1) // block_count(block)
    stretch = (share + STRETCH_UNIT - 1) // STRETCH_UNIT * STRETCH_UNIT
    begin = origin + block_index(block) * stretch
    for tile in range(begin, min(begin + stretch, end), TILE):
        mine = tile + thread()
        for k in range(IN_FLIGHT):
            position = mine + k * BLOCK
            live = (position >= first) & (position < end)
            sources[k] = position - first + start
            lows[k] = fetch(live & (address_of(rows) != 0), rows, rows_encoding, sources[k])
            flags[k] = _fetch_validity(live, rows_validity, sources[k])
        for k in range(IN_FLIGHT):
            wanted = flags[k] >> (sources[k] & 63) & 1 != 0
            if address_of(rows):
                sources[k] = extract(lows[k], rows_encoding, sources[k])
            lows[k] = fetch(wanted, values, encoding, sources[k])
            highs[k] = fetch_high(wanted & (abs(encoding) == 128), values, sources[k])
            flags[k] = _fetch_validity(wanted, validity, sources[k])
        for k in range(IN_FLIGHT):
            position = mine + k * BLOCK
            valid = flags[k] >> (sources[k] & 63) & 1 != 0
            low = select(valid, extract(lows[k], encoding, sources[k]), 0)
            sign = select(encoding < 0, low >> 63, 0)
            high = select(valid & (abs(encoding) == 128), highs[k], sign)
            if out_bits == 1:
                _append_bit(out, first, end, position, low != 0)
            elif (position >= first) & (position < end):
                write(out, out_bits, position, low, high)
            if address_of(out_validity):
                _append_bit(out_validity, first, end, position, valid)
