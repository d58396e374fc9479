"""The kernel that solves a table of normal equations, a team of threads to each fit."""

from __future__ import annotations

import math

from planner.regression.abi import DROPPED, NOT_FINITE

from ..primitives import (
    BLOCK,
    Block,
    Pointer,
    address_of,
    advance,
    atomic_add,
    block_count,
    block_index,
    block_memory,
    device,
    float64,
    int64,
    pointer_to,
    select,
    sync,
    text,
    thread,
)
from .normal_equations import (
    Equations,
    exponents_of,
    moment_index,
    moments_of,
    origins_of,
    rows_of,
    triangle,
)
from .null_space import shortest_solution
from .results import Output, status_of, write_counts, write_estimates, write_labels
from .sweep import (
    SPREAD,
    SPREAD_LOW,
    SQUARES,
    Matrix,
    centred_spread,
    eliminate,
    entry,
    is_finite,
    load,
    matrix_words,
    notes,
    own_variables,
    spans_constant,
)

# A sweep is a chain of dependent steps, so a second block hides more time than its spills cost.
RESIDENT_BLOCKS = 2

# How much the solution may magnify the rounding of Float64 moments, before a second pass is due.
_MAX_FOR_COEFFICIENTS, _MAX_FOR_RESIDUAL = 1e5, 1e7
# A second pass over a few rows costs next to nothing, so those get one sooner.
_MAX_PER_ROW = 1e3
# Outside these, a sum of squares is close to overflow or underflow, and the second pass rescales.
_MIN_SQUARES, _MAX_SQUARES, _TINY_ORIGIN, _RESCALING = 1e-240, 1e240, 1e-100, 600


@device
def _is_accurate(matrix: Matrix, equations: Equations, rows: int, intercept: bool) -> bool:
    """Whether a fit of full rank can be trusted, given that its moments were summed in Float64.

    Each moment is off by a few roundings of the root of its variables' sums of squares.
    """
    size, squares = matrix[1], notes(matrix, SQUARES)
    response, in_range = size - 1, True
    inflation, reach = 0.0, math.sqrt(squares[response])
    for variable in range(1, size):
        unscaled = moments_of(equations, size)[2 * moment_index(variable, variable)]
        in_range &= (unscaled > _MIN_SQUARES) & (unscaled < _MAX_SQUARES)
    for term in range(1, response):
        inflation -= squares[term] * entry(matrix, term, term)[0]
        reach += abs(entry(matrix, response, term)[0]) * math.sqrt(squares[term])
    most = min(_MAX_FOR_RESIDUAL, _MAX_PER_ROW * rows)
    keeps_residual = reach * reach < most * entry(matrix, response, response)[0]
    # Float64 cannot tell regressors that add up to a constant from ones that nearly do.
    resolves_constant = intercept or squares[0] < _MAX_FOR_RESIDUAL * entry(matrix, 0, 0)[0]
    return in_range and inflation < _MAX_FOR_COEFFICIENTS and keeps_residual and resolves_constant


@device
def _prepare_second_pass(matrix: Matrix, equations: Equations, intercept: bool) -> None:
    """Move the origins to the means, and pick scales."""
    size = matrix[1]
    moments, origins = moments_of(equations, size), origins_of(equations, size)
    for variable in own_variables(matrix, 1):
        mean = origins[variable] + moments[2 * moment_index(0, variable)] / moments[0]
        if intercept and math.isfinite(mean):
            origins[variable] = mean
        squares = moments[2 * moment_index(variable, variable)]
        if not squares < _MAX_SQUARES:
            exponents_of(equations, size)[variable] = -_RESCALING
        elif squares <= _MIN_SQUARES and abs(origins[variable]) < _TINY_ORIGIN:
            exponents_of(equations, size)[variable] = _RESCALING


def solve(
    block: Block,
    table: Pointer[int64],
    fits: int,
    equation_words: int,
    regressors: int,
    intercepts: int,
    ridge: float,
    is_precise: int,
    width: int,
    spare: Pointer[float64],
    labels: Pointer[text],
    first_row: int,
    output: Output,
) -> None:
    """Write a row for each term of each fit, from `first_row` on.

    Unless its moments are precise, a fit may need a second pass. It is then made ready for it,
    and counted in the word after the last fit's equations.

    `labels` has the statuses and then the terms. Without them, `output` is just the estimates,
    with NaN for null. The matrices are in block memory, unless `spare` has room for one for each
    fit and for each team that is left over.
    """
    size, terms, intercept = regressors + 2, regressors + intercepts, intercepts != 0
    # A penalty hides that the regressors span a constant, so that is tested without it first.
    hides_constant = int64(ridge > 0.0 and not intercept and address_of(labels) != 0)
    teams, team, member = BLOCK // width, thread() // width, thread() & (width - 1)
    for first in range(block_index(block) * teams, fits, block_count(block) * teams):
        number = first + team
        equations = advance(table, min(number, fits - 1) * equation_words)
        rows = rows_of(equations, size)
        own_spare = advance(spare, number * matrix_words(size))
        shared = advance(pointer_to(block_memory(block), float64), team * (matrix_words(size) + 1))
        matrix = own_spare if address_of(spare) else shared, size, member, width
        finite, rank, total, has_constant = False, 0, (0.0, 0.0), intercept
        for attempt in range(1 + hides_constant):
            sync()  # The matrix is reused.
            load(matrix, equations)
            finite, total = is_finite(matrix), centred_spread(matrix, rows)
            penalty = select(attempt < hides_constant, 0.0, ridge)
            rank = eliminate(matrix, equations, rows, intercept, penalty, finite and rows > 0)
            if attempt == 0:
                has_constant = intercept or spans_constant(matrix, rows)
        if intercept or not has_constant:
            total = notes(matrix, SPREAD)[size - 1], notes(matrix, SPREAD_LOW)[size - 1]
        is_coarse = (
            is_precise == 0
            and rows > 0
            and (
                hides_constant != 0
                or rank != terms
                or not _is_accurate(matrix, equations, rows, intercept)
            )
        )
        status = status_of(rows, finite, rank, terms, ridge)
        sync()
        if is_coarse and number < fits:
            _prepare_second_pass(matrix, equations, intercept)
        shortest_solution(matrix, intercept, status > NOT_FINITE and not is_coarse)
        if number >= fits:
            continue
        if is_coarse:
            for index in range(member, 2 * triangle(size), width):
                moments_of(equations, size)[index] = 0.0
            if member == 0:
                atomic_add(table, fits * equation_words, 1)
            continue
        for term in range(member, terms, width):
            row, variable = first_row + number * terms + term, term + 1 - intercepts
            if address_of(labels):
                write_labels(output, row, labels, term, status)
                write_counts(output, row, rows, equations[DROPPED], rank, status, ridge)
                write_estimates(
                    output, row, matrix, variable, rows, rank, status, total, has_constant, ridge
                )
            else:
                estimate = entry(matrix, size - 1, variable)[0]
                estimates = pointer_to(output.columns, float64)
                estimates[row] = select(status > NOT_FINITE, estimate, math.nan)
