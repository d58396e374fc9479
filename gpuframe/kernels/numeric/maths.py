"""Elementary functions of float64. Each target compiles Python's `math` to its own library."""

from __future__ import annotations

import math
from math import acos as acos
from math import asin as asin
from math import atan as atan
from math import atan2 as atan2
from math import cos as cos
from math import cosh as cosh
from math import exp as exp
from math import fabs as fabs
from math import log as log
from math import log1p as log1p
from math import log2 as log2
from math import log10 as log10
from math import pow as pow
from math import sin as sin
from math import sinh as sinh
from math import sqrt as sqrt
from math import tan as tan
from math import tanh as tanh

from ..primitives import device


@device
def cbrt(value: float) -> float:
    """Numba lacks this. A Newton step corrects for the rounded 1/3, so cubes come out exact."""
    root = math.copysign(pow(fabs(value), 1 / 3), value)
    if root == 0 or not math.isfinite(root):
        return root
    return root - (root - value / (root * root)) / 3
