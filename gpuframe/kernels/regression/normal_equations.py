"""A system: all that a least-squares fit keeps of its rows. A table holds them end to end.

Its `size` variables are the constant one, the regressors and the response, in that order. A row
counts as `(value - origin) * 2**exponent` of each. The words, which start at zero, are:

    1       how many rows were dropped
    1       how many rows were fitted, unless the constant's moment is left to count them
    size    claims, through which the first pass's blocks agree on the origins
    size    origins
    size    exponents
    2 each  moments: the sum of each product of two variables, as a double-double

`planner.physical.program.Model` counts them.
"""

from __future__ import annotations

import math

from ..primitives import Pointer, advance, device, float64, int64, pointer_to

DROPPED, ROWS, _HEADER_WORDS = range(3)

System = Pointer[int64]


@device
def claims_of(system: System) -> Pointer[int64]:
    return advance(system, _HEADER_WORDS)


@device
def origins_of(system: System, size: int) -> Pointer[float64]:
    return pointer_to(advance(system, _HEADER_WORDS + size), float64)


@device
def exponents_of(system: System, size: int) -> Pointer[int64]:
    return advance(system, _HEADER_WORDS + 2 * size)


@device
def moments_of(system: System, size: int) -> Pointer[float64]:
    return pointer_to(advance(system, _HEADER_WORDS + 3 * size), float64)


@device
def triangle(side: int) -> int:
    return side * (side + 1) >> 1


@device
def moment_index(first: int, second: int) -> int:
    """Where the product of two variables is, for `first <= second`."""
    return triangle(second) + first


@device
def variables_of(index: int) -> tuple[int, int]:
    """The inverse of `moment_index`."""
    second = int64((math.sqrt(8.0 * index + 1.0) - 1.0) * 0.5)
    return index - triangle(second), second


@device
def rows_of(system: System, size: int) -> int:
    return system[ROWS] if system[ROWS] else int64(moments_of(system, size)[0])
