"""Constants as kernels hold them, and what they stand for in Python."""

from __future__ import annotations

import ctypes
import datetime as dt
import decimal
import math
from collections.abc import Callable
from fractions import Fraction

from planner.ir.expr import Literal, Scalar
from planner.ir.types import (
    TICKS_PER_SECOND,
    Boolean,
    Bounds,
    DataType,
    Date,
    Datetime,
    Decimal,
    Duration,
    Enum,
    Float,
    Float32,
    is_temporal,
    limits_of,
    scale_of,
)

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
    """What a held 1 stands for: a number, or so many seconds."""
    if isinstance(dtype, Datetime | Duration):
        return Fraction(1, TICKS_PER_SECOND[dtype.time_unit])
    return Fraction(SECONDS_PER_DAY) if dtype == Date else Fraction(1, 10 ** scale_of(dtype))


def cast_factor(source: DataType, target: DataType) -> Fraction:
    """What a cast multiplies held values by. As a number, a time is its days or ticks."""
    if is_temporal(source) and is_temporal(target):
        return unit_of(source) / unit_of(target)
    return Fraction(10 ** scale_of(target), 10 ** scale_of(source))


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
    if not Bounds(int(number), int(number)).within(limits_of(dtype)):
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
    """The inverse of `literal`. Times lose their nanoseconds, and zoned ones come in UTC."""
    dtype, value = literal.dtype, literal.value
    if not isinstance(value, int):
        return value
    if isinstance(dtype, Enum):
        return dtype.categories[value]
    if isinstance(dtype, Decimal):
        return decimal.Decimal(f"{value}e-{dtype.scale}")
    if not is_temporal(dtype):
        return value
    elapsed = dt.timedelta(microseconds=math.floor(value * unit_of(dtype) * 10**6))
    if isinstance(dtype, Datetime):
        return (EPOCH + elapsed).replace(tzinfo=dt.UTC if dtype.time_zone else None)
    return EPOCH.date() + elapsed if dtype == Date else elapsed
