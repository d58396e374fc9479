"""Substring search and LIKE."""

from __future__ import annotations

from planner.physical.abi import ANY_CHARACTER, ANY_RUN

from ..primitives import Pointer, device, exported, int64, int128, pointer_to, uint8, uint64
from .characters import skip_characters
from .text import LOWEST_BITS, byte_slice, bytes_of, first_set_byte, length_of, text_equal, word_at


@device
def _occurs_at(text: int128, needle: int128, offset: int) -> bool:
    stop = offset + length_of(needle)
    fits = offset >= 0 and stop <= length_of(text)
    return fits and text_equal(byte_slice(text, offset, stop), needle)


@exported
def starts_with(text: int128, prefix: int128) -> bool:
    return _occurs_at(text, prefix, 0)


@exported
def ends_with(text: int128, suffix: int128) -> bool:
    return _occurs_at(text, suffix, length_of(text) - length_of(suffix))


@device
def _in_every_byte(word: uint64) -> uint64:
    """Eight copies of the lowest byte."""
    return (word & uint64(0xFF)) * uint64(LOWEST_BITS)


@device
def _zero_bytes(word: uint64) -> uint64:
    """The SWAR zero-byte test: a bit per zero byte, with possible false positives above one."""
    return ((word - uint64(LOWEST_BITS)) & ~word) >> 7 & uint64(LOWEST_BITS)


@exported
def find_end(text: int128, needle: int128, start: int) -> int64:
    """The end of the first `needle` at or after `start`, or more than the length if there is none.

    SWAR search: each aligned word is loaded once, and its eight positions are filtered together on
    two bytes of `needle`. Only a position where both match is compared in full.
    """
    length, size = length_of(text), length_of(needle)
    if size == 0 or start + size > length:
        return start + size
    head, gap = word_at(needle, 0), 8 * min(size - 1, 7)
    near, far = _in_every_byte(head), _in_every_byte(head >> gap)
    first = start - ((int64(text) + start) & 7)
    words = pointer_to(int64(text) + first, uint64)
    word = words[0]
    for index in range(((length - size - first) >> 3) + 1):
        offset = first + 8 * index
        # Past the end any word will do: it only filters positions where `needle` cannot fit.
        following = words[index + int64(offset + 8 < length)]
        hits = _zero_bytes((word ^ near) | ((word >> gap | following << 8 << (56 - gap)) ^ far))
        while hits != uint64(0):
            position = offset + first_set_byte(hits)
            if position >= start and _occurs_at(text, needle, position):
                return position + size
            hits &= hits - uint64(1)
        word = following
    return length + 1


@exported
def contains(text: int128, needle: int128) -> bool:
    return find_end(text, needle, 0) <= length_of(text)


@exported
def like(text: int128, pattern: Pointer[uint8], size: int) -> bool:
    """Greedy matching that backtracks only to the latest `%`, so their number adds no cost."""
    content, length = bytes_of(text), length_of(text)
    offset, step, retry_offset, retry_step = 0, 0, 0, -1
    while offset < length:
        wanted = int64(pattern[step]) if step < size else -1
        if wanted == ANY_RUN:
            step += 1
            if step == size:
                return True
            retry_offset, retry_step = offset, step
        elif wanted == ANY_CHARACTER:
            offset, step = skip_characters(text, offset, 1), step + 1
        elif wanted == content[offset]:
            offset, step = offset + 1, step + 1
        elif retry_step < 0:
            return False
        else:
            retry_offset = skip_characters(text, retry_offset, 1)
            offset, step = retry_offset, retry_step
    while step < size and pattern[step] == ANY_RUN:
        step += 1
    return step == size
