"""Overflow and zero-division checks, inserted after each integer operation in a UDF.

Python's integers never wrap, so the call fails where 64 bits would give another answer. For
operands that are not integers, each check compiles to nothing.
"""

from __future__ import annotations

import operator
from typing import Any

from planner.physical.abi import Fault

from ..primitives import abandon_if, device, has_integer_type, int64, int128, widened
from .library import TO_INTEGER, square

OVERFLOW, ZERO_DIVISOR = int(Fault.OVERFLOW), int(Fault.ZERO_DIVISOR)


def _exact_binary(operation: Any) -> Any:
    @device
    def check(site: int, result: Any, a: Any, b: Any) -> None:
        differs = operation(widened(a), widened(b)) != widened(result)
        abandon_if(has_integer_type(result) & differs, site + OVERFLOW)

    return check


def _exact_shift(operation: Any) -> Any:
    exact = _exact_binary(operation)

    @device
    def check(site: int, result: Any, a: Any, b: Any) -> None:
        abandon_if((widened(b) < 0) | (widened(b) > 63), site + OVERFLOW)
        exact(site, result, a, b)

    return check


@device
def _negation(site: int, result: Any, a: Any) -> None:
    abandon_if(has_integer_type(result) & (-widened(a) != widened(result)), site + OVERFLOW)


@device
def _magnitude(site: int, result: Any, _: Any) -> None:
    abandon_if(widened(result) < 0, site + OVERFLOW)


@device
def _remainder(site: int, result: Any, a: Any, b: Any) -> None:
    abandon_if(has_integer_type(result) & (widened(b) == 0), site + ZERO_DIVISOR)
    # Mixed with a signed operand, a uint64 of 2**63 or more was reinterpreted as negative.
    is_signed = widened(type(result)(-1)) < 0
    abandon_if(is_signed & ((widened(a) | widened(b)) >> 63 > 0), site + OVERFLOW)


@device
def _quotient(site: int, result: Any, a: Any, b: Any) -> None:
    _remainder(site, result, a, b)
    abandon_if((widened(b) == -1) & (widened(a) == -(int128(1) << 63)), site + OVERFLOW)


@device
def _both(site: int, result: Any, a: Any, b: Any) -> None:
    _quotient(site, result[0], a, b)


@device
def _power(site: int, result: Any, a: Any, b: Any) -> None:
    if has_integer_type(result):
        abandon_if(widened(b) < 0, site + OVERFLOW)
        if (widened(a) < -1) | (widened(a) > 1):
            abandon_if(widened(b) > 63, site + OVERFLOW)
            exact = int128(1)
            for _ in range(int64(widened(b))):
                exact = exact * widened(a)
                abandon_if((exact >> 64 > 0) | (exact >> 63 < -1), site + OVERFLOW)
            abandon_if(exact != widened(result), site + OVERFLOW)


@device
def _square(site: int, result: Any, a: Any) -> None:
    _power(site, result, a, 2)


@device
def _rounding(site: int, _: Any, a: Any) -> None:
    abandon_if(not (has_integer_type(a) or -(2.0**63) <= a < 2.0**63), site + OVERFLOW)


CHECKS = {
    **{(each, 2): _exact_binary(each) for each in (operator.add, operator.sub, operator.mul)},
    **{(each, 2): _exact_shift(each) for each in (operator.lshift, operator.rshift)},
    **{(each, 1): _rounding for each in (int, round, *TO_INTEGER.values())},
    (operator.neg, 1): _negation,
    (square, 1): _square,
    (abs, 1): _magnitude,
    (operator.mod, 2): _remainder,
    (operator.floordiv, 2): _quotient,
    (divmod, 2): _both,
    (operator.pow, 2): _power,
    (pow, 2): _power,
}
