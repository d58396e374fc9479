"""Merging a group's partial normal equations, each of which has its own origins and scales.

`partials` has them end to end, and a group's lie before its word `ends[group]`. Moving moments to
another origin is done in double-double, so a merged fit is as accurate as one of all the rows.
"""

from __future__ import annotations

from planner.regression.abi import DROPPED, ROWS

from ..core.grid import my_items
from ..numeric.double_double import (
    Pair,
    exact_sum,
    pair_at,
    plus,
    power_of_two,
    scaled,
    set_pair,
    times,
)
from ..primitives import Block, advance, device, int64, select
from .groups import Groups, equations_at, start_of
from .normal_equations import (
    Equations,
    Words,
    exponents_of,
    moment_index,
    moments_of,
    origins_of,
    triangle,
    variables_of,
)

_NO_EXPONENT = 1 << 20


@device
def _moment(equations: Equations, size: int, first: int, second: int) -> Pair:
    high, low = pair_at(moments_of(equations, size), moment_index(first, second))
    return exact_sum(high, low)


@device
def _common_frame(
    partials: Words, start: int, end: int, step: int, size: int, variable: int
) -> tuple[float, int]:
    """The first origin, and the scale of the largest values. An all-zero partial is ignored."""
    origin, has_origin, exponent = 0.0, False, int64(_NO_EXPONENT)
    for word in range(start, end, step):
        partial = advance(partials, word)
        own, has_rows = origins_of(partial, size)[variable], partial[ROWS] != 0
        origin = select(has_rows and not has_origin, own, origin)
        has_origin |= has_rows
        if has_rows and (own != 0.0 or _moment(partial, size, variable, variable)[0] != 0.0):
            exponent = min(exponent, exponents_of(partial, size)[variable])
    return origin, select(exponent == _NO_EXPONENT, 0, exponent)


@device
def _shift(partial: Equations, size: int, variable: int, origin: float, exponent: int) -> Pair:
    scale = power_of_two(exponent)
    return exact_sum(origins_of(partial, size)[variable] * scale, -origin * scale)


def merge(block: Block, table: Words, groups: Groups, partials: Words) -> None:
    """A thread sums one moment of one group. `table` starts as zeros."""
    size, step, moments = groups.size, groups.equation_words, triangle(groups.size)
    for item in my_items(block, (groups.end - groups.first) * moments):
        group = groups.first + item // moments
        equations = equations_at(table, groups, group)
        a, b = variables_of(item % moments)
        start, end = start_of(groups, group), groups.ends[group]
        origin_a, exponent_a = _common_frame(partials, start, end, step, size, a)
        origin_b, exponent_b = _common_frame(partials, start, end, step, size, b)
        total, rows, dropped = (0.0, 0.0), int64(0), int64(0)
        for word in range(start, end, step):
            partial = advance(partials, word)
            rows, dropped = rows + partial[ROWS], dropped + partial[DROPPED]
            if partial[ROWS] != 0:
                rise_a = exponent_a - exponents_of(partial, size)[a]
                rise_b = exponent_b - exponents_of(partial, size)[b]
                shift_a = _shift(partial, size, a, origin_a, exponent_a)
                shift_b = _shift(partial, size, b, origin_b, exponent_b)
                moved_a = plus(
                    scaled(_moment(partial, size, 0, a), rise_a),
                    times(shift_a, _moment(partial, size, 0, 0)),
                )
                own = scaled(scaled(_moment(partial, size, a, b), rise_a), rise_b)
                crossed = times(shift_a, scaled(_moment(partial, size, 0, b), rise_b))
                total = plus(total, plus(own, plus(crossed, times(shift_b, moved_a))))
        set_pair(moments_of(equations, size), item % moments, total)
        if a == b:
            origins_of(equations, size)[a], exponents_of(equations, size)[a] = origin_a, exponent_a
        if b == 0:
            equations[ROWS], equations[DROPPED] = rows, dropped
