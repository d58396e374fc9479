"""Summing the moments of many groups, whose rows are listed group by group.

Each block takes an equal chunk of `order`, whatever the skew. Gathering a row takes longer than
multiplying it out in double-double, so that is always done, and no fit needs a second pass.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from planner.regression.abi import DROPPED, ROWS

from ..core.grid import my_items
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
    Block,
    advance,
    atomic_max,
    bits_of,
    block_count,
    block_index,
    block_memory,
    device,
    float64,
    fma,
    int32,
    issue_loads,
    load_if,
    load_relaxed,
    pointer_to,
    registers,
    select,
    store_relaxed,
    sync,
    thread,
)
from ..window.frames import gallop
from .normal_equations import (
    Equations,
    Reals,
    Words,
    claims_of,
    exponents_of,
    moments_of,
    origins_of,
    triangle,
    variables_of,
)

# Between these, products of values and weights stay far from overflow and underflow.
_SMALLEST, _LARGEST = 1e-60, 1e60
_MAX_EXPONENT = 1000
_LOADS_IN_FLIGHT = 10


class Groups(NamedTuple):
    """A batch of groups, from `first` to `end`. A table has their normal equations, end to end."""

    size: int
    equation_words: int
    intercepts: int
    first: int
    end: int
    ends: Words


class Rows(NamedTuple):
    """A group's rows are `order[ends[group - 1] : ends[group]]`, in the order of any `clusters`."""

    order: Words
    columns: Words
    """The address of each variable's float64 column. The constant's has the weights, or is null."""
    clusters: Words


@device
def start_of(groups: Groups, group: int) -> int:
    return load_if(group > 0, groups.ends, group - 1)


@device
def bounds(groups: Groups) -> tuple[int, int]:
    return start_of(groups, groups.first), groups.ends[groups.end - 1]


@device
def group_at(groups: Groups, near: int, place: int) -> int:
    """The group of a place, which is not before the group `near`."""
    return gallop(groups.ends, near, groups.end, near, place + 1)


@device
def equations_at(table: Words, groups: Groups, group: int) -> Equations:
    return advance(table, (group - groups.first) * groups.equation_words)


@device
def value_at(rows: Rows, variable: int, row: int) -> float:
    return pointer_to(rows.columns[variable], float64)[row]


@device
def weight_at(rows: Rows, row: int) -> float:
    return pointer_to(rows.columns[0], float64)[row] if rows.columns[0] else 1.0


def find_largest(block: Block, table: Words, groups: Groups, rows: Rows) -> None:
    """Leave the bits of each variable's largest magnitude in its claim."""
    (start, end), group = bounds(groups), groups.first
    for offset in my_items(block, end - start):
        group = group_at(groups, group, start + offset)
        claims = claims_of(equations_at(table, groups, group))
        for variable in range(1, groups.size):
            bits = bits_of(abs(value_at(rows, variable, rows.order[start + offset])))
            if load_relaxed(claims, variable) < bits:
                atomic_max(claims, variable, bits)


def begin(block: Block, table: Words, groups: Groups, rows: Rows, dropped: Words) -> None:
    """Count each group's rows, measure from its first, and scale by `find_largest` if that ran."""
    size, ends = groups.size, groups.ends
    for item in my_items(block, (groups.end - groups.first) * size):
        group, variable = groups.first + item // size, item % size
        equations, start = equations_at(table, groups, group), start_of(groups, group)
        if variable == 0:
            equations[DROPPED], equations[ROWS] = dropped[group], ends[group] - start
        elif start < ends[group]:
            if groups.intercepts:
                origins_of(equations, size)[variable] = value_at(rows, variable, rows.order[start])
            largest = claims_of(equations)[variable]
            if largest != 0:
                exponent = min(max(1023 - (largest >> 52), -_MAX_EXPONENT), _MAX_EXPONENT)
                exponents_of(equations, size)[variable] = exponent


