"""Aggregates that pick a value by its size or its place."""

from __future__ import annotations

from dataclasses import replace

from planner.functions.aggregates.registry import (
    AGGREGATES,
    AggregateContext,
    AggregateFunction,
    aggregate,
    aggregate_function,
    both,
)
from planner.functions.aggregates.sums import as_real, average, average_type
from planner.functions.registry import (
    CallContext,
    call,
    returning,
    returning_option,
    scalar_function,
)
from planner.functions.scalar.logic import case
from planner.ir.expr import Aggregate, Expr, Over, RowIndex
from planner.ir.machine import BOOLEAN, FLOAT64, INT64, INT128
from planner.ir.types import Float, Float64, Int64
from planner.physical import values
from planner.physical.abi import INTERPOLATIONS
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import Argument, Constant, Value, apply, binary, convert

_normalized_keys = kernels.sort.normalized_keys


def _extreme(
    group: AggregateContext, x: Operand, *, largest: bool, nan_wins: bool = False
) -> Operand:
    """An accumulator keeps the largest key, so a minimum's keys run backwards."""
    if isinstance(x.dtype, Float):
        flags = Constant(BOOLEAN, largest), Constant(BOOLEAN, nan_wins)
        key = apply(_normalized_keys.extreme_key, INT64, convert(x.value, FLOAT64), *flags)
        winner = group.accumulate("largest", key, x.valid)
        value = apply(_normalized_keys.extreme_from_key, x.value.machine, winner, flags[0])
        return replace(Operand(x.dtype, value, group.has_rows(x.valid)), template=x.template)
    if x.bounds is None or x.bounds.size > 1 << 64:
        rank = binary("-", group.count(x.valid), Constant(INT64, 1))
        return group.in_order(x)(rank if largest else values.zero(INT64))
    # The distance from one end fits 64 bits, so its arithmetic may wrap.
    end = values.integer(x.bounds.low if largest else x.bounds.high)
    key = binary("-", x.value, end) if largest else binary("-", end, x.value)
    winner = group.accumulate("largest", convert(key, INT64), x.valid)
    if end.machine == INT128 or x.value.machine == INT128:
        winner = apply(_normalized_keys.unsigned, INT128, winner)
    value = binary("+" if largest else "-", end, winner)
    result = exact(x.dtype, value, x.bounds, group.has_rows(x.valid))
    return replace(result, codes=x.codes, template=x.template)


@aggregate_function("min", lambda dtype: dtype)
def _min(group: AggregateContext, x: Operand) -> Operand:
    return _extreme(group, x, largest=False)


@aggregate_function("max", lambda dtype: dtype)
def _max(group: AggregateContext, x: Operand) -> Operand:
    return _extreme(group, x, largest=True)


@aggregate_function("nan_max", lambda dtype: dtype)
def _nan_max(group: AggregateContext, x: Operand) -> Operand:
    return _extreme(group, x, largest=True, nan_wins=True)


@aggregate_function("first", lambda dtype: dtype, takes_opaque=True)
def _first(group: AggregateContext, x: Operand) -> Operand:
    return group.at_end(x, last=False)


@aggregate_function("last", lambda dtype: dtype, takes_opaque=True)
def _last(group: AggregateContext, x: Operand) -> Operand:
    return group.at_end(x, last=True)


def quantile_place(count: Value, fraction: float, interpolation: str) -> Value:
    """The rank, or the point between two, that a quantile of `count` values has."""
    args = Argument(FLOAT64, float(fraction)), values.integer(INTERPOLATIONS.index(interpolation))
    return apply(kernels.aggregate.quantile.place_of, FLOAT64, count, *args)


def _quantile_at(
    group: AggregateContext, x: Operand, fraction: float, interpolation: str
) -> Operand:
    value_of_rank = group.in_order(x)
    place = quantile_place(group.count(x.valid), fraction, interpolation)
    below = value_of_rank(apply(kernels.aggregate.quantile.rank_below, INT64, place))
    above = value_of_rank(apply(kernels.aggregate.quantile.rank_above, INT64, place))
    value = apply(
        kernels.aggregate.quantile.between, FLOAT64, as_real(below), as_real(above), place
    )
    return average(group, x, value, below.valid)


@aggregate_function("median", average_type)
def _median(group: AggregateContext, x: Operand) -> Operand:
    return _quantile_at(group, x, 0.5, "linear")


@aggregate_function("quantile", average_type)
def _quantile(group: AggregateContext, x: Operand) -> Operand:
    return _quantile_at(group, x, *group.options)


def discrete_rank(count: Value, fraction: float, interpolation: str) -> Value:
    """A quantile's rank among `count` values, by an interpolation that picks one of them."""
    return apply(
        kernels.aggregate.quantile.rank_below, INT64, quantile_place(count, fraction, interpolation)
    )


@aggregate_function("discrete_quantile", lambda dtype: dtype)
def _discrete_quantile(group: AggregateContext, x: Operand) -> Operand:
    """One of the values itself, which a Float64 may not hold."""
    return group.in_order(x)(discrete_rank(group.count(x.valid), *group.options))


@scalar_function("quantile_place", returning(Float64))
def _quantile_place(ctx: CallContext, count: Operand) -> Operand:
    return Operand(Float64, quantile_place(convert(count.value, INT64), *ctx.options))


@scalar_function("quantile_between", returning_option(0))
def _quantile_between(ctx: CallContext, below: Operand, above: Operand, place: Operand) -> Operand:
    value = apply(
        kernels.aggregate.quantile.between, FLOAT64, as_real(below), as_real(above), place.value
    )
    return average(ctx, below, value, values.YES)


def _over(operand: Expr, keys: tuple[Expr, ...]) -> Expr:
    return Over(operand.dtype, args=(operand, *keys))


def _n_unique(node: Aggregate, keys: tuple[Expr, ...]) -> Expr:
    """Count the rows that are the first to have their value."""
    (x,), where = node.inputs, node.where
    if x.can_raise:
        x = case([(where, x)], None)
    first = _over(aggregate("min", RowIndex(), where=where), (*keys, x))
    return aggregate("len", where=both(where, call("eq", RowIndex(), first)))


def _arg_extreme(node: Aggregate, keys: tuple[Expr, ...]) -> Expr:
    """Count the group's rows before the first that has the extreme value."""
    (x,), where = node.inputs, node.where
    extreme = _over(aggregate(node.function.removeprefix("arg_"), x, where=where), keys)
    winner = aggregate("min", RowIndex(), where=both(where, call("eq", x, extreme)))
    before = aggregate("len", where=both(where, call("lt", RowIndex(), _over(winner, keys))))
    return case([(call("is_not_null", aggregate("min", x, where=where)), before)], None)


AGGREGATES["n_unique"] = AggregateFunction(lambda _: Int64, expand=_n_unique)
AGGREGATES["arg_min"] = AGGREGATES["arg_max"] = AggregateFunction(
    lambda _: Int64, expand=_arg_extreme
)
