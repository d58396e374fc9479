"""Replacements for library functions that Numba lacks, or gets wrong, on one of the targets."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from ..numeric.maths import cbrt
from ..numeric.rounding import ceil, floor, half_to_even, trunc
from ..primitives import device, float64, has_integer_type, int64, select


def _to_integer(rounding: Any) -> Any:
    """The GPU's `math.floor` gives a float, where Python's gives an int."""

    @device
    def rounded(x: Any) -> int:
        return select(has_integer_type(x), int64(x), int64(rounding(float64(x))))

    return rounded


def _of_float(function: Any) -> Any:
    return device(lambda x: function(float64(x)))


@device
def _log(x: Any, base: Any = math.e) -> float:
    natural = math.log(float64(x))
    return natural if base == math.e else natural / math.log(float64(base))


@device
def _gcd(a: int, b: int) -> int:
    while b != 0:
        a, b = b, a % b
    return abs(a)


@device
def _sign(x: Any) -> Any:
    return select(x == x, type(x)(int64(x > 0) - int64(x < 0)), x)


@device
def square(x: Any) -> Any:
    return x * x


_SAME_IN_MATH = "copysign exp exp2 expm1 fabs isfinite isinf isnan log1p sqrt"

TO_INTEGER = {
    math.floor: _to_integer(floor),
    math.ceil: _to_integer(ceil),
    math.trunc: _to_integer(trunc),
}

REPLACEMENTS: dict[Any, Any] = {
    **TO_INTEGER,
    **{getattr(np, name): getattr(math, name) for name in _SAME_IN_MATH.split()},
    **dict.fromkeys((math.cbrt, np.cbrt), _of_float(cbrt)),
    **dict.fromkeys((math.gcd, np.gcd), _gcd),
    float: float64,
    math.log: _log,
    np.absolute: abs,
    np.add: operator.add,
    np.ceil: _of_float(ceil),
    np.divide: operator.truediv,
    np.floor: _of_float(floor),
    np.floor_divide: operator.floordiv,
    np.multiply: operator.mul,
    np.negative: operator.neg,
    np.power: operator.pow,
    np.remainder: operator.mod,
    np.rint: _of_float(half_to_even),
    np.sign: _sign,
    np.square: square,
    np.subtract: operator.sub,
    np.trunc: _of_float(trunc),
}
