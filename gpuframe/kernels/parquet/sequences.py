"""A Zstd block's sequences, each a run of literals and then a match (RFC 8878, 3.1.1.3.2)."""

from __future__ import annotations

from typing import NamedTuple

from planner.formats import zstd

from ..core.tiles import lane
from ..primitives import WARP, Pointer, advance, device, int32, int64, select
from . import fse
from .lz77 import copy_symbols, running_total
from .reading import byte_at

MAX_STATES, NO_TABLE = 1 << 9, -1
_PREDEFINED, _SINGLE, _DESCRIBED = range(3)
_REPEATS = 3

Recent = tuple[int, int, int]
"""The last three offsets."""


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
        tables.logs[kind], at = log, select(log == NO_TABLE, end + 1, at)
    return at


@device
def execute(
    coded: Span, count: int, tables: Tables, literals: Span, out: Span, frame: int, recent: Recent
) -> tuple[Span, int, Recent]:
    """By a whole warp, whose lanes decode together and each keep a symbol to copy.

    `frame` is the first byte that a match may reach. Gives the literals that are left, which will
    fit in `out`, and the end of the output, or zero if the block is damaged.
    """
    position, literal, made = fse.stream_bits(coded.start, coded.end), literals.start, out.start
    window, spare = fse.window_at(coded.start, position), out.end - made - (literals.end - literal)
    run_state, window = fse.take(window, tables.logs[zstd.RUN])
    offset_state, window = fse.take(window, tables.logs[zstd.OFFSET])
    match_state, window = fse.take(window, tables.logs[zstd.MATCH])
    position -= tables.logs[zstd.RUN] + tables.logs[zstd.OFFSET] + tables.logs[zstd.MATCH]
    match = int64(0)
    for first in range(0, 2 * count, WARP):
        own, start = (int64(0), int64(0), int64(0)), made
        for index in range(first, min(first + WARP, 2 * count)):
            symbol = match, int64(0), recent[0]
            if index & 1 == 0:
                runs = tables.states[zstd.RUN * MAX_STATES + run_state]
                offsets = tables.states[zstd.OFFSET * MAX_STATES + offset_state]
                matches = tables.states[zstd.MATCH * MAX_STATES + match_state]
                window = fse.window_at(coded.start, position)
                offset, window, position = _value(tables, zstd.OFFSET, offsets, window, position)
                match, window, position = _value(tables, zstd.MATCH, matches, window, position)
                window = fse.window_at(coded.start, position)
                run, window, position = _value(tables, zstd.RUN, runs, window, position)
                if index + 2 < 2 * count:
                    run_state, window = fse.next_state(runs, window)
                    match_state, window = fse.next_state(matches, window)
                    offset_state, window = fse.next_state(offsets, window)
                    position -= fse.bits_after(runs) + fse.bits_after(matches)
                    position -= fse.bits_after(offsets)
                symbol, recent = (run, literal, int64(-1)), _with_offset(recent, offset, run)
                literal, spare = literal + run, spare - match
                is_outside = (recent[0] <= 0) | (recent[0] > made + run - frame)
                if is_outside | (literal > literals.end) | (spare < 0):
                    return literals, int64(0), recent
            own, made = select(lane() == index - first, symbol, own), made + symbol[0]
        # No room to spare, since literals that are still to be copied may lie just ahead.
        copy_symbols(start, int64(0), own[0], running_total(own[0]), own[1], own[2])
    return Span(literal, literals.end), select(position == 0, made, 0), recent


@device
def _value(
    tables: Tables, kind: int, entry: int, window: int, position: int
) -> tuple[int, int, int]:
    code = tables.alphabets[kind * zstd.WORDS + zstd.CODES + fse.symbol_of(entry)]
    added, window = fse.take(window, code & 255)
    return (code >> 8) + added, window, position - (code & 255)


@device
def _with_offset(recent: Recent, value: int, run: int) -> Recent:
    """The smallest values repeat a recent offset. With no literals, each means the next one."""
    last, second, third = recent
    which = select(value > _REPEATS, _REPEATS + 1, value - 1 + int64(run == 0))
    older = select(which == 2, third, select(which == 3, last - 1, value - _REPEATS))
    return select(
        which == 0, recent, select(which == 1, (second, last, third), (older, last, second))
    )
