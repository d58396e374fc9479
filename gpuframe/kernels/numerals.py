"""Reading exact numbers from text."""

from __future__ import annotations

from .primitives import device, int64, int128, select, text
from .text import bytes_of, length_of

_PLUS, _MINUS, _POINT, _ZERO, _LOWER_E = b"+-.0e"


@device
def unreadable() -> int128:
    """Beyond every exact type's range."""
    return int128(1) << 127


@device
def byte_at(value: text, offset: int) -> int:
    return int64(bytes_of(value)[offset]) if offset < length_of(value) else int64(0)


@device
def after_digits(value: text, offset: int) -> int:
    while _ZERO <= byte_at(value, offset) <= _ZERO + 9:
        offset += 1
    return offset


@device
def _after_sign(value: text, offset: int) -> tuple[int, int]:
    byte = byte_at(value, offset)
    return offset + int64((byte == _PLUS) | (byte == _MINUS)), select(byte == _MINUS, -1, 1)


@device
def read_exact(value: text, scale: int, is_decimal: bool, ties_to_even: bool) -> int128:
    """The number times 10**scale, rounded. Only a decimal has a point or an exponent."""
    first, sign = _after_sign(value, int64(0))
    point = last = after_digits(value, first)
    if is_decimal and byte_at(value, point) == _POINT:
        last = after_digits(value, point + 1)
    end, digits = last, last - first - int64(last > point)
    if is_decimal and byte_at(value, last) | 32 == _LOWER_E:
        start, direction = _after_sign(value, last + 1)
        end, exponent = after_digits(value, start), 0
        for offset in range(start, end):
            exponent = min(10 * exponent + byte_at(value, offset) - _ZERO, 1 << 32)
        scale, digits = scale + direction * exponent, select(end > start, digits, 0)
    if digits == 0 or end != length_of(value):
        return unreadable()

    kept, too_large = point - first + scale, int128(10**18) * int128(10**18) * 10
    number, next_digit, has_more = int128(0), int64(0), False
    # Past the text's digits and 39 more, a number is either zero or too large.
    for place in range(max(digits, min(kept, digits + 39))):
        offset = first + place + int64(first + place >= point)
        digit = byte_at(value, offset) - _ZERO if place < digits else int64(0)
        if place < kept:
            if number >= too_large:
                return unreadable()
            number = number * 10 + digit
        elif place == kept:
            next_digit = digit
        else:
            has_more |= digit != 0
    stays = ties_to_even and not has_more and int64(number) & 1 == 0
    rounds_up = next_digit > 5 or (next_digit == 5 and not stays)
    return (number + int64(rounds_up)) * sign
