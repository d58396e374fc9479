"""Stripping and splitting, without copying: the results are views of the input."""

from __future__ import annotations

from ..primitives import device, exported, int64, text
from .characters import skip_characters
from .matching import contains, find_end
from .text import byte_slice, bytes_of, length_of


@exported
def strip_chars(value: text, characters: text, from_start: bool, from_end: bool) -> text:
    start, end = int64(0), length_of(value)
    while from_start and start < end:
        after = skip_characters(value, start, 1)
        if not contains(characters, byte_slice(value, start, after)):
            break
        start = after
    while from_end and start < end:
        before = end - 1
        while before > start and bytes_of(value)[before] >> 6 == 2:
            before -= 1
        if not contains(characters, byte_slice(value, before, end)):
            break
        end = before
    return byte_slice(value, start, end)


@device
def next_field(value: text, separator: text, start: int) -> tuple[int, int]:
    """The end of the field at `start`, and the start of the next: past the end if there is none.

    An empty separator splits between characters.
    """
    if length_of(separator) == 0:
        end = skip_characters(value, start, 1)
        return end, end + int64(end == length_of(value))
    following = find_end(value, separator, start)
    if following > length_of(value):
        return length_of(value), length_of(value) + 1
    return following - length_of(separator), following


@exported
def count_matches(value: text, needle: text) -> int:
    """Count non-overlapping matches. An empty `needle` matches at every character boundary."""
    fields, start = 0, int64(0)
    while start <= length_of(value):
        fields, start = fields + 1, next_field(value, needle, start)[1]
    return fields + int64(length_of(value) > 0) if length_of(needle) == 0 else fields - 1
