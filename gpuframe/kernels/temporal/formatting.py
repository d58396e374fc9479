"""strftime and strptime, as interpreters of the steps of `planner/physical/time_formats.py`.

A format is a list of three-byte steps (field, width, mark), terminated by a zero field. `names`
holds the months, the days of the week, and AM, PM, am, pm, each padded with zeros.
"""

from __future__ import annotations

from planner.physical.abi import (
    ANY_REST,
    FIRST_DAY_NAME,
    FIRST_HALF_NAME,
    IGNORED_SECOND,
    LITERAL_STEP,
    NAME_BYTES,
    NO_LEAP_SECOND,
    POSIX_STEP,
)

from ..primitives import Pointer, advance, device, exported, int64, int128, select, text, uint8
from ..string.building import write_byte
from ..string.numerals import after_digits, byte_at, parse_error
from ..string.text import length_of
from .calendar import days_in_month, from_civil, iso_year, ordinal_day, to_civil, week, weekday

_YEAR, _ISO_YEAR, _CENTURY, _SHORT_YEAR, _QUARTER, _MONTH, _DAY, _ORDINAL_DAY = b"YGCyqmdj"
_ISO_WEEK, _SUNDAY_WEEK, _MONDAY_WEEK, _ISO_WEEKDAY, _WEEKDAY = b"VUWuw"
_HOUR, _SHORT_HOUR, _MINUTE, _SECOND, _FRACTION, _OFFSET, _EPOCH = b"HIMSfzs"
_MONTH_NAME, _DAY_NAME, _HALF, _LOWER_HALF = b"BApP"
_TAB, _RETURN = b"\t\r"
_ZERO, _SPACE, _PLUS, _MINUS, _COLON, _LOWER_Z = b"0 +-:z"
_FAILED = -1
"""The position returned when parsing fails."""
_UNSET = -1
"""The value of a field that the format has not supplied."""


@device
def _power_of_ten(exponent: int) -> int:
    power = int64(1)
    for _ in range(exponent):
        power *= 10
    return power


@device
def _write_padded(out: int, offset: int, number: int, width: int, pad: int) -> int:
    digits, rest = int64(1), number // 10
    while rest > 0:
        digits, rest = digits + 1, rest // 10
    if pad != 0:
        for _ in range(width - digits):
            offset = write_byte(out, offset, pad)
    for place in range(digits):
        write_byte(out, offset + digits - 1 - place, _ZERO + number % 10)
        number //= 10
    return offset + digits


