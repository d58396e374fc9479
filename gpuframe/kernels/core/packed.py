"""Reading and writing values whose width is known only at launch.

An `encoding` is a width in bits (1, 8, 16, 32, 64 or 128), negated for signed integers. One kernel
then serves every storage type; specialising would cost a second of compilation for each.

A read is branchless: `fetch` loads the aligned word around the value and `extract` shifts it out.
They are separate so that a thread can have several loads in flight before it uses any.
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
    """Whether a row is non-null. A column without nulls passes a null pointer as its bitmap."""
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
    """Store a value of 8 to 128 bits. Only a 128-bit value uses `high`."""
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
