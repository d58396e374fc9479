"""String views (an address and a length in an int128), read eight bytes at a time.

Every aligned word that holds a byte of a string is readable, and no other word is touched, so an
empty string may have any address. The running kernel may have written the bytes, so `load_if` must
not read them.
"""

from __future__ import annotations

from ..primitives import (
    Pointer,
    address_of,
    device,
    exported,
    int64,
    int128,
    leading_zeros,
    pointer_to,
    select,
    uint8,
    uint64,
)

LOWEST_BITS = 0x0101010101010101
"""The lowest bit of each byte of a word."""

_ODD_MIXER = 0x2D358DCCAA6C78A5


@exported
def text_at(pointer: Pointer[uint8], length: int) -> int128:
    return int128(length) << 64 | int128(address_of(pointer))


@device
def bytes_of(text: int128) -> Pointer[uint8]:
    return pointer_to(int64(text), uint8)


@exported
def length_of(text: int128) -> int64:
    return int64(text >> 64)


@exported
def byte_slice(text: int128, start: int, stop: int) -> int128:
    """The bytes from `start` up to `stop`."""
    return int128(stop - start) << 64 | int128(int64(text) + start)


@device
def word_at(text: int128, offset: int) -> uint64:
    """An unaligned little-endian load of eight bytes, zero-padded. `offset` must be in range."""
    address, wanted = int64(text) + offset, min(length_of(text) - offset, 8)
    skipped = address & 7
    words = pointer_to(address - skipped, uint64)
    spill = words[int64(skipped + wanted > 8)]  # If unneeded, it is masked off below.
    word = words[0] >> (8 * skipped) | spill << 8 << (56 - 8 * skipped)
    return word << (64 - 8 * wanted) >> (64 - 8 * wanted)


@device
def first_set_byte(word: uint64) -> int64:
    """The position, 0 to 7, of the lowest byte that is not zero."""
    lowest_bit = word & (~word + uint64(1))
    return (63 - int64(leading_zeros(int64(lowest_bit)))) >> 3


@exported
def text_equal(left: int128, right: int128) -> bool:
    if length_of(left) != length_of(right):
        return False
    offset = 0
    while offset < length_of(left) and word_at(left, offset) == word_at(right, offset):
        offset += 8
    return offset >= length_of(left)


@exported
def text_compare(left: int128, right: int128) -> int64:
    """-1, 0 or 1 as `left` sorts before, with or after `right`, byte by byte."""
    for offset in range(0, min(length_of(left), length_of(right)), 8):
        ours, theirs = word_at(left, offset), word_at(right, offset)
        if ours != theirs:
            later_bits = 56 - 8 * first_set_byte(ours ^ theirs)
            return select(ours << later_bits < theirs << later_bits, int64(-1), int64(1))
    return int64(length_of(left) > length_of(right)) - int64(length_of(left) < length_of(right))


@device
def hash_step(state: uint64) -> uint64:
    """A bijective multiply-xorshift step, so strings that differ in one word never collide."""
    product = state * uint64(_ODD_MIXER)
    return product ^ product >> 32


@exported
def text_hash(text: int128, seed: int) -> int64:
    """Every bit depends on every byte. Strings that collide separate under another seed."""
    state = hash_step(hash_step(uint64(seed)) + uint64(length_of(text) + 1))
    for offset in range(0, length_of(text), 8):
        state = hash_step(state ^ word_at(text, offset))
    return int64(hash_step(hash_step(state)))
