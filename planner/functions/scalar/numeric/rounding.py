"""floor, ceil and round. A decimal keeps its scale, and gains a digit for the carry."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from planner.errors import InvalidOperationError
from planner.functions.checked_int import CheckedInt, as_int, checked, fixed
from planner.functions.coercion import expect
from planner.functions.registry import CallContext, ScalarFunction, Typed, has_checks
from planner.functions.scalar.casts import FLOAT_ROUNDINGS, as_float64, float_result
from planner.ir.expr import Expr
from planner.ir.machine import FLOAT64, INT32
from planner.ir.types import MAX_PRECISION, Bounds, DataType, Decimal, Float
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand
from planner.physical.values import Argument, apply, binary

_MODES = ("half_to_even", "half_away_from_zero")
_MAX_DIGITS = 308


class RoundOptions(NamedTuple):
    digits: int
    mode: str | None = None


def _signature(name: str, args: tuple[Expr, ...], options: RoundOptions) -> Typed:
    expect(name, args[0], DataType.is_numeric, "a number")
    dtype = args[0].dtype
    digits = options.digits if options else 0
    if isinstance(dtype, Decimal) and digits < dtype.scale:
        dtype = Decimal(min(dtype.precision + 1, MAX_PRECISION), dtype.scale)
    return args, dtype


def _round_signature(name: str, args: tuple[Expr, ...], options: RoundOptions) -> Typed:
    digits, mode = options
    if not isinstance(digits, int) or abs(digits) > _MAX_DIGITS:
        raise InvalidOperationError(
            f"{name}: the number of digits must be an integer from -{_MAX_DIGITS} to "
            f"{_MAX_DIGITS}, not {digits!r}."
        )
    if mode not in _MODES:
        raise InvalidOperationError(f"{name}: mode must be one of {_MODES}, not {mode!r}.")
    return _signature(name, args, options)


def _rounded(ctx: CallContext, operand: Operand, digits: int, rounding: str) -> Operand:
    if isinstance(ctx.dtype, Float):
        return _rounded_float(ctx, operand, digits, rounding)
    dropped = ctx.dtype.scale - digits
    if dropped <= 0:
        return checked(ctx, as_int(operand))
    if dropped > MAX_PRECISION:
        return checked(ctx, fixed(0))
    step = CheckedInt(values.integer(10**dropped, INT32), Bounds(10**dropped, 10**dropped))
    return checked(ctx, as_int(operand).quotient(step, rounding) * step)


def _rounded_float(ctx: CallContext, operand: Operand, digits: int, rounding: str) -> Operand:
    number, function = as_float64(operand), FLOAT_ROUNDINGS[rounding]
    if digits == 0:
        return float_result(ctx, apply(function, FLOAT64, number))
    power = Argument(FLOAT64, float(10 ** abs(digits)))
    there, back = ("*", "/") if digits > 0 else ("/", "*")
    result = binary(back, apply(function, FLOAT64, binary(there, number, power)), power)
    return float_result(ctx, apply(kernels.numeric.rounding.finite_or, FLOAT64, result, number))


for _name in ("floor", "ceil"):
    _function = ScalarFunction(_name, _signature, can_raise=has_checks, label=_name)
    _function(partial(_rounded, digits=0, rounding=_name))


@ScalarFunction(
    "round", _round_signature, can_raise=has_checks, options=RoundOptions, label="round"
)
def _round(ctx: CallContext, operand: Operand) -> Operand:
    return _rounded(ctx, operand, *ctx.options)


@ScalarFunction("round_exactly", _signature, options=RoundOptions)
def _round_exactly(ctx: CallContext[RoundOptions], operand: Operand) -> Operand:
    """A float to some places by its exact value, where `round` scales it first."""
    args = as_float64(operand), Argument(FLOAT64, float(10**ctx.options.digits))
    return float_result(ctx, apply(kernels.numeric.rounding.round_exactly, FLOAT64, *args))
