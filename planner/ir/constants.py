"""Constants in their physical representation, their casts, and their Python values."""

from __future__ import annotations

import ctypes
import datetime as dt
import decimal
import math
from collections.abc import Callable
from fractions import Fraction

from planner.ir.expr import Literal, Scalar
from planner.ir.types import Boolean, Bounds, DataType, Datetime, Decimal, Float, Float32

EPOCH = dt.datetime(1970, 1, 1)
SECONDS_PER_DAY = 86400


def _half_away_from_zero(number: Fraction) -> int:
    return math.trunc(number + Fraction(1 if number > 0 else -1, 2))


ROUNDINGS: dict[str, Callable[[Fraction], int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "half_to_even": round,
    "half_away_from_zero": _half_away_from_zero,
}


def unit_of(dtype: DataType) -> Fraction:
    """What a physical value of 1 means: a number, or a length in seconds."""
    if dtype.is_temporal():
        return Fraction(dtype.tick_nanoseconds, 10**9)
    return Fraction(1, 10**dtype.scale)


def ticks_per_day(dtype: DataType) -> int:
    return int(SECONDS_PER_DAY / unit_of(dtype))


def cast_factor(source: DataType, target: DataType) -> Fraction:
    """What a cast multiplies physical values by. As a number, a time is its days or ticks."""
    if source.is_temporal() and target.is_temporal():
        return unit_of(source) / unit_of(target)
    return Fraction(10**target.scale, 10**source.scale)


def cast_rounding(source: DataType, target: DataType) -> str:
    if isinstance(target, Decimal):
        return "half_to_even"
    return "floor" if isinstance(source, Datetime) else "trunc"


def held(dtype: DataType, number: float) -> bool | int | float:
    """`number` as a constant of `dtype`. Raises OverflowError if it is out of range."""
    if isinstance(dtype, Float):
        return ctypes.c_float(number).value if dtype == Float32 else float(number)
    if dtype == Boolean:
        return bool(number)
    if not Bounds(int(number), int(number)).within(dtype.limits):
        raise OverflowError(number)
    return int(number)


def converted(number: float, source: DataType, target: DataType) -> bool | int | float:
    """A cast of a constant. Raises ArithmeticError or ValueError where the cast fails."""
    factor = cast_factor(source, target)
    if target == Boolean or (isinstance(source, Float) and isinstance(target, Float)):
        return held(target, number)
    if isinstance(target, Float):
        return held(target, float(number * factor))
    # A float times a Fraction is a float, rounded as the kernel rounds it.
    return held(target, ROUNDINGS[cast_rounding(source, target)](Fraction(number * factor)))


def python_value(
    literal: Literal,
) -> Scalar | decimal.Decimal | dt.date | dt.datetime | dt.timedelta:
    """The inverse of `literal`."""
    value = literal.value
    return literal.dtype.to_python(value) if isinstance(value, int) else value
