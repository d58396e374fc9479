"""Finite State Entropy, as Zstd uses it (RFC 8878, 4.1), and its backward bit streams.

A position in a stream counts the bits that are left. One that is negative reads zeros.
"""

from __future__ import annotations

from planner.formats.zstd import SYMBOLS

from ..primitives import Pointer, device, int32, int64, leading_zeros, select, uint64
from .reading import byte_at, low_bits, shifted_down, word_at

States = Pointer[int32]
"""For each state: its symbol, the bits that lead on from it, the bits that its symbol adds, and the
state that the former add to. The counts of bits have room for the sum of three entries."""
ADDED_BITS_AT, BASE_AT = 13, 19
Counts = Pointer[int32]
"""How many states each symbol has. -1 is one state, for a symbol that is rarer than that."""


_LEAST_LOG = 5


@device
def highest_bit(value: int) -> int:
    return 63 - leading_zeros(int64(value))


@device
def stream_bits(at: int, end: int) -> int:
    """The first position, which is below the last set bit. Negative if there is none."""
    last = byte_at(end - 1) if at < end else int64(0)
    return select(last == 0, -1, 8 * (end - at - 1) + highest_bit(last))


@device
def window_at(stream: int, position: int) -> int:
    """The next 57 bits or more, at the top of a word."""
    byte = max((position + 7 >> 3) - 8, 0)
    return select(position > 0, word_at(stream + byte) << (8 * byte - position & 63), 0)


@device
def take(window: int, count: int) -> tuple[int, int]:
    """The top `count` bits, which may be none, and the window after them."""
    return int64(uint64(window) >> uint64(1) >> uint64(63 - count)), window << count


@device
def symbol_of(entry: int) -> int:
    return int64(entry & 255)


@device
def bits_after(entry: int) -> int:
    return int64(entry >> 8 & 31)


@device
def next_state(entry: int, window: int) -> tuple[int, int]:
    added, window = take(window, bits_after(entry))
    return (entry >> BASE_AT) + added, window


@device
def read_counts(at: int, end: int, counts: Counts, symbols: int, max_log: int) -> tuple[int, int]:
    """Gives the address after them, past `end` if they are damaged, and the table's log."""
    for symbol in range(SYMBOLS):
        counts[symbol] = 0
    log, position, symbol = (byte_at(at) & 15) + _LEAST_LOG, 8 * at + 4, int64(0)
    left, is_gap = int64(1) << log, False
    while left > 0 and symbol < symbols and position < 8 * end:
        bits = shifted_down(word_at(position >> 3), position & 7)
        if is_gap:
            symbol, position, is_gap = symbol + (bits & 3), position + 2, bits & 3 == 3
            continue
        # The smallest values take one bit fewer.
        width = highest_bit(left + 1)
        spare, value = (int64(2) << width) - left - 2, low_bits(bits, width)
        if value >= spare:
            value += select(bits >> width & 1 != 0, (int64(1) << width) - spare, 0)
            width += 1
        counts[symbol], left, is_gap = value - 1, left - abs(value - 1), value == 1
        symbol, position = symbol + 1, position + width
    return select((left == 0) & (log <= max_log), position + 7 >> 3, end + 1), log


@device
def build_states(states: States, counts: Counts, log: int) -> None:
    """It uses up `counts`, which must add up to the table's size."""
    size = int64(1) << log
    common, state = size, int64(0)
    for symbol in range(SYMBOLS):
        if counts[symbol] < 0:
            common -= 1
            states[common] = symbol
    for symbol in range(SYMBOLS):
        left = int64(counts[symbol])
        counts[symbol] = abs(left)
        while left > 0:
            if state < common:
                states[state], left = symbol, left - 1
            state = state + (size >> 1) + (size >> 3) + 3 & size - 1
    for state in range(size):
        symbol = states[state]
        rank = int64(counts[symbol])
        bits = log - highest_bit(rank)
        counts[symbol], states[state] = (
            rank + 1,
            symbol | bits << 8 | (rank << bits) - size << BASE_AT,
        )