@device
def _number(field: int, days: int, seconds: int, utc_offset: int) -> int:
    """The number that a field shows, or the position of its name."""
    year, month, day = to_civil(days)
    hour, number = seconds // 3600, year
    if (field == _MONTH) | (field == _MONTH_NAME):
        number = month - int64(field == _MONTH_NAME)
    elif field == _DAY:
        number = day
    elif field == _HOUR:
        number = hour
    elif field == _MINUTE:
        number = seconds // 60 % 60
    elif field == _SECOND:
        number = seconds % 60
    elif (field == _SHORT_YEAR) | (field == _CENTURY):
        number = select(field == _CENTURY, year // 100, year % 100)
    elif field == _QUARTER:
        number = (month + 2) // 3
    elif field == _SHORT_HOUR:
        number = (hour + 11) % 12 + 1
    elif (field == _HALF) | (field == _LOWER_HALF):
        number = FIRST_HALF_NAME + hour // 12 + 2 * int64(field == _LOWER_HALF)
    elif field == _DAY_NAME:
        number = FIRST_DAY_NAME + weekday(days) - 1
    elif (field == _ISO_WEEKDAY) | (field == _WEEKDAY):
        number = select(field == _WEEKDAY, weekday(days) % 7, weekday(days))
    elif field == _ORDINAL_DAY:
        number = ordinal_day(days)
    elif (field == _SUNDAY_WEEK) | (field == _MONDAY_WEEK):
        number = (ordinal_day(days) + 6 - (weekday(days) - int64(field == _MONDAY_WEEK)) % 7) // 7
    elif field == _ISO_WEEK:
        number = week(days)
    elif field == _ISO_YEAR:
        number = iso_year(days)
    elif field == _EPOCH:
        number = 86400 * days + seconds - utc_offset
    return number


@device
def _write_fraction(out: int, offset: int, nanoseconds: int, width: int, mark: int) -> int:
    digits = width
    if width <= 1:
        digits, step = int64(9), select(width == 0, int64(3), int64(1))
        while digits > 0 and nanoseconds % _power_of_ten(9 - digits + step) == 0:
            digits -= step
    if digits == 0:
        return offset
    if mark != 0:
        offset = write_byte(out, offset, mark)
    return _write_padded(
        out, offset, nanoseconds // _power_of_ten(9 - digits), digits, int64(_ZERO)
    )


@device
def _write_offset(out: int, offset: int, utc_offset: int, width: int, mark: int) -> int:
    minutes = (abs(utc_offset) + 30) // 60
    offset = write_byte(out, offset, select(utc_offset < 0, int64(_MINUS), int64(_PLUS)))
    offset = _write_padded(out, offset, minutes // 60, int64(2), int64(_ZERO))
    if width == 2 and minutes % 60 == 0:
        return offset
    if mark != 0:
        offset = write_byte(out, offset, mark)
    return _write_padded(out, offset, minutes % 60, int64(2), int64(_ZERO))


@device
def _is_name(field: int) -> bool:
    return (field == _MONTH_NAME) | (field == _DAY_NAME) | (field == _HALF) | (field == _LOWER_HALF)


@exported
def write_time(
    out: int,
    offset: int,
    days: int,
    seconds: int,
    nanoseconds: int,
    utc_offset: int,
    steps: Pointer[uint8],
    names: Pointer[uint8],
) -> int:
    """A writer, as in `string/building.py`. `days` and `seconds` of the day are local time."""
    step = int64(0)
    while steps[step] != 0:
        field, width, mark = int64(steps[step]), int64(steps[step + 1]), int64(steps[step + 2])
        step += 3
        if field == LITERAL_STEP:
            offset = write_byte(out, offset, width)
        elif field == _FRACTION:
            offset = _write_fraction(out, offset, nanoseconds, width, mark)
        elif field == _OFFSET:
            offset = _write_offset(out, offset, utc_offset, width, mark)
        else:
            number = _number(field, days, seconds, utc_offset)
            if _is_name(field):
                for index in range(NAME_BYTES * number, NAME_BYTES * number + width):
                    if names[index] != 0:
                        offset = write_byte(out, offset, int64(names[index]))
                continue
            if number < 0 or (width == 4 and number > 9999):
                offset = write_byte(out, offset, select(number < 0, int64(_MINUS), int64(_PLUS)))
            offset = _write_padded(out, offset, abs(number), width, mark)
    return offset


@device
def _parse_digits(value: text, at: int, limit: int) -> tuple[int, int]:
    end, number = min(after_digits(value, at), at + limit), int64(0)
    for index in range(at, end):
        number = 10 * number + byte_at(value, index) - _ZERO
    return select(end > at, end, int64(_FAILED)), number


@device
def _after_spaces(value: text, at: int) -> int:
    while byte_at(value, at) == _SPACE or _TAB <= byte_at(value, at) <= _RETURN:
        at += 1
    return at


@device
def _parse_name(
    value: text, at: int, field: int, width: int, names: Pointer[uint8]
) -> tuple[int, int]:
    """Match a name, ignoring case: its end and 1-based index. Three letters are enough."""
    first, count = int64(FIRST_HALF_NAME), int64(2)
    if field == _MONTH_NAME:
        first, count = int64(0), int64(12)
    elif field == _DAY_NAME:
        first, count = int64(FIRST_DAY_NAME), int64(7)
    for number in range(count):
        name, same = advance(names, NAME_BYTES * (first + number)), int64(0)
        while name[same] != 0 and int64(name[same]) | 32 == byte_at(value, at + same) | 32:
            same += 1
        if same >= 3 or name[same] == 0:
            return at + min(select(name[same] == 0, same, int64(3)), width), number + 1
    return int64(_FAILED), int64(0)


@device
def _parse_fraction(value: text, at: int, width: int, mark: int) -> tuple[int, int]:
    if mark != 0:
        if byte_at(value, at) != mark:
            return at, int64(0)
        at += 1
    end, number = _parse_digits(value, at, select(width <= 1, int64(9), width))
    if end == _FAILED:
        return end, number
    nanoseconds = number * _power_of_ten(9 - (end - at))
    return select(width <= 1, after_digits(value, end), end), nanoseconds


@device
def _parse_offset(value: text, at: int) -> tuple[int, int]:
    sign = byte_at(value, at)
    if sign | 32 == _LOWER_Z:
        return at + 1, int64(0)
    end, hours = _parse_digits(value, at + 1, int64(2))
    if (sign != _PLUS and sign != _MINUS) or end != at + 3:
        return int64(_FAILED), int64(0)
    start = end + int64(byte_at(value, end) == _COLON)
    last, minutes = _parse_digits(value, start, int64(2))
    if hours > 23 or minutes > 59 or last == start + 1:
        return int64(_FAILED), int64(0)
    return max(end, last), (3600 * hours + 60 * minutes) * select(sign == _MINUS, -1, 1)


@device
def _parse_step(
    value: text, at: int, field: int, width: int, mark: int, names: Pointer[uint8], is_posix: bool
) -> tuple[int, int]:
    """The position after one step, and the number that it read."""
    if field == LITERAL_STEP:
        if width == _SPACE:
            end = _after_spaces(value, at)
            return select(is_posix and end == at, int64(_FAILED), end), int64(0)
        return select(byte_at(value, at) == width, at + 1, int64(_FAILED)), int64(0)
    if field == _FRACTION:
        return _parse_fraction(value, at, width, mark)
    if field == ANY_REST:
        return int64(length_of(value)), int64(0)
    if not is_posix:
        at = _after_spaces(value, at)
    if field == _OFFSET:
        return _parse_offset(value, at)
    if _is_name(field):
        return _parse_name(value, at, field, width, names)
    is_negative = (field == _EPOCH) & (byte_at(value, at) == _MINUS)
    limit = select(field == _EPOCH, int64(11), width)
    end, number = _parse_digits(value, at + int64(is_negative), limit)
    if field == _YEAR and mark == _ZERO and end != at + width:
        end = int64(_FAILED)  # "21" is far more likely a year without its century than the year 21
    return end, select(is_negative, -number, number)


@device
def _agrees(earlier: int, number: int) -> bool:
    return (earlier == _UNSET) | (earlier == number)


@device
def _parse_format(
    value: text, per_second: int, steps: Pointer[uint8], names: Pointer[uint8]
) -> tuple[bool, int128]:
    """Parse by one format. Redundant fields, such as %j beside %m, must agree."""
    year = month = day = ordinal = day_name = hour = minute = second = int64(_UNSET)
    seconds, nanoseconds, half, has_offset = int64(0), int64(0), int64(0), int64(0)
    is_posix = steps[0] == POSIX_STEP
    at, step, is_valid = int64(0), 3 * int64(is_posix), True
    while steps[step] != 0 and at != _FAILED:
        field, width, mark = int64(steps[step]), int64(steps[step + 1]), int64(steps[step + 2])
        at, number = _parse_step(value, at, field, width, mark, names, is_posix)
        step += 3
        earlier = int64(_UNSET)
        if field == _YEAR:
            earlier, year = year, number
        elif field == _SHORT_YEAR:
            if year == _UNSET:
                year = number + select(number < 70 - int64(is_posix), 2000, 1900)
            earlier = year % 100
        elif (field == _MONTH) | (field == _MONTH_NAME):
            earlier, month = month, number
        elif field == _DAY:
            earlier, day = day, number
        elif field == _ORDINAL_DAY:
            earlier, ordinal = ordinal, number
        elif field == _DAY_NAME:
            earlier, day_name = day_name, number
        elif field == _HOUR:
            earlier, hour = hour, number
        elif field == _SHORT_HOUR:
            is_valid &= 1 <= number <= 12
            number %= 12
            earlier, hour = hour, number
        elif (field == _HALF) | (field == _LOWER_HALF):
            half = number - 1
        elif field == _MINUTE:
            earlier, minute = minute, number
        elif field == _SECOND:
            earlier, second = second, number
            is_valid &= number <= 60 - int64(mark == NO_LEAP_SECOND)
        elif field == IGNORED_SECOND:
            is_valid &= number <= 60
        elif field == _FRACTION:
            nanoseconds = number
        elif (field == _OFFSET and width > 0) or field == _EPOCH:
            seconds, has_offset = select(field == _EPOCH, number, -number), int64(1)
        is_valid &= _agrees(earlier, number)

    year = select(year == _UNSET, int64(1970), year)
    if ordinal == _UNSET:
        month, day = abs(month), abs(day)  # an unset one becomes 1
        days = from_civil(year, month, day)
        is_valid &= (1 <= month <= 12) & (1 <= day <= days_in_month(days - day + 1))
    else:
        days = from_civil(year, int64(1), ordinal)
        its_year, its_month, its_day = to_civil(days)
        is_valid &= (its_year == year) & _agrees(month, its_month) & _agrees(day, its_day)
    is_valid &= (at == length_of(value)) & (is_posix | _agrees(day_name, weekday(days)))
    is_valid &= (hour < 24) & (minute < 60)
    seconds += 3600 * (max(hour, 0) + 12 * half) + 60 * max(minute, 0) + max(second, 0)
    ticks = int128(86400 * days + seconds) * per_second + nanoseconds * per_second // 10**9
    return is_valid, ticks * 2 + has_offset


@exported
def parse_time(
    value: text, per_second: int, formats: Pointer[uint8], count: int, names: Pointer[uint8]
) -> int128:
    """Parse by the first format that fits: `2 * ticks`, plus 1 if an offset or %s made it UTC."""
    start = int64(0)
    for _ in range(count):
        fits, result = _parse_format(value, per_second, advance(formats, start), names)
        if fits:
            return result
        while formats[start] != 0:
            start += 3
        start += 3
    return parse_error()
