"""The sweep operator, with pivoting: a team of threads solves one fit in double-double.

Sweeping a variable is a step of Cholesky's factorisation that also builds the inverse. Afterwards,
between swept variables the matrix holds minus the inverse of their moments. The row of any other
variable holds its coefficients on the swept ones, and on the diagonal its residual sum of squares.
Sweeping the constant centres the data. Then the regressor that is least explained so far goes next,
until what is left of each is rounding noise, which reveals the rank.

A block's teams keep step: every thread must call the functions that `sync`, and a team with nothing
to do goes through the same barriers.
"""

from __future__ import annotations

import math

import numpy as np

from planner.regression.abi import matrix_words as _matrix_words

from ..numeric.double_double import (
    Pair,
    exact_sum,
    minus,
    over,
    pair_at,
    plus,
    scaled,
    set_pair,
    times,
)
from ..primitives import (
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
)
from .normal_equations import Equations, exponents_of, moment_index, moments_of, origins_of

Matrix = tuple[Pointer[float64], int, int, int]
"""Its memory, its size, this thread's place in the team, and the team's width, a power of two.

Notes follow the square of pairs.
"""

EXPONENT, SQUARES, SPREAD, MEAN, NOISE, SWEPT, ALIASED, SPREAD_LOW = np.arange(8)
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
_MAX_NOISE = 1e-14
# Beside a sum of squares near one, this leaves a regressor no effect and cannot overflow.
_MAX_PENALTY = 1e150

matrix_words = device(_matrix_words)


@device
def own_variables(matrix: Matrix, start: int) -> range:
    """This thread's variables, from `start` on."""
    return range(start + matrix[2], matrix[1], matrix[3])


@device
def _own_patch(matrix: Matrix) -> tuple[range, range]:
    """This thread's rows and columns."""
    _, size, member, width = matrix
    rows = range(member >> WARP_BITS, size, max(width >> WARP_BITS, 1))
    return rows, range(member & (WARP - 1), size, min(width, WARP))


@device
def entry(matrix: Matrix, row: int, column: int) -> Pair:
    return pair_at(matrix[0], row * matrix[1] + column)


@device
def set_entry(matrix: Matrix, row: int, column: int, value: Pair) -> None:
    set_pair(matrix[0], row * matrix[1] + column, value)


@device
def notes(matrix: Matrix, kind: np.intp) -> Pointer[float64]:
    size = matrix[1]
    return advance(matrix[0], (2 * size + int64(kind)) * size)


@device
def exponent_between(matrix: Matrix, explained: int, term: int) -> int:
    """Scales a coefficient of `term`, in the row of `explained`, to the user's units."""
    return int64(notes(matrix, EXPONENT)[term] - notes(matrix, EXPONENT)[explained])


@device
def tolerance(matrix: Matrix, variable: int) -> float:
    """The residual sum of squares up to which a regressor counts as explained by others."""
    return min(notes(matrix, NOISE)[variable], _MAX_NOISE * notes(matrix, SPREAD)[variable])


@device
def spans_constant(matrix: Matrix, rows: int) -> bool:
    """Whether the swept regressors of a fit with no intercept add up to a constant."""
    weight = notes(matrix, SQUARES)[0]
    noise = notes(matrix, NOISE)[0] + (_SWEEP_NOISE + rows * _NOISE_A_ROW) * weight
    return entry(matrix, 0, 0)[0] <= min(noise, _MAX_NOISE * weight)


@device
def centred_spread(matrix: Matrix, rows: int) -> Pair:
    """The response's sum of squares about its mean, from a matrix that is not yet swept."""
    response = matrix[1] - 1
    total, squares = entry(matrix, 0, response), entry(matrix, response, response)
    spread = minus(squares, times(total, over(total, entry(matrix, 0, 0))))
    is_noise = spread[0] <= (_SWEEP_NOISE + rows * _NOISE_A_ROW) * squares[0]
    return select(is_noise, (0.0, 0.0), spread)


@device
def _unit_exponent(moments: Pointer[float64], variable: int) -> int:
    """The power of two that brings a variable's sum of squares near one."""
    squares = moments[2 * moment_index(variable, variable)]
    exponent = (1023 - (bits_of(squares) >> 52 & 0x7FF)) >> 1
    return select((variable > 0) & (squares > 0.0), exponent, 0)


