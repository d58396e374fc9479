"""Counting and slicing the characters of UTF-8 text."""

from __future__ import annotations

from ..primitives import device, exported, int64, int128, popcount, uint64
from .text import LOWEST_BITS, byte_slice, bytes_of, length_of, word_at


@exported
def character_count(text: int128) -> int64:
    """The length in bytes less the continuation bytes (10xxxxxx), counted eight at a time."""
    count = length_of(text)
    for offset in range(0, length_of(text), 8):
        word = word_at(text, offset)
        count -= int64(popcount(int64(word >> 7 & ~word >> 6 & uint64(LOWEST_BITS))))
    return count


@device
def skip_characters(text: int128, offset: int, count: int) -> int64:
    """The offset that lies `count` characters further on, or the end of the text."""
    content, length = bytes_of(text), length_of(text)
    while count > 0 and offset < length:
        count, offset = count - 1, offset + 1
        while offset < length and content[offset] >> 6 == 2:
            offset += 1
    return offset


@exported
def substring(text: int128, first: int, count: int) -> int128:
    """A negative `first` counts from the end. Whatever falls outside the text is dropped."""
    if first < 0:
        first += character_count(text)
        count += min(first, 0)
    start = skip_characters(text, 0, first)
    if count >= length_of(text) - start:
        return byte_slice(text, start, length_of(text))
    return byte_slice(text, start, skip_characters(text, start, count))
