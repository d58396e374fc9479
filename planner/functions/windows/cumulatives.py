"""Cumulative functions, each an inclusive prefix scan."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from planner.functions.aggregates.registry import ResultType
from planner.functions.aggregates.sums import (
    checked_product,
    narrowed,
    product_type,
    row_count,
    sum_type,
    total_bounds,
    widened,
)
from planner.functions.literals import literal
from planner.functions.registry import call
from planner.functions.scalar.casts import as_float64, cast, float_result
from planner.functions.scalar.logic import case
from planner.functions.scalar.numeric.arithmetic import fit
from planner.functions.scaling import windowed_sum
from planner.functions.windows.registry import WindowContext, WindowFunction, of_one, window_call
from planner.ir.expr import Expr, WindowCall
from planner.ir.machine import BOOLEAN, FLOAT64, INT64, INT128
from planner.ir.types import DataType, Float, Float64, Int64, String
from planner.physical import values
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import Constant, Value, apply, convert

_operators = kernels.scan.operators


class CumulativeOptions(NamedTuple):
    reverse: bool = False
    is_decomposed: bool = False


def cumulative(name: str, x: Expr, *, reverse: bool = False) -> Expr:
    """A type-checked running total. All but `cum_count` are null where `x` is."""
    return window_call(name, x, options=CumulativeOptions(reverse))


def _total(
    ctx: WindowContext[CumulativeOptions],
    operator: DeviceFunction,
    term: Value,
    identity: Value,
    x: Operand,
) -> Value:
    return ctx.running(
        operator, term, identity, x.valid, reverse=ctx.options.reverse, commutes=True
    )


def _cum_sum(ctx: WindowContext, x: Operand) -> Operand:
    if isinstance(x.dtype, Float):
        zero = values.zero(FLOAT64)
        return float_result(
            ctx, windowed_sum(ctx, x, lambda v: _total(ctx, _operators.add, v, zero, x))
        )
    bounds = total_bounds(x, ctx.row_limit)
    possible = bounds.clamped(ctx.dtype.limits)
    machine = INT64 if possible.within(INT64.limits) else INT128
    term = convert(x.value, machine)
    total = _total(ctx, _operators.add, term, values.zero(machine), x)
    if not bounds.within(machine.limits):
        # Totals wrap, and the first overflow is detected from the total and its last term.
        wrapped = apply(_operators.sum_wrapped, BOOLEAN, total, term)
        ctx.fail_if(wrapped, f"the running total overflows {ctx.dtype}", shown=[x])
    return fit(ctx, total, bounds.clamped(machine.limits))


def _cum_prod(ctx: WindowContext, x: Operand) -> Operand:
    estimate = _total(ctx, _operators.multiply, as_float64(x), Constant(FLOAT64, 1.0), x)
    if isinstance(x.dtype, Float):
        return float_result(ctx, estimate)
    wrapped = _total(ctx, _operators.multiply, convert(x.value, INT64), Constant(INT64, 1), x)
    return checked_product(ctx, wrapped, estimate)


def _cum_extreme(operator: DeviceFunction, ctx: WindowContext, x: Operand) -> Operand:
    if isinstance(x.dtype, Float):
        nothing: Value = Constant(x.value.machine, math.nan)
        return Operand(x.dtype, _total(ctx, operator, x.value, nothing, x))
    machine = values.machine_for(x.range)
    nothing = values.integer(
        x.range.low if operator is _operators.larger else x.range.high, machine
    )
    extreme = _total(ctx, operator, convert(x.value, machine), nothing, x)
    return replace(exact(x.dtype, extreme, x.range), template=x.template)


def _cum_count(ctx: WindowContext, x: Operand) -> Operand:
    return row_count(ctx, _total(ctx, _operators.add, Constant(INT64, 1), values.zero(INT64), x))


def _ordered_type(dtype: DataType) -> DataType | None:
    return None if dtype == String else dtype


def running_total(x: Expr, reverse: bool) -> Expr:
    """In a type that one partition's total fits, whatever came before it."""
    wide = widened(x)
    return cumulative("cum_sum", cast(wide, cumulative("cum_sum", wide).dtype), reverse=reverse)


def running_count(x: Expr, reverse: bool) -> Expr:
    return cast(running_total(call("is_not_null", x), reverse), Int64)


def _decompose_sum(node: WindowCall) -> Expr | None:
    total = running_total(node.args[0], node.options.reverse)
    return None if total == node else narrowed(total, node.dtype)


def _decompose_product(node: WindowCall) -> Expr | None:
    (x,), options = node.args, node.options._replace(is_decomposed=True)
    if node.options.is_decomposed:
        return None
    if isinstance(x.dtype, Float):
        return cast(window_call("cum_prod", cast(x, Float64), options=options), node.dtype)
    # After a zero, a later partition's own product must not overflow.
    x = cast(x, node.dtype)
    has_met_zero = cumulative("cum_max", call("eq", x, literal(0)), reverse=options.reverse)
    return window_call("cum_prod", case([(has_met_zero, literal(0, x.dtype))], x), options=options)


def _define(
    name: str, result_type: ResultType, *, can_overflow: bool = False, **facts: Any
) -> WindowFunction:
    return WindowFunction(
        name,
        of_one(result_type),
        options=CumulativeOptions,
        label=name if can_overflow else "",
        streams=lambda node: not node.options.reverse,
        can_raise=lambda node: can_overflow and node.dtype.is_exact(),
        propagates_nulls=name != "cum_count",
        reads_codes=True,
        carry=lambda node: "backward" if node.options.reverse else "forward",
        **facts,
    )


_define("cum_sum", sum_type, can_overflow=True, decompose=_decompose_sum)(_cum_sum)
_define("cum_prod", product_type, can_overflow=True, decompose=_decompose_product)(_cum_prod)
_define("cum_min", _ordered_type)(partial(_cum_extreme, _operators.smaller))
_define("cum_max", _ordered_type)(partial(_cum_extreme, _operators.larger))
_define(
    "cum_count",
    lambda _: Int64,
    decompose=lambda node: running_count(node.args[0], node.options.reverse),
)(_cum_count)
