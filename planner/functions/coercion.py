"""Implicit casts to a common supertype, and the checks that signatures share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from planner.errors import SchemaError
from planner.functions.literals import cast_literal, is_utc, parse
from planner.functions.scalar.casts import cast
from planner.functions.scalar.enums import not_a_category
from planner.ir.constants import cast_factor
from planner.ir.display import show_typed
from planner.ir.expr import Expr, Literal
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
    Float32,
    Float64,
    HasTimeUnit,
    Integer,
    Null,
    String,
)

_WIDTHS = (8, 16, 32, 64)


def is_number(dtype: DataType) -> bool:
    """Booleans count as 0 and 1."""
    return dtype.is_numeric() or dtype == Boolean


def expect(operation: str, expr: Expr, accepts: Callable[[DataType], bool], kind: str) -> None:
    """Raise unless `expr` is of an accepted type, or an untyped null."""
    if expr.dtype != Null and not accepts(expr.dtype):
        raise SchemaError(f"{operation}: expected {kind}, not {show_typed(expr)}. Cast it first.")


def expect_numbers(operation: str, *exprs: Expr) -> None:
    for expr in exprs:
        expect(operation, expr, is_number, "a number")


def expect_integers(operation: str, *exprs: Expr) -> None:
    for expr in exprs:
        expect(operation, expr, DataType.is_integer, "an integer")


def expect_computable(operation: str, *exprs: Expr) -> None:
    for expr in exprs:
        if not expr.dtype.is_comparable():
            raise SchemaError(
                f"{operation}: {show_typed(expr)} can be carried along but not computed on. "
                "Convert it before loading."
            )


def mismatch(operation: str, left: Expr, right: Expr) -> SchemaError:
    advice = "Cast one of them."
    if left.dtype.is_instant() and right.dtype.is_instant() and not meet(left.dtype, right.dtype):
        advice = (
            "Only one has a time zone. Give the other its zone with dt.replace_time_zone(), or a "
            "Python datetime with tzinfo."
        )
    return SchemaError(
        f"{operation}: cannot combine {show_typed(left)} with {show_typed(right)}. {advice}"
    )


def common_type(operation: str, exprs: Sequence[Expr]) -> DataType:
    """The narrowest type for the values of all `exprs`."""
    return _meet_all(operation, adapted(operation, exprs))


def unify(operation: str, exprs: Sequence[Expr]) -> tuple[Expr, ...]:
    """All of `exprs` in their common type."""
    exprs = adapted(operation, exprs)
    dtype = _meet_all(operation, exprs)
    if dtype == String:
        _require_categories(operation, exprs)
    return tuple(cast(expr, dtype) for expr in exprs)


def _require_categories(operation: str, exprs: Sequence[Expr]) -> None:
    """A misspelled literal must not turn an Enum into text, which has another order."""
    strays = [expr for expr in exprs if isinstance(expr, Literal) and expr.dtype == String]
    others = [expr for expr in exprs if expr not in strays and expr.dtype != Null]
    if strays and others and isinstance(_meet_all(operation, others), Enum):
        raise not_a_category(operation, strays[0].value, show_typed(others[0]))


def adapted(operation: str, exprs: Sequence[Expr]) -> tuple[Expr, ...]:
    """`exprs`, with the literals among them fitted to the type of the rest."""
    reads_text = any(expr.dtype.is_instant() or isinstance(expr.dtype, Enum) for expr in exprs)
    has_float32 = any(expr.dtype == Float32 for expr in exprs)

    def adapts(constant: Literal) -> bool:
        # SQL spells a date as text and 0.1 as a decimal.
        if constant.dtype == String:
            return reads_text
        return constant.weak or (has_float32 and isinstance(constant.dtype, Decimal))

    loose = {expr for expr in exprs if isinstance(expr, Literal) and adapts(expr)}
    if not loose:
        return tuple(exprs)
    anchor = _meet_all(operation, [expr for expr in exprs if expr not in loose])
    fitted: dict[Expr, Expr] = {constant: beside(constant, anchor) for constant in loose}
    return tuple(fitted.get(expr, expr) for expr in exprs)


def beside(constant: Literal, anchor: DataType) -> Literal:
    """A literal in the type, or as near to it as will hold the value, of the operand beside it."""
    dtype, value = constant.dtype, constant.value
    if isinstance(value, str) and anchor.is_instant():
        return _spelled_time(constant, value, anchor)
    if dtype == String and isinstance(anchor, Enum):
        is_stray = isinstance(value, str) and anchor.code_of(value) is None
        return constant if is_stray else cast_literal(constant, anchor)
    if isinstance(anchor, Float) and is_number(dtype):
        return cast_literal(constant, anchor)
    if isinstance(value, int) and isinstance(dtype, Integer):
        if isinstance(anchor, Decimal):
            return Literal(Decimal(len(str(abs(value))), 0), value)
        if isinstance(anchor, Integer):
            wider = [Integer(bits, anchor.signed or value < 0) for bits in _WIDTHS]
            fitting = (t for t in (anchor, *wider) if Bounds(value, value).within(t.limits))
            return Literal(next(fitting, dtype), value)
    if isinstance(dtype, HasTimeUnit) and isinstance(anchor, HasTimeUnit):
        return exactly_as(constant, replace(dtype, time_unit=anchor.time_unit))
    return constant


def exactly_as(constant: Literal, dtype: DataType) -> Literal:
    """An exact literal in another exact type if that loses nothing, and otherwise as it is."""
    if isinstance(constant.value, int):
        number = constant.value * cast_factor(constant.dtype, dtype)
        low, high = dtype.limits
        if number.denominator == 1 and low <= number <= high and dtype not in (Boolean, Null):
            return Literal(dtype, number.numerator)
    return constant


def _spelled_time(constant: Literal, text: str, anchor: DataType) -> Literal:
    try:
        moment = parse(text, anchor)
    except (ArithmeticError, ValueError):
        return constant
    return exactly_as(moment, Date) if anchor == Date else beside(moment, anchor)


def _meet_all(operation: str, exprs: Sequence[Expr]) -> DataType:
    dtype: DataType = Null
    for expr in exprs:
        if (met := meet(dtype, expr.dtype)) is None:
            other = next(other for other in exprs if meet(other.dtype, expr.dtype) is None)
            raise mismatch(operation, other, expr)
        dtype = met
    return dtype


def meet(left: DataType, right: DataType) -> DataType | None:
    """The common type of two types, if they have one."""
    if left == right or Null in (left, right):
        return right if left == Null else left
    if is_number(left) and is_number(right):
        return _meet_numbers(left, right)
    if left.is_text() and right.is_text():
        return String
    if isinstance(left, Duration) and isinstance(right, Duration):
        return Duration(finest_unit(left, right))
    if left.is_instant() and right.is_instant():
        zones = [
            dtype.time_zone if isinstance(dtype, Datetime) else None for dtype in (left, right)
        ]
        # A date starts at midnight in UTC, as in Polars, which would be a guess in any other zone.
        is_date_in_utc = Date in (left, right) and is_utc(left) and is_utc(right)
        if all(zones) or not any(zones) or is_date_in_utc:
            return Datetime(finest_unit(left, right), zones[0] or zones[1])
    return None


def finest_unit(*dtypes: DataType) -> str:
    units = [dtype.time_unit for dtype in dtypes if isinstance(dtype, HasTimeUnit)]
    return max(units, key=TICKS_PER_SECOND.__getitem__, default="us")


def _meet_numbers(left: DataType, right: DataType) -> DataType:
    pair = (left, right)
    if Boolean in pair and not any(isinstance(dtype, Decimal) for dtype in pair):
        return right if left == Boolean else left
    if any(isinstance(dtype, Float) for dtype in pair):
        is_small = (t == Float32 or (isinstance(t, Integer) and t.bits <= 16) for t in pair)
        return Float32 if all(is_small) else Float64
    if isinstance(left, Integer) and isinstance(right, Integer):
        needed = left.limits.union(right.limits)
        for bits in _WIDTHS:
            if needed.within((dtype := Integer(bits, needed.low < 0)).limits):
                return dtype
    scale = max(left.scale, right.scale)
    whole_digits = max(len(str(dtype.limits.magnitude)) - dtype.scale for dtype in pair)
    return Decimal(min(whole_digits + scale, MAX_PRECISION), scale)
