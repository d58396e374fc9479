"""A lock-free hash set with linear probing, which maps each key to a slot number.

A key is `width` non-zero int64 words, and a table is `capacity * width` words, zero at first.
A string takes two, its `text_tag` and its `text_address`. Bit `i` of the argument `addresses` says
that word `i` is the second of such a pair, and is compared by the bytes that it points to.

Each word of a slot is claimed by its own compare-and-swap, in order, and never changes. A thread
moves to the next word only if this one matches its key, so every slot ends up holding one complete
key, equal keys follow the same probe sequence, and no thread waits for another.
"""

from __future__ import annotations

from ..primitives import (
    Pointer,
    address_of,
    compare_and_swap,
    device,
    exported,
    fence,
    int64,
    int128,
    load_relaxed,
    pointer_to,
    select,
    text,
    uint8,
    uint64,
)
from ..string.text import bytes_of, length_of, text_at, text_equal, text_hash

MAX_PROBES = 128
"""A longer probe sequence means that the table must grow: at half load its chance is 1e-11."""

_LENGTH_BITS = 31
_LENGTH_MASK = (1 << _LENGTH_BITS) - 1
_SIGN = -(1 << 63)


@exported
def mix(word: int) -> int:
    """A bijective xorshift-multiply hash finaliser, with full avalanche."""
    bits = uint64(word)
    bits = (bits ^ bits >> uint64(32)) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> uint64(29)) * uint64(0xBF58476D1CE4E5B9)
    return int64(bits ^ bits >> uint64(32))


@exported
def text_tag(value: text, capacity: int) -> int:
    """A text's hash and its length, which must be under 2 GiB, in one word."""
    return text_hash(value, capacity) << _LENGTH_BITS | length_of(value) | _SIGN


@exported
def text_address(value: text) -> int:
    """One is added because the empty text may have the address zero."""
    return address_of(bytes_of(value)) + 1


@exported
def text_from_words(tag: int, address: int) -> text:
    """The empty text, for the words of an empty slot."""
    return text_at(pointer_to(select(address == 0, 0, address - 1), uint8), tag & _LENGTH_MASK)


@device
def _home_slot(capacity: int, key: Pointer[int64], width: int, addresses: int) -> int:
    # The capacity is the seed, so keys that collide in one table separate in a larger one.
    mixed = capacity
    for i in range(width):
        if addresses >> i & 1 == 0:
            mixed = mix(mixed + key[i])
    return int64(int128(uint64(mixed)) * int128(capacity) >> 64)


@device
def _matches(stored: int, key: Pointer[int64], i: int, addresses: int) -> bool:
    if stored == key[i]:
        return True
    if addresses >> i & 1 == 0:
        return False
    tag = key[max(i - 1, 0)]
    return text_equal(text_from_words(tag, stored), text_from_words(tag, key[i]))


@device
def _claim(table: Pointer[int64], index: int, word: int, is_new_text: bool) -> int:
    """Store `word` if the entry is empty. Returns the previous word, so zero means success."""
    # A stale zero from the cache is harmless: the swap returns the current word.
    stored = load_relaxed(table, index) if is_new_text else table[index]
    if stored == 0:
        if is_new_text:
            fence()
        stored = compare_and_swap(table, index, 0, word)
    if is_new_text:
        fence()
    return stored


@exported
def insert(
    table: Pointer[int64],
    capacity: int,
    key: Pointer[int64],
    width: int,
    addresses: int,
    new_texts: int,
) -> int:
    """The key's slot, claimed if the key is new, or -1 if the table is too full.

    `new_texts` marks those of `addresses` whose bytes this kernel wrote. They need memory fences,
    or another block could compare with bytes not yet visible to it, and insert a duplicate key.
    """
    slot = _home_slot(capacity, key, width, addresses)
    for _ in range(min(capacity, MAX_PROBES)):
        same = True
        for i in range(width):
            if same:
                stored = _claim(table, slot * width + i, key[i], new_texts >> i & 1 != 0)
                same = stored == 0 or _matches(stored, key, i, addresses)
        if same:
            return slot
        slot = select(slot + 1 == capacity, 0, slot + 1)
    return -1


@exported
def find(
    table: Pointer[int64], capacity: int, key: Pointer[int64], width: int, addresses: int
) -> int:
    """The key's slot, or -1. No inserts may run concurrently."""
    slot = _home_slot(capacity, key, width, addresses)
    for _ in range(min(capacity, MAX_PROBES)):
        first = table[slot * width]
        if first == 0:
            return -1
        same = first == key[0]
        for i in range(1, width):
            same = same and _matches(table[slot * width + i], key, i, addresses)
        if same:
            return slot
        slot = select(slot + 1 == capacity, 0, slot + 1)
    return -1
