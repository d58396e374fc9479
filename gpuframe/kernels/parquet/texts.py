"""Byte arrays as views of their page, checked to be UTF-8. A whole warp makes these calls."""

from __future__ import annotations

from planner.formats.abi import SIGNED

from ..core.tiles import lane
from ..primitives import (
    WARP,
    Pointer,
    address_of,
    ballot,
    device,
    int32,
    int64,
    pointer_to,
    select,
    sync_warp,
    uint8,
)
from ..scan.lookback import warp_sum
from .chain import chain_divider
from .delta import decode_deltas, running_sum
from .reading import byte_at, low_bits, word_at
from .values import Out, Physical

Views = Pointer[int64]
"""An address and a length for each. Until a text is rebuilt, the length's high half is the number
of bytes that it shares with the one before, and the rest describes its suffix."""

_LENGTH_BYTES, _VIEW_BYTES = 4, 16
_SEARCHED_BYTES = 512
_LOW_HALF = 0xFFFFFFFF
_HIGHEST_BITS = ~0x7F7F7F7F7F7F7F7F


@device
def _likely_text(at: int, end: int) -> int:
    """A length ends in a zero byte, and a text seldom holds one."""
    stop = min(at + _SEARCHED_BYTES, end)
    while at < stop and not (byte_at(at + 3) == 0 and byte_at(at + 4) != 0):
        at += 1
    return at


@device
def _after_text(at: int) -> tuple[int, int]:
    return at + _LENGTH_BYTES + (word_at(at) & _LOW_HALF), int64(1)


_divide = chain_divider(_likely_text, _after_text)


@device
def view_plain(at: int, end: int, count: int, views: Views) -> bool:
    at, stop, index = _divide(at, end)
    is_bad = False
    while at < stop and index < count:
        start, at = at + _LENGTH_BYTES, _after_text(at)[0]
        views[2 * index], views[2 * index + 1] = start, at - start
        index, is_bad = index + 1, at > end
    return ballot(is_bad) == 0 and ballot(index >= count) != 0


@device
def decode_lengths(at: int, end: int, count: int, views: Views, half: int) -> int:
    """Into that half of each view's length. Gives the address after them, or zero if damaged."""
    out = Out(address_of(views) + 8 + _LENGTH_BYTES * half, int64(32), int64(_VIEW_BYTES))
    after, (least, _) = decode_deltas(at, end, count, Physical(int64(SIGNED), int64(4)), out)
    sync_warp()
    return select((ballot(least < 0) != 0) | (after > end), 0, after)


@device
def view_lengths(at: int, end: int, count: int, views: Views) -> bool:
    """DELTA_LENGTH_BYTE_ARRAY: all the lengths, and then all the bytes."""
    at = decode_lengths(at, end, count, views, int64(0))
    if at == 0:
        return False
    for first in range(0, count, WARP):
        index = first + lane()
        length = views[2 * index + 1] & _LOW_HALF if index < count else int64(0)
        own_end, at = running_sum(at, length)
        if index < count:
            views[2 * index] = own_end - length
    return at <= end


@device
def rebuilt_bytes(count: int, views: Views) -> int:
    """The texts' total length, or -1 if one shares more bytes than the one before it has."""
    total, is_bad = int64(0), False
    for index in range(lane(), count, WARP):
        before = _whole_length(views[2 * index - 1]) if index else int64(0)
        is_bad |= views[2 * index + 1] >> 32 > before
        total += _whole_length(views[2 * index + 1])
    return select(ballot(is_bad) != 0, -1, warp_sum(total))


@device
def _whole_length(lengths: int) -> int:
    return (lengths >> 32) + (lengths & _LOW_HALF)


@device
def rebuild(count: int, views: Views, out: int) -> None:
    """DELTA_BYTE_ARRAY: writes out each prefix and suffix, and points the views there."""
    before = out
    for index in range(count):
        suffix, lengths = views[2 * index], views[2 * index + 1]
        shared, length = lengths >> 32, _whole_length(lengths)
        for place in range(lane(), length, WARP):
            source = select(place < shared, before, suffix - shared) + place
            pointer_to(out, uint8)[place] = uint8(byte_at(source))
        sync_warp()
        if lane() == 0:
            views[2 * index], views[2 * index + 1] = out, length
        before, out = out, out + length


@device
def are_utf8(count: int, views: Views) -> bool:
    sync_warp()
    is_valid = True
    for index in range(lane(), count, WARP):
        is_valid &= _is_utf8(views[2 * index], views[2 * index] + views[2 * index + 1])
    return ballot(not is_valid) == 0


@device
def _is_utf8(at: int, end: int) -> bool:
    while at < end:
        word = word_at(at)
        word = select(end - at < 8, low_bits(word, 8 * (end - at & 7)), word)
        if word & _HIGHEST_BITS == 0:
            at += 8
            continue
        size = _character_bytes(int32(word))
        if size == 0:
            return False
        at += size
    return True


@device
def _character_bytes(word: int) -> int:
    """Zero for what is no character: also an overlong form, a surrogate or one past U+10FFFF."""
    lead, second = word & 255, word >> 8 & 255
    if lead < 0x80:
        return 1
    size = select(lead < 0xE0, 2, select(lead < 0xF0, 3, 4))
    lowest = select(lead == 0xE0, 0xA0, select(lead == 0xF0, 0x90, 0x80))
    highest = select(lead == 0xED, 0x9F, select(lead == 0xF4, 0x8F, 0xBF))
    continues = low_bits((word ^ 0x80808000) & 0xC0C0C000, 8 * size) == 0
    return select(continues & (0xC2 <= lead <= 0xF4) & (lowest <= second <= highest), size, 0)
