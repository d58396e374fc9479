"""Case conversion, by a table that the planner builds from Unicode's.

The table has a sorted pair of words for each character that changes: its UTF-8 bytes as a
big-endian number, and the replacement's bytes as a little-endian one.

A second table serves Unicode's Final_Sigma rule. It has a pair for each run of characters that are
cased, case-ignorable or neither: the run's first character, and its class.
"""

from __future__ import annotations

from planner.physical.abi import CASE_IGNORABLE, CASED

from ..core.search import floor_entry
from ..primitives import Pointer, device, exported, int64, select, text
from .building import write_byte
from .characters import skip_characters
from .text import bytes_of, length_of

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
    found, replacement = floor_entry(key, entries, table)
    return select(found == key, replacement, 0)


@device
def _ends_word(value: text, start: int, end: int, classes: Pointer[int64], runs: int) -> bool:
    """Final_Sigma: a cased letter precedes and none follows, skipping case-ignorable ones."""
    before = after = int64(CASE_IGNORABLE)
    while before == CASE_IGNORABLE and start > 0:
        stop, start = start, start - 1
        while start > 0 and bytes_of(value)[start] >> 6 == 2:
            start -= 1
        before = floor_entry(_character(value, start, stop), runs, classes)[1]
    while after == CASE_IGNORABLE and end < length_of(value):
        first, end = end, skip_characters(value, end, 1)
        after = floor_entry(_character(value, first, end), runs, classes)[1]
    return before == CASED and after != CASED


@exported
def write_recased(
    out: int,
    offset: int,
    value: text,
    table: Pointer[int64],
    entries: int,
    classes: Pointer[int64],
    runs: int,
    lowers: bool,
) -> int:
    start = int64(0)
    while start < length_of(value):
        end = skip_characters(value, start, 1)
        key = _character(value, start, end)
        if key < 0x80:
            is_letter = 97 <= key | 32 <= 122
            offset = write_byte(
                out, offset, select(is_letter, select(lowers, key | 32, key & 95), key)
            )
        else:
            new = _replacement(table, entries, key)
            if lowers and key == _CAPITAL_SIGMA and _ends_word(value, start, end, classes, runs):
                new = int64(_FINAL_SIGMA)
            for index in range(start, select(new == 0, end, start)):
                offset = write_byte(out, offset, int64(bytes_of(value)[index]))
            while new != 0:
                offset, new = write_byte(out, offset, new & 0xFF), new >> 8
        start = end
    return offset
