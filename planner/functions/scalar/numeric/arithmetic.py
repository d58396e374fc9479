"""Addition, subtraction, multiplication and signs, on numbers and times."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial

from planner.errors import SchemaError
from planner.functions.checked_int import CheckedInt, as_int, checked, fixed, in_unit_of
from planner.functions.coercion import (
    adapted,
    common_type,
    expect,
    expect_numbers,
    finest_unit,
    meet,
    mismatch,
    unify,
)
from planner.functions.registry import CallContext, ScalarFunction, Typed, has_checks
from planner.functions.scalar.casts import as_float64, cast, int_from_float
from planner.ir.constants import held, unit_of
from planner.ir.display import show_typed
from planner.ir.expr import Call, Expr, Scalar
from planner.ir.types import (
    MAX_PRECISION,
    Boolean,
    Bounds,
    DataType,
    Datetime,
    Decimal,
    Duration,
    Float,
    Float64,
    Int64,
    Integer,
    Null,
)
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand
from planner.physical.values import Value, apply


def fit(ctx: CallContext, value: Value, bounds: Bounds) -> Operand:
    """A total as the call's result, checked only if `bounds` leave the result type."""
    return checked(ctx, CheckedInt(value, bounds), shown=[Operand(ctx.dtype, value, bounds=bounds)])


def numbers(name: str, args: tuple[Expr, ...], options: object = ()) -> Typed:
    """The signature of arithmetic. Exact operands keep their types: the lowering aligns them."""
    expect_numbers(name, *args)
    dtype = common_type(name, args)
    if isinstance(dtype, Float):
        return unify(name, args), dtype
    if isinstance(dtype, Decimal):
        dtype = Decimal(MAX_PRECISION, dtype.scale)
    return adapted(name, args), Int64 if dtype == Boolean else dtype


def scaled_duration(name: str, duration: Expr, number: Expr) -> Typed:
    expect(name, number, DataType.is_numeric, "a number")
    factor = number if isinstance(number.dtype, Integer) else cast(number, Float64)
    return (duration, factor), duration.dtype


def _sum_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    if not any(arg.dtype.is_temporal() for arg in args):
        return numbers(name, args)
    args = adapted(name, args)
    left, right = (cast(arg, Duration("s")) if arg.dtype == Null else arg for arg in args)
    unit = finest_unit(left.dtype, right.dtype)
    if name == "add" and right.dtype.is_instant():
        left, right = right, left
    if isinstance(right.dtype, Duration) and left.dtype.is_temporal():
        if isinstance(left.dtype, Datetime):
            return (left, right), Datetime(unit, left.dtype.time_zone)
        return (left, right), left.dtype if left.dtype.is_instant() else Duration(unit)
    if name == "sub" and right.dtype.is_instant() and meet(left.dtype, right.dtype):
        return (left, right), Duration(unit)
    raise mismatch(name, *args)


def _product_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    for duration, number in (args, args[::-1]):
        if isinstance(duration.dtype, Duration):
            return scaled_duration(name, duration, number)
    args, dtype = numbers(name, args)
    if not isinstance(dtype, Decimal):
        return args, dtype
    if (scale := sum(arg.dtype.scale for arg in args)) > MAX_PRECISION:
        raise SchemaError(
            f"{name}: the product of {' and '.join(map(show_typed, args))} needs {scale} decimal "
            f"places, and {MAX_PRECISION} is the most. Cast one to a smaller scale or to Float64."
        )
    return args, Decimal(MAX_PRECISION, scale)


def _signed_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    dtype = args[0].dtype
    if name == "sign" or not isinstance(dtype, Duration):
        expect(name, args[0], DataType.is_numeric, "a number")
    if name == "neg":
        expect(name, args[0], lambda t: getattr(t, "signed", True), "a signed number")
    if name == "sign" and isinstance(dtype, Decimal) and dtype.scale == dtype.precision:
        return args, Decimal(1, 0)
    return args, dtype


def folding(operation: Callable[..., float | Fraction]) -> Callable[..., Scalar]:
    """A fold that applies `operation` to the numbers, or seconds, that the literals stand for."""

    def fold(node: Call, *constants: float) -> Scalar:
        if isinstance(node.dtype, Float):
            return held(node.dtype, float(operation(*constants)))
        if any(isinstance(constant, float) for constant in constants):
            raise ValueError(constants)
        pairs = zip(constants, node.args, strict=True)
        result = operation(*(constant * unit_of(arg.dtype) for constant, arg in pairs))
        return held(node.dtype, math.floor(result / unit_of(node.dtype)))

    return fold


checked_function = partial(ScalarFunction, can_raise=has_checks)


@checked_function(
    "add", _sum_signature, fold=folding(operator.add), infix="+", label="addition", is_offset=True
)
def _add(ctx: CallContext, left: Operand, right: Operand) -> Operand:
    if isinstance(ctx.dtype, Float):
        return Operand(ctx.dtype, values.binary("+", left.value, right.value))
    return checked(ctx, in_unit_of(ctx.dtype, left) + in_unit_of(ctx.dtype, right))


@checked_function(
    "sub",
    _sum_signature,
    fold=folding(operator.sub),
    infix="-",
    label="subtraction",
    is_offset=True,
)
def _subtract(ctx: CallContext, left: Operand, right: Operand) -> Operand:
    if isinstance(ctx.dtype, Float):
        return Operand(ctx.dtype, values.binary("-", left.value, right.value))
    # A date less part of a day is the day before.
    taken = as_int(right).scaled(unit_of(right.dtype) / unit_of(ctx.dtype), "ceil")
    return checked(ctx, in_unit_of(ctx.dtype, left) - taken)


@checked_function(
    "mul", _product_signature, fold=folding(operator.mul), infix="*", label="multiplication"
)
def multiply(ctx: CallContext, left: Operand, right: Operand) -> Operand:
    if isinstance(ctx.dtype, Float):
        return Operand(ctx.dtype, values.binary("*", left.value, right.value))
    if isinstance(right.dtype, Float):
        ticks = values.binary("*", as_float64(left), right.value)
        return checked(ctx, int_from_float(ticks, ctx.dtype, "trunc"))
    return checked(ctx, as_int(left) * as_int(right))


@checked_function("neg", _signed_signature, fold=folding(operator.neg), label="negation")
def _negate(ctx: CallContext, operand: Operand) -> Operand:
    if isinstance(ctx.dtype, Float):
        return Operand(ctx.dtype, apply("negate", operand.value.machine, operand.value))
    return checked(ctx, -as_int(operand))


@checked_function("abs", _signed_signature, fold=folding(abs), label="abs", sql=("abs",))
def _absolute(ctx: CallContext, operand: Operand) -> Operand:
    if isinstance(ctx.dtype, Float):
        return Operand(
            ctx.dtype, apply(kernels.numeric.maths.fabs, operand.value.machine, operand.value)
        )
    number, (low, high) = as_int(operand), operand.range
    value = values.select(number.is_negative(), (-number).value, number.value)
    return checked(ctx, CheckedInt(value, Bounds(max(low, -high, 0), number.bounds.magnitude)))


@ScalarFunction("sign", _signed_signature, bounds=Bounds(-1, 1))
def _sign(ctx: CallContext, operand: Operand) -> Operand:
    if isinstance(ctx.dtype, Float):
        return Operand(
            ctx.dtype,
            apply(kernels.numeric.rounding.sign, operand.value.machine, as_float64(operand)),
        )
    return checked(ctx, as_int(operand).saturated(1) * fixed(10**ctx.dtype.scale))
