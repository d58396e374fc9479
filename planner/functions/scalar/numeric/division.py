"""Quotients and remainders: rounded down as in Python, or toward zero as in SQL."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from planner.functions.checked_int import CheckedInt, as_int, checked, in_unit_of
from planner.functions.coercion import unify
from planner.functions.registry import CallContext, Typed
from planner.functions.scalar.casts import as_float64, cast, float_result, int_from_float
from planner.functions.scalar.numeric.arithmetic import (
    checked_function,
    folding,
    numbers,
    scaled_duration,
)
from planner.ir.constants import unit_of
from planner.ir.expr import Call, Expr, Literal, Scalar
from planner.ir.machine import FLOAT32, FLOAT64, INT128
from planner.ir.types import MAX_PRECISION, Bounds, Decimal, Duration, Float, Float64, Integer
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand
from planner.physical.values import Value, apply

_rounding = kernels.numeric.rounding
_BY_ZERO = "division by zero"


def _is_decimal(expr: Expr) -> bool:
    """A Python integer beyond 64 bits is held as a decimal, but divides as an integer."""
    return isinstance(expr.dtype, Decimal) and not (isinstance(expr, Literal) and expr.weak)


def _quotient_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    if any(map(_is_decimal, args)) and not isinstance(args[0].dtype, Duration):
        return numbers(name, args)
    return _ratio_signature(name, args, options)


def _ratio_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    if all(isinstance(arg.dtype, Duration) for arg in args):
        args = unify(name, args)
    elif isinstance(args[0].dtype, Duration):
        return scaled_duration(name, *args)
    else:
        args, dtype = numbers(name, args)
        if isinstance(dtype, Float):
            return args, dtype
    return tuple(cast(arg, Float64) for arg in args), Float64


def _trunc_div_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    args, dtype = numbers(name, args)
    has_fraction = isinstance(dtype, Decimal) and dtype.scale > 0
    return _ratio_signature(name, args, options) if has_fraction else (args, dtype)


def _floor_quotient(left: float | Fraction, right: float | Fraction) -> int:
    if isinstance(left, float):
        raise ValueError(left)  # an int has no -0.0, and Float32 rounds before the floor
    return math.floor(left / right)


def _trunc_quotient(left: float | Fraction, right: float | Fraction) -> float:
    return left / right if isinstance(left, float) else math.trunc(left / right)


def _float_floor_quotient(left: Operand, right: Operand) -> Value:
    ratio = values.convert(values.binary("/", left.value, right.value), FLOAT64)
    return apply(_rounding.floor, left.value.machine, ratio)


def _aligned(ctx: CallContext, left: Operand, right: Operand) -> tuple[CheckedInt, CheckedInt]:
    return in_unit_of(ctx.dtype, left), in_unit_of(ctx.dtype, right)


def _null_by_zero(
    ctx: CallContext, dividend: Operand, divisor: Operand, result: CheckedInt
) -> Operand:
    """As in Polars, a zero divisor gives null, except in decimal arithmetic."""
    if isinstance(dividend.dtype, Decimal) or isinstance(divisor.dtype, Decimal):
        ctx.fail_if(as_int(divisor).is_zero(), _BY_ZERO)
        return checked(ctx, result)
    return checked(ctx, result, where=values.negation(as_int(divisor).is_zero()))


def _rounded_division(ctx: CallContext, left: Operand, right: Operand) -> Operand:
    """To the larger of the two scales, with ties to even, as in Polars."""
    dividend, divisor = as_int(left), as_int(right)
    ctx.fail_if(divisor.is_zero(), _BY_ZERO)
    places = ctx.dtype.scale + right.dtype.scale - left.dtype.scale
    args = dividend.held_in(INT128), divisor.held_in(INT128), values.integer(places)
    quotient = apply(kernels.numeric.decimals.scaled_quotient, INT128, *args, when=values.YES)
    least_divisor = max(divisor.bounds.low, -divisor.bounds.high, 1)
    most = min(dividend.bounds.magnitude * 10**places // least_divisor + 1, 10**MAX_PRECISION)
    bounds = Bounds(-most, most)
    return checked(ctx, CheckedInt(values.convert(quotient, values.machine_for(bounds)), bounds))


def _fold_quotient(node: Call, *constants: float) -> Scalar:
    def divide(left: Any, right: Any) -> Any:
        is_rounded = isinstance(node.dtype, Decimal)
        return round(left / right, node.dtype.scale) if is_rounded else left / right

    return folding(divide)(node, *constants)


def _integer_divisor(node: Call) -> int | None:
    match node:
        case Call(dtype=Integer(), args=(_, Literal(value=int(divisor)))) if divisor > 0:
            return divisor
    return None


def _quotient_bounds(node: Call, bounds_of: Callable[[Expr], Bounds | None]) -> Bounds | None:
    if (divisor := _integer_divisor(node)) and (bounds := bounds_of(node.args[0])):
        return Bounds(bounds.low // divisor, bounds.high // divisor)
    return None


def _remainder_bounds(node: Call, _: object) -> Bounds | None:
    return Bounds(0, divisor - 1) if (divisor := _integer_divisor(node)) else None


_division = partial(checked_function, label="division", bounds=_quotient_bounds)
_remainder = partial(checked_function, label="remainder", bounds=_remainder_bounds)


@_division("truediv", _quotient_signature, fold=_fold_quotient, infix="/")
def _divide(ctx: CallContext, left: Operand, right: Operand) -> Operand:
    if isinstance(ctx.dtype, Decimal):
        return _rounded_division(ctx, left, right)
    if isinstance(ctx.dtype, Float):
        return Operand(ctx.dtype, values.binary("/", left.value, right.value))
    if isinstance(right.dtype, Float):
        ticks = values.binary("/", as_float64(left), right.value)
        return checked(ctx, int_from_float(ticks, ctx.dtype, "trunc"))
    return _null_by_zero(ctx, left, right, as_int(left).quotient(as_int(right), "floor"))


@_division("floordiv", numbers, fold=folding(_floor_quotient), infix="//")
def _floor_divide(ctx: CallContext, left: Operand, right: Operand) -> Operand:
    if isinstance(ctx.dtype, Float):
        return Operand(ctx.dtype, _float_floor_quotient(left, right))
    dividend, divisor = _aligned(ctx, left, right)
    quotient = dividend.quotient(divisor, "floor").scaled(1 / unit_of(ctx.dtype))
    return _null_by_zero(ctx, left, right, quotient)


@_remainder("mod", numbers, infix="%")
def _modulo(ctx: CallContext, left: Operand, right: Operand) -> Operand:
    if isinstance(ctx.dtype, Float):
        multiple = values.binary("*", right.value, _float_floor_quotient(left, right))
        return Operand(ctx.dtype, values.binary("-", left.value, multiple))
    dividend, divisor = _aligned(ctx, left, right)
    return _null_by_zero(ctx, left, right, dividend.remainder(divisor, "floor"))


@_division("trunc_div", _trunc_div_signature, fold=folding(_trunc_quotient))
def _truncating_divide(ctx: CallContext, left: Operand, right: Operand) -> Operand:
    """As in DuckDB, only integers are truncated, and a zero divisor is an error."""
    if isinstance(ctx.dtype, Float):
        if not right.constant:
            ctx.fail_if(values.compare("==", right.value, values.zero(FLOAT32)), _BY_ZERO)
        return Operand(ctx.dtype, values.binary("/", left.value, right.value))
    ctx.fail_if(as_int(right).is_zero(), _BY_ZERO)
    return checked(ctx, as_int(left).quotient(as_int(right), "trunc"))


@_remainder("trunc_mod", numbers, sql=("mod",), arity=2)
def _truncating_modulo(ctx: CallContext, left: Operand, right: Operand) -> Operand:
    if isinstance(ctx.dtype, Float):
        pair = as_float64(left), as_float64(right)
        return float_result(
            ctx, apply(kernels.numeric.division.fmod, FLOAT64, *pair, when=values.YES)
        )
    dividend, divisor = _aligned(ctx, left, right)
    ctx.fail_if(as_int(right).is_zero(), _BY_ZERO)
    return checked(ctx, dividend.remainder(divisor, "trunc"))
