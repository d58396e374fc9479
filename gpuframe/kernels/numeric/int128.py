"""What `int128` lacks on a GPU: division, powers, and conversion to and from floats."""

from __future__ import annotations

import math

from ..primitives import (
    device,
    exported,
    float64,
    float_from,
    fma,
    int64,
    int128,
    leading_zeros,
    select,
    uint64,
)
from . import division

_WORD = 2.0**64
_EXPONENT_BIAS, _FRACTION_BITS = 1023, 52


@device
def _is_narrow(value: int128) -> bool:
    """Whether both it and its negation fit in an int64."""
    return (int128(int64(value)) == value) & (int64(value) != -(2**63))


@device
def negated_if(condition: bool, value: int128) -> int128:
    return select(condition, int128(0) - value, value)


@device
def _bit_length(value: int128) -> int64:
    high = int64(value >> 64)
    if high != 0:
        return 128 - int64(leading_zeros(high))
    return 64 - int64(leading_zeros(int64(value) | 1))


@device
def _long_division(dividend: int128, divisor: int128) -> tuple[int128, int128]:
    """Shift-and-subtract `divmod` of a non-negative dividend by a positive divisor."""
    quotient = int128(0)
    for shift in range(_bit_length(dividend) - _bit_length(divisor), -1, -1):
        fits = dividend >= divisor << shift
        dividend = select(fits, dividend - (divisor << shift), dividend)
        quotient = quotient << 1 | int128(int64(fits))
    return quotient, dividend


@device
def _floor_division(dividend: int128, divisor: int128) -> tuple[int128, int128]:
    """A zero divisor gives an arbitrary result, and does not trap."""
    if _is_narrow(dividend) and _is_narrow(divisor):
        small = division.floor_quotient(int64(dividend), int64(divisor))
        return int128(small), dividend - int128(small) * divisor
    top, bottom = negated_if(dividend < 0, dividend), negated_if(divisor < 0, divisor)
    quotient, rest = _long_division(top, bottom)
    if (dividend < 0) != (divisor < 0):
        quotient = int128(-int64(rest != 0)) - quotient
    return quotient, dividend - quotient * divisor


@exported
def floor_quotient(dividend: int128, divisor: int128) -> int128:
    return _floor_division(dividend, divisor)[0]


@exported
def floor_remainder(dividend: int128, divisor: int128) -> int128:
    return _floor_division(dividend, divisor)[1]


@exported
def power(base: int128, exponent: int64) -> int128:
    """Exponentiation by squaring, which wraps on overflow. The exponent is read as unsigned."""
    result, bits = int128(1), uint64(exponent)
    while bits != uint64(0):
        result = select(bits & uint64(1) != uint64(0), result * base, result)
        base, bits = base * base, bits >> 1
    return result


@exported
def to_float(value: int128) -> float:
    """The nearest float64."""
    if int128(int64(value)) == value:
        return float64(int64(value))
    # Keep the top 63 bits and a sticky bit, which round the same way as the full value.
    dropped = _bit_length(select(value < 0, ~value, value)) - 63
    top = value >> dropped
    sticky = int64(top << dropped != value)
    return float64(int64(top) | sticky) * float_from((_EXPONENT_BIAS + dropped) << _FRACTION_BITS)


@exported
def from_float(value: float) -> int128:
    """`value` must be an integer that fits in an int128."""
    magnitude = math.fabs(value)
    high = uint64(magnitude / _WORD)
    low = uint64(magnitude - float64(high) * _WORD)
    return negated_if(value < 0, int128(high) << 64 | int128(low))


@exported
def ratio(digits: int128, divisor: float, divisor_error: float) -> float:
    """`digits / (divisor + divisor_error)`, corrected for the rounding of each side."""
    dividend = to_float(digits)
    estimate = dividend / divisor
    rest = fma(-estimate, divisor, dividend) + to_float(digits - from_float(dividend))
    return estimate + (rest - estimate * divisor_error) / divisor


@exported
def zero_extend(word: int) -> int:
    return int128(uint64(word))
