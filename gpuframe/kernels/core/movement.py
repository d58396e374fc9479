"""The one kernel that narrows, widens, slices, gathers and concatenates columns."""

from __future__ import annotations

from ..primitives import (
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
    load_if,
    pointer_to,
    registers,
    select,
    thread,
    uint64,
)
from .bitmap import bit_of
from .packed import extract, fetch, fetch_high, write

IN_FLIGHT = 4
"""Independent loads per thread, issued together so that a gather's cache misses overlap."""

TILE = BLOCK * IN_FLIGHT
ALIGNMENT = max(TILE, 32)


@device
def _fetch_validity(wanted: bool, validity: Pointer[int32], index: int) -> int32:
    """The bitmap word with a row's bit: zero if not `wanted`, all ones if there is no bitmap."""
    word = load_if(wanted & (address_of(validity) != 0), validity, index >> 5)
    return select(wanted & (address_of(validity) == 0), int32(-1), word)


@device
def _append_bit(bitmap: Pointer[int32], first: int, position: int, live: bool, bit: bool) -> None:
    """Write a warp's bits by ballot. Positions are consecutive, from a multiple of `WARP`.

    Every lane must call this. Bits before `first` are kept. No other warp touches the same word, so
    it needs neither atomics nor a cleared bitmap.
    """
    votes = int32(ballot(bit) << (position & 31 & -WARP))
    if live and (position & (WARP - 1) == 0 or position == first):
        bitmap[position >> 5] = int32(bitmap[position >> 5] | votes) if position & 31 else votes


def move(
    block: Block,
    values: Pointer[int64],
    encoding: int,
    validity: Pointer[int32],
    rows: Pointer[int64],
    rows_encoding: int,
    rows_validity: Pointer[int32],
    start: int,
    count: int,
    out: Pointer[int64],
    out_bits: int,
    out_validity: Pointer[int32],
    first: int,
) -> None:
    """`out[first + i] = values[rows[start + i]]` for `i` below `count`. Null values become zero.

    Without `rows`, it is `values[start + i]`. Any bitmap may be absent, and so may `values` and
    `out` together. Launches that share a result must fill it from front to back.
    """
    words, highs = registers(IN_FLIGHT, int64), registers(IN_FLIGHT, int64)
    offsets, flags = registers(IN_FLIGHT, int32), registers(IN_FLIGHT, int32)
    has_rows, has_values = address_of(rows) != 0, address_of(values) != 0
    wide = abs(encoding) == 128

    # Threads map to output positions from an aligned origin, so each warp owns a bitmap word.
    origin, end = first & -ALIGNMENT, first + count
    share = (end - origin + block_count(block) - 1) // block_count(block)
    span = (share + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
    begin = origin + block_index(block) * span
    for tile in range(begin, min(begin + span, end), TILE):
        # Equal to `+`, which the compiler would strength-reduce to a dozen address registers.
        own_first = tile ^ thread()
        for k in range(IN_FLIGHT):
            i = own_first + k * BLOCK - first
            live = uint64(i) < uint64(count)
            words[k] = fetch(live & has_rows, rows, rows_encoding, start + i)
            flags[k] = _fetch_validity(live, rows_validity, start + i)
        for k in range(IN_FLIGHT):
            source = start + own_first + k * BLOCK - first
            wanted = bit_of(flags[k], source)
            source = select(has_rows, extract(words[k], rows_encoding, source), source)
            offsets[k] = int32(source & 63)
            words[k] = fetch(wanted & has_values, values, encoding, source)
            highs[k] = fetch_high(wanted & wide, values, source)
            flags[k] = _fetch_validity(wanted, validity, source)
        for k in range(IN_FLIGHT):
            position = own_first + k * BLOCK
            live = uint64(position - first) < uint64(count)
            valid = bit_of(flags[k], offsets[k])
            low = select(valid, extract(words[k], encoding, offsets[k]), 0)
            high = select(valid & wide, highs[k], select(encoding < 0, low >> 63, 0))
            if out_bits == 1:
                _append_bit(pointer_to(out, int32), first, position, live, low != 0)
            elif live & has_values:
                write(out, out_bits, position, low, high)
            if address_of(out_validity):
                _append_bit(out_validity, first, position, live, valid)
