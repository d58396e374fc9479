"""The kernel that solves a table of systems, a block to each, and writes their fits."""

from __future__ import annotations

import math

import numpy as np

from .bitmap import clear_bit
from .double_double import minus, scaled
from .primitives import (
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
    int32,
    int64,
    pointer_to,
    select,
    sync,
    text,
    thread,
)
from .regression_null_space import shortest_solution
from .regression_sweep import (
    EXPONENT,
    SPREAD,
    SPREAD_LOW,
    SQUARES,
    TANGLED,
    Matrix,
    eliminate,
    entry,
    exponent_between,
    is_finite,
    load,
    notes,
)
from .regression_system import (
    DROPPED,
    FIRST_PASS,
    PASS,
    SECOND_PASS,
    System,
    exponents_of,
    moment_index,
    moments_of,
    origins_of,
    triangle,
)
from .student import two_sided_p

# The columns of `planner.plan.Regression`, in order. Were they Python's integers, Numba would
# compile a function again for each one that is passed to it.
TERM, ESTIMATE, STD_ERROR, T, P = np.arange(5)
N, N_DROPPED, RANK, DF_RESID, R2, ADJ_R2, SIGMA, STATUS = np.arange(5, 13)
# In the order of the labels in `gpuframe.execution.regression`.
EMPTY, NOT_FINITE, RANK_DEFICIENT, NO_DOF, OK, _STATUSES = range(6)

# How much the solution may magnify the rounding of Float64 moments, before a second pass is due.
_MOST_FOR_COEFFICIENTS, _MOST_FOR_RESIDUAL = 1e5, 1e7
# A second pass over a few rows costs next to nothing, so those get one sooner.
_MOST_A_ROW = 1e3
# Outside these, a sum of squares is close to overflow or underflow, and the second pass rescales.
_LEAST_SQUARES, _MOST_SQUARES, _TINY_ORIGIN, _RESCALING = 1e-240, 1e240, 1e-100, 600

Output = tuple[Pointer[int64], int, int]
"""The results, the words from one column to the next, and where in a column its bitmap starts."""


@device
def _is_accurate(matrix: Matrix, system: System, rows: int) -> bool:
    """Whether a fit of full rank can be trusted, given that its moments were summed in Float64.

    Each moment is off by a few roundings of the root of its variables' sums of squares.
    """
    size, squares = matrix[1], notes(matrix, SQUARES)
    response, in_range = size - 1, True
    inflation, reach = 0.0, math.sqrt(squares[response])
    for variable in range(1, size):
        unscaled = moments_of(system, size)[2 * moment_index(variable, variable)]
        in_range &= (unscaled > _LEAST_SQUARES) & (unscaled < _MOST_SQUARES)
    for term in range(1, response):
        inflation -= squares[term] * entry(matrix, term, term)[0]
        reach += abs(entry(matrix, response, term)[0]) * math.sqrt(squares[term])
    most = min(_MOST_FOR_RESIDUAL, _MOST_A_ROW * rows)
    keeps_residual = reach * reach < most * entry(matrix, response, response)[0]
    return in_range and inflation < _MOST_FOR_COEFFICIENTS and keeps_residual


@device
def _prepare_second_pass(system: System, size: int, intercept: bool) -> None:
    """Move the origins to the means, pick scales, and clear the moments. Called by the block."""
    moments, origins = moments_of(system, size), origins_of(system, size)
    for variable in range(1 + thread(), size, BLOCK):
        mean = origins[variable] + moments[2 * moment_index(0, variable)] / moments[0]
        if intercept and math.isfinite(mean):
            origins[variable] = mean
        squares = moments[2 * moment_index(variable, variable)]
        if not squares < _MOST_SQUARES:
            exponents_of(system, size)[variable] = -_RESCALING
        elif squares <= _LEAST_SQUARES and abs(origins[variable]) < _TINY_ORIGIN:
            exponents_of(system, size)[variable] = _RESCALING
    sync()
    for index in range(thread(), 2 * triangle(size), BLOCK):
        moments[index] = 0.0
    if thread() == 0:
        system[PASS] = SECOND_PASS


@device
def _column(output: Output, column: np.intp) -> Pointer[int64]:
    return advance(output[0], int64(column) * output[1])


@device
def _write_null(output: Output, column: np.intp, row: int) -> None:
    clear_bit(pointer_to(advance(_column(output, column), output[2]), int32), row)


@device
def _write_real(output: Output, column: np.intp, row: int, value: float) -> None:
    """What is undefined arrives as NaN, and becomes null."""
    pointer_to(_column(output, column), float64)[row] = value
    if math.isnan(value):
        _write_null(output, column, row)


