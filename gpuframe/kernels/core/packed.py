"""Reading and writing values whose width is known only at launch.

An `encoding` is a width in bits (1, 8, 16, 32, 64 or 128), negated for signed integers. One kernel
then serves every storage, where a kernel for each would cost a second of compilation apiece.

A read loads the aligned word around the value and picks the value out of it. That needs no
branch, and it comes in two halves so that a thread can start several loads before it uses any.
"""

from __future__ import annotations

from ..primitives import (
    Pointer,
    address_of,
    device,
    int8,
    int16,
    int32,
    int64,
    int128,
    load_if,
    pointer_to,
    select,
    uint64,
)
from .bitmap import is_set


@device
def is_present(validity: Pointer[int32], row: int) -> bool:
    """Whether a row is not null, by a bitmap that is absent when no row is."""
    return address_of(validity) == 0 or is_set(validity, row)


@device
def fetch(wanted: bool, words: Pointer[int64], encoding: int, index: int) -> int:
    """The word that holds a value, or its low half; zero if not `wanted`."""
    return load_if(wanted, words, (index * abs(encoding)) >> 6)


@device
def fetch_high(wanted: bool, words: Pointer[int64], index: int) -> int:
    """The high half of a 128-bit value."""
    return load_if(wanted, words, 2 * index + 1)


@device
def extract(word: int, encoding: int, index: int) -> int:
    """The value in a word from `fetch`, extended to 64 bits."""
    bits = min(abs(encoding), 64)
    at_top = word << (64 - bits - ((index * bits) & 63))
    return select(encoding < 0, at_top >> (64 - bits), int64(uint64(at_top) >> uint64(64 - bits)))


@device
def read(words: Pointer[int64], encoding: int, index: int) -> int:
    """A value, or the low half of one of 128 bits."""
    return extract(fetch(True, words, encoding, index), encoding, index)


@device
def write(words: Pointer[int64], bits: int, index: int, low: int, high: int) -> None:
    """Store a value of whole bytes. Only one of 128 bits uses `high`."""
    if bits == 64:
        words[index] = low
    elif bits == 32:
        pointer_to(words, int32)[index] = int32(low)
    elif bits == 16:
        pointer_to(words, int16)[index] = int16(low)
    elif bits == 8:
        pointer_to(words, int8)[index] = int8(low)
    else:
        pointer_to(words, int128)[index] = int128(high) << 64 | int128(uint64(low))
