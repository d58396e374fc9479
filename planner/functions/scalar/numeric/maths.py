"""Roots, powers, logarithms, trigonometry, and tests for special floats."""

from __future__ import annotations

import math

from planner.functions.checked_int import CheckedInt, as_int, checked, is_huge
from planner.functions.coercion import common_type, expect_numbers
from planner.functions.registry import CallContext, ScalarFunction, Typed, has_checks
from planner.functions.scalar.casts import as_float64, float_result
from planner.functions.scalar.comparison import is_nan
from planner.functions.scalar.numeric.arithmetic import multiply
from planner.ir.expr import Expr
from planner.ir.machine import FLOAT64, INT64, INT128
from planner.ir.types import Boolean, DataType, Float, Float32, Float64
from planner.physical import values
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand, boolean
from planner.physical.values import NO, YES, Value, apply

_maths = kernels.numeric.maths


def real_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    expect_numbers(name, *args)
    return args, Float32 if common_type(name, args) == Float32 else Float64


def _define(name: str, function: DeviceFunction, *sql: str, arity: int = 1) -> None:
    """A function of floats. `_maths` has all of Python's `math`, so most need no kernel code."""

    @ScalarFunction(name, real_signature, sql=sql, arity=arity)
    def lower(ctx: CallContext, *operands: Operand) -> Operand:
        # Float32 goes through Float64 too, so that the targets' libraries round it alike.
        args = map(as_float64, operands)
        return float_result(ctx, apply(function, FLOAT64, *args))


_define("sqrt", _maths.sqrt, "sqrt")
_define("cbrt", _maths.cbrt, "cbrt")
_define("exp", _maths.exp, "exp")
_define("log", _maths.log, "ln")
_define("log2", _maths.log2, "log2")
_define("log10", _maths.log10, "log10")
_define("log1p", _maths.log1p)
_define("sinh", _maths.sinh, "sinh")
_define("cosh", _maths.cosh, "cosh")
_define("tanh", _maths.tanh, "tanh")
_define("sin", _maths.sin, "sin")
_define("cos", _maths.cos, "cos")
_define("tan", _maths.tan, "tan")
_define("arcsin", _maths.asin, "asin")
_define("arccos", _maths.acos, "acos")
_define("arctan", _maths.atan, "atan")
_define("arctan2", _maths.atan2, "atan2", arity=2)


def _power_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    expect_numbers(name, *args)
    dtypes = [arg.dtype for arg in args]
    if all(map(DataType.is_integer, dtypes)):
        return args, dtypes[0]
    is_bare_base = getattr(args[0], "weak", False)
    floats = [
        dtype for dtype in (dtypes[::-1] if is_bare_base else dtypes) if isinstance(dtype, Float)
    ]
    return args, floats[0] if floats else Float64


@ScalarFunction("pow", _power_signature, can_raise=has_checks, label="pow")
def _power(ctx: CallContext, base: Operand, exponent: Operand) -> Operand:
    # Squares are common, and the general power costs a hundred times as much.
    is_square = exponent.constant == 2 * 10**exponent.dtype.scale
    real = as_float64(base)
    estimate = apply(_maths.pow, FLOAT64, real, as_float64(exponent))
    if isinstance(ctx.dtype, Float):
        return float_result(ctx, values.binary("*", real, real) if is_square else estimate)
    if is_square:
        return multiply(ctx, base, base)
    is_negative = as_int(exponent).is_negative()
    ctx.fail_if(is_negative, "an integer has no negative powers; cast it to a float")
    pair = as_int(base).held_in(INT128), as_int(exponent).held_in(INT64)
    value = apply(kernels.numeric.int128.power, INT128, *pair, when=YES)
    return checked(ctx, CheckedInt(value, INT128.limits, is_huge(estimate)))


def _test_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    expect_numbers(name, *args)
    return args, Boolean


def _magnitude_is(symbol: str, operand: Operand) -> Value:
    """Compares the magnitude with infinity."""
    magnitude = apply(_maths.fabs, operand.value.machine, operand.value)
    return values.compare(symbol, magnitude, values.Argument(magnitude.machine, math.inf))


@ScalarFunction("is_nan", _test_signature, selectivity=0.05, sql=("isnan",))
def _is_nan(ctx: CallContext, operand: Operand) -> Operand:
    return boolean(is_nan(operand) if isinstance(operand.dtype, Float) else NO)


@ScalarFunction("is_finite", _test_signature, selectivity=0.95, sql=("isfinite",))
def _is_finite(ctx: CallContext, operand: Operand) -> Operand:
    return boolean(_magnitude_is("<", operand) if isinstance(operand.dtype, Float) else YES)


@ScalarFunction("is_infinite", _test_signature, selectivity=0.05, sql=("isinf",))
def _is_infinite(ctx: CallContext, operand: Operand) -> Operand:
    return boolean(_magnitude_is("==", operand) if isinstance(operand.dtype, Float) else NO)
