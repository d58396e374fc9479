"""Snappy and LZ4, a warp to a stream. Every lane makes these calls, with the same arguments.

Both formats are symbols that copy a literal from the input, or a match from earlier output. Symbols
are a few bytes long, so a warp that copied one at a time would mostly wait for memory. Instead each
lane holds a symbol, and then each lane finds one byte of the output of them all.
"""

from __future__ import annotations

from ..core.tiles import lane
from ..primitives import (
    WARP,
    WARP_BITS,
    ballot,
    device,
    int32,
    int64,
    leading_zeros,
    load_unaligned,
    pointer_to,
    registers,
    select,
    shuffle,
    shuffle_up,
    store_unaligned,
    sync_warp,
    uint8,
)
from .reading import byte_at, low_bits, word_at

_LONG = 64
"""A longer literal is copied a word to a lane."""
_IN_FLIGHT = 4
_SLACK = 16


@device
def copy_bytes(out: int, source: int, count: int) -> None:
    head = min(-out & 7, count)
    words, tail = (count - head) >> 3, count - (count - head & 7)
    for place in range(lane(), head, WARP):
        pointer_to(out, uint8)[place] = uint8(byte_at(source + place))
    loaded = registers(_IN_FLIGHT, int64)
    for first in range(lane(), words, _IN_FLIGHT * WARP):
        for k in range(_IN_FLIGHT):
            loaded[k] = word_at(source + head + 8 * min(first + k * WARP, words - 1))
        for k in range(_IN_FLIGHT):
            if first + k * WARP < words:
                pointer_to(out + head, int64)[first + k * WARP] = loaded[k]
    for place in range(tail + lane(), count, WARP):
        pointer_to(out, uint8)[place] = uint8(byte_at(source + place))
    sync_warp()


@device
def unpack_snappy(at: int, end: int, out: int, size: int) -> bool:
    """`at` is a symbol, not the stream's length. Each lane parses the symbol that would start at
    its byte, and those that do are then found by pointer jumping from the first."""
    made = int64(0)
    while at < end:
        own = at + lane()
        header, length, back = snappy_symbol(word_at(min(own, end)))
        after = own + header + select(back < 0, length, 0)
        starts = _chain(int32(min(after - at, WARP)))
        is_symbol = (starts >> lane() & 1 != 0) & (own < end)
        is_long = is_symbol & (length > _LONG)  # Only the last symbol can be.
        short = select(is_symbol & (not is_long), length, 0)
        ends = running_total(short)
        is_bad = (
            (after > end)
            | (back == 0)
            | (back > made + ends - short)
            | (made + ends - short + length > size)
        )
        if ballot(is_symbol & is_bad) != 0:
            return False
        made += copy_symbols(out + made, size - made, short, ends, own + header, back)
        last = 63 - leading_zeros(int64(ballot(is_symbol)))
        at, long = shuffle((after, select(is_long, length, 0)), last)
        if long:
            copy_bytes(out + made, at - long, long)
            made += long
    return at == end and made == size


@device
def snappy_symbol(word: int) -> tuple[int, int, int]:
    """The bytes before any literal, the length, and how far back a match is, or -1.

    The lanes hold symbols of every kind, so it has no branch.
    """
    kind, rest = word & 3, word >> 2 & 63
    extra = select(kind == 0, max(rest - 59, 0), 1 << kind >> 1)
    operand = low_bits(word >> 8, 8 * extra)
    literal = 1 + select(extra > 0, operand, rest), int64(-1)
    match = select(kind == 1, (4 + (rest & 7), rest >> 3 << 8 | operand), (1 + rest, operand))
    length, back = select(kind == 0, literal, match)
    return 1 + extra, length, back


@device
def _chain(following: int) -> int:
    """The lanes that are reached from the first, where each names a lane two or more above it."""
    reached = int32(1 << lane())
    for _ in range(WARP_BITS - 1):
        further, beyond = shuffle((reached, following), following & WARP - 1)
        if following < WARP:
            reached, following = int32(reached | further), beyond
    return shuffle(reached, 0)


@device
def unpack_lz4(at: int, end: int, out: int, size: int) -> bool:
    """A symbol's place depends on all before it, so the lanes parse together and each keeps one."""
    made, literal, token = int64(0), True, int64(0)
    while at < end:
        own, queued, long = (int64(0), int64(0), int64(0)), int64(0), int64(0)
        for keeper in range(WARP):
            if literal:
                token = byte_at(at)
                length, source = _lz4_length(token >> 4, at + 1, end)
                back, at = int64(-1), source + length
            else:
                back, source = word_at(at) & 0xFFFF, int64(0)
                length, at = _lz4_length(token & 15, at + 2, end)
                length += 4
            if at > end or back == 0 or back > made + queued or length > size - made - queued:
                return False
            long, literal = select(literal & (length > _LONG), length, 0), not literal
            own = select(lane() == keeper, (length - long, source, back), own)
            queued += length - long
            if long or at == end:
                break
        made += copy_symbols(out + made, size - made, own[0], running_total(own[0]), own[1], own[2])
        if long:
            copy_bytes(out + made, at - long, long)
            made += long
    return made == size and not literal


@device
def _lz4_length(nibble: int, at: int, end: int) -> tuple[int, int]:
    length, continues = nibble, nibble == 15
    while continues and at < end:
        byte, at = byte_at(at), at + 1
        length, continues = length + byte, byte == 255
    return length, select(continues, end + 1, at)


@device
def running_total(length: int) -> int:
    total = int32(length)
    for step in range(WARP_BITS):
        lower = shuffle_up(total, 1 << step)
        total = int32(total + select(lane() >= 1 << step, lower, 0))
    return total


@device
def copy_symbols(out: int, room: int, length: int, ends: int, literal: int, back: int) -> int:
    """Writes the lanes' symbols in order, and gives their length. `ends` is its running total."""
    if WARP == 1:
        _copy_alone(out, room, length, select(back < 0, literal, out - back))
        return int64(length)
    total = int64(shuffle(ends, WARP - 1))
    origin = select(back < 0, literal - (ends - length), out - back)
    for first in range(0, total, WARP):
        place, owner = int32(first + lane()), int32(0)
        for step in range(WARP_BITS):
            span = WARP >> 1 + step
            owner = int32(owner + select(shuffle(ends, owner + span - 1) <= place, span, 0))
        source = shuffle(origin, owner) + place
        # A match may read what this round writes. Its byte then comes from a lower lane.
        lower = source - (out + first)
        is_pending = (place < total) & (lower >= 0) & (lower < lane())
        byte = int32(byte_at(source) if (place < total) & (not is_pending) else 0)
        holder = int32(select(is_pending, lower, lane()))
        for _ in range(WARP_BITS):
            further = shuffle(holder, holder)
            if ballot(further != holder) == 0:
                break
            holder = further
        byte = shuffle(byte, holder)
        if place < total:
            pointer_to(out, uint8)[place] = uint8(byte)
        sync_warp()
    return total


@device
def _copy_alone(out: int, room: int, length: int, source: int) -> None:
    """For a warp of one lane. It copies whole words, past the symbol's end, where that is safe."""
    if length + _SLACK <= room and not 0 < out - source < 8:
        store_unaligned(out, load_unaligned(source))
        store_unaligned(out + 8, load_unaligned(source + 8))
        place = _SLACK
        while place < length:
            store_unaligned(out + place, load_unaligned(source + place))
            place += 8
    else:
        for place in range(length):
            pointer_to(out, uint8)[place] = uint8(byte_at(source + place))
