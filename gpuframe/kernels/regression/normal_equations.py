"""Accessors of the normal equations, which `planner/regression/abi.py` lays out."""

from __future__ import annotations

import math

from planner.regression.abi import EXPONENTS, HEADER_WORDS, MOMENTS, ORIGINS, ROWS
from planner.regression.abi import triangle as _triangle

from ..primitives import Pointer, advance, device, float64, int64, pointer_to

Equations = Pointer[int64]
Words = Pointer[int64]
Reals = Pointer[float64]

triangle = device(_triangle)


@device
def claims_of(equations: Equations) -> Pointer[int64]:
    return advance(equations, HEADER_WORDS)


@device
def origins_of(equations: Equations, size: int) -> Pointer[float64]:
    return pointer_to(advance(equations, HEADER_WORDS + ORIGINS * size), float64)


@device
def exponents_of(equations: Equations, size: int) -> Pointer[int64]:
    return advance(equations, HEADER_WORDS + EXPONENTS * size)


@device
def moments_of(equations: Equations, size: int) -> Pointer[float64]:
    return pointer_to(advance(equations, HEADER_WORDS + MOMENTS * size), float64)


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
def rows_of(equations: Equations, size: int) -> int:
    return equations[ROWS] if equations[ROWS] else int64(moments_of(equations, size)[0])
