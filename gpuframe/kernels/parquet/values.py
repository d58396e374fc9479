"""Values of a fixed width: from a page's bytes to a column's storage, noting their extremes.

The functions that take a page are called by a whole warp, whose lanes take values in turn.
"""

from __future__ import annotations

from typing import NamedTuple

from planner.formats.abi import INT96, SIGNED, UNSIGNED

from ..core.packed import write
from ..core.tiles import lane
from ..primitives import WARP, device, int64, int128, pointer_to, select
from .reading import byte_at, shifted_down, word_at

LEAST, MOST = -(1 << 63), (1 << 63) - 1
_JULIAN_EPOCH, _DAY_NANOSECONDS = 2_440_588, 86_400 * 10**9

Extremes = tuple[int, int]
"""The least and the greatest of a lane's values. One that needs 128 bits counts as both ends."""
Value = tuple[int, int]
"""The low and the high word."""


class Physical(NamedTuple):
    kind: int
    width: int


class Out(NamedTuple):
    address: int
    bits: int
    stride: int


@device
def no_extremes() -> Extremes:
    return int64(MOST), int64(LEAST)


@device
def put(out: Out, index: int, value: Value, extremes: Extremes) -> Extremes:
    """A value that does not fit is cut. The host sees that from the extremes, and widens `out`."""
    low, high = value
    write(pointer_to(out.address + index * out.stride, int64), out.bits, int64(0), low, high)
    if high != low >> 63:
        return int64(LEAST), int64(MOST)
    return min(extremes[0], low), max(extremes[1], low)


@device
def extended(word: int, physical: Physical) -> Value:
    """A little-endian value from the low bytes of a word."""
    spare = 64 - 8 * physical.width
    low = select(
        physical.kind == SIGNED, word << spare >> spare, shifted_down(word << spare, spare)
    )
    return low, low >> 63


@device
def _byte_swapped(word: int) -> int:
    word = (word & 0x00FF00FF00FF00FF) << 8 | word >> 8 & 0x00FF00FF00FF00FF
    word = (word & 0x0000FFFF0000FFFF) << 16 | word >> 16 & 0x0000FFFF0000FFFF
    return word << 32 | word >> 32 & 0xFFFFFFFF


@device
def _from_words(first: int, last: int, physical: Physical) -> Value:
    """From a value's first eight bytes, and its last eight if it has more."""
    if physical.kind <= UNSIGNED:
        return extended(first, physical)
    if physical.kind == INT96:
        nanoseconds = int128(shifted_down(last, 32) - _JULIAN_EPOCH) * _DAY_NANOSECONDS + first
        return int64(nanoseconds), int64(nanoseconds >> 64)
    leading = _byte_swapped(first) >> (-8 * physical.width & 63)
    return (leading, leading >> 63) if physical.width <= 8 else (_byte_swapped(last), leading)


@device
def value_at(values: int, index: int, physical: Physical) -> Value:
    address, width = values + index * physical.width, physical.width
    return _from_words(word_at(address), word_at(address + width - 8) if width > 8 else 0, physical)


@device
def decode_plain(at: int, count: int, physical: Physical, out: Out) -> Extremes:
    extremes = no_extremes()
    for index in range(lane(), count, WARP):
        extremes = put(out, index, value_at(at, index, physical), extremes)
    return extremes


@device
def decode_bits(at: int, count: int, out: Out) -> Extremes:
    extremes = no_extremes()
    for index in range(lane(), count, WARP):
        extremes = put(
            out, index, (byte_at(at + (index >> 3)) >> (index & 7) & 1, int64(0)), extremes
        )
    return extremes


@device
def decode_streams(at: int, count: int, physical: Physical, out: Out) -> Extremes:
    """BYTE_STREAM_SPLIT: every value's first byte, then every value's second, and so on."""
    extremes = no_extremes()
    for index in range(lane(), count, WARP):
        first, last = int64(0), int64(0)
        for place in range(physical.width):
            byte = byte_at(at + place * count + index)
            first |= select(place < 8, byte << (8 * place & 63), 0)
            last = shifted_down(last, 8) | byte << 56
        extremes = put(out, index, _from_words(first, last, physical), extremes)
    return extremes
