"""The tallies of `regression/robust.py`, summed in an order that only the rows decide.

A thread takes a stretch of `length` places. The stretch where a cluster or a group starts owns it,
and each later stretch leaves its part of it in a head, for the owner to add.
"""

from __future__ import annotations

from ..core.grid import my_items
from ..numeric.double_double import pair_at, plus, set_pair
from ..primitives import Block, address_of, advance, device, float64, int64, registers
from .groups import Words, group_at, start_of
from .reproducible_moments import later_stretches
from .robust import MAX_VARIABLES, MAX_WORDS, Reals, add_pulls, add_score, clear, matrix_of


@device
def _goes_on(clusters: Words, order: Words, ends: Words, group: int, place: int) -> bool:
    """Whether the place is in the group, and in the same cluster as the place before it."""
    if address_of(clusters) == 0 or place <= start_of(ends, group) or place >= ends[group]:
        return False
    return clusters[order[place]] == clusters[order[place - 1]]


@device
def _stretches_of_cluster(clusters: Words, order: Words, end: int, last: int, length: int) -> int:
    """How many more stretches the cluster at a stretch's `last` place reaches, before `end`."""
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
    stretches: int,
    order: Words,
    columns: Words,
    clusters: Words,
    head_scores: Reals,
) -> None:
    """For each stretch, the score of its first rows, if their cluster starts before it."""
    score, start = registers(MAX_WORDS, float64), start_of(ends, first_group)
    for stretch in my_items(block, stretches):
        first = start + stretch * length
        group = group_at(ends, first_group, end_group, first)
        matrix = matrix_of(matrices, size, group - first_group)
        clear(score, 2 * size)
        for place in range(first, first + length):
            if not _goes_on(clusters, order, ends, group, place):
                break
            add_score(score, matrix, columns, order[place], intercepts)
        for term in range(size):
            set_pair(head_scores, stretch * size + term, pair_at(score, term))


def sum_stretch_pulls(
    block: Block,
    matrices: Reals,
    size: int,
    intercepts: int,
    first_group: int,
    end_group: int,
    ends: Words,
    length: int,
    stretches: int,
    order: Words,
    columns: Words,
    clusters: Words,
    head_scores: Reals,
    tallies: Reals,
    head_tallies: Reals,
) -> None:
    score, own = registers(MAX_WORDS, float64), registers(MAX_VARIABLES, float64)
    clear(score, 2 * size)
    clear(own, size)
    start, end, group = start_of(ends, first_group), ends[end_group - 1], first_group
    for stretch in my_items(block, stretches):
        first = start + stretch * length
        last = min(first + length, end) - 1
        group = group_at(ends, group, end_group, first)
        is_head = _goes_on(clusters, order, ends, group, first)
        for place in range(first, last + 1):
            group = group_at(ends, group, end_group, place)
            matrix = matrix_of(matrices, size, group - first_group)
            goes_on = _goes_on(clusters, order, ends, group, place + 1)
            if not is_head:
                add_score(score, matrix, columns, order[place], intercepts)
                if goes_on and place == last:
                    later = _stretches_of_cluster(clusters, order, ends[group], place, length)
                    _add_heads(score, size, advance(head_scores, 2 * size * (stretch + 1)), later)
                if place == last or not goes_on:
                    add_pulls(own, matrix, score)
                    clear(score, 2 * size)
            is_head &= goes_on
            if place == last or place + 1 == ends[group]:
                sums = advance(tallies, (group - first_group) * size)
                if start_of(ends, group) < first:
                    sums = advance(head_tallies, stretch * size)
                for index in range(size):
                    sums[index], own[index] = own[index], 0.0


def add_head_tallies(
    block: Block,
    size: int,
    first_group: int,
    end_group: int,
    ends: Words,
    length: int,
    tallies: Reals,
    head_tallies: Reals,
) -> None:
    """A thread completes one tally of one group."""
    for item in my_items(block, (end_group - first_group) * size):
        first, end = later_stretches(ends, first_group, first_group + item // size, length)
        total = tallies[item]
        for index in range(first * size + item % size, end * size, size):
            total += head_tallies[index]
        tallies[item] = total
