"""Parsing integers and decimals."""

from __future__ import annotations

from ..primitives import device, exported, int64, int128, select, text
from .text import bytes_of, length_of

_PLUS, _MINUS, _POINT, _ZERO, _UNDERSCORE = b"+-.0_"
_LOWER_A, _LOWER_B, _LOWER_E, _LOWER_X = b"abex"


@device
def parse_error() -> int128:
    """The sentinel for a parse error, outside the range of every integer and decimal type."""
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
def _digit_run(value: text, start: int, has_separators: bool) -> tuple[int, int]:
    """The end of a run of digits, and their count. A separator is one `_` between digits."""
    end = after_digits(value, start)
    count = end - start
    while has_separators and count > 0 and byte_at(value, end) == _UNDERSCORE:
        following = after_digits(value, end + 1)
        if following == end + 1:
            break
        end, count = following, count + following - end - 1
    return end, count


@exported
def parse_exact(
    value: text, scale: int, is_decimal: bool, ties_to_even: bool, has_separators: bool
) -> int128:
    """The number times 10**scale, rounded. A point or an exponent needs `is_decimal`."""
    first, sign = _after_sign(value, int64(0))
    end, integer_digits = _digit_run(value, first, has_separators)
    digits = integer_digits
    if is_decimal and byte_at(value, end) == _POINT:
        end, places = _digit_run(value, end + 1, has_separators)
        digits += places
    if is_decimal and byte_at(value, end) | 32 == _LOWER_E:
        start, direction = _after_sign(value, end + 1)
        end, exponent = _digit_run(value, start, has_separators)[0], int64(0)
        for offset in range(start, end):
            if byte_at(value, offset) != _UNDERSCORE:
                exponent = min(10 * exponent + byte_at(value, offset) - _ZERO, 1 << 32)
        scale, digits = scale + direction * exponent, select(end > start, digits, 0)
    if digits == 0 or end != length_of(value):
        return parse_error()

    kept, too_large = integer_digits + scale, int128(10**18) * int128(10**18) * 10
    number, next_digit, has_more, at = int128(0), int64(0), False, first
    # Past the text's digits and 39 more, a number is either zero or too large.
    for place in range(max(digits, min(kept, digits + 39))):
        at += int64((byte_at(value, at) == _POINT) | (byte_at(value, at) == _UNDERSCORE))
        digit = byte_at(value, at) - _ZERO if place < digits else int64(0)
        at += 1
        if place < kept:
            if number >= too_large:
                return parse_error()
            number = number * 10 + digit
        elif place == kept:
            next_digit = digit
        else:
            has_more |= digit != 0
    stays = ties_to_even and not has_more and int64(number) & 1 == 0
    rounds_up = next_digit > 5 or (next_digit == 5 and not stays)
    return (number + int64(rounds_up)) * sign


@device
def _parse_prefixed(value: text, radix: int) -> int128:
    """The digits after 0x or 0b."""
    number, follows_digit = int128(0), False
    for offset in range(2, length_of(value)):
        byte = byte_at(value, offset)
        if byte == _UNDERSCORE and follows_digit:
            follows_digit = False
            continue
        is_letter = byte | 32 >= _LOWER_A
        digit = select(is_letter, (byte | 32) - _LOWER_A + 10, byte - _ZERO)
        is_digit = 0 <= digit < select(is_letter, radix, min(radix, int64(10)))
        if not is_digit or number >= int128(1) << select(radix == 2, 126, 123):
            return parse_error()
        number, follows_digit = number * radix + digit, True
    return number if follows_digit else parse_error()


@exported
def parse_rounded(value: text, scale: int, is_integer: bool, is_unsigned: bool) -> int128:
    """Allows separators, and 0x or 0b for an integer. Rounds ties away from zero."""
    prefix = byte_at(value, int64(1)) | 32
    is_prefixed = (byte_at(value, int64(0)) == _ZERO) & (
        (prefix == _LOWER_X) | (prefix == _LOWER_B)
    )
    if is_integer and is_prefixed:
        return _parse_prefixed(value, select(prefix == _LOWER_X, int64(16), int64(2)))
    # A negative fraction does not fit an unsigned type, even if it would round to zero.
    is_negative_unsigned = is_unsigned and byte_at(value, int64(0)) == _MINUS
    return parse_exact(value, scale, not is_negative_unsigned, False, True)
