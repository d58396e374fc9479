"""Upper and lower case, by a table that the planner makes from Unicode's.

The table has a pair of words for each character that changes, in order: its UTF-8 bytes read as a
big-endian number, and the bytes that replace it, the first one lowest.
"""

from __future__ import annotations

from .characters import skip_characters
from .membership import pair_up_to
from .primitives import Pointer, device, int64, select, text
from .text import bytes_of, length_of
from .writing import put_byte

_CAPITAL_SIGMA, _FINAL_SIGMA = 0xCEA3, 0x82CF


@device
def _character(value: text, start: int, end: int) -> int:
    key = int64(0)
    for offset in range(start, end):
        key = key << 8 | int64(bytes_of(value)[offset])
    return key


@device
def _replacement(table: Pointer[int64], entries: int, key: int) -> int:
    """Zero if the character has no entry."""
    found, replacement = pair_up_to(key, entries, table)
    return select(found == key, replacement, 0)


@device
def put_recased(
    out: int, offset: int, value: text, table: Pointer[int64], entries: int, lowers: bool
) -> int:
    """The table has every cased letter, so it also tells whether a sigma ends a word."""
    start, previous = int64(0), int64(0)
    while start < length_of(value):
        end = skip_characters(value, start, 1)
        key = _character(value, start, end)
        if key < 0x80:
            is_letter = 97 <= key | 32 <= 122
            offset = put_byte(
                out, offset, select(is_letter, select(lowers, key | 32, key & 95), key)
            )
        else:
            new = _replacement(table, entries, key)
            if lowers and key == _CAPITAL_SIGMA and _replacement(table, entries, previous) != 0:
                following = _character(value, end, skip_characters(value, end, 1))
                new = select(_replacement(table, entries, following) == 0, _FINAL_SIGMA, new)
            for index in range(start, select(new == 0, end, start)):
                offset = put_byte(out, offset, int64(bytes_of(value)[index]))
            while new != 0:
                offset, new = put_byte(out, offset, new & 0xFF), new >> 8
        start, previous = end, key
    return offset