@device
def stage(pairs: Reals, equations: Equations, size: int, rows: Rows, row: int) -> bool:
    """Gather, shift, scale and weight a row. Gives whether any value calls for rescaling."""
    loaded, is_extreme = registers(_LOADS_IN_FLIGHT, float64), False
    # Rounding the root changes the weight in its last place, which no fit is sensitive to.
    root = math.sqrt(weight_at(rows, row)), 0.0
    set_pair(pairs, 0, root)
    for first in range(1, size, _LOADS_IN_FLIGHT):
        for index in range(_LOADS_IN_FLIGHT):
            column = pointer_to(rows.columns[min(first + index, size - 1)], float64)
            loaded[index] = load_if(first + index < size, column, row)
        issue_loads()
        for index in range(_LOADS_IN_FLIGHT):
            variable, value = first + index, loaded[index]
            if variable < size:
                is_extreme |= (_LARGEST < abs(value) < math.inf) | (0.0 < abs(value) < _SMALLEST)
                scale = power_of_two(exponents_of(equations, size)[variable])
                shifted = exact_sum(value * scale, -origins_of(equations, size)[variable] * scale)
                set_pair(pairs, variable, times(shifted, root))
    return is_extreme


@device
def sum_products(left: Reals, right: Reals, stride: int, start: int, end: int) -> Pair:
    high, low = 0.0, 0.0
    for row in range(int32(start), int32(end)):
        at = int32(row * stride)
        a, b = pair_at(advance(left, at), 0), pair_at(advance(right, at), 0)
        product = a[0] * b[0]
        high, error = exact_sum(high, product)
        low += error + fma(a[0], b[1], fma(a[1], b[0], fma(a[0], b[0], -product)))
    return high, low


def sum_moments(block: Block, table: Words, groups: Groups, rows: Rows, staged: int) -> None:
    """The word after the last fit's equations is set if some value calls for `find_largest`.

    A block stages a tile of rows: for each, its pairs and its group. A job is one moment of a part
    of the tile. A thread holds on to its sum for as long as that is bound for the same word, so a
    large group costs few atomics.
    """
    size = groups.size
    cells, stride, moments = block_memory(block), 2 * size + 1, triangle(size)
    reals, parts = pointer_to(cells, float64), max(BLOCK // moments, 1)
    part_rows = (staged + parts - 1) // parts
    start, end = bounds(groups)
    chunk = (end - start + block_count(block) - 1) // block_count(block)
    start += block_index(block) * chunk
    end = min(end, start + chunk)
    # Every fit's moments are at the same offset, so a word of the table names a sum.
    sums, held, held_word = moments_of(table, size), (0.0, 0.0), -1
    group, is_extreme = groups.first, False
    for tile in range(start, end, staged):
        count = min(staged, end - tile)
        for row in range(thread(), count, BLOCK):
            source = rows.order[tile + row]
            group = group_at(groups, group, tile + row)
            equations = equations_at(table, groups, group)
            is_extreme |= stage(advance(reals, row * stride), equations, size, rows, source)
            cells[row * stride + 2 * size] = group
        sync()
        for job in range(thread(), moments * parts, BLOCK):
            part, moment = job // moments, job % moments
            first, second = variables_of(moment)
            left, right = advance(reals, 2 * first), advance(reals, 2 * second)
            at, part_end = part * part_rows, min((part + 1) * part_rows, count)
            while at < part_end:
                owner = cells[at * stride + 2 * size]
                run_end = min(groups.ends[owner] - tile, part_end)
                word = (owner - groups.first) * groups.equation_words + 2 * moment
                if word != held_word and held_word >= 0:
                    add_atomically(advance(sums, held_word), 0, held)
                total = sum_products(left, right, stride, at, run_end)
                held = plus(select(word == held_word, held, (0.0, 0.0)), total)
                held_word, at = word, run_end
        sync()
    if held_word >= 0:
        add_atomically(advance(sums, held_word), 0, held)
    if is_extreme:
        store_relaxed(equations_at(table, groups, groups.end), 0, 1)
