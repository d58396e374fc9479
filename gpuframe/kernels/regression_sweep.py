"""Solving one system, by a whole block, in double-double.

Sweeping a variable is a step of Cholesky's factorisation that also builds the inverse. Afterwards,
between swept variables the matrix holds minus the inverse of their moments. The row of any other
variable holds its coefficients on the swept ones, and on the diagonal its residual sum of squares.
Sweeping the constant centres the data. Then the regressor that is least explained so far goes next,
until what is left of each is rounding noise, which reveals the rank.

Every thread must call the functions that `sync`. They branch only on what all threads read alike.
"""

from __future__ import annotations

import math

import numpy as np

from .double_double import Pair, exact_sum, minus, over, pair_at, plus, scaled, set_pair, times
from .primitives import (
    BLOCK,
    WARP,
    WARP_BITS,
    Pointer,
    advance,
    bits_of,
    device,
    float64,
    int64,
    select,
    sync,
    thread,
)
from .regression_system import System, exponents_of, moment_index, moments_of, origins_of
from .tiles import lane

Matrix = tuple[Pointer[float64], int]
"""Memory for `2 * size * (size + 6)` numbers, and the size. Notes follow the square of pairs."""

EXPONENT, SQUARES, SPREAD, MEAN, NOISE, SWEPT, TANGLED, SPREAD_LOW = np.arange(8)
"""Notes on each variable, which counts here as its value times `2**EXPONENT`.

SQUARES and SPREAD are its sums of squares about the origin and about the MEAN (about zero, without
an intercept). NOISE is how much of its residual sum of squares rounding could account for.
"""
_PIVOT_ROW, _RATIOS = np.arange(8, 12, 2)

# A regressor that was computed from others is off by a few roundings of its uncentred values.
_INPUT_NOISE = (4 * 2.0**-52) ** 2
# The moments are off by a few of their own roundings for each row, and the sweeps add theirs.
_NOISE_A_ROW, _SWEEP_NOISE = 1e-31, 1e-26
# A regressor that varies only in its last digits may still be exact, as a timestamp is.
_MOST_NOISE = 1e-14


@device
def entry(matrix: Matrix, row: int, column: int) -> Pair:
    return pair_at(matrix[0], row * matrix[1] + column)


@device
def set_entry(matrix: Matrix, row: int, column: int, value: Pair) -> None:
    set_pair(matrix[0], row * matrix[1] + column, value)


@device
def notes(matrix: Matrix, kind: np.intp) -> Pointer[float64]:
    memory, size = matrix
    return advance(memory, (2 * size + int64(kind)) * size)


@device
def exponent_between(matrix: Matrix, explained: int, term: int) -> int:
    """Scales a coefficient of `term`, in the row of `explained`, to the user's units."""
    return int64(notes(matrix, EXPONENT)[term] - notes(matrix, EXPONENT)[explained])


@device
def tolerance(matrix: Matrix, variable: int) -> float:
    """The residual sum of squares up to which a regressor counts as explained by others."""
    return min(notes(matrix, NOISE)[variable], _MOST_NOISE * notes(matrix, SPREAD)[variable])


@device
def _unit_exponent(moments: Pointer[float64], variable: int) -> int:
    """The power of two that brings a variable's sum of squares near one."""
    squares = moments[2 * moment_index(variable, variable)]
    exponent = (1023 - (bits_of(squares) >> 52 & 0x7FF)) >> 1
    return select((variable > 0) & (squares > 0.0), exponent, 0)


