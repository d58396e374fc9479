"""CRC-32 by a warp: each lane takes a slice, and their remainders are combined in GF(2)."""

from __future__ import annotations

from ..core.tiles import lane
from ..primitives import (
    WARP,
    WARP_BITS,
    Pointer,
    device,
    int64,
    select,
    shuffle,
    shuffle_up,
    uint32,
)
from .reading import byte_at, word_at

# Polynomials are reflected, so the highest of 32 bits is the constant term.
_POLYNOMIAL, _ONE, _X_TO_THE_8, _ALL = 0xEDB88320, 1 << 31, 1 << 23, 0xFFFFFFFF


@device
def crc32(start: int, size: int, tables: Pointer[uint32]) -> int:
    """Slicing by eight: `tables` has the remainder of each byte followed by 0 to 7 zeros."""
    share = size // (8 * WARP) * 8
    end = start + size - (WARP - 1 - lane()) * share
    at, state = select(lane() == 0, (start, int64(_ALL)), (end - share, int64(0)))
    while at + 8 <= end:
        word, state, at = word_at(at) ^ state, int64(0), at + 8
        for place in range(8):
            state ^= int64(tables[(7 - place) * 256 + (word >> 8 * place & 255)])
    for address in range(at, end):
        state = int64(tables[(state ^ byte_at(address)) & 255]) ^ state >> 8
    shift = _x_to_the_bytes(share) if WARP > 1 else int64(0)
    for step in range(WARP_BITS):
        state ^= _product(shuffle_up(state, 1 << step), shift)
        shift = _product(shift, shift)
    return shuffle(state, WARP - 1) ^ _ALL


@device
def _product(left: int, right: int) -> int:
    total = int64(0)
    for bit in range(32):
        total ^= select(left & _ONE >> bit != 0, right, 0)
        right = right >> 1 ^ select(right & 1 != 0, _POLYNOMIAL, 0)
    return total


@device
def _x_to_the_bytes(count: int) -> int:
    power, square = int64(_ONE), int64(_X_TO_THE_8)
    while count:
        if count & 1:
            power = _product(power, square)
        square, count = _product(square, square), count >> 1
    return power
