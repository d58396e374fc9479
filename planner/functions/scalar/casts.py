"""Conversions between types."""

from __future__ import annotations

from planner.errors import InvalidOperationError
from planner.functions.checked_int import CheckedInt, as_int, checked
from planner.functions.literals import CastOptions, cast_literal, check_castable, is_utc
from planner.functions.registry import CallContext, ScalarFunction, Typed, call, has_checks
from planner.functions.scalar.enums import cast_with_enum
from planner.ir.constants import cast_factor, cast_rounding, converted
from planner.ir.display import show
from planner.ir.expr import Aggregate, Call, Expr, Literal, Over, Scalar, WindowCall
from planner.ir.helper_names import is_helper
from planner.ir.machine import FLOAT64, INT128, float_machine
from planner.ir.messages import operation_of
from planner.ir.types import Boolean, DataType, Enum, Float, Null, String
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, boolean, null
from planner.physical.values import YES, Constant, Value, apply, compare

_int128 = kernels.numeric.int128
_EXACT_IN_FLOAT64 = 2**53


def cast(expr: Expr, dtype: DataType, *, strict: bool = True) -> Expr:
    """`expr` as `dtype`. A value that does not fit raises, or becomes null if not `strict`."""
    if isinstance(expr.dtype, Enum) and not isinstance(dtype, Enum) and dtype != String:
        return cast(cast(expr, String), dtype, strict=strict)
    if expr.dtype != Null and (isinstance(expr.dtype, Enum) or isinstance(dtype, Enum)):
        return cast_with_enum(expr, dtype, strict)
    function = _function_for(expr.dtype, dtype)
    needs_zone = function == "time_from_text" and not is_utc(dtype)
    if isinstance(expr, Literal) and not (function.endswith("to_text") or needs_zone):
        try:
            return cast_literal(expr, dtype)
        except (ArithmeticError, ValueError):
            if not strict:
                return Literal(dtype, None)
            # A number that does not fit stays a call: it may sit in a branch that no row takes.
            if expr.dtype == String:
                raise InvalidOperationError(
                    f"cast: cannot read {show(expr)} as {dtype}. Check how it is written."
                ) from None
    if expr.dtype == dtype:
        return expr
    return call(function, expr, options=CastOptions(dtype, strict))


def _function_for(source: DataType, target: DataType) -> str:
    if String in (source, target) and any(map(DataType.is_instant, (source, target))):
        return "time_from_text" if source == String else "time_to_text"
    if source == String and (target.is_numeric() or target == Boolean):
        return "from_text"
    return "to_text" if target == String and (source.is_numeric() or source == Boolean) else "cast"


def as_float64(operand: Operand) -> Value:
    """The number that a numeric or Boolean operand stands for."""
    if isinstance(operand.dtype, Float):
        return values.convert(operand.value, FLOAT64)
    digits, power = as_int(operand), 10**operand.dtype.scale
    if power == 1:
        return digits.as_float()
    divisor = Constant(FLOAT64, float(power))
    if digits.bounds.magnitude <= _EXACT_IN_FLOAT64 and float(power) == power:
        return values.binary("/", digits.as_float(), divisor)
    divisor_error = Constant(FLOAT64, float(power - int(float(power))))
    return apply(_int128.ratio, FLOAT64, digits.held_in(INT128), divisor, divisor_error)


def float_result(ctx: CallContext, value: Value, valid: Value = YES) -> Operand:
    """`value` as the result of a call whose type is a float."""
    assert isinstance(ctx.dtype, Float), ctx.dtype
    return Operand(ctx.dtype, values.convert(value, float_machine(ctx.dtype.bits)), valid)


FLOAT_ROUNDINGS = {
    "floor": kernels.numeric.rounding.floor,
    "ceil": kernels.numeric.rounding.ceil,
    "trunc": kernels.numeric.rounding.trunc,
    "half_to_even": kernels.numeric.rounding.half_to_even,
    "half_away_from_zero": kernels.numeric.rounding.half_away_from_zero,
}


def int_from_float(value: Value, dtype: DataType, rounding: str) -> CheckedInt:
    """A float64 rounded into the register of `dtype`. It overflows if too large, or NaN."""
    machine = values.machine_for(dtype.limits)
    low, high = register = machine.limits
    rounded = apply(FLOAT_ROUNDINGS[rounding], FLOAT64, value)
    fits = values.all_of(
        compare(">=", rounded, Constant(FLOAT64, float(low))),
        compare("<", rounded, Constant(FLOAT64, float(high + 1))),
    )
    safe = values.select(fits, rounded, values.zero(FLOAT64))
    is_wide = machine == INT128
    number = apply(_int128.from_float, machine, safe) if is_wide else values.convert(safe, machine)
    return CheckedInt(number, register, values.negation(fits))


def _signature(name: str, args: tuple[Expr, ...], options: CastOptions) -> Typed:
    check_castable(args[0], options.dtype)
    return args, options.dtype


def _label(node: Call) -> str:
    """A partitioned sum is computed in a wider type, and overflows only in the cast back."""
    inner = node.args[0].operand if isinstance(node.args[0], Over) else node.args[0]
    if isinstance(inner, Aggregate | WindowCall) and any(map(is_helper, inner.columns)):
        return operation_of(inner)
    return "cast"


def _fold(node: Call, value: float) -> Scalar:
    return converted(value, node.args[0].dtype, node.dtype)


@ScalarFunction(
    "cast", _signature, can_raise=has_checks, fold=_fold, options=CastOptions, label=_label
)
def _cast(ctx: CallContext[CastOptions], operand: Operand) -> Operand:
    source, target, strict = operand.dtype, ctx.dtype, ctx.options.strict
    if source == Null:
        return null(target)
    if target == Boolean:
        return boolean(compare("!=", operand.value, values.zero(operand.value.machine)))
    if isinstance(target, Float):
        return float_result(ctx, as_float64(operand))
    factor, rounding = cast_factor(source, target), cast_rounding(source, target)
    if isinstance(source, Float):
        scaled = values.binary("*", as_float64(operand), Constant(FLOAT64, float(factor)))
        return checked(ctx, int_from_float(scaled, target, rounding), strict=strict)
    return checked(ctx, as_int(operand).scaled(factor, rounding), strict=strict)