@device
def _write_estimates(
    output: Output, row: int, matrix: Matrix, term: int, rows: int, rank: int, intercept: bool
) -> None:
    response, freedom = matrix[1] - 1, float64(rows - rank)
    total = notes(matrix, SPREAD)[response], notes(matrix, SPREAD_LOW)[response]
    residual = entry(matrix, response, response)
    if residual[0] < 0.0 or rows == rank:
        residual = 0.0, 0.0
    variance = residual[0] / freedom
    estimate = entry(matrix, response, term)[0]
    error = math.sqrt(variance * -entry(matrix, term, term)[0]), 0.0
    std_error = abs(scaled(error, exponent_between(matrix, response, term))[0])
    if notes(matrix, TANGLED)[term]:
        std_error = math.nan
    t = estimate / std_error
    sigma = scaled((math.sqrt(variance), 0.0), -int64(notes(matrix, EXPONENT)[response]))[0]
    _write_real(output, ESTIMATE, row, estimate)
    _write_real(output, STD_ERROR, row, std_error)
    _write_real(output, T, row, t)
    _write_real(output, P, row, t if math.isnan(t) else two_sided_p(t, freedom))
    _write_real(output, R2, row, minus(total, residual)[0] / total[0])
    _write_real(output, ADJ_R2, row, 1.0 - variance * (rows - intercept) / total[0])
    _write_real(output, SIGMA, row, sigma)


@device
def _write_counts(
    output: Output, row: int, rows: int, dropped: int, rank: int, status: int
) -> None:
    _column(output, N)[row], _column(output, N_DROPPED)[row] = rows, dropped
    _column(output, RANK)[row], _column(output, DF_RESID)[row] = rank, rows - rank
    if status == NOT_FINITE:
        _write_null(output, RANK, row)
        _write_null(output, DF_RESID, row)


@device
def _status(rows: int, finite: bool, rank: int, terms: int) -> int:
    if rows == 0:
        return EMPTY
    if not finite:
        return NOT_FINITE
    if rank < terms:
        return RANK_DEFICIENT
    return NO_DOF if rows == rank else OK


def solve(
    block: Block,
    table: Pointer[int64],
    systems: int,
    system_words: int,
    regressors: int,
    intercepts: int,
    this_pass: int,
    spare: Pointer[float64],
    labels: Pointer[text],
    results: Pointer[int64],
    column_words: int,
    bitmap_offset: int,
) -> None:
    """Write a row for each term of each system whose moments are from `this_pass`.

    A system that needs a second pass is made ready for it instead, and counted in the word after
    the last system. `labels` has the statuses and then the terms. The bitmaps start as all valid.
    If a matrix is too large for block memory, `spare` has room for one for each system.
    """
    size, terms, intercept = regressors + 2, regressors + intercepts, intercepts != 0
    output = results, column_words, bitmap_offset
    for number in range(block_index(block), systems, block_count(block)):
        system = advance(table, number * system_words)
        is_due, rows = system[PASS] == this_pass, int64(moments_of(system, size)[0])
        sync()  # The matrix is reused, and the system is about to change.
        if not is_due:
            continue
        own_spare = advance(spare, number * 2 * size * (size + 6))
        shared = pointer_to(block_memory(block), float64)
        matrix = own_spare if address_of(spare) else shared, size
        load(matrix, system)
        finite = is_finite(matrix)
        rank = eliminate(matrix, system, rows, intercept) if finite and rows else 0
        if (
            this_pass == FIRST_PASS
            and rows
            and not (rank == terms and _is_accurate(matrix, system, rows))
        ):
            sync()
            _prepare_second_pass(system, size, intercept)
            if thread() == 0:
                atomic_add(table, systems * system_words, 1)
            continue
        sync()
        status = _status(rows, finite, rank, terms)
        if status > NOT_FINITE:
            shortest_solution(matrix, rows, intercept)
        for term in range(thread(), terms, BLOCK):
            row = number * terms + term
            pointer_to(_column(output, TERM), text)[row] = labels[_STATUSES + term]
            pointer_to(_column(output, STATUS), text)[row] = labels[status]
            _write_counts(output, row, rows, system[DROPPED], rank, status)
            if status > NOT_FINITE:
                variable = term + select(intercept, 0, 1)
                _write_estimates(output, row, matrix, variable, rows, rank, intercept)
            else:
                for column in (ESTIMATE, STD_ERROR, T, P, R2, ADJ_R2, SIGMA):
                    _write_null(output, column, row)
