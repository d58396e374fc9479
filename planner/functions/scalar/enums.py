"""Conversions between Enums and text. Each looks its rows up in a constant table."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate

from planner.errors import InvalidOperationError, SchemaError
from planner.functions.literals import CastOptions
from planner.functions.registry import (
    CallContext,
    ScalarFunction,
    as_requested,
    call,
    has_checks,
    returning,
)
from planner.ir.constants import python_value
from planner.ir.display import show_typed
from planner.ir.expr import Expr, Literal
from planner.ir.machine import INT32, INT64, TEXT, UINT8
from planner.ir.types import DataType, Enum, String
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import Blob, Value, all_of, apply, compare, load

_ABSENT = -1


def cast_with_enum(expr: Expr, dtype: DataType, strict: bool) -> Expr:
    """A cast to an Enum, or from one to String. Values keep their text, not their code."""
    if expr.dtype == dtype:
        return expr
    if not expr.dtype.is_text():
        raise SchemaError(
            f"cast: cannot convert {show_typed(expr)} to an Enum. Cast it to gf.String first."
        )
    if not isinstance(expr, Literal):
        if dtype == String:
            return call("enum_to_text", expr)
        return call("to_enum", expr, options=(dtype, strict))
    if expr.value is None:
        return Literal(dtype, None)
    text = str(python_value(expr))
    if not isinstance(dtype, Enum):
        return Literal(String, text)
    if strict and dtype.code_of(text) is None:
        raise not_a_category("cast", text, str(dtype))
    return Literal(dtype, dtype.code_of(text))


def not_a_category(operation: str, text: object, enum: str) -> InvalidOperationError:
    return InvalidOperationError(
        f"{operation}: {text!r} is not a category of {enum}. Check its spelling, or first cast "
        "the column to gf.String or to an Enum that has it."
    )


def require_one_order(operation: str, exprs: Sequence[Expr]) -> None:
    """Refuse to order an Enum among other text, where its categories' order would be lost."""
    enum = next((expr for expr in exprs if isinstance(expr.dtype, Enum)), None)
    for other in exprs:
        is_adaptable = isinstance(other, Literal) and other.dtype == String
        if enum and other.dtype.is_text() and other.dtype != enum.dtype and not is_adaptable:
            raise SchemaError(
                f"{operation}: {show_typed(enum)} and {show_typed(other)} are ordered "
                "differently. Cast one to the other's type."
            )


def find_text(text: Operand, ascending: Sequence[str]) -> Value:
    """The position of each row's text among constants, or -1."""
    content = Blob(UINT8.pointer, "".join(ascending).encode())
    args = text.value, values.integer(len(ascending)), _offsets(ascending), content
    return apply(kernels.core.search.find_text, INT64, *args, when=text.valid)


def _offsets(texts: Iterable[str]) -> Blob:
    ends = accumulate((len(text.encode()) for text in texts), initial=0)
    return Blob(INT64.pointer, array("q", ends).tobytes())


def spellings(dtype: Enum) -> tuple[Value, Blob]:
    """The categories as one text, and the offsets that bound each."""
    categories = dtype.categories or ("",)
    return values.text_constant("".join(categories)), _offsets(categories)


@ScalarFunction("enum_to_text", returning(String))
def _to_text(ctx: CallContext, x: Operand) -> Operand:
    assert isinstance(x.dtype, Enum)
    (everything, offsets), code = spellings(x.dtype), values.convert(x.value, INT64)
    following = values.binary("+", code, values.Constant(INT64, 1))
    start, stop = (load(offsets, index, x.valid) for index in (code, following))
    return Operand(
        String, apply(kernels.string.text.byte_slice, TEXT, everything, start, stop, when=x.valid)
    )


@ScalarFunction("to_enum", as_requested, options=CastOptions, can_raise=has_checks, label="cast")
def _to_enum(ctx: CallContext, x: Operand) -> Operand:
    dtype, strict = ctx.options
    if isinstance(x.dtype, Enum):
        texts, position = list(x.dtype.categories), x.value
        is_total = all(dtype.code_of(text) is not None for text in texts)
    else:
        texts = sorted(dtype.categories)
        position, is_total = find_text(x, texts), False
    # The table starts with an entry for the position -1.
    codes = [_ABSENT, *(_ABSENT if (c := dtype.code_of(text)) is None else c for text in texts)]
    index = values.binary("+", values.convert(position, INT64), values.Constant(INT64, 1))
    code = load(Blob(INT32.pointer, array("i", codes).tobytes()), index, x.valid)
    is_found = values.YES if is_total else compare(">=", code, values.zero(INT32))
    if strict and not is_total:
        problem = f"a text is not a category of {dtype}. Add it, or pass strict=False for null"
        ctx.fail_if(values.negation(is_found), problem)
    return exact(dtype, code, dtype.limits, all_of(x.valid, values.YES if strict else is_found))
