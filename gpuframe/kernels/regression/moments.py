"""Accumulating rows into the normal equations. A row is an array of its `size` variables.

A narrow fit's threads each sum every moment of their own rows. In a wide fit, and in double-double,
there are too many moments for that, so the block stages its rows in its memory and each thread
sums a patch of the moments over all of them.

A block's `cells` hold each variable's origin, then each one's scale, and then working space.
"""

from __future__ import annotations

from planner.regression.abi import MAX_REGISTER_VARIABLES, PATCH_SIDE, cell_header_words

from ..aggregate.accumulate import pivot
from ..core.tiles import lane
from ..numeric.double_double import (
    Pair,
    add_atomically,
    exact_sum,
    pair_at,
    plus,
    power_of_two,
    set_pair,
    times,
)
from ..primitives import (
    BLOCK,
    WARP,
    WARP_BITS,
    advance,
    atomic_or,
    bits_of,
    device,
    exported,
    float64,
    fma,
    int32,
    pointer_to,
    registers,
    sync,
    thread,
)
from .normal_equations import (
    Equations,
    Reals,
    claims_of,
    exponents_of,
    moment_index,
    moments_of,
    origins_of,
    triangle,
)

_PATCH = PATCH_SIDE * PATCH_SIDE
_SIDE_WORDS, _PATCH_WORDS = 2 * PATCH_SIDE, 2 * _PATCH

_header_words = device(cell_header_words)


@exported
def begin(equations: Equations, size: int, cells: Reals, sums: Reals, sum_count: int) -> None:
    """Called by the whole block."""
    for index in range(sum_count):
        sums[index] = 0.0
    for variable in range(thread(), size, BLOCK):
        cells[variable] = origins_of(equations, size)[variable]
        cells[size + variable] = power_of_two(exponents_of(equations, size)[variable])
    if thread() == 0:
        cells[2 * size] = 0.0
    sync()


@exported
def offer_origin(cells: Reals, row: Reals, size: int) -> None:
    """Any row will do, so the block takes the first that is offered."""
    if atomic_or(pointer_to(advance(cells, 2 * size), int32), 0, 1) == 0:
        for variable in range(1, size):
            cells[variable] = row[variable]


@exported
def agree_on_origin(equations: Equations, size: int, cells: Reals) -> bool:
    """Whether the block has met a row, and so now has the origins. Called by the whole block."""
    sync()
    was_offered = bits_of(cells[2 * size]) != 0
    if was_offered:
        for variable in range(1 + thread(), size, BLOCK):
            cells[variable] = pivot(claims_of(equations), variable, cells[variable])
            origins_of(equations, size)[variable] = cells[variable]
    sync()
    return was_offered


@device
def _working_space(cells: Reals, size: int) -> Reals:
    return advance(cells, _header_words(size))


@exported
def add_own_row(sums: Reals, cells: Reals, row: Reals, size: int) -> None:
    # Shifting the row first keeps the nest small enough to unroll, and so `sums` in registers.
    shifted = registers(MAX_REGISTER_VARIABLES, float64)
    for variable in range(size):
        shifted[variable] = row[variable] - cells[variable]
    for second in range(size):
        for first in range(second + 1):
            index = moment_index(first, second)
            sums[index] = fma(shifted[first], shifted[second], sums[index])


@exported
def flush_own_rows(equations: Equations, size: int, cells: Reals, sums: Reals) -> None:
    """Move every thread's sums to the equations. Called by the whole block."""
    # The warps take turns to add to one table. Its odd stride keeps lanes in different banks.
    table, stride = _working_space(cells, size), WARP | 1
    for index in range(thread(), triangle(size) * stride, BLOCK):
        table[index] = 0.0
    for warp in range(BLOCK // WARP):
        sync()
        if warp == thread() >> WARP_BITS:
            for index in range(triangle(size)):
                table[index * stride + lane()] += sums[index]
                sums[index] = 0.0
    sync()
    for index in range(thread(), triangle(size), BLOCK):
        total = 0.0
        for owner in range(WARP):
            total += table[index * stride + owner]
        add_atomically(moments_of(equations, size), index, (total, 0.0))
    sync()


@exported
def stage_row(
    cells: Reals, staged: int, turn: int, j: int, alive: bool, row: Reals, size: int
) -> None:
    """Stage the thread's row `j` if it is in this turn's slice of the tile."""
    place = j * BLOCK + thread() - turn * staged
    if 0 <= place < staged:
        values = advance(_working_space(cells, size), place * (size | 1))
        for variable in range(1, size):
            values[variable] = row[variable]
        values[0] = 1.0 if alive else 0.0


@device
def _job(size: int, number: int) -> tuple[int, int, int]:
    """The first two variables of a job's patch, and which of the patch's teams it is in."""
    patches = triangle((size + PATCH_SIDE - 1) // PATCH_SIDE)
    first, second = int32(number % patches), int32(0)
    while first > second:
        first, second = int32(first - second - 1), int32(second + 1)
    return first * PATCH_SIDE, second * PATCH_SIDE, number // patches


@exported
def add_staged_rows(
    size: int, cells: Reals, staged: int, teams: int, jobs: int, sums: Reals, precise: bool
) -> None:
    """Called by the whole block. A patch's `teams` divide the rows among them."""
    sync()
    batch = registers(_PATCH_WORDS, float64)
    for own in range((jobs + BLOCK - 1) // BLOCK):
        if own * BLOCK + thread() < jobs:
            first, second, team = _job(size, own * BLOCK + thread())
            for index in range(_PATCH_WORDS):
                batch[index] = 0.0
            for place in range(team, staged, teams):
                values = advance(_working_space(cells, size), place * (size | 1))
                if values[0] != 0.0:
                    _add_products(batch, size, cells, values, first, second, precise)
            for index in range(_PATCH):
                at = own * _PATCH + index
                set_pair(sums, at, plus(pair_at(sums, at), pair_at(batch, index)))
    sync()


@device
def _shifted(size: int, cells: Reals, values: Reals, variable: int, precise: bool) -> Pair:
    # A patch may hang over the edge. What it sums there is never flushed.
    at = min(variable, size - 1)
    if precise:
        return exact_sum(values[at] * cells[size + at], -cells[at] * cells[size + at])
    return values[at] - cells[at], 0.0


@device
def _add_products(
    batch: Reals, size: int, cells: Reals, values: Reals, first: int, second: int, precise: bool
) -> None:
    lefts = registers(_SIDE_WORDS, float64)
    for i in range(PATCH_SIDE):
        set_pair(lefts, i, _shifted(size, cells, values, first + i, precise))
    for j in range(PATCH_SIDE):
        right = _shifted(size, cells, values, second + j, precise)
        for i in range(PATCH_SIDE):
            left, at = pair_at(lefts, i), 2 * (j * PATCH_SIDE + i)
            if precise:
                product = times(left, right)
                batch[at], error = exact_sum(batch[at], product[0])
                batch[at + 1] += error + product[1]
            else:
                batch[at] = fma(left[0], right[0], batch[at])


@exported
def flush_patches(equations: Equations, size: int, jobs: int, sums: Reals) -> None:
    for own in range((jobs + BLOCK - 1) // BLOCK):
        first, second, _ = _job(size, own * BLOCK + thread())
        for index in range(_PATCH):
            i, j = first + index % PATCH_SIDE, second + index // PATCH_SIDE
            total = pair_at(sums, own * _PATCH + index)
            if own * BLOCK + thread() < jobs and i <= j < size and total[0] != 0.0:
                add_atomically(moments_of(equations, size), moment_index(i, j), total)
