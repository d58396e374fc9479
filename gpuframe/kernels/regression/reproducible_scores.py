"""The score sums of `robust.py`, added in a deterministic order.

A thread takes a chunk of `length` rows. The chunk where a cluster or a group starts owns it, and
each later chunk leaves its partial sum, a head, for the owner to add.
"""

from __future__ import annotations

from ..core.grid import my_items
from ..numeric.double_double import pair_at, plus, set_pair
from ..primitives import Block, address_of, advance, device, float64, int64, registers
from .groups import Groups, Rows, bounds, group_at, start_of
from .normal_equations import Reals
from .reproducible_moments import Chunks, later_chunks
from .robust import MAX_VARIABLES, MAX_WORDS, add_influence, add_score, clear, cluster_at, matrix_of


@device
def _continues(groups: Groups, rows: Rows, group: int, place: int) -> bool:
    """Whether the place is in the group, and in the same cluster as the place before it."""
    if address_of(rows.clusters) == 0 or not start_of(groups, group) < place < groups.ends[group]:
        return False
    return cluster_at(rows, place) == cluster_at(rows, place - 1)


@device
def _chunks_of_cluster(rows: Rows, end: int, last: int, length: int) -> int:
    """How many more chunks the cluster at a chunk's `last` place reaches, before `end`."""
    cluster, low, high = cluster_at(rows, last), int64(0), (end - last - 2) // length + 1
    while low < high:
        middle = (low + high) >> 1
        if cluster_at(rows, last + 1 + middle * length) == cluster:
            low = middle + 1
        else:
            high = middle
    return low


@device
def _add_heads(score: Reals, size: int, heads: Reals, count: int) -> None:
    for term in range(size - 1):
        total = pair_at(score, term)
        for head in range(count):
            total = plus(total, pair_at(heads, head * size + term))
        set_pair(score, term, total)


def sum_head_scores(
    block: Block, matrices: Reals, groups: Groups, rows: Rows, chunks: Chunks
) -> None:
    """For each chunk, the score of its first rows, if their cluster starts before it."""
    size, length = groups.size, chunks.length
    score, start = registers(MAX_WORDS, float64), start_of(groups, groups.first)
    for chunk in my_items(block, chunks.number):
        first = start + chunk * length
        group = group_at(groups, groups.first, first)
        matrix = matrix_of(matrices, size, group - groups.first)
        clear(score, 2 * size)
        for place in range(first, first + length):
            if not _continues(groups, rows, group, place):
                break
            add_score(score, matrix, rows, rows.order[place], groups.intercepts)
        for term in range(size):
            set_pair(chunks.heads, chunk * size + term, pair_at(score, term))


def sum_chunk_scores(
    block: Block,
    matrices: Reals,
    groups: Groups,
    rows: Rows,
    chunks: Chunks,
    score_sums: Reals,
    head_sums: Reals,
) -> None:
    size, length = groups.size, chunks.length
    score, own = registers(MAX_WORDS, float64), registers(MAX_VARIABLES, float64)
    clear(score, 2 * size)
    clear(own, size)
    (start, end), group = bounds(groups), groups.first
    for chunk in my_items(block, chunks.number):
        first = start + chunk * length
        last = min(first + length, end) - 1
        group = group_at(groups, group, first)
        is_head = _continues(groups, rows, group, first)
        for place in range(first, last + 1):
            group = group_at(groups, group, place)
            matrix = matrix_of(matrices, size, group - groups.first)
            continues = _continues(groups, rows, group, place + 1)
            if not is_head:
                add_score(score, matrix, rows, rows.order[place], groups.intercepts)
                if continues and place == last:
                    later = _chunks_of_cluster(rows, groups.ends[group], place, length)
                    _add_heads(score, size, advance(chunks.heads, 2 * size * (chunk + 1)), later)
                if place == last or not continues:
                    add_influence(own, matrix, score)
                    clear(score, 2 * size)
            is_head &= continues
            if place == last or place + 1 == groups.ends[group]:
                sums = advance(score_sums, (group - groups.first) * size)
                if start_of(groups, group) < first:
                    sums = advance(head_sums, chunk * size)
                for index in range(size):
                    sums[index], own[index] = own[index], 0.0


def add_head_sums(
    block: Block, groups: Groups, length: int, score_sums: Reals, head_sums: Reals
) -> None:
    """A thread completes one score sum of one group."""
    size = groups.size
    for item in my_items(block, (groups.end - groups.first) * size):
        first, end = later_chunks(groups, groups.first + item // size, length)
        total = score_sums[item]
        for index in range(first * size + item % size, end * size, size):
            total += head_sums[index]
        score_sums[item] = total
