"""The moments of each row's window, by a segment tree: nothing is ever subtracted.

`columns` has the address of a float64 column for each variable, the constant too. A row that is
not fitted is zero in all of them. Products are summed about zero, in double-double.

A tree holds the moments of every `FANOUT` rows, of every `FANOUT` of those, and so on, one level
after another. A thread takes one moment of a chunk of rows. It sums what their windows share from
the tree, and extends that backwards and forwards, so its work hardly depends on the window's size.
"""

from __future__ import annotations

import math

from planner.regression.abi import CHUNK_ROWS, FANOUT

from ..core.grid import my_items
from ..numeric.double_double import Pair, pair_at, plus, set_pair, times
from ..primitives import Block, Pointer, advance, device, exported, float64, int64, pointer_to
from .normal_equations import Reals, moments_of, triangle, variables_of

Moment = tuple[Reals, Reals, Reals, int]
"""Its two columns, its first pair in the tree, and the pairs from one node to the next."""


@exported
def barely_differ(value: float, other: float) -> bool:
    return (value != other) & (abs(value - other) < 1e-11 * abs(value))


@exported
def squares_are_lost(low: float, high: float) -> bool:
    """For a window with this range. The small limit leaves room for the low half of a pair."""
    size = max(abs(low), abs(high))
    return ((size > 1e145) & (size < math.inf)) | ((size < 1e-145) & (size > 0.0))


@exported
def spread_is_lost(low: float, high: float, rows: int) -> bool:
    """Whether the solve could take for noise a range that is more than the inputs' rounding."""
    relative = (high - low) / max(abs(low), abs(high))
    return (relative > 4 * 2.0**-52) & (relative < 2e-13 * math.sqrt(rows))


@device
def _moment(columns: Pointer[int64], tree: Reals, size: int, index: int) -> Moment:
    first, second = variables_of(index)
    left, right = pointer_to(columns[first], float64), pointer_to(columns[second], float64)
    return left, right, advance(tree, 2 * index), triangle(size)


@device
def _node(moment: Moment, level_start: int, index: int) -> Pair:
    """A level that starts below zero is the rows themselves."""
    if level_start < 0:
        return times((moment[0][index], 0.0), (moment[1][index], 0.0))
    return pair_at(moment[2], (level_start + index) * moment[3])


def sum_level(
    block: Block,
    columns: Pointer[int64],
    tree: Reals,
    size: int,
    below: int,
    level_start: int,
    nodes: int,
) -> None:
    moments = triangle(size)
    for item in my_items(block, nodes * moments):
        node, total = item // moments, (0.0, 0.0)
        moment = _moment(columns, tree, size, item % moments)
        for child in range(node * FANOUT, (node + 1) * FANOUT):
            total = plus(total, _node(moment, below, child))
        set_pair(tree, level_start * moments + item, total)


@device
def _sum_range(moment: Moment, rows: int, start: int, end: int) -> Pair:
    total, level_start, next_start, nodes = (0.0, 0.0), -1, 0, rows
    while start < end:
        if start % FANOUT:
            total, start = plus(total, _node(moment, level_start, start)), start + 1
        elif end % FANOUT:
            total, end = plus(total, _node(moment, level_start, end - 1)), end - 1
        else:
            start, end, nodes = start // FANOUT, end // FANOUT, nodes // FANOUT
            level_start, next_start = next_start, next_start + nodes
    return total


def sum_windows(
    block: Block,
    columns: Pointer[int64],
    tree: Reals,
    size: int,
    rows: int,
    starts: Pointer[int64],
    min_samples: int,
    table: Pointer[int64],
    equation_words: int,
    first_row: int,
    end_row: int,
) -> None:
    """Fill the equations of each row from `first_row` on, whose window is its start to itself."""
    moments = triangle(size)
    for item in my_items(block, (end_row - first_row + CHUNK_ROWS - 1) // CHUNK_ROWS * moments):
        index, anchor = item % moments, first_row + item // moments * CHUNK_ROWS
        moment, end = _moment(columns, tree, size, index), min(anchor + CHUNK_ROWS, end_row)
        sums = advance(moments_of(table, size), 2 * index - first_row * equation_words)
        while anchor < end:
            # The rows from the anchor to `last` all have the anchor in their windows.
            last = anchor
            while last + 1 < end and starts[last + 1] <= anchor:
                last += 1
            total, reached = (0.0, 0.0), anchor
            for row in range(last, anchor - 1, -1):
                total = plus(total, _sum_range(moment, rows, starts[row], reached))
                reached = starts[row]
                set_pair(advance(sums, row * equation_words), 0, total)
            total = 0.0, 0.0
            for row in range(anchor, last + 1):
                total = plus(total, _node(moment, -1, row))
                own = advance(sums, row * equation_words)
                window = plus(pair_at(own, 0), total)
                # A window with too few rows counts as empty.
                set_pair(own, 0, (0.0, 0.0) if index == 0 and window[0] < min_samples else window)
            anchor = last + 1
