"""A Zstd block's sequences, each a run of literals and then a match (RFC 8878, 3.1.1.3.2)."""

from __future__ import annotations

from typing import NamedTuple

from planner.formats import zstd

from ..core.tiles import lane
from ..primitives import (
    WARP,
    Pointer,
    advance,
    ballot,
    device,
    int32,
    int64,
    pointer_to,
    select,
    shuffle,
    uint32,
    uint64,
)
from . import fse
from .lz77 import copy_symbols, running_total
from .reading import byte_at

MAX_STATES, NO_TABLE = 1 << 9, -1
_PREDEFINED, _SINGLE, _DESCRIBED = range(3)
_REPEATS, _MAX_OFFSET = 3, 1 << 30

Recent = tuple[int, int, int]
"""The last three offsets, as int32s."""
_Each = tuple[int, int, int]
"""An int32 for each alphabet."""


class Tables(NamedTuple):
    """Each has a part for each of the three alphabets."""

    alphabets: Pointer[int64]
    states: fse.States
    logs: Pointer[int32]


class Span(NamedTuple):
    start: int
    end: int


@device
def read_tables(at: int, end: int, tables: Tables, counts: fse.Counts) -> int:
    """By one lane. Gives the address after them, which is past `end` if they are damaged."""
    modes = byte_at(at)
    at = select(modes & 3 == 0, at + 1, end + 1)
    for kind in range(zstd.ALPHABETS):
        if at > end:
            break
        mode, states = modes >> 6 - 2 * kind & 3, advance(tables.states, kind * MAX_STATES)
        alphabet, log = advance(tables.alphabets, kind * zstd.WORDS), int64(tables.logs[kind])
        if mode == _PREDEFINED:
            log = alphabet[zstd.DEFAULT_LOG]
            for symbol in range(zstd.SYMBOLS):
                counts[symbol] = alphabet[zstd.DEFAULT_COUNTS + symbol]
        elif mode == _DESCRIBED:
            at, log = fse.read_counts(at, end, counts, alphabet[zstd.SIZE], alphabet[zstd.MAX_LOG])
        elif mode == _SINGLE:
            states[0], log = byte_at(at), int64(0)
            at = select(states[0] < alphabet[zstd.SIZE], at + 1, end + 1)
        if at <= end and mode in (_PREDEFINED, _DESCRIBED):
            fse.build_states(states, counts, log)
        for state in range(1 << log if at <= end and log != NO_TABLE else 0):
            added_bits = alphabet[zstd.CODES + fse.symbol_of(states[state])] & 255
            states[state] |= added_bits << fse.ADDED_BITS_AT
        tables.logs[kind], at = log, select(log == NO_TABLE, end + 1, at)
    return at


@device
def execute(
    coded: Span, count: int, tables: Tables, literals: Span, out: Span, frame: int, recent: Recent
) -> tuple[Span, int, Recent]:
    """By a whole warp. Only the states and the recent offsets must be followed one by one, and
    each lane does the rest for one sequence.

    `frame` is the first byte that a match may reach. Gives the literals that are left, which will
    fit in `out`, and the end of the output, or zero if the block is damaged.
    """
    states, position = _first_states(coded, tables)
    literal, made, unused = literals.start, out.start, int32(0)
    for first in range(0, count, WARP):
        taken, entries, own_position = int32(min(WARP, count - first)), states, position
        for keeper in range(taken):
            found = _entries(tables, states)
            entries, own_position = select(
                lane() == keeper, (found, position), (entries, own_position)
            )
            states, position, unused = _next_states(found, coded.start, position)
        run = code = match = int32(0)
        if lane() < taken:
            run, code, match = _values(tables, entries, coded.start, own_position)
        offset = int32(0)
        for keeper in range(taken):
            recent = _with_offset(recent, shuffle(code, keeper))
            offset = select(lane() == keeper, recent[0], offset)
        literal_end, own_end = literal + running_total(run), made + running_total(run + match)
        is_bad = (offset <= 0) | (offset >= _MAX_OFFSET) | (offset > own_end - match - frame)
        is_bad |= (literal_end > literals.end) | (literals.end - literal_end > out.end - own_end)
        if ballot(is_bad & (lane() < taken)) != 0:
            return literals, int64(0), recent
        made = _copy(made, run, literal_end - run, match, offset)
        literal = shuffle(literal_end, WARP - 1)
    # The last sequence leads to no further states.
    return Span(literal, literals.end), select(position + unused == 0, made, 0), recent


