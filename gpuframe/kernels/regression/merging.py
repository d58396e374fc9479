"""Adding up the systems of a group's parts, each of which has its own origins and scales.

`parts` has the systems end to end, and a group's lie before its word `ends[group]`. Moving moments
to another origin is done in double-double, so a merged fit is as accurate as one of all the rows.
"""

from __future__ import annotations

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
from ..primitives import Block, Pointer, advance, device, int64, select
from .groups import start_of
from .normal_equations import (
    DROPPED,
    ROWS,
    System,
    exponents_of,
    moment_index,
    moments_of,
    origins_of,
    triangle,
    variables_of,
)

_NO_EXPONENT = 1 << 20

Words = Pointer[int64]


@device
def _moment(system: System, size: int, first: int, second: int) -> Pair:
    high, low = pair_at(moments_of(system, size), moment_index(first, second))
    return exact_sum(high, low)


@device
def _common_frame(
    parts: Words, start: int, end: int, step: int, size: int, variable: int
) -> tuple[float, int]:
    """The first origin, and the scale of the largest values. A part of zeros has no say in that."""
    origin, has_origin, exponent = 0.0, False, int64(_NO_EXPONENT)
    for word in range(start, end, step):
        part = advance(parts, word)
        own, has_rows = origins_of(part, size)[variable], part[ROWS] != 0
        origin = select(has_rows and not has_origin, own, origin)
        has_origin |= has_rows
        if has_rows and (own != 0.0 or _moment(part, size, variable, variable)[0] != 0.0):
            exponent = min(exponent, exponents_of(part, size)[variable])
    return origin, select(exponent == _NO_EXPONENT, 0, exponent)


@device
def _shift(part: System, size: int, variable: int, origin: float, exponent: int) -> Pair:
    scale = power_of_two(exponent)
    return exact_sum(origins_of(part, size)[variable] * scale, -origin * scale)


def merge(
    block: Block,
    table: Words,
    system_words: int,
    size: int,
    first_group: int,
    end_group: int,
    ends: Words,
    parts: Words,
) -> None:
    """A thread sums one moment of one group. `table` starts as zeros."""
    moments = triangle(size)
    for item in my_items(block, (end_group - first_group) * moments):
        group, system = (
            first_group + item // moments,
            advance(table, item // moments * system_words),
        )
        a, b = variables_of(item % moments)
        start, end = start_of(ends, group), ends[group]
        origin_a, exponent_a = _common_frame(parts, start, end, system_words, size, a)
        origin_b, exponent_b = _common_frame(parts, start, end, system_words, size, b)
        total, rows, dropped = (0.0, 0.0), int64(0), int64(0)
        for word in range(start, end, system_words):
            part = advance(parts, word)
            rows, dropped = rows + part[ROWS], dropped + part[DROPPED]
            if part[ROWS] != 0:
                rise_a = exponent_a - exponents_of(part, size)[a]
                rise_b = exponent_b - exponents_of(part, size)[b]
                shift_a = _shift(part, size, a, origin_a, exponent_a)
                shift_b = _shift(part, size, b, origin_b, exponent_b)
                moved_a = plus(
                    scaled(_moment(part, size, 0, a), rise_a),
                    times(shift_a, _moment(part, size, 0, 0)),
                )
                own = scaled(scaled(_moment(part, size, a, b), rise_a), rise_b)
                crossed = times(shift_a, scaled(_moment(part, size, 0, b), rise_b))
                total = plus(total, plus(own, plus(crossed, times(shift_b, moved_a))))
        set_pair(moments_of(system, size), item % moments, total)
        if a == b:
            origins_of(system, size)[a], exponents_of(system, size)[a] = origin_a, exponent_a
        if b == 0:
            system[ROWS], system[DROPPED] = rows, dropped
