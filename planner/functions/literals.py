"""Python values as literals."""

from __future__ import annotations

import datetime as dt
import decimal
import re
from collections.abc import Sized
from typing import Any, NamedTuple

from planner.errors import InvalidOperationError, SchemaError
from planner.ir.constants import EPOCH, converted, held
from planner.ir.display import show_typed
from planner.ir.expr import Expr, Literal
from planner.ir.machine import INT64
from planner.ir.types import (
    MAX_PRECISION,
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
    Float64,
    Int32,
    Int64,
    Integer,
    Null,
    String,
    UInt64,
)
from planner.ir.zones import find_zone

_UTC_NAMES = ("UTC", "Etc/UTC", "GMT", "Z", "+00:00")
_TRUTH_WORDS = ("true", "True", "TRUE", "false", "False", "FALSE")


class CastOptions(NamedTuple):
    dtype: DataType
    strict: bool


def literal(value: object, dtype: DataType | None = None) -> Literal:
    """A constant. With no `dtype`, numbers and times are weak: they adapt to their neighbours."""
    try:
        if isinstance(value, dt.date) and isinstance(dtype, Datetime) and not is_utc(dtype):
            value = _on_clocks_of(str(dtype.time_zone), value)
        natural = _natural(value)
        return natural if dtype is None else cast_literal(natural, dtype)
    except (ArithmeticError, ValueError):
        goal = "any type" if dtype is None else dtype
        raise InvalidOperationError(
            f"lit: {value!r:.60} is not a value of {goal}. Change the value or its type."
        ) from None


def _on_clocks_of(zone: str, time: dt.date) -> dt.datetime:
    if not isinstance(time, dt.datetime):
        time = dt.datetime.combine(time, dt.time())
    if time.utcoffset() is not None:
        return time
    clocks = find_zone("lit", zone)
    first, second = (time.replace(tzinfo=clocks, fold=fold) for fold in (0, 1))
    if first.utcoffset() != second.utcoffset():
        raise InvalidOperationError(
            f"lit: the clocks of {zone} skip {time} or show it twice. Give it a tzinfo."
        )
    return first


def cast_literal(constant: Literal, dtype: DataType) -> Literal:
    """Raises ArithmeticError or ValueError if `dtype` has no such value."""
    if constant.value is None or constant.dtype == dtype:
        return Literal(dtype, constant.value)
    if isinstance(constant.value, str):
        parsed = parse(constant.value, dtype)
        if getattr(parsed.dtype, "time_zone", None) and not getattr(dtype, "time_zone", None):
            raise ValueError(constant.value)  # The type has no place for the offset.
        return cast_literal(parsed, dtype)
    check_castable(constant, dtype)
    return Literal(dtype, converted(constant.value, constant.dtype, dtype))


def check_castable(expr: Expr, target: DataType) -> None:
    source, problem = expr.dtype, f"cast: cannot convert {show_typed(expr)} to {target}"
    if String in (source, target) and source != Null:
        raise InvalidOperationError(f"{problem}: this cast of text is not supported.")
    if isinstance(target, Enum) and source != Null:
        raise SchemaError(f"{problem}. Give one of its categories, as text.")
    has_no_values = target == Null or not source.is_comparable() or not target.is_comparable()
    if has_no_values and source != Null:
        raise SchemaError(f"{problem}. Convert it before loading.")
    are_times = source.is_temporal() and target.is_temporal()
    if are_times and isinstance(source, Duration) != isinstance(target, Duration):
        raise SchemaError(f"{problem}. Add or subtract a point in time instead.")
    if isinstance(target, Datetime) and not is_utc(target):
        find_zone("cast", str(target.time_zone))


def is_utc(dtype: DataType) -> bool:
    """Whether the calendar and clock can be read straight from the held value."""
    return not isinstance(dtype, Datetime) or dtype.time_zone in (None, *_UTC_NAMES)


def check_utc(operation: str, expr: Expr) -> None:
    if not is_utc(expr.dtype):
        raise InvalidOperationError(
            f"{operation}: days and months in the time zone of {show_typed(expr)} are not "
            "supported. Give the length in hours, or use dt.replace_time_zone(None) first."
        )


