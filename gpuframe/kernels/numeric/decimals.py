"""Division of decimals, whose scaled dividend can need more than 128 bits."""

from __future__ import annotations

from ..primitives import device, exported, int64, int128, select
from .int128 import floor_quotient, negated_if


@device
def _next_digit(remainder: int128, divisor: int128) -> tuple[int, int128]:
    """divmod(10 * remainder, divisor), by modular additions, since the product may not fit."""
    digit, total, gap = int64(0), int128(0), divisor - remainder
    for _ in range(10):
        wraps = total >= gap
        digit, total = digit + int64(wraps), select(wraps, total - gap, total + remainder)
    return digit, total


@exported
def scaled_quotient(dividend: int128, divisor: int128, places: int) -> int128:
    """`dividend * 10**places / divisor`, with ties to even.

    Overflow of 38 digits returns some 39-digit number. A zero divisor counts as 1.
    """
    least_of_38_digits = int128(10**18) * int128(10**18) * int128(10)
    top = negated_if(dividend < 0, dividend)
    bottom = select(divisor == 0, int128(1), negated_if(divisor < 0, divisor))
    while places > 0 and top < least_of_38_digits:
        top, places = top * int128(10), places - 1
    quotient = floor_quotient(top, bottom)
    remainder = top - quotient * bottom
    for _ in range(places):
        if quotient >= least_of_38_digits:
            return least_of_38_digits * int128(10)
        digit, remainder = _next_digit(remainder, bottom)
        quotient = quotient * int128(10) + int128(digit)
    shortfall = bottom - remainder
    if remainder > shortfall or (remainder == shortfall and int64(quotient) & 1 == 1):
        quotient += int128(1)
    return negated_if((dividend < 0) != (divisor < 0), quotient)
