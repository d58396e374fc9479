"""The score sums of `robust.py`, added in a deterministic order.

A thread takes a chunk of `length` rows. The chunk where a cluster or a group starts owns it, and
each later chunk leaves its partial sum, a head, for the owner to add.
"""

from __future__ import annotations

from ..core.grid import my_items
from ..numeric.double_double import pair_at, plus, set_pair
from ..primitives import Block, address_of, advance, device, float64, int64, registers
from .groups import group_at, start_of
from .normal_equations import Reals, Words
from .reproducible_moments import later_chunks
from .robust import MAX_VARIABLES, MAX_WORDS, add_influence, add_score, clear, matrix_of


@device
def _continues(clusters: Words, order: Words, ends: Words, group: int, place: int) -> bool:
    """Whether the place is in the group, and in the same cluster as the place before it."""
    if address_of(clusters) == 0 or place <= start_of(ends, group) or place >= ends[group]:
        return False
    return clusters[order[place]] == clusters[order[place - 1]]


@device
def _chunks_of_cluster(clusters: Words, order: Words, end: int, last: int, length: int) -> int:
    """How many more chunks the cluster at a chunk's `last` place reaches, before `end`."""
    cluster, low, high = clusters[order[last]], int64(0), (end - last - 2) // length + 1
    while low < high:
        middle = (low + high) >> 1
        if clusters[order[last + 1 + middle * length]] == cluster:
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
    block: Block,
    matrices: Reals,
    size: int,
    intercepts: int,
    first_group: int,
    end_group: int,
    ends: Words,
    length: int,
    chunks: int,
    order: Words,
    columns: Words,
    clusters: Words,
    head_scores: Reals,
) -> None:
    """For each chunk, the score of its first rows, if their cluster starts before it."""
    score, start = registers(MAX_WORDS, float64), start_of(ends, first_group)
    for chunk in my_items(block, chunks):
        first = start + chunk * length
        group = group_at(ends, first_group, end_group, first)
        matrix = matrix_of(matrices, size, group - first_group)
        clear(score, 2 * size)
        for place in range(first, first + length):
            if not _continues(clusters, order, ends, group, place):
                break
            add_score(score, matrix, columns, order[place], intercepts)
        for term in range(size):
            set_pair(head_scores, chunk * size + term, pair_at(score, term))


def sum_chunk_scores(
    block: Block,
    matrices: Reals,
    size: int,
    intercepts: int,
    first_group: int,
    end_group: int,
    ends: Words,
    length: int,
    chunks: int,
    order: Words,
    columns: Words,
    clusters: Words,
    head_scores: Reals,
    score_sums: Reals,
    head_sums: Reals,
) -> None:
    score, own = registers(MAX_WORDS, float64), registers(MAX_VARIABLES, float64)
    clear(score, 2 * size)
    clear(own, size)
    start, end, group = start_of(ends, first_group), ends[end_group - 1], first_group
    for chunk in my_items(block, chunks):
        first = start + chunk * length
        last = min(first + length, end) - 1
        group = group_at(ends, group, end_group, first)
        is_head = _continues(clusters, order, ends, group, first)
        for place in range(first, last + 1):
            group = group_at(ends, group, end_group, place)
            matrix = matrix_of(matrices, size, group - first_group)
            continues = _continues(clusters, order, ends, group, place + 1)
            if not is_head:
                add_score(score, matrix, columns, order[place], intercepts)
                if continues and place == last:
                    later = _chunks_of_cluster(clusters, order, ends[group], place, length)
                    _add_heads(score, size, advance(head_scores, 2 * size * (chunk + 1)), later)
                if place == last or not continues:
                    add_influence(own, matrix, score)
                    clear(score, 2 * size)
            is_head &= continues
            if place == last or place + 1 == ends[group]:
                sums = advance(score_sums, (group - first_group) * size)
                if start_of(ends, group) < first:
                    sums = advance(head_sums, chunk * size)
                for index in range(size):
                    sums[index], own[index] = own[index], 0.0


def add_head_sums(
    block: Block,
    size: int,
    first_group: int,
    end_group: int,
    ends: Words,
    length: int,
    score_sums: Reals,
    head_sums: Reals,
) -> None:
    """A thread completes one score sum of one group."""
    for item in my_items(block, (end_group - first_group) * size):
        first, end = later_chunks(ends, first_group, first_group + item // size, length)
        total = score_sums[item]
        for index in range(first * size + item % size, end * size, size):
            total += head_sums[index]
        score_sums[item] = total
