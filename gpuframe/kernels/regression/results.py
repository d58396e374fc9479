"""Writing a row of a fit's results: one term, and the statistics of its fit."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from planner.regression.abi import (
    EMPTY,
    NO_DOF,
    NOT_FINITE,
    OK,
    RANK_DEFICIENT,
    RESULT_COLUMNS,
    STATUS_COUNT,
)

from ..core.bitmap import clear_bit
from ..numeric.double_double import Pair, minus, scaled
from ..numeric.student import two_sided_p
from ..primitives import Pointer, advance, device, float64, int32, int64, pointer_to, select, text
from .sweep import ALIASED, EXPONENT, Matrix, entry, exponent_between, notes

# Were these Python's integers, Numba would compile a function again for each that is passed to it.
_number = {name: np.intp(at) for at, name in enumerate(RESULT_COLUMNS)}.__getitem__
TERM, ESTIMATE, STD_ERROR, T, P = map(_number, ("term", "estimate", "std_error", "t", "p"))
N, N_DROPPED, RANK, DF_RESID = map(_number, ("n", "n_dropped", "rank", "df_resid"))
R2, ADJ_R2, SIGMA, STATUS = map(_number, ("r2", "adj_r2", "sigma", "status"))


class Output(NamedTuple):
    """The first and last columns are text, and take twice the room. Bitmaps start as all valid."""

    columns: Pointer[int64]
    column_words: int
    bitmaps: Pointer[int64]
    bitmap_words: int


@device
def _column(output: Output, column: np.intp) -> Pointer[int64]:
    return advance(output.columns, (int64(column) + int64(column > TERM)) * output.column_words)


@device
def _write_null(output: Output, column: np.intp, row: int) -> None:
    clear_bit(pointer_to(advance(output.bitmaps, int64(column) * output.bitmap_words), int32), row)


@device
def reals_of(output: Output, column: np.intp) -> Pointer[float64]:
    return pointer_to(_column(output, column), float64)


@device
def _write_real(output: Output, column: np.intp, row: int, value: float) -> None:
    """What is undefined arrives as NaN, and becomes null."""
    reals_of(output, column)[row] = value
    if math.isnan(value):
        _write_null(output, column, row)


@device
def status_of(rows: int, finite: bool, rank: int, terms: int, ridge: float) -> int:
    if rows == 0:
        return EMPTY
    if not finite:
        return NOT_FINITE
    if rank < terms:
        return RANK_DEFICIENT
    return NO_DOF if rows == rank and ridge == 0.0 else OK


@device
def write_labels(output: Output, row: int, labels: Pointer[text], term: int, status: int) -> None:
    pointer_to(_column(output, TERM), text)[row] = labels[STATUS_COUNT + term]
    pointer_to(_column(output, STATUS), text)[row] = labels[status]


@device
def write_counts(
    output: Output, row: int, rows: int, dropped: int, rank: int, status: int, ridge: float
) -> None:
    _column(output, N)[row], _column(output, N_DROPPED)[row] = rows, dropped
    _column(output, RANK)[row], _column(output, DF_RESID)[row] = rank, max(rows - rank, 0)
    if status == NOT_FINITE:
        _write_null(output, RANK, row)
    if status == NOT_FINITE or ridge > 0.0:
        _write_null(output, DF_RESID, row)


@device
def write_error(
    output: Output, row: int, matrix: Matrix, term: int, variance: float, freedom: float
) -> None:
    """The error, t and p of a term whose estimate has this variance, in the matrix's units."""
    response = matrix[1] - 1
    exponent = exponent_between(matrix, response, term)
    std_error = abs(scaled((math.sqrt(variance), 0.0), exponent)[0])
    if notes(matrix, ALIASED)[term]:
        std_error = math.nan
    t = entry(matrix, response, term)[0] / std_error
    _write_real(output, STD_ERROR, row, std_error)
    _write_real(output, T, row, t)
    _write_real(output, P, row, t if math.isnan(t) else two_sided_p(t, freedom))


@device
def _penalty(matrix: Matrix, ridge: float) -> float:
    """What the ridge has added to the residual sum of squares."""
    response, total = matrix[1] - 1, 0.0
    for term in range(1, response):
        slope = scaled(entry(matrix, response, term), int64(notes(matrix, EXPONENT)[response]))[0]
        total += ridge * slope * slope
    return total


@device
def write_estimates(
    output: Output,
    row: int,
    matrix: Matrix,
    term: int,
    rows: int,
    rank: int,
    status: int,
    total: Pair,
    has_constant: bool,
    ridge: float,
) -> None:
    """`total` is the total sum of squares, the denominator of R-squared."""
    response, freedom = matrix[1] - 1, float64(rows - rank)
    estimate, residual = entry(matrix, response, term)[0], entry(matrix, response, response)
    if ridge > 0.0:
        residual, freedom = minus(residual, (_penalty(matrix, ridge), 0.0)), math.nan
    if residual[0] < 0.0 or freedom == 0.0:
        residual = 0.0, 0.0
    if status <= NOT_FINITE:
        estimate, residual = math.nan, (math.nan, math.nan)
    variance = residual[0] / freedom
    sigma = scaled((math.sqrt(variance), 0.0), -int64(notes(matrix, EXPONENT)[response]))[0]
    spread = select(total[0] > 0.0, total[0], math.nan)
    _write_real(output, ESTIMATE, row, estimate)
    write_error(output, row, matrix, term, variance * -entry(matrix, term, term)[0], freedom)
    _write_real(output, R2, row, minus(total, residual)[0] / spread)
    _write_real(output, ADJ_R2, row, 1.0 - variance * (rows - has_constant) / spread)
    _write_real(output, SIGMA, row, sigma)
