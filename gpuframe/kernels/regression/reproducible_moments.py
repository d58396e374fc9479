"""Deterministic summation of least-squares moments, with no atomics.

Each thread has partial sums of its own, over rows that do not depend on the size of the launch, and
a second kernel adds those up from first to last.
"""

from __future__ import annotations

from typing import NamedTuple

from planner.regression.abi import DROPPED

from ..core.grid import my_items
from ..core.tiles import tile_count
from ..numeric.double_double import Pair, exact_sum, pair_at, plus, set_pair
from ..primitives import (
    BLOCK,
    Block,
    advance,
    block_count,
    block_index,
    block_memory,
    device,
    exported,
    float64,
    int64,
    pointer_to,
    select,
    store_relaxed,
    sync,
    thread,
)
from .groups import Groups, Rows, bounds, equations_at, group_at, stage, start_of, sum_products
from .moments import flush_patches
from .normal_equations import Equations, Reals, Words, moments_of, triangle, variables_of


class Chunks(NamedTuple):
    """Rows in chunks of `length`. A chunk's head is its sum for what started before it."""

    length: int
    number: int
    heads: Reals


@exported
def my_stripes(block: Block, rows: int, rows_each: int, stripes: int) -> range:
    """Stripe `s` is the tiles `s`, `s + stripes`, and so on. It has its own partial equations."""
    return range(block_index(block), min(tile_count(rows, rows_each), stripes), block_count(block))


@exported
def tiles_of_stripe(stripe: int, rows: int, rows_each: int, stripes: int) -> range:
    return range(stripe, tile_count(rows, rows_each), stripes)


@exported
def flush_teams(equations: Equations, size: int, teams: int, jobs: int, sums: Reals) -> None:
    """One team at a time, so that their order is fixed. Called by the whole block."""
    for team in range(teams):
        if thread() // (jobs // teams) == team:
            flush_patches(equations, size, jobs, sums)
        sync()


@device
def _added(total: Pair, pairs: Reals, first: int, end: int, step: int) -> Pair:
    """Like `add_atomically`, this leaves the sum for its reader to normalise."""
    high, low = total
    for index in range(first, end, step):
        part = pair_at(advance(pairs, index), 0)
        high, error = exact_sum(high, part[0])
        low += error + part[1]
    return high, low


def add_stripes(
    block: Block, equations: Words, equation_words: int, size: int, stripes: Words, count: int
) -> None:
    """A thread sums one moment of the whole frame. The first stripe counts all dropped rows."""
    parts, end = moments_of(stripes, size), count * equation_words
    for moment in my_items(block, triangle(size)):
        total = _added((0.0, 0.0), parts, 2 * moment, end, equation_words)
        set_pair(moments_of(equations, size), moment, total)
        if moment == 0:
            equations[DROPPED] += stripes[DROPPED]


def sum_chunks(
    block: Block,
    table: Words,
    groups: Groups,
    rows: Rows,
    chunks: Chunks,
    parts: int,
    part_rows: int,
) -> None:
    """In place of `groups.sum_moments`, with `order` cut into chunks.

    A block takes `parts` chunks at a time, and stages `part_rows` rows of each. A job is one moment
    of one chunk. It adds to a group's equations if the group starts in the chunk, and otherwise to
    the chunk's head.
    """
    size, length = groups.size, chunks.length
    cells, stride, moments = block_memory(block), 2 * size + 1, triangle(size)
    reals, is_extreme = pointer_to(cells, float64), False
    start, end = bounds(groups)
    for first in range(block_index(block) * parts, chunks.number, block_count(block) * parts):
        group = groups.first
        for offset in range(0, min(length, end - start - first * length), part_rows):
            for row in range(thread(), parts * part_rows, BLOCK):
                place = start + (first + row // part_rows) * length + offset + row % part_rows
                if place < end:
                    # A thread's places rise only while it keeps to one chunk.
                    near = select(start_of(groups, group) <= place, group, groups.first)
                    group = group_at(groups, near, place)
                    equations = equations_at(table, groups, group)
                    pairs = advance(reals, row * stride)
                    is_extreme |= stage(pairs, equations, size, rows, rows.order[place])
                    cells[row * stride + 2 * size] = group
            sync()
            for job in range(thread(), moments * parts, BLOCK):
                part, moment = job // moments, job % moments
                a, b = variables_of(moment)
                left, right = advance(reals, 2 * a), advance(reals, 2 * b)
                opening, at = start + (first + part) * length, int64(part * part_rows)
                shift = opening + offset - at  # From a staged row to its place.
                part_end = min(at + part_rows, end - shift)
                while at < part_end:
                    owner = cells[at * stride + 2 * size]
                    run_end = min(groups.ends[owner] - shift, part_end)
                    sums = moments_of(equations_at(table, groups, owner), size)
                    if start_of(groups, owner) < opening:
                        sums = advance(chunks.heads, 2 * moments * (first + part))
                    total = sum_products(left, right, stride, at, run_end)
                    set_pair(sums, moment, plus(pair_at(sums, moment), total))
                    at = run_end
            sync()
    if is_extreme:
        store_relaxed(equations_at(table, groups, groups.end), 0, 1)


@device
def later_chunks(groups: Groups, group: int, length: int) -> tuple[int, int]:
    """The range of chunks that start inside the group, after its first row."""
    start, end = start_of(groups, groups.first), groups.ends[group]
    return (start_of(groups, group) - start) // length + 1, (end - start - 1) // length + 1


def add_heads(block: Block, table: Words, groups: Groups, chunks: Chunks) -> None:
    """A thread completes one moment of one group."""
    moments = triangle(groups.size)
    for item in my_items(block, (groups.end - groups.first) * moments):
        group, moment = groups.first + item // moments, item % moments
        first, end = later_chunks(groups, group, chunks.length)
        if first < end:
            sums, step = moments_of(equations_at(table, groups, group), groups.size), 2 * moments
            own = advance(chunks.heads, 2 * moment)
            total = _added(pair_at(sums, moment), own, first * step, end * step, step)
            set_pair(sums, moment, total)
