"""Comparisons, which are exact for any mix of exact types and never raise, and choices by them."""

from __future__ import annotations

import decimal
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from planner.errors import InvalidOperationError
from planner.functions.checked_int import as_int
from planner.functions.coercion import (
    adapted,
    common_type,
    exactly_as,
    expect,
    expect_computable,
    unify,
)
from planner.functions.literals import literal
from planner.functions.registry import CallContext, ScalarFunction, Typed
from planner.functions.scalar.casts import cast
from planner.functions.scalar.enums import require_one_order
from planner.functions.scalar.logic import alike, choose
from planner.ir.constants import unit_of
from planner.ir.expr import Call, Expr, Literal, Scalar
from planner.ir.machine import BOOLEAN, INT32
from planner.ir.predicates import INEQUALITIES
from planner.ir.types import Boolean, Bounds, DataType, Decimal, Enum, Float, Null, String
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, boolean
from planner.physical.values import NO, YES, Value, all_of, any_of, apply, compare, negation

_SELECTIVITY = {"==": 0.1, "!=": 0.9}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPPOSITES = {"!=": "==", ">": "<=", ">=": "<"}


def holds(symbol: str, left: Operand, right: Operand) -> Value:
    """Whether a relation holds between two operands, for rows where both are valid."""
    if left.constant is not None and right.constant is None:
        return holds(_MIRRORED.get(symbol, symbol), right, left)
    if isinstance(left.dtype, Float):
        return _between_floats(symbol, left, right)
    if left.dtype == String:
        return _between_texts(symbol, left, right)
    if right.constant is not None:
        return _against(symbol, left, threshold(left, right.dtype, right.constant))
    ratio = unit_of(left.dtype) / unit_of(right.dtype)
    if ratio < 1:
        return holds(_MIRRORED.get(symbol, symbol), right, left)
    coarse = as_int(left)
    if coarse.scaled(ratio).overflowed != NO:
        # Whatever lies beyond the other type's range compares as its first such value does.
        coarse = coarse.saturated(right.dtype.limits.magnitude // ratio + 1)
    return compare(symbol, coarse.scaled(ratio).value, as_int(right).value)


def is_nan(operand: Operand) -> Value:
    if isinstance(operand.constant, float) and not math.isnan(operand.constant):
        return NO
    return compare("!=", operand.value, operand.value)


def threshold(operand: Operand, dtype: DataType, constant: bool | int | float | str) -> Fraction:
    """Where a constant of `dtype` falls among the integers, or codes, that `operand` holds."""
    if isinstance(constant, str):
        assert operand.codes is not None
        position, is_present = operand.codes.dictionary.search(constant)
        return position - Fraction(0 if is_present else 1, 2)
    return int(constant) * unit_of(dtype) / unit_of(operand.dtype)


def _against(symbol: str, operand: Operand, point: Fraction) -> Value:
    """The constant is moved to just outside the bounds, so that its size picks no register."""
    reach = Bounds(operand.range.low - 1, operand.range.high + 1)
    if symbol in ("==", "!=") and point.denominator != 1:
        nearest = reach.high
    else:
        nearest = math.ceil(point) if symbol in ("<", ">=") else math.floor(point)
    nearest = min(max(nearest, reach.low), reach.high)
    return compare(symbol, operand.value, values.integer(nearest, values.machine_for(reach)))


def _between_floats(symbol: str, left: Operand, right: Operand) -> Value:
    """NaN equals NaN and exceeds every number. Beside any other literal, this is one test."""
    if symbol in _OPPOSITES:
        return negation(_between_floats(_OPPOSITES[symbol], left, right))
    against_nan = {"==": is_nan(left), "<": negation(is_nan(left)), "<=": values.YES}[symbol]
    return any_of(compare(symbol, left.value, right.value), all_of(is_nan(right), against_nan))


def _between_texts(symbol: str, left: Operand, right: Operand) -> Value:
    if left.codes and right.constant is not None:
        return _against(symbol, left, threshold(left, String, right.constant))
    if left.codes and right.codes and left.codes.dictionary is right.codes.dictionary:
        return compare(symbol, left.value, right.value)
    pair, wanted = (left.decoded().value, right.decoded().value), all_of(left.valid, right.valid)
    if symbol in ("==", "!="):
        same = apply(kernels.string.text.text_equal, BOOLEAN, *pair, when=wanted)
        return same if symbol == "==" else negation(same)
    order = apply(kernels.string.text.text_compare, INT32, *pair, when=wanted)
    return compare(symbol, order, values.zero(INT32))


def _as_written(expr: Expr, neighbour: DataType) -> Expr:
    """Beside a decimal, 0.05 means five hundredths and not the float nearest to that."""
    is_bare_float = isinstance(expr, Literal) and expr.weak and isinstance(expr.value, float)
    if isinstance(expr, Literal) and is_bare_float and isinstance(neighbour, Decimal):
        try:
            return literal(decimal.Decimal(repr(expr.value)))
        except InvalidOperationError:
            return expr
    return expr


def _signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    expect_computable(name, *args)
    left, right = args
    left, right = adapted(name, (_as_written(left, right.dtype), _as_written(right, left.dtype)))
    if left.dtype != right.dtype and left.dtype.is_text() and right.dtype.is_text():
        return _in_one_text_type(name, left, right), Boolean
    if common_type(name, (left, right)).is_exact() and Null not in (left.dtype, right.dtype):
        if isinstance(right, Literal) and right.value is not None:
            return (left, exactly_as(right, left.dtype)), Boolean
        if isinstance(left, Literal) and left.value is not None:
            return (exactly_as(left, right.dtype), right), Boolean
    # One type lets an equality serve as a join key, but is not worth a cast that could fail.
    unified = unify(name, (left, right))
    casts = [new for new in unified if new not in (left, right)]
    is_risky = any(isinstance(new, Call) and new.fallible for new in casts)
    return (left, right) if is_risky else unified, Boolean


def _in_one_text_type(name: str, left: Expr, right: Expr) -> tuple[Expr, ...]:
    """Equality goes by the text. Order goes by the Enum's categories, which the text must be in."""
    if name not in INEQUALITIES:
        return cast(left, String), cast(right, String)
    if any(side.dtype == String and not isinstance(side, Literal) for side in (left, right)):
        dtype = left.dtype if isinstance(left.dtype, Enum) else right.dtype
        return cast(left, dtype), cast(right, dtype)
    require_one_order(name, (left, right))
    return unify(name, (left, right))


def _sort_keys(node: Call, constants: tuple[Scalar, ...]) -> list[object]:
    def key(constant: Scalar, dtype: DataType) -> object:
        if isinstance(constant, float):
            return (1, 0.0) if math.isnan(constant) else (0, constant)
        return constant * unit_of(dtype) if isinstance(constant, int) else constant

    return [key(constant, arg.dtype) for constant, arg in zip(constants, node.args, strict=True)]


def _define(name: str, symbol: str, relation: Callable[[Any, Any], bool]) -> None:
    def fold(node: Call, *constants: Scalar) -> bool:
        return relation(*_sort_keys(node, constants))

    define = partial(
        ScalarFunction, reads_codes=True, fold=fold, selectivity=_SELECTIVITY.get(symbol, 0.5)
    )

    @define(name, _signature, infix=symbol)
    def lower(ctx: CallContext, left: Operand, right: Operand) -> Operand:
        return boolean(holds(symbol, left, right))

    if symbol not in ("==", "!="):
        return

    @define(f"{name}_missing", _signature, propagates_nulls=False)
    def lower_with_nulls_equal(ctx: CallContext, left: Operand, right: Operand) -> Operand:
        both_null = negation(any_of(left.valid, right.valid))
        same = any_of(all_of(left.valid, right.valid, holds("==", left, right)), both_null)
        return boolean(same if symbol == "==" else negation(same))


_define("eq", "==", operator.eq)
_define("ne", "!=", operator.ne)
_define("lt", "<", operator.lt)
_define("le", "<=", operator.le)
_define("gt", ">", operator.gt)
_define("ge", ">=", operator.ge)


def _extreme_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    require_one_order(name, args)
    return alike(name, args, options)


def _define_extreme(name: str, symbol: str) -> None:
    @ScalarFunction(name, _extreme_signature, propagates_nulls=False, reads_codes=True)
    def lower(ctx: CallContext, best: Operand, *others: Operand) -> Operand:
        for other in others:
            wins = all_of(other.valid, any_of(negation(best.valid), holds(symbol, other, best)))
            best = replace(choose(wins, other, best), valid=any_of(best.valid, other.valid))
        return best


_define_extreme("least", "<")
_define_extreme("greatest", ">")


def _clip_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    operand = args[0]
    expect(name, operand, lambda t: t.is_numeric() or t.is_temporal(), "a number or a time")
    common = common_type(name, args)
    dtype = operand.dtype if operand.dtype.is_numeric() or operand.dtype.is_temporal() else common
    return tuple(cast(arg, dtype) for arg in args), dtype


@ScalarFunction("clip", _clip_signature, propagates_nulls=False)
def _clip(ctx: CallContext, operand: Operand, low: Operand, high: Operand) -> Operand:
    """As in Polars, NaN passes through and bounds nothing, and `low` is tested first."""
    is_above = all_of(high.valid, compare(">", operand.value, high.value))
    is_below = all_of(low.valid, compare("<", operand.value, low.value))
    result = choose(is_below, low, choose(is_above, high, operand))
    bounds = result.bounds
    if bounds is not None and low.valid == high.valid == YES:
        limits = low.range.union(high.range)
        bounds = Bounds(max(bounds.low, limits.low), min(bounds.high, limits.high))
    return Operand(ctx.dtype, result.value, operand.valid, bounds)
