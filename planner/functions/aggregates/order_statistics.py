"""Aggregates that pick a value by its rank: extremes and quantiles."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from planner.functions.aggregates.registry import AggregateContext, AggregateFunction, aggregate
from planner.functions.aggregates.sums import as_real, average, average_type
from planner.functions.registry import (
    CallContext,
    ResultOptions,
    ScalarFunction,
    as_requested,
    call,
    returning,
)
from planner.functions.scalar.casts import cast
from planner.functions.scalar.logic import case
from planner.functions.windows.registry import window_call
from planner.ir.expr import TRUE, Aggregate, Direction, Expr, Window
from planner.ir.machine import BOOLEAN, FLOAT64, INT64, INT128
from planner.ir.types import Float, Float64
from planner.physical import values
from planner.physical.abi import INTERPOLATIONS
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import Argument, Constant, Value, apply, binary, convert

_ranks = kernels.aggregate.quantile
_normalized_keys = kernels.sort.normalized_keys


class QuantileOptions(NamedTuple):
    fraction: float = 0.5
    interpolation: str = "linear"


def _define_extreme(name: str, *, largest: bool, nan_wins: bool = False, **facts: Any) -> None:
    @AggregateFunction(name, lambda dtype: dtype, yields="value", rollup=name, **facts)
    def lower(ctx: AggregateContext, x: Operand) -> Operand:
        """An accumulator keeps the largest key, so a minimum's keys are inverted."""
        if isinstance(x.dtype, Float):
            flags = Constant(BOOLEAN, largest), Constant(BOOLEAN, nan_wins)
            key = apply(_normalized_keys.extreme_key, INT64, convert(x.value, FLOAT64), *flags)
            winner = ctx.accumulate("largest", key, x.valid)
            value = apply(_normalized_keys.extreme_from_key, x.value.machine, winner, flags[0])
            return Operand(x.dtype, value, ctx.has_rows(x.valid), template=x.template)
        if x.bounds is None or x.bounds.size > 1 << 64:
            rank = binary("-", ctx.count(x.valid), Constant(INT64, 1))
            return ctx.in_order(x)(rank if largest else values.zero(INT64))
        # The distance from one end fits 64 bits, so its arithmetic may wrap.
        end = values.integer(x.bounds.low if largest else x.bounds.high)
        key = binary("-", x.value, end) if largest else binary("-", end, x.value)
        winner = ctx.accumulate("largest", convert(key, INT64), x.valid)
        if end.machine == INT128 or x.value.machine == INT128:
            winner = apply(kernels.numeric.int128.zero_extend, INT128, winner)
        value = binary("+" if largest else "-", end, winner)
        result = exact(x.dtype, value, x.bounds, ctx.has_rows(x.valid))
        return replace(result, codes=x.codes, template=x.template)


_define_extreme("min", largest=False, rolling="least", sql=("min",))
_define_extreme("max", largest=True)
_define_extreme("nan_max", largest=True, nan_wins=True, rolling="max", sql=("max",))


def quantile_ranks(
    count: Value, fraction: float = 0.5, interpolation: str = "linear"
) -> tuple[Value, Value, Value]:
    """The fractional rank of a quantile among `count` values, and its floor and ceiling."""
    args = Argument(FLOAT64, float(fraction)), values.integer(INTERPOLATIONS.index(interpolation))
    place = apply(_ranks.quantile_rank, FLOAT64, count, *args)
    return place, apply(_ranks.floor_rank, INT64, place), apply(_ranks.ceil_rank, INT64, place)


def interpolated(below: Value, above: Value, place: Value) -> Value:
    return apply(_ranks.interpolate, FLOAT64, below, above, place)


def _by_rank(node: Aggregate, keys: tuple[Expr, ...], *, interpolates: bool = True) -> Expr:
    """A quantile from the two values whose ranks enclose it."""
    (x,), options = node.inputs, node.options
    if node.where != TRUE:
        x = case([(node.where, x)], None)
    rank = Window(keys, ((x, Direction(nulls_last=True)),)).around(window_call("rows_before"))
    place = call("quantile_place", Window(keys).around(aggregate("count", x)), options=options)
    below, above = (
        aggregate("nan_max", x, where=call("eq", cast(rank, Float64), call(side, place)))
        for side in ("floor", "ceil")
    )
    if not interpolates:
        return below
    own_place = call("quantile_place", aggregate("count", x), options=options)
    return call("quantile_between", below, above, own_place, options=ResultOptions(node.dtype))


@AggregateFunction("median", average_type, decompose=_by_rank, rolling="median")
@AggregateFunction(
    "quantile", average_type, options=QuantileOptions, decompose=_by_rank, rolling="quantile"
)
def _quantile(ctx: AggregateContext, x: Operand) -> Operand:
    value_of_rank = ctx.in_order(x)
    place, *ranks = quantile_ranks(ctx.count(x.valid), *ctx.options)
    below, above = map(value_of_rank, ranks)
    return average(ctx, x, interpolated(as_real(below), as_real(above), place), below.valid)


@AggregateFunction(
    "discrete_quantile",
    lambda dtype: dtype,
    options=QuantileOptions,
    decompose=partial(_by_rank, interpolates=False),
    rolling="discrete_quantile",
)
def _discrete_quantile(ctx: AggregateContext, x: Operand) -> Operand:
    """One of the values itself, which a Float64 may not hold."""
    value_of_rank = ctx.in_order(x)
    _, rank, _ = quantile_ranks(ctx.count(x.valid), *ctx.options)
    return value_of_rank(rank)


@ScalarFunction("quantile_place", returning(Float64), options=QuantileOptions)
def _quantile_place(ctx: CallContext, count: Operand) -> Operand:
    return Operand(Float64, quantile_ranks(convert(count.value, INT64), *ctx.options)[0])


@ScalarFunction("quantile_between", as_requested, options=ResultOptions)
def _quantile_between(ctx: CallContext, below: Operand, above: Operand, place: Operand) -> Operand:
    value = interpolated(as_real(below), as_real(above), place.value)
    return average(ctx, below, value, values.YES)
