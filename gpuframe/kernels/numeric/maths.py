"""Elementary functions of float64. Each target compiles Python's `math` to its own library."""

from __future__ import annotations

import math
from math import (
    acos,
    asin,
    atan,
    atan2,
    cos,
    cosh,
    exp,
    fabs,
    log,
    log1p,
    log2,
    log10,
    pow,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
)

from ..primitives import device

__all__ = [
    "acos",
    "asin",
    "atan",
    "atan2",
    "cbrt",
    "cos",
    "cosh",
    "exp",
    "fabs",
    "log",
    "log1p",
    "log2",
    "log10",
    "pow",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]


@device
def cbrt(value: float) -> float:
    """Numba lacks this. A Newton step corrects for the rounded 1/3, so cubes come out exact."""
    root = math.copysign(pow(fabs(value), 1 / 3), value)
    if root == 0 or not math.isfinite(root):
        return root
    return root - (root - value / (root * root)) / 3
