"""Casts between text and numbers or Booleans. Floats use a host call, for exact conversion."""

from __future__ import annotations

import decimal
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from planner import arrow_compute as pc
from planner.functions.literals import CastOptions
from planner.functions.registry import CallContext, ScalarFunction, as_requested, returning
from planner.functions.scalar.string.building import made
from planner.ir.expr import Call
from planner.ir.machine import BOOLEAN, INT128
from planner.ir.types import Boolean, DataType, Decimal, Float, String
from planner.physical import values
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand, boolean, exact
from planner.physical.values import Constant, all_of, apply, compare, integer, text_constant

_numerals = kernels.string.numerals
_FLOAT_SYNTAX = r"(?i)^[+-]?(({0}\.?({0})?|\.{0})(e[+-]?{0})?|inf|infinity|nan)$"
"""With a place for the pattern of a run of digits."""


class _FloatLayout(NamedTuple):
    plain_powers: range
    """The powers of ten at which a float is written without an exponent."""
    exponent_digits: int
    nan: str


_POLARS_LAYOUTS = {
    32: _FloatLayout(range(-6, 13), 1, "NaN"),
    64: _FloatLayout(range(-5, 16), 1, "NaN"),
}
_REPR_LAYOUT = _FloatLayout(range(-4, 16), 2, "nan")


class RoundedParseOptions(NamedTuple):
    dtype: DataType
    strict: bool
    is_integer: bool
    """The type stands for an integer, whose text may start with 0x or 0b."""


def _has_floats(call: Call) -> bool:
    return isinstance(call.dtype, Float) or isinstance(call.args[0].dtype, Float)


_cast = partial(ScalarFunction, signature=as_requested, runs_on_host=_has_floats, label="cast")
_parse = partial(_cast, reads_codes=True, can_raise=lambda node: bool(node.options.strict))


@_cast("to_text", options=CastOptions)
def _to_text(ctx: CallContext, x: Operand) -> Operand:
    if x.dtype == Boolean:
        return Operand(
            String, values.select(x.value, text_constant("true"), text_constant("false"))
        )
    if isinstance(x.dtype, Float):
        return ctx.on_host(partial(_spelled_floats, _POLARS_LAYOUTS[x.dtype.bits]), x, String)
    args = values.convert(x.value, INT128), integer(x.dtype.scale), integer(1)
    return Operand(String, made(x.valid, (kernels.string.building.write_number, args)))


@ScalarFunction("float_repr", returning(String), runs_on_host=_has_floats)
def _float_repr(ctx: CallContext, x: Operand) -> Operand:
    """Laid out as by Python's repr."""
    return ctx.on_host(partial(_spelled_floats, _REPR_LAYOUT), x, String)


@_parse("from_text", options=CastOptions)
def _from_text(ctx: CallContext[CastOptions], text: Operand) -> Operand:
    dtype, strict = ctx.options
    if isinstance(dtype, Float):
        result = ctx.on_host(partial(_read_floats, dtype.bits, r"\d+"), text, dtype)
    elif dtype == Boolean:
        is_true, is_false = (_spells(text.decoded(), word) for word in ("true", "false"))
        result = boolean(is_true, values.any_of(is_true, is_false))
    else:
        result = _read_exact(
            _numerals.parse_exact, text, dtype, isinstance(dtype, Decimal), True, False
        )
    return _required(ctx, result, "pass strict=False") if strict else result


@_parse("rounded_from_text", options=RoundedParseOptions)
def _rounded_from_text(ctx: CallContext[RoundedParseOptions], text: Operand) -> Operand:
    """Any number may have a fraction, with ties away from zero, and underscores between digits."""
    dtype, strict, is_integer = ctx.options
    if isinstance(dtype, Float):
        result = ctx.on_host(partial(_read_floats, dtype.bits, r"\d+(_\d+)*"), text, dtype)
    else:
        result = _read_exact(
            _numerals.parse_rounded, text, dtype, is_integer, dtype.limits.low == 0
        )
    return _required(ctx, result, "use TRY_CAST") if strict else result


def _read_exact(reader: DeviceFunction, text: Operand, dtype: DataType, *rules: bool) -> Operand:
    flags = (Constant(BOOLEAN, each) for each in rules)
    args = text.decoded().value, integer(dtype.scale), *flags
    number = apply(reader, INT128, *args, when=text.valid)
    low, high = limits = dtype.limits
    fits = all_of(compare(">=", number, integer(low)), compare("<=", number, integer(high)))
    return exact(dtype, number, limits, fits)


def _required(ctx: CallContext, result: Operand, remedy: str) -> Operand:
    dtype = ctx.dtype
    problem = f"a text does not spell any {dtype}. Clean it first, or {remedy} for null"
    ctx.fail_if(values.negation(result.valid), problem)
    return Operand(dtype, result.value, bounds=result.bounds)


def _spells(text: Operand, word: str) -> values.Value:
    spellings = (text_constant(each) for each in (word, word.title(), word.upper()))
    return values.any_of(
        *(
            apply(kernels.string.text.text_equal, BOOLEAN, text.value, s, when=text.valid)
            for s in spellings
        )
    )


def _read_floats(bits: int, digits: str, texts: Any) -> Any:
    readable = pc.if_else(
        pc.match_substring_regex(texts, _FLOAT_SYNTAX.format(digits)), texts, None
    )
    if "_" in digits:
        readable = pc.replace_substring(readable, "_", "")
    return pc.utf8_ltrim(readable, "+").cast(f"float{bits}")


def _spelled_floats(layout: _FloatLayout, floats: Any) -> Any:
    """The fewest digits that read back the same, in the given layout."""

    def spelled(number: Any) -> str:
        if not math.isfinite(number):
            return layout.nan if math.isnan(number) else str(float(number))
        short = np.format_float_scientific(number, trim="-", exp_digits=layout.exponent_digits)
        if int(short.partition("e")[2]) in layout.plain_powers:
            return format(decimal.Decimal(short), "f") + ".0" * bool(number == int(number))
        return short

    return pa.array(map(spelled, floats.fill_null(0).to_numpy()), pa.large_string())
