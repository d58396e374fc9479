"""Scans along one axis of an array, seen as slabs of `length` lines of `width` elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from planner.physical.abi import EMPTY_STATE

from ..core.grid import my_items
from ..primitives import (
    Block,
    Pointer,
    address_of,
    atomic_max,
    exported,
    has_integer_type,
    int32,
    int64,
    issue_loads,
    load_if,
    pointer_to,
    registers,
    uint64,
    widened,
)
from .operators import Operator, add, larger, pair_op

IN_FLIGHT = 8
TOO_LARGE = (1 << 31) - 1
"""The fault of a total that does not fit the result's type."""

summing = pair_op(add, larger)
"""A sum of the states that users' operators take: a value and a mark."""


@exported
def is_multiple(place: int, low_bits: int, inverse: int, limit: int) -> bool:
    """Whether a number divides `place`, with no division.

    Modulo 2**64, the `inverse` of its odd part takes that part's multiples to their quotients,
    which are at most `limit`, and so takes every other number above it.
    """
    return (place & low_bits == 0) & (uint64(place * inverse) <= uint64(limit))


def sweeping(
    combine: Operator, given: type[Any], held: type[Any], stored: type[Any]
) -> Callable[..., None]:
    """A kernel for elements of type `given`, totals of type `held` and results of type `stored`."""

    def sweep(
        block: Block,
        source: Pointer[int64],
        result: Pointer[int64],
        chunk_totals: Pointer[int64],
        chunk_marks: Pointer[int32],
        fault: Pointer[int32],
        slabs: int,
        length: int,
        width: int,
        chunks: int,
    ) -> None:
        """Each thread goes down one chunk of one column, so that neighbours read neighbours.

        With no `result` this gives the chunks' totals, from which the second launch starts.
        """
        elements, totals = pointer_to(source, given), pointer_to(chunk_totals, held)
        writes, span = address_of(result) != 0, (length + chunks - 1) // chunks
        loaded, worst = registers(IN_FLIGHT, given), int32(0)
        for item in my_items(block, slabs * chunks * width):
            line, column = divmod(item, width)
            slab, chunk = divmod(line, chunks)
            state: Any = held(0), int32(EMPTY_STATE)
            for earlier in range(item - chunk * width, item if writes else 0, width):
                state = combine(state, (totals[earlier], chunk_marks[earlier]))
            start, end = (
                slab * length + chunk * span,
                slab * length + min(chunk * span + span, length),
            )
            for first in range(start, end, IN_FLIGHT):
                for k in range(IN_FLIGHT):
                    loaded[k] = load_if(first + k < end, elements, (first + k) * width + column)
                issue_loads()
                for k in range(IN_FLIGHT):
                    if first + k < end:
                        state = combine(state, (held(loaded[k]), int32(0)))
                        if writes:
                            total = stored(state[0])
                            pointer_to(result, stored)[(first + k) * width + column] = total
                            is_cut = has_integer_type(total) & (
                                widened(held(total)) != widened(state[0])
                            )
                            worst = int32(max(worst, TOO_LARGE if is_cut else state[1]))
            if not writes:
                totals[item], chunk_marks[item] = state
        if worst != 0:
            atomic_max(fault, 0, worst)

    return sweep
