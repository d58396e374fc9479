"""Elementary functions of float64: all of Python's `math`, compiled to each target's library."""

from __future__ import annotations

import math
from math import *  # noqa: F403

from ..primitives import exported


@exported  # type: ignore[no-redef]
def cbrt(value: float) -> float:
    """Numba lacks this. A Newton step corrects for the rounded 1/3, so cubes come out exact."""
    root = math.copysign(math.pow(math.fabs(value), 1 / 3), value)
    if root == 0 or not math.isfinite(root):
        return root
    return root - (root - value / (root * root)) / 3
