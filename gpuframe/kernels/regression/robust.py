"""The sandwich estimator: heteroskedasticity-consistent and cluster-robust standard errors.

A row's score is its terms times its weighted residual. The inverse of the moments (the bread) turns
the sum of a cluster's scores into its influence on each estimate, and the squared influences add up
to the estimate's variance. Without `clusters`, every row is a cluster.

`matrices` are as `solve` left them. Each group has `size` score sums: the diagonal of the sandwich,
which is each term's variance, and last the number of clusters.
"""

from __future__ import annotations

import math

from planner.regression.abi import MAX_REGRESSORS

from ..core.grid import my_items
from ..numeric.double_double import add_atomically, minus, pair_at, plus, scaled, set_pair, times
from ..primitives import Block, address_of, advance, atomic_add, device, float64, int64, registers
from .groups import Groups, Rows, bounds, group_at, start_of, value_at, weight_at
from .normal_equations import Reals, Words
from .results import STD_ERROR, Output, reals_of, write_error
from .sweep import EXPONENT, SWEPT, Matrix, entry, matrix_words, notes

MAX_VARIABLES = MAX_REGRESSORS + 2
MAX_WORDS = 2 * MAX_VARIABLES


@device
def matrix_of(matrices: Reals, size: int, number: int) -> Matrix:
    return advance(matrices, number * matrix_words(size)), size, int64(0), int64(1)


@device
def add_score(score: Reals, matrix: Matrix, rows: Rows, row: int, intercepts: int) -> None:
    response, exponents = matrix[1] - 1, notes(matrix, EXPONENT)
    residual = value_at(rows, response, row), 0.0
    for term in range(1 - intercepts, response):
        value = value_at(rows, term, row) if term else 1.0
        residual = minus(residual, times(entry(matrix, response, term), (value, 0.0)))
    residual = times(scaled(residual, int64(exponents[response])), (weight_at(rows, row), 0.0))
    for term in range(response):
        value = value_at(rows, term, row) if term else 1.0
        part = times(residual, scaled((value, 0.0), int64(exponents[term])))
        set_pair(score, term, plus(pair_at(score, term), part))


@device
def add_influence(own: Reals, matrix: Matrix, score: Reals) -> None:
    terms = matrix[1] - 1
    for term in range(terms):
        influence = 0.0, 0.0
        for other in range(terms):
            if notes(matrix, SWEPT)[other]:
                influence = plus(
                    influence, times(entry(matrix, term, other), pair_at(score, other))
                )
        own[term] += influence[0] * influence[0]
    own[terms] += 1.0


@device
def clear(values: Reals, count: int) -> None:
    for index in range(count):
        values[index] = 0.0


@device
def _flush(own: Reals, score_sums: Reals, size: int, number: int) -> None:
    for index in range(size):
        atomic_add(score_sums, number * size + index, own[index])
        own[index] = 0.0


@device
def cluster_at(rows: Rows, place: int) -> int:
    return rows.clusters[rows.order[place]]


@device
def _cluster_start(rows: Rows, low: int, place: int) -> int:
    """The first place of the cluster at `place`, whose group starts at `low`."""
    cluster, high = cluster_at(rows, place), place
    while low < high:
        middle = (low + high) >> 1
        if cluster_at(rows, middle) == cluster:
            high = middle
        else:
            low = middle + 1
    return low


def sum_scores(
    block: Block,
    matrices: Reals,
    score_sums: Reals,
    groups: Groups,
    rows: Rows,
    chunk_rows: int,
    split_scores: Reals,
    split_groups: Words,
) -> None:
    """A thread takes a chunk of the rows.

    A cluster that runs past a chunk is summed in `split_scores`, under the chunk where it starts,
    and `split_groups` notes its group, counted from one.
    """
    size = groups.size
    score, own = registers(MAX_WORDS, float64), registers(MAX_VARIABLES, float64)
    clear(score, 2 * size)
    clear(own, size)
    (start, end), group = bounds(groups), groups.first
    for chunk in my_items(block, (end - start + chunk_rows - 1) // chunk_rows):
        first = start + chunk * chunk_rows
        last, opened = min(first + chunk_rows, end) - 1, first
        if address_of(rows.clusters):
            group = group_at(groups, group, first)
            opened = _cluster_start(rows, start_of(groups, group), first)
        for place in range(first, last + 1):
            group, row = group_at(groups, group, place), rows.order[place]
            matrix = matrix_of(matrices, size, group - groups.first)
            add_score(score, matrix, rows, row, groups.intercepts)
            ends_group, ends_cluster = place + 1 == groups.ends[group], True
            if address_of(rows.clusters) != 0 and not ends_group:
                ends_cluster = cluster_at(rows, place + 1) != rows.clusters[row]
            if ends_cluster and opened >= first:
                add_influence(own, matrix, score)
            elif ends_cluster or place == last:
                home = (opened - start) // chunk_rows
                for term in range(size - 1):
                    add_atomically(split_scores, home * size + term, pair_at(score, term))
                if home == chunk:
                    split_groups[chunk] = group - groups.first + 1
            if ends_cluster or place == last:
                clear(score, 2 * size)
                opened = place + 1
            if ends_group or place == last:
                _flush(own, score_sums, size, group - groups.first)


def finish_split_clusters(
    block: Block,
    matrices: Reals,
    score_sums: Reals,
    size: int,
    chunks: int,
    split_scores: Reals,
    split_groups: Words,
) -> None:
    own = registers(MAX_VARIABLES, float64)
    clear(own, size)
    for chunk in my_items(block, chunks):
        number = split_groups[chunk] - 1
        if number >= 0:
            score = advance(split_scores, 2 * chunk * size)
            add_influence(own, matrix_of(matrices, size, number), score)
            _flush(own, score_sums, size, number)


def write_errors(
    block: Block,
    matrices: Reals,
    score_sums: Reals,
    groups: Groups,
    is_clustered: int,
    output: Output,
) -> None:
    """Replace the classical errors, where there are any."""
    size, terms = groups.size, groups.size - 2 + groups.intercepts
    for item in my_items(block, (groups.end - groups.first) * terms):
        number, term = item // terms, item % terms + 1 - groups.intercepts
        row, group = groups.first * terms + item, groups.first + number
        if math.isnan(reals_of(output, STD_ERROR)[row]):
            continue
        matrix = matrix_of(matrices, size, number)
        rows = groups.ends[group] - start_of(groups, group)
        freedom, count = float64(rows), score_sums[number * size + size - 1]
        for variable in range(size - 1):
            freedom -= notes(matrix, SWEPT)[variable]
        # The usual corrections for small samples. With a cluster for each row, this is HC1's.
        correction = count / (count - 1.0) * (rows - 1.0) / freedom if count > 1.0 else math.nan
        variance = correction * score_sums[number * size + term]
        write_error(output, row, matrix, term, variance, count - 1.0 if is_clustered else freedom)
