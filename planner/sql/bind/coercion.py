"""Implicit type coercion, where DuckDB's rules differ from the expression API's."""

from __future__ import annotations

import decimal
from collections.abc import Sequence

from planner.errors import SchemaError
from planner.functions import call, cast, literal, unify
from planner.functions.coercion import beside, is_number
from planner.functions.literals import is_utc
from planner.ir import types
from planner.ir.display import show_typed
from planner.ir.expr import Expr, Literal
from planner.ir.types import (
    MAX_PRECISION,
    Boolean,
    DataType,
    Datetime,
    Decimal,
    Enum,
    Float,
    Float64,
    Null,
    String,
)
from planner.sql.bind.casts import converted, respelled
from planner.sql.parse.errors import BindError


def number(text: str) -> Literal:
    """A number as written: with a point it is a decimal, and with an exponent a float."""
    integer, point, fraction = text.partition(".")
    digits = integer.removeprefix("-") + fraction
    if digits.isdecimal() and not point and len(digits.lstrip("0")) > MAX_PRECISION:
        raise BindError(
            f"An integer has at most {MAX_PRECISION} digits. For a float, end it in e0."
        )
    if not digits.isdecimal() or len(digits) > MAX_PRECISION:
        try:
            return literal(float(text), Float64)
        except ValueError:
            raise BindError(f"Syntax error: {text!r} is not a number.") from None
    if not point:
        return literal(int(text))
    return literal(decimal.Decimal(text), Decimal(len(digits), len(fraction)))


def as_condition(value: Expr) -> Expr:
    """A number is true unless it is zero."""
    if value.dtype not in (Boolean, Null) and not value.dtype.is_numeric():
        raise BindError(f"A condition must be Boolean, not {value.dtype}.", kind=SchemaError)
    return cast(value, Boolean)


def as_double(value: Expr) -> Expr:
    if value.dtype != Null and not value.dtype.is_numeric():
        raise BindError(f"Expected a number, not {value.dtype}. Cast it first.", kind=SchemaError)
    return cast(value, Float64)


def with_one_float(values: Sequence[Expr]) -> list[Expr]:
    """If any operand is a float, cast every number to the widest float, even if that is 32-bit."""
    widths = [value.dtype.bits for value in values if isinstance(value.dtype, Float)]
    return [cast(v, Float(max(widths))) if widths and v.dtype.is_numeric() else v for v in values]


def with_one_zone(values: Sequence[Expr]) -> list[Expr]:
    """If any operand is in UTC, read naive timestamps in the session's zone, which is UTC."""
    dtypes = (value.dtype for value in values if is_utc(value.dtype))
    target = next((t for t in dtypes if isinstance(t, Datetime) and t.time_zone), None)
    if target is None:
        return list(values)

    def zoned(value: Expr) -> Expr:
        if isinstance(value, Literal) and value.dtype == String:
            value = beside(value, target)
        if isinstance(value.dtype, Datetime) and value.dtype.time_zone is None:
            return cast(value, Datetime(value.dtype.time_unit, target.time_zone))
        return value

    return list(map(zoned, values))


def comparable(values: Sequence[Expr]) -> list[Expr]:
    """Coerce for a comparison: a text literal takes a number, Boolean or time operand's type."""
    if any(value.dtype == String for value in values):
        dtypes = [v.dtype for v in values if is_number(v.dtype) or v.dtype.is_instant()]
        # Given both a date and a timestamp, the text keeps its time of day and its offset.
        if target := max(dtypes, key=_time_detail, default=None):
            values = [_read_as(value, target) for value in values]
    return with_one_zone(with_one_float(values))


def _time_detail(dtype: DataType) -> tuple[bool, bool]:
    return dtype != types.Date, bool(getattr(dtype, "time_zone", None))


def unified(operation: str, values: Sequence[Expr]) -> tuple[Expr, ...]:
    if operation.lower() in ("least", "greatest"):
        require_one_order(values)
    return unify(operation, comparable(_in_one_text_type(values)))


def compare(function: str, left: Expr, right: Expr) -> Expr:
    if function in ("lt", "le", "gt", "ge"):
        require_one_order([left, right])
        left, right = _in_one_text_type([left, right])
    return call(function, *comparable([left, right]))


def _in_one_text_type(values: Sequence[Expr]) -> list[Expr]:
    """An ENUM mixed with any other text type becomes a VARCHAR."""
    is_mixed = len({value.dtype for value in values if value.dtype.is_text()}) > 1
    return [cast(v, String) if is_mixed and v.dtype.is_text() else v for v in values]


def require_one_order(values: Sequence[Expr]) -> None:
    """DuckDB orders an ENUM against other text alphabetically, which is rarely what is meant."""
    dtypes = dict.fromkeys(value.dtype for value in values if value.dtype.is_text())
    for dtype in dtypes if len(dtypes) > 1 else ():
        if isinstance(dtype, Enum) and list(dtype.categories) != sorted(dtype.categories):
            enum = next(value for value in values if value.dtype == dtype)
            raise BindError(
                f"{show_typed(enum)} has ordered categories, but beside other text SQL would "
                "compare its spelling. For the categories' order, cast the other side to "
                "ENUM('first', 'second', ...) with all of them, or compare with gf.col(). "
                "For the spelling's, cast it to VARCHAR.",
                kind=SchemaError,
            )


def _read_as(value: Expr, dtype: DataType) -> Expr:
    if not (isinstance(value, Literal) and value.dtype == String):
        return value
    # A time is left as text, which `functions.coercion` fits to its neighbours.
    return respelled(value, dtype) if dtype.is_instant() else converted(value, dtype, strict=True)
