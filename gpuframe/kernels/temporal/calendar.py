"""The Gregorian calendar, on days since 1970-01-01.

It repeats every 400 years. Within such a cycle the numbers are small and never negative, which
makes division cheap, and years are counted from March, which puts each leap day last.
"""

from __future__ import annotations

from ..primitives import device, exported, int64, select, uint32

_DAYS_PER_CYCLE = 146097
_DAYS_FROM_MARCH_OF_YEAR_0 = 719468


@device
def _div32(dividend: int, divisor: int) -> int64:
    """32-bit unsigned division, for small non-negative numbers."""
    return int64(uint32(dividend) // uint32(divisor))


@device
def _days_before_year(year_of_cycle: int) -> int64:
    return 365 * year_of_cycle + (year_of_cycle >> 2) - _div32(year_of_cycle, 100)


@device
def _days_before_month(months_since_march: int) -> int64:
    """From March on, every five months have 153 days."""
    return _div32(153 * months_since_march + 2, 5)


@device
def to_civil(days: int) -> tuple[int64, int64, int64]:
    """The year, month and day."""
    cycle = (days + _DAYS_FROM_MARCH_OF_YEAR_0) // _DAYS_PER_CYCLE
    rest = days + _DAYS_FROM_MARCH_OF_YEAR_0 - cycle * _DAYS_PER_CYCLE
    leap_days = _div32(rest, 1460) - _div32(rest, 36524) + int64(rest == _DAYS_PER_CYCLE - 1)
    year_of_cycle = _div32(rest - leap_days, 365)
    since_march = rest - _days_before_year(year_of_cycle)
    months = _div32(5 * since_march + 2, 153)
    wraps = int64(months >= 10)
    day_of_month = since_march - _days_before_month(months) + 1
    return 400 * cycle + year_of_cycle + wraps, months + 3 - 12 * wraps, day_of_month


@device
def _month_start(year: int, month: int) -> int64:
    """The first day of a month, whose number may lie outside 1 to 12."""
    since_march_of_year_0 = 12 * year + month - 3
    cycle = since_march_of_year_0 // 4800
    rest = since_march_of_year_0 - 4800 * cycle
    years = _div32(rest, 12)
    within_cycle = _days_before_year(years) + _days_before_month(rest - 12 * years)
    return cycle * _DAYS_PER_CYCLE + within_cycle - _DAYS_FROM_MARCH_OF_YEAR_0


@exported
def year(days: int) -> int64:
    return to_civil(days)[0]


@exported
def month(days: int) -> int64:
    return to_civil(days)[1]


@exported
def day(days: int) -> int64:
    return to_civil(days)[2]


@exported
def quarter(days: int) -> int64:
    return _div32(month(days) + 2, 3)


@exported
def ordinal_day(days: int) -> int64:
    return days - _month_start(year(days), 1) + 1


@exported
def weekday(days: int) -> int64:
    """Monday is 1."""
    return (days + 3) % 7 + 1


@device
def _thursday(days: int) -> int64:
    """An ISO week belongs to the year of its Thursday."""
    return days - weekday(days) + 4


@exported
def iso_year(days: int) -> int64:
    return year(_thursday(days))


@exported
def week(days: int) -> int64:
    return _div32(ordinal_day(_thursday(days)) + 6, 7)


@exported
def days_in_months_from(days: int, months: int) -> int64:
    """The days until the same day `months` later, clamped to the end of a shorter month."""
    from_year, from_month, from_day = to_civil(days)
    same_day = _month_start(from_year, from_month + months) + from_day - 1
    last_day = _month_start(from_year, from_month + months + 1) - 1
    return select(same_day < last_day, same_day, last_day) - days


@exported
def from_civil(year: int, month: int, day: int) -> int64:
    """Days since the epoch. A month or day that is out of range carries over."""
    return _month_start(year, month) + day - 1


@exported
def days_in_month(days: int) -> int64:
    this_year, this_month, _ = to_civil(days)
    return _month_start(this_year, this_month + 1) - _month_start(this_year, this_month)
