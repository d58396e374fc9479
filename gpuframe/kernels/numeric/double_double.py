"""Double-double arithmetic: about 32 digits, as the unevaluated sum of two float64s.

It relies on each operation being rounded separately: neither target contracts or reassociates.
"""

from __future__ import annotations

from ..primitives import Pointer, atomic_add, device, exported, float64, float_from, fma

Pair = tuple[float, float]


@exported
def exact_sum(a: float, b: float) -> Pair:
    rounded = a + b
    part_of_b = rounded - a
    return rounded, (a - (rounded - part_of_b)) + (b - part_of_b)


@device
def _fast_two_sum(large: float, small: float) -> Pair:
    rounded = large + small
    return rounded, small - (rounded - large)


@device
def plus(a: Pair, b: Pair) -> Pair:
    """Accurate to 32 digits of the larger operand."""
    rounded, error = exact_sum(a[0], b[0])
    return exact_sum(rounded, error + (a[1] + b[1]))


@device
def minus(a: Pair, b: Pair) -> Pair:
    return plus(a, (-b[0], -b[1]))


@device
def times(a: Pair, b: Pair) -> Pair:
    rounded = a[0] * b[0]
    return _fast_two_sum(rounded, fma(a[0], b[1], fma(a[1], b[0], fma(a[0], b[0], -rounded))))


@device
def over(a: Pair, b: Pair) -> Pair:
    inverse = 1.0 / b[0]
    guess = a[0] * inverse
    return _fast_two_sum(guess, minus(a, times(b, (guess, 0.0)))[0] * inverse)


@device
def power_of_two(exponent: int) -> float:
    """Clamped to the normal numbers."""
    return float_from((min(max(exponent, -1022), 1023) + 1023) << 52)


@device
def scaled(a: Pair, exponent: int) -> Pair:
    """`a * 2**exponent`, in two steps, since that power may itself be out of range."""
    first, second = power_of_two(exponent >> 1), power_of_two(exponent - (exponent >> 1))
    return a[0] * first * second, a[1] * first * second


@device
def pair_at(pairs: Pointer[float64], index: int) -> Pair:
    return pairs[2 * index], pairs[2 * index + 1]


@device
def set_pair(pairs: Pointer[float64], index: int, value: Pair) -> None:
    pairs[2 * index], pairs[2 * index + 1] = value


@device
def add_atomically(pairs: Pointer[float64], index: int, value: Pair) -> None:
    """An atomic add returns the old sum, from which TwoSum recovers its rounding error.

    The reader must normalise the pair.
    """
    before = atomic_add(pairs, 2 * index, value[0])
    atomic_add(pairs, 2 * index + 1, exact_sum(before, value[0])[1] + value[1])