@device
def _first_states(coded: Span, tables: Tables) -> tuple[_Each, int]:
    position, logs = fse.stream_bits(coded.start, coded.end), tables.logs
    run, window = fse.take(fse.window_at(coded.start, position), logs[zstd.RUN])
    offset, window = fse.take(window, logs[zstd.OFFSET])
    match, window = fse.take(window, logs[zstd.MATCH])
    position -= logs[zstd.RUN] + logs[zstd.OFFSET] + logs[zstd.MATCH]
    return (int32(run), int32(offset), int32(match)), int32(position)


@device
def _entries(tables: Tables, states: _Each) -> _Each:
    run, offset, match = states
    return (
        tables.states[zstd.RUN * MAX_STATES + run],
        tables.states[zstd.OFFSET * MAX_STATES + offset],
        tables.states[zstd.MATCH * MAX_STATES + match],
    )


@device
def _next_states(entries: _Each, stream: int, position: int) -> tuple[_Each, int, int]:
    """Also gives the new position, and the bits that the states took. A page's time is mostly
    this, so it is all in 32 bits, and may read the header before the stream in place of zeros."""
    runs, offsets, matches = entries
    total = int32(runs + offsets + matches)
    position = int32(position - (total >> fse.ADDED_BITS_AT & 63))
    words, bit = pointer_to(stream & -4, uint32), int32(max(position, int32(0)) + 8 * (stream & 3))
    pair = uint64(words[bit >> 5]) << uint64(32) | uint64(words[(bit >> 5) - 1])
    run, window = _next_state(runs, uint32(pair >> uint64(bit & 31)))
    match, window = _next_state(matches, window)
    offset, window = _next_state(offsets, window)
    used = int32(fse.bits_after(total))
    return (run, offset, match), int32(position - used), used


@device
def _next_state(entry: int, window: int) -> tuple[int, int]:
    shifted = uint64(window) << uint64(fse.bits_after(entry))
    return int32((entry >> fse.BASE_AT) + int32(shifted >> uint64(32))), uint32(shifted)


@device
def _values(tables: Tables, entries: _Each, stream: int, position: int) -> _Each:
    """The offset comes as its rank among the recent ones, or else as itself plus `_REPEATS`."""
    offset, position = _value(tables, zstd.OFFSET, entries[zstd.OFFSET], stream, position)
    match, position = _value(tables, zstd.MATCH, entries[zstd.MATCH], stream, position)
    run, position = _value(tables, zstd.RUN, entries[zstd.RUN], stream, position)
    # With no literals, the last offset would only have continued the last match.
    code = select(offset > _REPEATS, min(offset, _MAX_OFFSET + _REPEATS), offset - int64(run > 0))
    return int32(run), int32(code), int32(match)


@device
def _value(tables: Tables, kind: int, entry: int, stream: int, position: int) -> tuple[int, int]:
    code = tables.alphabets[kind * zstd.WORDS + zstd.CODES + fse.symbol_of(entry)]
    added = fse.take(fse.window_at(stream, position), code & 255)[0]
    return (code >> 8) + added, position - (code & 255)


@device
def _with_offset(recent: Recent, code: int) -> Recent:
    last, second, third = recent
    new = int32(select(code == _REPEATS, last - 1, code - _REPEATS))
    chosen = select(code < 2, select(code == 0, last, second), select(code == 2, third, new))
    return chosen, select(code == 0, second, last), select(code < 2, third, second)


@device
def _copy(out: int, run: int, literal: int, match: int, offset: int) -> int:
    """Writes the lanes' sequences, as two rounds of symbols. Gives the end of the output."""
    for half in range(2):
        index = half * WARP + lane()
        own = shuffle((run, literal, match, offset), index >> 1)
        length, back = select(index & 1 == 0, (own[0], int32(-1)), (own[2], own[3]))
        # No room to spare, since literals that are still to be copied may lie just ahead.
        out += copy_symbols(
            out, int64(0), int64(length), running_total(length), own[1], int64(back)
        )
    return out