@device
def load(matrix: Matrix, equations: Equations) -> None:
    size = matrix[1]
    moments = moments_of(equations, size)
    rows, columns = _own_patch(matrix)
    for column in columns:
        for row in rows:
            high, low = pair_at(moments, moment_index(min(row, column), max(row, column)))
            unit = _unit_exponent(moments, row)
            value = scaled(exact_sum(high, low), unit + _unit_exponent(moments, column))
            set_entry(matrix, row, column, value)
            if row == column:
                notes(matrix, EXPONENT)[row] = unit + exponents_of(equations, size)[row]
                notes(matrix, SQUARES)[row] = value[0]
                for kind in (MEAN, NOISE, SWEPT, ALIASED):
                    notes(matrix, kind)[row] = 0.0
    sync()


@device
def is_finite(matrix: Matrix) -> bool:
    total = 0.0
    for variable in range(matrix[1]):
        total += notes(matrix, SQUARES)[variable]
    return math.isfinite(total)


@device
def _update(matrix: Matrix, pivot: int) -> None:
    pivot_row, ratios = notes(matrix, _PIVOT_ROW), notes(matrix, _RATIOS)
    rows, columns = _own_patch(matrix)
    for column in columns:
        for row in rows:
            # Ordering the two keeps the matrix exactly symmetric.
            taken = times(pair_at(pivot_row, min(row, column)), pair_at(ratios, max(row, column)))
            value = minus(entry(matrix, row, column), taken)
            if row == pivot or column == pivot:
                value = pair_at(ratios, row + column - pivot)
            set_entry(matrix, row, column, value)
    for variable in own_variables(matrix, 0):
        ratio, noise = pair_at(ratios, variable)[0], notes(matrix, NOISE)
        if variable == pivot:
            notes(matrix, SWEPT)[pivot] = 1.0
        else:
            noise[variable] += ratio * ratio * noise[pivot]


@device
def _sweep(matrix: Matrix, pivot: int, is_due: bool) -> None:
    if is_due:
        for column in own_variables(matrix, 0):
            value = entry(matrix, pivot, column)
            set_pair(notes(matrix, _PIVOT_ROW), column, value)
            above = select(column == pivot, (-1.0, 0.0), value)
            set_pair(notes(matrix, _RATIOS), column, over(above, entry(matrix, pivot, pivot)))
    sync()
    if is_due:
        _update(matrix, pivot)
    sync()


@device
def _note_spreads(
    matrix: Matrix, equations: Equations, rows: int, intercept: bool, ridge: float
) -> None:
    """Once centred, the means can move from the origins to zero without any cancellation."""
    size, squares = matrix[1], notes(matrix, SQUARES)
    for variable in own_variables(matrix, 1):
        mean, exponent = (0.0, 0.0), exponent_between(matrix, 0, variable)
        if intercept:
            origin = origins_of(equations, size)[variable], 0.0
            mean = plus(entry(matrix, 0, variable), scaled(origin, exponent))
            set_entry(matrix, 0, variable, mean)
            set_entry(matrix, variable, 0, mean)
        spread = entry(matrix, variable, variable)
        arithmetic = (_SWEEP_NOISE + rows * _NOISE_A_ROW) * squares[variable]
        if spread[0] <= arithmetic:
            spread = 0.0, 0.0
        if ridge > 0.0 and variable < size - 1:
            penalty = scaled(scaled((ridge, 0.0), exponent), exponent)[0]
            spread = plus(spread, (min(penalty, _MAX_PENALTY), 0.0))
        set_entry(matrix, variable, variable, spread)
        notes(matrix, SPREAD)[variable], notes(matrix, SPREAD_LOW)[variable] = spread
        notes(matrix, MEAN)[variable] = mean[0]
        inputs = _INPUT_NOISE * (spread[0] + squares[0] * mean[0] * mean[0])
        notes(matrix, NOISE)[variable] = arithmetic + inputs
    sync()


@device
def _next_pivot(matrix: Matrix) -> int:
    """The regressor with the largest fraction of its spread left, or zero if only noise is left."""
    best, best_left, best_spread = 0, 0.0, 1.0
    for variable in range(1, matrix[1] - 1):
        left, spread = entry(matrix, variable, variable)[0], notes(matrix, SPREAD)[variable]
        # The diagonal of a swept variable is negative.
        if left > abs(tolerance(matrix, variable)) and left * best_spread > best_left * spread:
            best, best_left, best_spread = variable, left, spread
    return best


@device
def eliminate(
    matrix: Matrix, equations: Equations, rows: int, intercept: bool, ridge: float, is_due: bool
) -> int:
    """Sweep all that the data can tell apart, and give the rank."""
    rank = 0
    for step in range(matrix[1] - 1):
        pivot = _next_pivot(matrix) if step else 0
        has_pivot = pivot != 0 and (rank < rows or ridge > 0.0) if step else intercept
        _sweep(matrix, pivot, is_due and has_pivot)
        rank += is_due and has_pivot
        if step == 0:
            _note_spreads(matrix, equations, rows, intercept, ridge)
    return rank
