"""The minimum-norm solution of a rank-deficient fit, in the user's units, from its swept matrix.

The row of each regressor that was left unswept says how others make it up, which gives a direction
in which the coefficients can move without changing the fit. The shortest solution has no part along
any such direction, and a term that takes part in one is aliased: the data cannot tell it apart.
"""

from __future__ import annotations

import math

from ..numeric.double_double import minus, over, plus, scaled, times
from ..primitives import device, select, sync
from .sweep import (
    ALIASED,
    MEAN,
    SQUARES,
    SWEPT,
    Matrix,
    entry,
    exponent_between,
    notes,
    own_variables,
    set_entry,
    tolerance,
)

_ZERO = (0.0, 0.0)


@device
def _drop_noise(matrix: Matrix, row: int, intercept: bool) -> None:
    """Clear the weights that the regressor is just as well explained without.

    They would alias terms that have no part in it, and other units could make them large.
    """
    response, means, limit = matrix[1] - 1, notes(matrix, MEAN), tolerance(matrix, row)
    constant, leverage = entry(matrix, row, 0), 1.0 / notes(matrix, SQUARES)[0]
    for term in range(1, response):
        if notes(matrix, SWEPT)[term]:
            weight, variance = entry(matrix, row, term), -entry(matrix, term, term)[0]
            if weight[0] * weight[0] > limit * variance:
                leverage += means[term] * means[term] * variance
                continue
            constant = plus(constant, times(weight, (means[term], 0.0)))
        set_entry(matrix, row, term, _ZERO)
    if intercept and abs(constant[0]) <= math.sqrt(limit * leverage):
        # The other weights take over the constant's portion, so that the mean is still explained.
        for term in range(1, response):
            weight = entry(matrix, row, term)
            if weight[0] != 0.0:
                portion = constant[0] * means[term] * -entry(matrix, term, term)[0] / leverage
                set_entry(matrix, row, term, plus(weight, (portion, 0.0)))
        constant = _ZERO
    set_entry(matrix, row, 0, constant)


@device
def _project_out(matrix: Matrix, row: int, direction: int, first_term: int) -> None:
    terms = range(first_term, matrix[1] - 1)
    largest = 0.0
    for term in terms:
        largest = max(largest, abs(entry(matrix, direction, term)[0]))
    overlap, length, shrink = _ZERO, _ZERO, (1.0 / largest, 0.0)
    for term in terms:
        part = times(entry(matrix, direction, term), shrink)  # Squares could overflow.
        overlap = plus(overlap, times(part, entry(matrix, row, term)))
        length = plus(length, times(part, entry(matrix, direction, term)))
    amount = over(overlap, length)
    for term in terms:
        along = times(amount, entry(matrix, direction, term))
        set_entry(matrix, row, term, minus(entry(matrix, row, term), along))


@device
def shortest_solution(matrix: Matrix, intercept: bool, is_due: bool) -> None:
    """Leave the coefficients in the response's row, and note the aliased terms.

    Called by the whole block. A thread writes only its own rows, none of which is swept.
    """
    size, swept, first_term = matrix[1], notes(matrix, SWEPT), select(intercept, 0, 1)
    response = size - 1
    for row in own_variables(matrix, 1):
        if swept[row] or not is_due:
            continue
        if row != response:
            _drop_noise(matrix, row, intercept)
        for term in range(first_term, response):
            unswept = (-1.0 if term == row else 0.0, 0.0)
            weight = select(swept[term] != 0.0, entry(matrix, row, term), unswept)
            set_entry(matrix, row, term, scaled(weight, exponent_between(matrix, row, term)))
            if row != response and weight[0] != 0.0:
                notes(matrix, ALIASED)[term] = 1.0
    sync()
    # Gram-Schmidt, which unlike normal equations survives units that differ by many powers of ten.
    for direction in range(1, response):
        if is_due and not swept[direction]:
            for row in own_variables(matrix, direction + 1):
                if not swept[row]:
                    _project_out(matrix, row, direction, first_term)
        sync()
