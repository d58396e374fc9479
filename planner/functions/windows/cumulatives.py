"""Running totals, each a use of the one generic scan."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from planner.functions.aggregates.registry import ResultType
from planner.functions.aggregates.sums import checked_product, product_type, sum_type, total_bounds
from planner.functions.scalar.casts import as_float64, float_result
from planner.functions.scalar.numeric.arithmetic import fit
from planner.functions.scaling import windowed_sum
from planner.functions.windows.registry import WindowContext, of_one, ordered, window_function
from planner.ir.expr import Expr
from planner.ir.machine import BOOLEAN, FLOAT64, INT64, INT128
from planner.ir.types import Bounds, DataType, Float, Int64, String
from planner.physical import values
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import Constant, Value, apply, convert

_operators = kernels.scan.operators


def cumulative(name: str, x: Expr, *, reverse: bool = False) -> Expr:
    """A type-checked running total. All but `cum_count` are null where `x` is."""
    return ordered(name, x, options=("reverse",) if reverse else ())


def _total(
    ctx: WindowContext, operator: DeviceFunction, term: Value, identity: Value, x: Operand
) -> Value:
    reverse = "reverse" in ctx.options
    return ctx.running(operator, term, identity, x.valid, reverse=reverse, commutes=True)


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
        # Totals wrap, and the first one to do so shows it beside its own last term.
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
    count = _total(ctx, _operators.add, Constant(INT64, 1), values.zero(INT64), x)
    return exact(Int64, count, Bounds(0, ctx.row_limit))


def _ordered_type(dtype: DataType) -> DataType | None:
    return None if dtype == String else dtype


def _define(
    name: str, result_type: ResultType, total: Callable[..., Operand], can_overflow: bool = False
) -> None:
    window_function(
        name,
        of_one(result_type),
        streams=lambda node: "reverse" not in node.options,
        can_raise=lambda node: can_overflow and node.dtype.is_exact(),
        propagates_nulls=name != "cum_count",
        reads_codes=True,
    )(total)


_define("cum_sum", sum_type, _cum_sum, can_overflow=True)
_define("cum_prod", product_type, _cum_prod, can_overflow=True)
_define("cum_min", _ordered_type, partial(_cum_extreme, _operators.smaller))
_define("cum_max", _ordered_type, partial(_cum_extreme, _operators.larger))
_define("cum_count", lambda _: Int64, _cum_count)
