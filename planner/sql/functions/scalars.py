"""SQL's functions on numbers, nulls and substrings, where DuckDB differs from a definition."""

from __future__ import annotations

import math
from functools import partial

from planner.bind.expressions.strings import head, tail
from planner.functions import call, case, cast, literal
from planner.functions.registry import ScalarFunction
from planner.functions.scalar.numeric.maths import real_signature
from planner.ir.expr import Expr, Literal
from planner.ir.types import Decimal, Float, Float64, Int8, Int64, Integer, List
from planner.sql.bind.casts import AWAY_FROM_ZERO
from planner.sql.bind.coercion import as_condition, as_double, compare, unified, with_one_float
from planner.sql.functions.signatures import SCALARS, Builder, constant
from planner.sql.parse.errors import BindError

_ZERO, _NULL = literal(0), literal(None)
_LAST_EXACT_POWER = 22
"""The largest power of ten that a Float64 holds exactly."""


def _registered(function: ScalarFunction, *args: Expr) -> Expr:
    is_real = function.signature is real_signature
    return call(function.name, *(map(as_double, args) if is_real else with_one_float(args)))


def _choice(function: str) -> Builder:
    return lambda first, *rest: call(function, *unified(function, [first, *rest]))


SCALARS.include(ScalarFunction, _registered)
SCALARS.update({name: _choice(name) for name in ("coalesce", "least", "greatest")})
SCALARS.update(
    ifnull=lambda value, fallback: _choice("coalesce")(value, fallback),
    nullif=lambda value, other: case([(compare("eq", value, other), _NULL)], value),
    right=tail,
    pi=lambda: literal(math.pi, Float64),
    degrees=lambda angle: call("mul", as_double(angle), literal(180 / math.pi)),
    radians=lambda angle: call("mul", as_double(angle), literal(math.pi / 180)),
)


@SCALARS.define("length", "len")
def _length(value: Expr) -> Expr:
    return call("list_len" if isinstance(value.dtype, List) else "len_chars", value)


@SCALARS.define("if")
def _if(condition: Expr, if_true: Expr, if_false: Expr) -> Expr:
    chosen, otherwise = unified("if", [if_true, if_false])
    return case([(as_condition(condition), chosen)], otherwise)


@SCALARS.define("pow", "power")
def _power(base: Expr, exponent: Expr) -> Expr:
    return call("pow", as_double(base), as_double(exponent))


@SCALARS.define("log")
def _logarithm(first: Expr, second: Expr | None = None) -> Expr:
    """`log(x)` is to base 10; `log(base, x)` puts the base first."""
    logs = [call("log10", as_double(value)) for value in (second, first) if value is not None]
    return call("truediv", *logs) if second else logs[0]


@SCALARS.define("sign")
def _sign(value: Expr) -> Expr:
    return cast(case([(call("is_nan", value), _ZERO)], call("sign", value)), Int8)


@SCALARS.define("round")
def _round(value: Expr, places: Expr = _ZERO) -> Expr:
    digits = constant(places, "The number of digits")
    if not isinstance(digits, int):
        raise BindError("The number of digits must be a whole number.")
    if isinstance(value.dtype, Float) and 0 < digits <= _LAST_EXACT_POWER:
        return call("round_exactly", value, options=(digits,))
    return _with_scale(call("round", value, options=(digits, AWAY_FROM_ZERO)), digits)


@SCALARS.define("trunc")
def _truncate(value: Expr) -> Expr:
    if isinstance(value.dtype, Integer):
        return value
    return case(
        [(call("lt", value, _ZERO), _to_integer("ceil", value))], _to_integer("floor", value)
    )


def _to_integer(function: str, value: Expr) -> Expr:
    if isinstance(value.dtype, Integer):
        return as_double(value)
    return _with_scale(call(function, value), 0)


SCALARS.update(
    floor=partial(_to_integer, "floor"),
    **dict.fromkeys(("ceil", "ceiling"), partial(_to_integer, "ceil")),
)


def _with_scale(rounded: Expr, digits: int) -> Expr:
    """A rounded decimal loses the places that are now zero."""
    dtype = rounded.dtype
    if not isinstance(dtype, Decimal):
        return rounded
    return cast(rounded, Decimal(dtype.precision, min(max(digits, 0), dtype.scale)))


@SCALARS.define("substring", "substr")
def _substring(text: Expr, start: Expr, length: Expr | None = None) -> Expr:
    """`start` counts from 1, or back from the end. A negative length takes what lies before it."""
    if _is_at_least(start, 1) and (length is None or _is_at_least(length, 0)):
        assert isinstance(start, Literal) and isinstance(start.value, int)
        return call("str_slice", text, literal(start.value - 1), length or _NULL)
    base = case([(call("lt", start, _ZERO), call("len_chars", text))], literal(-1, Int64))
    offset = call("add", base, start)
    if length is None:
        return call("str_slice", text, _not_negative(offset), _NULL)
    ends = offset, call("add", offset, length)
    low, high = (_not_negative(call(extreme, *ends)) for extreme in ("least", "greatest"))
    part = call("str_slice", text, low, call("sub", high, low))
    return case([(call("is_not_null", length), part)], None)


@SCALARS.define("left")
def _left(text: Expr, count: Expr) -> Expr:
    """A negative count is how many characters to leave out."""
    return call("str_slice", text, _ZERO, count) if _is_at_least(count, 0) else head(text, count)


def _is_at_least(value: Expr, bound: int) -> bool:
    if not (isinstance(value, Literal) and isinstance(value.dtype, Integer)):
        return False
    return isinstance(value.value, int) and value.value >= bound


def _not_negative(value: Expr) -> Expr:
    return call("clip", value, _ZERO, _NULL)