def parse(text: str, like: DataType) -> Literal:
    """The value that `text` spells, read as the kind of thing that `like` holds."""
    if isinstance(like, Enum) and (code := like.code_of(text)) is not None:
        return Literal(like, code)
    if not text.isascii():
        raise ValueError(text)  # Python would read the digits of other scripts.
    if like.is_instant():
        return _parse_time(text.strip())
    if like == Boolean and text in _TRUTH_WORDS:
        return Literal(Boolean, text.lower() == "true")
    if re.search(r"[\s_]", text):
        raise ValueError(text)  # Python would skip these, but the cast of a column does not.
    if isinstance(like, Float):
        return _natural(float(text))
    if isinstance(like, Integer | Decimal):
        return _natural(int(text) if isinstance(like, Integer) else decimal.Decimal(text))
    raise ValueError(text)


def _parse_time(text: str) -> Literal:
    moment = dt.datetime.fromisoformat(text)
    finest = re.search(r"\.\d{6}(\d{1,3})", text)
    return _instant(moment, int(finest[1].ljust(3, "0")) if finest else 0)


def _natural(value: object) -> Literal:
    # NumPy comes first, as some of its scalars subclass Python's.
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        return _from_numpy(value)
    match value:
        case None:
            return Literal(Null, None)
        case bool():
            return Literal(Boolean, value)
        case int():
            as_int = Bounds(value, value)
            fitting = (dtype for dtype in (Int32, Int64, UInt64) if as_int.within(dtype.limits))
            dtype = next(fitting, Decimal())
            return Literal(dtype, held(dtype, value), weak=True)
        case float():
            return Literal(Float64, float(value), weak=True)
        case str():
            return Literal(String, value.encode().decode())  # refuses lone surrogates
        case decimal.Decimal():
            return _from_decimal(value)
        case dt.datetime():
            return _instant(value, getattr(value, "nanosecond", 0))  # pandas has nanoseconds
        case dt.date():
            return Literal(Date, (value - EPOCH.date()).days)
        case dt.timedelta():
            unit, ticks = _ticks(value, getattr(value, "nanoseconds", 0))
            return Literal(Duration(unit), ticks, weak=True)
    if isinstance(value, Sized) and not isinstance(value, bytes):
        raise InvalidOperationError(
            f"lit: expected one column, expression or value, not this {type(value).__name__}. "
            "To use its values as a column, make a gf.Series of them."
        )
    raise InvalidOperationError(
        f"lit: a {type(value).__name__} cannot be a literal. "
        "Use a number, a Boolean, text, a date, a datetime, a timedelta or None."
    )


def _from_decimal(value: decimal.Decimal) -> Literal:
    sign, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int) or abs(exponent) > MAX_PRECISION:
        raise OverflowError(value)
    dtype = Decimal(MAX_PRECISION, max(-exponent, 0))
    number = int("".join(map(str, digits))) * 10 ** max(exponent, 0)
    return Literal(dtype, held(dtype, -number if sign else number))


def _instant(moment: dt.datetime, nanoseconds: int) -> Literal:
    is_zoned = moment.utcoffset() is not None
    unit, ticks = _ticks(moment - EPOCH.replace(tzinfo=dt.UTC if is_zoned else None), nanoseconds)
    zone = getattr(moment.tzinfo, "key", "UTC") if is_zoned else None
    return Literal(Datetime(unit, zone), ticks, weak=True)


def _ticks(elapsed: dt.timedelta, nanoseconds: int) -> tuple[str, int]:
    micros = elapsed // dt.timedelta(microseconds=1)
    unit, ticks = ("ns", micros * 1000 + nanoseconds) if nanoseconds else ("us", micros)
    return unit, int(held(Int64, ticks))


def _from_numpy(value: Any) -> Literal:
    kind, bits = value.dtype.kind, value.dtype.itemsize * 8
    if kind in "iu":
        return Literal(Integer(bits, kind == "i"), int(value))
    if kind == "f":
        return Literal(Float(32 if bits <= 32 else 64), float(value))
    unit = value.dtype.name.partition("[")[2].removesuffix("]")
    if kind in "mM" and unit in TICKS_PER_SECOND and value.item() is not None:
        return Literal((Datetime if kind == "M" else Duration)(unit), int(value.astype(INT64)))
    return _natural(value.item())
