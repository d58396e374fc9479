"""Student's t distribution, by the incomplete beta function in forms free of cancellation."""

from __future__ import annotations

import math

from ..primitives import device

# From this t squared on, the tail's continued fraction has converged at twice this depth.
_TAIL_FROM, _HALF_DEPTH = 9.0, 32
_MAX_TERMS = 200
_ASYMPTOTIC_FROM = 24.0
_ROOT_PI = math.sqrt(math.pi)


@device
def _inverse_beta(a: float) -> float:
    """1 / B(a, 1/2). A difference of log-gammas would lose a digit for each digit of `a`."""
    above, below = 1.0, 1.0
    while a < _ASYMPTOTIC_FROM:
        above, below, a = above * a, below * (a + 0.5), a + 1.0
    r = 1.0 / a
    series = r * (-1 / 8 + r * r * (1 / 192 + r * r * (-1 / 640 + r * r * (17 / 14336))))
    return math.sqrt(a) * math.exp(series) * above / (below * _ROOT_PI)


@device
def _centre(a: float, y: float) -> float:
    """The hypergeometric function F(1, a + 1/2; 3/2; y), for y up to a half."""
    term, total = 1.0, 1.0
    for n in range(_MAX_TERMS):
        term *= y * (a + 0.5 + n) / (1.5 + n)
        total += term
        if term < 1e-17 * total:
            break
    return total


@device
def _tail(a: float, z: float) -> float:
    """F(1, 1/2; a + 1; -z), by Gauss's continued fraction, from the bottom up."""
    above, below = 1.0, 1.0
    for level in range(_HALF_DEPTH):
        m = _HALF_DEPTH - 1.0 - level
        middle = a + 2.0 * m + 1.0
        shared = z / ((middle - 1.0) * middle * (middle + 1.0))
        even = shared * (m + 1.0) * (a + m + 0.5) * (middle - 1.0)
        odd = shared * (m + 0.5) * (a + m) * (middle + 1.0)
        above, below = above + even * below, above
        above, below = above + odd * below, above
    return below / above


@device
def two_sided_p(t: float, freedom: float) -> float:
    """The two-sided p-value of `t`, with `freedom` degrees of freedom."""
    a, z = 0.5 * freedom, freedom / (t * t)
    y = 1.0 / (1.0 + z)
    density = math.exp(-a * math.log1p(t * t / freedom)) * _inverse_beta(a)
    if t * t > min(_TAIL_FROM, freedom):
        return density / (a * math.sqrt(y)) * _tail(a, z)
    return 1.0 - 2.0 * density * math.sqrt(y) * _centre(a, y)
