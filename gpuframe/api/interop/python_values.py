"""Converts between Python and Arrow values, in the cases where pyarrow alone loses data."""

from __future__ import annotations

import datetime
import decimal
from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa

from planner.errors import ComputeError

_FRACTIONAL = (float, decimal.Decimal, np.floating)


def arrow_values(values: Iterable[Any], wanted: pa.DataType | None) -> pa.Array:
    """Raises ValueError where pyarrow would silently drop a fraction, a time of day or a zone."""
    items = values if isinstance(values, Collection) else list(values)
    array = pa.array(items, wanted)
    if getattr(values, "dtype", object) != object:  # noqa: E721  (a dtype is not a class)
        return array  # pandas' typed indexes hold one kind of value, and are slow to go through.
    item_type, depth = array.type, 0
    while pa.types.is_list(item_type) or pa.types.is_large_list(item_type):
        item_type, depth = item_type.value_type, depth + 1
    if pa.types.is_timestamp(item_type):
        _require_zones_alike(_innermost(items, depth), item_type.tz)
    if wanted is None and pa.types.is_temporal(item_type):
        # pyarrow takes the first value's type, and makes the others fit it.
        alien = (int, float, datetime.datetime) if item_type == pa.date32() else (int, float)
        if kind := _kind_among(_innermost(items, depth), alien):
            raise ValueError(f"a value of type {kind.__name__} stands among those of {item_type}")
    elif wanted is not None and (pa.types.is_integer(item_type) or pa.types.is_temporal(item_type)):
        numbers = _innermost(items, depth)
        for each in numbers if _kind_among(numbers, _FRACTIONAL) else ():
            if isinstance(each, _FRACTIONAL) and each != int(each):
                raise ValueError(f"{each} is not a whole number")
    return array


def _require_zones_alike(times: Iterable[Any], zone: str | None) -> None:
    # The test for equality leaves out pandas' NaT, a datetime that stands for null.
    is_zoned = {
        time.tzinfo is not None
        for time in times
        if isinstance(time, datetime.datetime) and time == time
    }
    if len(is_zoned) > 1:
        raise ValueError("some have a time zone and some have none; give each a tzinfo")
    if True in is_zoned and zone is None:
        raise ValueError("they have a time zone; give the type one too")


def _innermost(items: Collection[Any], depth: int) -> Collection[Any]:
    for _ in range(depth):
        items = list(chain.from_iterable(each for each in items if each is not None))
    return items


def _kind_among(items: Iterable[Any], kinds: tuple[type, ...]) -> type | None:
    return next((kind for kind in set(map(type, items)) if issubclass(kind, kinds)), None)


_CONVERSION_ERRORS = (KeyError, OverflowError, ValueError)


def python_values(column: pa.ChunkedArray, name: str = "") -> list[Any]:
    # Python's times stop at microseconds. For finer ones pyarrow would need, and return, pandas'.
    if pa.types.is_timestamp(column.type) and column.type.unit == "ns":
        column = _in_microseconds(column, pa.timestamp("us", column.type.tz))
    elif pa.types.is_duration(column.type) and column.type.unit == "ns":
        column = _in_microseconds(column, pa.duration("us"))
    try:
        values: list[Any] = column.to_pylist()
    except _CONVERSION_ERRORS as error:
        place = f" in column {name!r}" if name else ""
        value = _first_unconvertible(column) if pa.types.is_temporal(column.type) else ""
        raise ComputeError(
            f"The {column.type} value{value}{place} does not fit Python's types "
            f"({error}). Use to_arrow()."
        ) from error
    return values


def _first_unconvertible(column: pa.ChunkedArray) -> str:
    """Found by bisection. A time is given in days or ticks, since it may be unprintable."""
    while len(column) > 1:
        half = len(column) // 2
        try:
            column[:half].to_pylist()
            column = column[half:]
        except _CONVERSION_ERRORS:
            column = column[:half]
    return f" {column[0].value}"


def _in_microseconds(column: pa.ChunkedArray, arrow_type: pa.DataType) -> pa.Array:
    ticks = column.cast(pa.int64()).to_pylist()
    return pa.array([None if each is None else each // 1000 for each in ticks], arrow_type)


def exact_values(column: pa.ChunkedArray) -> list[Any]:
    """`python_values` that are to become literals, and so must keep their nanoseconds."""
    values = python_values(column)
    if getattr(column.type, "unit", None) != "ns" or pa.types.is_time(column.type):
        return values
    fine = _FineDatetime if pa.types.is_timestamp(column.type) else _FineTimedelta
    return [
        fine.of(value, ticks % 1000) if ticks and ticks % 1000 else value
        for value, ticks in zip(values, column.cast(pa.int64()).to_pylist(), strict=True)
    ]


def exact_items(values: Iterable[Any]) -> Iterable[Any]:
    """Iterating over a Series, ours or Polars', would round its times down to microseconds."""
    is_fine = getattr(getattr(values, "dtype", None), "time_unit", None) == "ns"
    return exact_values(pa.chunked_array(values)) if is_fine else values


class _FineDatetime(datetime.datetime):
    """`literal` reads the attribute as it does that of pandas' Timestamp."""

    nanosecond = 0

    @classmethod
    def of(cls, coarse: datetime.datetime, nanosecond: int) -> Self:
        fine = cls.combine(coarse.date(), coarse.timetz())
        fine.nanosecond = nanosecond
        return fine

    def __str__(self) -> str:
        whole, _, rest = self.isoformat(" ", "microseconds").partition(".")
        return f"{whole}.{rest[:6]}{self.nanosecond:03}{rest[6:]}"


class _FineTimedelta(datetime.timedelta):
    """The same for pandas' Timedelta."""

    nanoseconds = 0

    @classmethod
    def of(cls, coarse: datetime.timedelta, nanoseconds: int) -> Self:
        fine = cls(coarse.days, coarse.seconds, coarse.microseconds)
        fine.nanoseconds = nanoseconds
        return fine

    def __str__(self) -> str:
        whole = datetime.timedelta(self.days, self.seconds)
        return f"{whole}.{self.microseconds:06}{self.nanoseconds:03}"
