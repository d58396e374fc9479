"""Zstd's Huffman-coded literals (RFC 8878, 4.2)."""

from __future__ import annotations

from typing import NamedTuple

from ..core.tiles import lane
from ..primitives import WARP, Pointer, ballot, device, int64, pointer_to, select, uint8, uint16
from . import fse
from .reading import byte_at, shifted_down, word_at

MAX_BITS, MAX_WEIGHT_LOG, BYTES = 11, 6, 256
_DIRECT_FROM, _JUMP_TABLE_BYTES = 128, 6
_CODES_A_WINDOW = 57 // MAX_BITS


class Huffman(NamedTuple):
    codes: Pointer[uint16]
    """For each value of the next `MAX_BITS` bits: a byte, and above it the length of its code."""
    weights: Pointer[uint8]
    states: fse.States


@device
def read_tree(at: int, end: int, huffman: Huffman, counts: fse.Counts) -> int:
    """By one lane. Gives the address after the tree, which is past `end` if it is damaged."""
    header, at = byte_at(at), at + 1
    count = header - _DIRECT_FROM + 1
    after = at + select(count > 0, count + 1 >> 1, header)
    if after > end:
        return after
    for symbol in range(count):
        huffman.weights[symbol] = byte_at(at + (symbol >> 1)) >> 4 * (~symbol & 1) & 15
    if count <= 0:
        count = _decode_weights(at, after, huffman, counts)
    return select(_build_codes(huffman, count), after, end + 1)


@device
def _decode_weights(at: int, end: int, huffman: Huffman, counts: fse.Counts) -> int:
    """Two states take turns until the stream runs out. Gives the count, or zero if damaged."""
    at, log = fse.read_counts(at, end, counts, int64(MAX_BITS + 1), int64(MAX_WEIGHT_LOG))
    position = fse.stream_bits(at, end)
    if position < 2 * log:
        return int64(0)
    fse.build_states(huffman.states, counts, log)
    state, window = fse.take(fse.window_at(at, position), log)
    other, position = fse.take(window, log)[0], position - 2 * log
    for count in range(BYTES - 2):
        entry = huffman.states[state]
        huffman.weights[count] = fse.symbol_of(entry)
        state, other = other, fse.next_state(entry, fse.window_at(at, position))[0]
        position -= fse.bits_after(entry)
        if position < 0:
            huffman.weights[count + 1] = fse.symbol_of(huffman.states[state])
            return count + 2
    return int64(0)


@device
def _build_codes(huffman: Huffman, count: int) -> bool:
    """The last symbol's weight is what makes the total a power of two."""
    total = int64(0)
    for symbol in range(count):
        total += int64(1) << huffman.weights[symbol] >> 1
    longest = fse.highest_bit(total) + 1
    left = (int64(1) << longest) - total
    if total == 0 or longest > MAX_BITS or left & left - 1 != 0:
        return False
    huffman.weights[count], filled = fse.highest_bit(left) + 1, int64(0)
    for weight in range(1, longest + 1):
        bits = longest + 1 - weight
        for symbol in range(count + 1):
            if huffman.weights[symbol] == weight:
                for _ in range(1 << MAX_BITS - bits):
                    huffman.codes[filled], filled = symbol | bits << 8, filled + 1
        if filled == 0:
            return False
    return True


@device
def decode_literals(at: int, end: int, streams: int, huffman: Huffman, out: int, size: int) -> bool:
    """By a whole warp, a lane to each of one stream or four."""
    share, lengths = (size + streams - 1) // streams, word_at(at)
    is_bad, at = (streams - 1) * share > size, at + select(streams > 1, _JUMP_TABLE_BYTES, 0)
    for stream in range(lane(), streams, WARP):
        start, is_last = at, stream == streams - 1
        for earlier in range(stream):
            start += lengths >> 16 * earlier & 0xFFFF
        stop = select(is_last, end, start + (lengths >> 16 * stream & 0xFFFF))
        count = select(is_last, size - stream * share, share)
        is_bad = is_bad or stop > end
        is_bad = is_bad or not _decode_stream(start, stop, huffman, out + stream * share, count)
    return ballot(is_bad) == 0


@device
def _decode_stream(at: int, end: int, huffman: Huffman, out: int, count: int) -> bool:
    position = fse.stream_bits(at, end)
    for first in range(0, count, _CODES_A_WINDOW):
        window = fse.window_at(at, position)
        for place in range(first, min(first + _CODES_A_WINDOW, count)):
            code = int64(huffman.codes[shifted_down(window, 64 - MAX_BITS)])
            pointer_to(out, uint8)[place] = uint8(code)
            window, position = window << (code >> 8), position - (code >> 8)
    return position == 0
