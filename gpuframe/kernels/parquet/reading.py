"""Reading bytes at any address. A caller checks the address, and the buffer's padding covers the
rest of a word."""

from __future__ import annotations

from ..primitives import WARP, device, int64, load_unaligned, pointer_to, uint8, uint64

_MAX_VARINT_BYTES = 10


@device
def byte_at(address: int) -> int:
    return int64(pointer_to(address, uint8)[0])


@device
def word_at(address: int) -> int:
    """Eight bytes, little-endian. A GPU loads only aligned words."""
    if WARP == 1:
        return load_unaligned(address)
    words, shift = pointer_to(address & -8, uint64), uint64(8 * (address & 7))
    return int64(words[0] >> shift | words[1] << uint64(1) << (uint64(63) - shift))


@device
def shifted_down(word: int, bits: int) -> int:
    """A logical shift, of fewer than 64 bits."""
    return int64(uint64(word) >> uint64(bits))


@device
def low_bits(word: int, count: int) -> int:
    """`count` is from 0 to 63."""
    return word & (int64(1) << count) - 1


@device
def varint(at: int, end: int) -> tuple[int, int]:
    """A ULEB128 number, and the address after it, which is past `end` if it is cut short."""
    value = int64(0)
    for place in range(min(_MAX_VARINT_BYTES, end - at)):
        byte = byte_at(at + place)
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, at + place + 1
    return int64(0), end + 1


@device
def zigzag(at: int, end: int) -> tuple[int, int]:
    value, after = varint(at, end)
    return shifted_down(value, 1) ^ -(value & 1), after