@device
def load(matrix: Matrix, system: System) -> None:
    size = matrix[1]
    moments = moments_of(system, size)
    for row in range(thread() >> WARP_BITS, size, BLOCK // WARP):
        for column in range(lane(), size, WARP):
            high, low = pair_at(moments, moment_index(min(row, column), max(row, column)))
            unit = _unit_exponent(moments, row)
            value = scaled(exact_sum(high, low), unit + _unit_exponent(moments, column))
            set_entry(matrix, row, column, value)
            if row == column:
                notes(matrix, EXPONENT)[row] = unit + exponents_of(system, size)[row]
                notes(matrix, SQUARES)[row] = value[0]
                for kind in (MEAN, NOISE, SWEPT, TANGLED):
                    notes(matrix, kind)[row] = 0.0
    sync()


@device
def is_finite(matrix: Matrix) -> bool:
    total = 0.0
    for variable in range(matrix[1]):
        total += notes(matrix, SQUARES)[variable]
    return math.isfinite(total)


@device
def _sweep(matrix: Matrix, pivot: int) -> None:
    size, pivot_row, ratios = matrix[1], notes(matrix, _PIVOT_ROW), notes(matrix, _RATIOS)
    for column in range(thread(), size, BLOCK):
        value = entry(matrix, pivot, column)
        set_pair(pivot_row, column, value)
        above = select(column == pivot, (-1.0, 0.0), value)
        set_pair(ratios, column, over(above, entry(matrix, pivot, pivot)))
    sync()
    for row in range(thread() >> WARP_BITS, size, BLOCK // WARP):
        for column in range(lane(), size, WARP):
            # Ordering the two keeps the matrix exactly symmetric.
            taken = times(pair_at(pivot_row, min(row, column)), pair_at(ratios, max(row, column)))
            value = minus(entry(matrix, row, column), taken)
            if row == pivot or column == pivot:
                value = pair_at(ratios, row + column - pivot)
            set_entry(matrix, row, column, value)
    for variable in range(thread(), size, BLOCK):
        ratio, noise = pair_at(ratios, variable)[0], notes(matrix, NOISE)
        if variable == pivot:
            notes(matrix, SWEPT)[pivot] = 1.0
        else:
            noise[variable] += ratio * ratio * noise[pivot]
    sync()


@device
def _note_spreads(matrix: Matrix, system: System, rows: float, intercept: bool) -> None:
    """Once centred, the means can move from the origins to zero without any cancellation."""
    size = matrix[1]
    for variable in range(1 + thread(), size, BLOCK):
        mean = 0.0, 0.0
        if intercept:
            origin = origins_of(system, size)[variable], 0.0
            exponent = exponent_between(matrix, 0, variable)
            mean = plus(entry(matrix, 0, variable), scaled(origin, exponent))
            set_entry(matrix, 0, variable, mean)
            set_entry(matrix, variable, 0, mean)
        spread, low = entry(matrix, variable, variable)
        notes(matrix, SPREAD)[variable], notes(matrix, SPREAD_LOW)[variable] = spread, low
        notes(matrix, MEAN)[variable] = mean[0]
        arithmetic = (_SWEEP_NOISE + rows * _NOISE_A_ROW) * notes(matrix, SQUARES)[variable]
        inputs = _INPUT_NOISE * (spread + rows * mean[0] * mean[0])
        notes(matrix, NOISE)[variable] = arithmetic + inputs
    sync()


@device
def _next_pivot(matrix: Matrix) -> int:
    """The regressor with the largest share of its spread left, or zero if only noise is left."""
    best, best_left, best_spread = 0, 0.0, 1.0
    for variable in range(1, matrix[1] - 1):
        left, spread = entry(matrix, variable, variable)[0], notes(matrix, SPREAD)[variable]
        # The diagonal of a swept variable is negative.
        if left > abs(tolerance(matrix, variable)) and left * best_spread > best_left * spread:
            best, best_left, best_spread = variable, left, spread
    return best


@device
def eliminate(matrix: Matrix, system: System, rows: int, intercept: bool) -> int:
    """Sweep all that the data can tell apart, and give the rank."""
    rank = 0
    for step in range(matrix[1] - 1):
        pivot = _next_pivot(matrix) if step else 0
        if step and (pivot == 0 or rank == rows):
            break
        if step or intercept:
            _sweep(matrix, pivot)
            rank += 1
        if step == 0:
            _note_spreads(matrix, system, float64(rows), intercept)
    sync()
    return rank
