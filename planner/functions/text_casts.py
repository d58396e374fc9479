"""Numbers and Booleans as text, and back. Floats go by way of the host's exact routines."""

from __future__ import annotations

import decimal
import math
from functools import partial
from typing import Any

from planner import values
from planner.expr import Call
from planner.functions.registry import Site, returning_option, scalar_function
from planner.functions.writing import made
from planner.operand import Operand, boolean, exact
from planner.types import Boolean, DataType, Decimal, Float, String, limits_of, scale_of
from planner.values import Constant, all_of, apply, compare, integer, text_constant

_FLOAT_SYNTAX = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
# The powers of ten between which a float is written without an exponent.
_PLAIN_POWERS = {32: range(-6, 13), 64: range(-5, 16)}


def _is_strict(call: Call) -> bool:
    return bool(call.options[1])


def _has_floats(call: Call) -> bool:
    """The host converts those, and its work on many rows warns."""
    return isinstance(call.dtype, Float) or isinstance(call.args[0].dtype, Float)


@scalar_function("to_text", returning_option(0), can_raise=_has_floats)
def _to_text(site: Site, x: Operand) -> Operand:
    if x.dtype == Boolean:
        return Operand(
            String, values.select(x.value, text_constant("true"), text_constant("false"))
        )
    if isinstance(x.dtype, Float):
        return site.on_host(partial(_spelled_floats, x.dtype.bits), x, String)
    args = values.convert(x.value, "int128"), integer(scale_of(x.dtype)), integer(1)
    return Operand(String, made(x.valid, ("writing.put_number", args)))


@scalar_function(
    "from_text",
    returning_option(0),
    reads_codes=True,
    can_raise=lambda call: _is_strict(call) or _has_floats(call),
)
def _from_text(site: Site, text: Operand) -> Operand:
    dtype, strict = site.options
    if isinstance(dtype, Float):
        result = site.on_host(partial(_read_floats, dtype.bits), text, dtype)
    elif dtype == Boolean:
        is_true, is_false = (_spells(text.decoded(), word) for word in ("true", "false"))
        result = boolean(is_true, values.any_of(is_true, is_false))
    else:
        result = _read_exact(text, dtype, has_point=isinstance(dtype, Decimal), ties_to_even=True)
    return _required(site, result, "pass strict=False") if strict else result


@scalar_function("rounded_from_text", returning_option(0), reads_codes=True, can_raise=_is_strict)
def _rounded_from_text(site: Site, text: Operand) -> Operand:
    """SQL's cast: an integer too may be spelled with a fraction, and ties go away from zero."""
    dtype, strict = site.options
    result = _read_exact(text, dtype, has_point=True, ties_to_even=False)
    return _required(site, result, "use TRY_CAST") if strict else result


def _read_exact(text: Operand, dtype: DataType, *, has_point: bool, ties_to_even: bool) -> Operand:
    rules = (Constant("boolean", each) for each in (has_point, ties_to_even))
    args = text.decoded().value, integer(scale_of(dtype)), *rules
    number = apply("numerals.read_exact", "int128", *args, when=text.valid)
    low, high = limits = limits_of(dtype)
    fits = all_of(compare(">=", number, integer(low)), compare("<=", number, integer(high)))
    return exact(dtype, number, limits, fits)


def _required(site: Site, result: Operand, remedy: str) -> Operand:
    dtype = site.dtype
    problem = f"a text does not spell any {dtype}. Clean it first, or {remedy} for null"
    site.fail_if(values.negation(result.valid), problem)
    return Operand(dtype, result.value, bounds=result.bounds)


def _spells(text: Operand, word: str) -> values.Value:
    spellings = (text_constant(each) for each in (word, word.title(), word.upper()))
    return values.any_of(
        *(apply("text.text_equal", "boolean", text.value, s, when=text.valid) for s in spellings)
    )


def _read_floats(bits: int, texts: Any) -> Any:
    import pyarrow.compute as pc

    readable = pc.if_else(pc.match_substring_regex(texts, _FLOAT_SYNTAX), texts, None)
    return pc.utf8_ltrim(readable, "+").cast(f"float{bits}")


def _spelled_floats(bits: int, floats: Any) -> Any:
    """The fewest digits that read back the same, laid out as Polars has them."""
    import numpy as np
    import pyarrow as pa

    def spelled(number: Any) -> str:
        if not math.isfinite(number):
            return "NaN" if math.isnan(number) else str(float(number))
        short = np.format_float_scientific(number, trim="-", exp_digits=1)
        if int(short.partition("e")[2]) in _PLAIN_POWERS[bits]:
            return format(decimal.Decimal(short), "f") + ".0" * bool(number == int(number))
        return short

    return pa.array(map(spelled, floats.fill_null(0).to_numpy()), pa.large_string())
