"""Variance, covariance, correlation and skewness, by the shifted-data algorithm.

Each sums powers of a value's distance from a pivot, one of the group's own values. That takes one
pass and plain additions, and a large common offset causes no cancellation. If the values prove
extreme or the pivot an outlier, the query reruns with earlier passes that find a unit and the mean.

The same sums merge across partitions: the `moment` aggregate gives one partition's, and
`merged_var` and the like shift each partition's sums to one pivot and add them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from typing import Any, NamedTuple

from planner.functions.aggregates.registry import (
    AggregateContext,
    AggregateFunction,
    Partial,
    aggregate,
)
from planner.functions.aggregates.sums import real_type
from planner.functions.registry import Definition
from planner.functions.scalar.casts import as_float64, cast, float_result
from planner.functions.scaling import NO_UNIT, PLAIN_MOMENTS, is_extreme, unscaled
from planner.ir.expr import Aggregate, Expr
from planner.ir.machine import BOOLEAN, FLOAT64, INT64
from planner.ir.types import Float64
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand
from planner.physical.values import Constant, Value, apply, binary, compare, convert

_moments = kernels.aggregate.moments
_fixed_point = kernels.aggregate.fixed_point
_plus, _times = partial(binary, "+"), partial(binary, "*")
Powers = tuple[int, ...]
"""The power of each input's distance in a sum of products."""


@dataclass(frozen=True)
class Unit:
    """The power of two that distances of the input with this number are counted in."""

    number: int


Field = Powers | int | Unit
"""A sum, the pivot of the input with that number, or a unit."""


class MomentOptions(NamedTuple):
    field: Field


class VarianceOptions(NamedTuple):
    ddof: int = 1


class SkewOptions(NamedTuple):
    bias: bool = True


def _alone(number: int, power: int) -> Powers:
    return (*[0] * number, power)


class _Input(NamedTuple):
    value: Value
    size: Value
    """The magnitude that the unit must suit."""
    needs_scaling: Value


@dataclass
class _Moments:
    """Sums are in the inputs' units. `pivot` and `unit` are values of the rows."""

    ctx: AggregateContext
    inputs: list[_Input]
    when: Value
    weight: Value
    """How many values a row stands for, as an int64."""

    def power_sum(self, *powers: int) -> Value:
        raise NotImplementedError

    @property
    def is_scaled(self) -> bool:
        return self.ctx.was_wrong(PLAIN_MOMENTS)

    @property
    def count(self) -> Value:
        return self.power_sum()

    def guess_plain(self) -> None:
        if self.is_scaled:
            return
        for number, x in enumerate(self.inputs):
            self.ctx.guess(PLAIN_MOMENTS, wrong_at_row=values.all_of(self.when, x.needs_scaling))
            sums = (self.power_sum(*_alone(number, power)) for power in (1, 2))
            cancels = apply(_moments.has_outlying_pivot, BOOLEAN, self.count, *sums)
            self.ctx.guess_of_result(PLAIN_MOMENTS, wrong_if=cancels)

    def unit(self, number: int) -> Value:
        if not self.is_scaled:
            return NO_UNIT
        size = apply(_fixed_point.magnitude_bits, INT64, self.inputs[number].size)
        largest = self.ctx.earlier_pass().accumulate("largest", size, self.when)
        return apply(_moments.unit_for, FLOAT64, values.float_from(largest))

    def pivot(self, number: int) -> Value:
        value = self.inputs[number].value
        if not self.is_scaled:
            return self.ctx.pivot(value, self.when)
        # One pass finds the range, and a second the mean as an integer count of steps across it.
        second = self.ctx.earlier_pass()
        first, key = second.earlier_pass(), apply(_fixed_point.ordered_key, INT64, value)
        highest = first.accumulate("largest", key, self.when)
        lowest = _inverted(first.accumulate("largest", _inverted(key), self.when))
        ends = [apply(_fixed_point.from_ordered_key, FLOAT64, each) for each in (lowest, highest)]
        steps = binary("*", apply(_moments.quantize, INT64, value, *ends), self.weight)
        total, weight = (
            convert(second.accumulate("add", each, self.when), FLOAT64)
            for each in (steps, self.weight)
        )
        return apply(_moments.dequantize, FLOAT64, binary("/", total, weight), *ends)

    def distance(self, number: int) -> Value:
        ends = self.inputs[number].value, self.pivot(number)
        if self.is_scaled:
            return binary("-", *(binary("/", end, self.unit(number)) for end in ends))
        return binary("-", *ends)

    def of_group(self, value: Value) -> Value:
        """A float64 that all the group's rows have, as a result."""
        if isinstance(value, Constant):
            return value
        return values.float_from(self.ctx.accumulate("largest", values.bits_of(value), self.when))

    def unscaled(self, value: Value, *numbers: int) -> Value:
        """`value`, which is in the product of one or two inputs' units."""
        return unscaled(value, *(self.of_group(self.unit(number)) for number in numbers))

    def spread(self, *one: int) -> Value:
        """The sum of squared distances from the mean, of the input whose power is one."""
        total, squares = self.power_sum(*one), self.power_sum(*(2 * power for power in one))
        return apply(_moments.sum_squares, FLOAT64, self.count, total, total, squares)

    def scatter(self) -> Value:
        """The sum of products of distances from the means."""
        sums = self.count, self.power_sum(1), self.power_sum(0, 1), self.power_sum(1, 1)
        return apply(_moments.co_moment, FLOAT64, *sums)

    def per_freedom(self, total: Value) -> tuple[Value, Value]:
        freedom = binary("-", self.count, values.integer(self.ctx.options.ddof))
        return binary("/", total, freedom), compare(">", freedom, values.zero(FLOAT64))


class _OfRows(_Moments):
    def __init__(self, ctx: AggregateContext, operands: tuple[Operand, ...]) -> None:
        inputs = [_Input(as_float64(x), as_float64(x), is_extreme(x)) for x in operands]
        when = values.all_of(*(x.valid for x in operands))
        super().__init__(ctx, inputs, when, Constant(INT64, 1))

    def power_sum(self, *powers: int) -> Value:
        if not any(powers):
            return convert(self.ctx.count(self.when), FLOAT64)
        distances = [
            self.distance(number) for number, power in enumerate(powers) for _ in range(power)
        ]
        return self.ctx.accumulate("add", reduce(_times, distances), self.when)


class _OfPartitions(_Moments):
    def __init__(self, ctx: AggregateContext, fields: dict[Field, Value]) -> None:
        def input_of(unit: Unit) -> _Input:
            pivot, squares = fields[unit.number], fields[_alone(unit.number, 2)]
            size = apply(_moments.largest_magnitude, FLOAT64, pivot, squares, fields[unit])
            is_scaled = compare("!=", fields[unit], NO_UNIT)
            return _Input(
                pivot, size, values.any_of(is_scaled, is_extreme(Operand(Float64, pivot)))
            )

        inputs = [input_of(field) for field in fields if isinstance(field, Unit)]
        has_rows = compare(">", fields[()], values.zero(FLOAT64))
        super().__init__(ctx, inputs, has_rows, convert(fields[()], INT64))
        self.fields = fields

    def power_sum(self, *powers: int) -> Value:
        """Binomial expansion: a distance is the partition's own plus the shift between pivots."""
        terms = []
        for own in product(*(range(power + 1) for power in powers)):
            factors = [self.fields[_trimmed(own)]]
            for number, (power, taken) in enumerate(zip(powers, own, strict=True)):
                if self.is_scaled:
                    units = self.fields[Unit(number)], self.unit(number)
                    factors += [apply(_moments.unit_ratio, FLOAT64, *units)] * taken
                if (ways := math.comb(power, taken)) > 1:
                    factors.append(Constant(FLOAT64, float(ways)))
                if taken < power:
                    factors += [self.distance(number)] * (power - taken)
            terms.append(reduce(_times, factors))
        return self.ctx.accumulate("add", reduce(_plus, terms), self.when)


def _inverted(word: Value) -> Value:
    return apply("invert", INT64, word)


def _trimmed(powers: Powers) -> Powers:
    return _trimmed(powers[:-1]) if powers and not powers[-1] else powers


@AggregateFunction("moment", lambda _: Float64, options=MomentOptions)
def _moment(ctx: AggregateContext[MomentOptions], *inputs: Operand) -> Operand:
    field, moments = ctx.options.field, _OfRows(ctx, inputs)
    if isinstance(field, tuple):
        return Operand(Float64, moments.power_sum(*field))
    if isinstance(field, Unit):
        return Operand(Float64, moments.of_group(moments.unit(field.number)))
    moments.guess_plain()
    return Operand(Float64, moments.of_group(moments.pivot(field)))


_Statistic = Callable[[_Moments], tuple[Value, Value]]


def _statistic(
    name: str, *fields: Field, options: Any = Definition.options, **facts: Any
) -> Callable[[_Statistic], None]:
    """Define `name`, and its final phase `merged_<name>`, which reads each partition's `fields`."""

    def merge(node: Aggregate, partial: Partial) -> Expr:
        moments = (
            aggregate("moment", *node.inputs, where=node.where, options=(f,)) for f in fields
        )
        merged = aggregate(f"merged_{name}", *map(partial, moments), options=node.options)
        return cast(merged, node.dtype)

    def register(compute: _Statistic) -> None:
        def result(moments: _Moments) -> Operand:
            moments.guess_plain()
            return float_result(moments.ctx, *compute(moments))

        @AggregateFunction(name, real_type, options=options, merge=merge, **facts)
        def of_rows(ctx: AggregateContext, *inputs: Operand) -> Operand:
            return result(_OfRows(ctx, inputs))

        @AggregateFunction(f"merged_{name}", real_type, options=options)
        def of_partitions(ctx: AggregateContext, *given: Operand) -> Operand:
            named = dict(zip(fields, (each.value for each in given), strict=True))
            return result(_OfPartitions(ctx, named))

    return register


_OF_ONE: tuple[Field, ...] = 0, Unit(0), (), (1,), (2,)
_OF_TWO: tuple[Field, ...] = *_OF_ONE, 1, Unit(1), (0, 1), (0, 2), (1, 1)


@_statistic("var", *_OF_ONE, options=VarianceOptions, rolling="var", sql=("var_samp", "variance"))
def _var(moments: _Moments) -> tuple[Value, Value]:
    variance, valid = moments.per_freedom(moments.spread(1))
    return moments.unscaled(variance, 0, 0), valid


@_statistic("std", *_OF_ONE, options=VarianceOptions, rolling="std", sql=("stddev_samp", "stddev"))
def _std(moments: _Moments) -> tuple[Value, Value]:
    variance, valid = moments.per_freedom(moments.spread(1))
    return moments.unscaled(apply(kernels.numeric.maths.sqrt, FLOAT64, variance), 0), valid


@_statistic("cov", *_OF_TWO, options=VarianceOptions, rolling="cov", sql=("covar_samp",), arity=2)
def _cov(moments: _Moments) -> tuple[Value, Value]:
    covariance, valid = moments.per_freedom(moments.scatter())
    return moments.unscaled(covariance, 0, 1), valid


@_statistic("corr", *_OF_TWO, rolling="corr")
def _corr(moments: _Moments) -> tuple[Value, Value]:
    sums = moments.scatter(), moments.spread(1), moments.spread(0, 1)
    has_rows = compare(">", moments.count, values.zero(FLOAT64))
    return apply(_moments.correlation, FLOAT64, *sums), has_rows


@_statistic("skew", *_OF_ONE, (3,), options=SkewOptions)
def _skew(moments: _Moments) -> tuple[Value, Value]:
    biased = moments.ctx.options.bias
    sums = (moments.power_sum(power) for power in (1, 2, 3))
    skew = apply(_moments.skewness, FLOAT64, moments.count, *sums)
    if not biased:
        skew = apply(_moments.unbiased_skewness, FLOAT64, moments.count, skew)
    return skew, compare(">", moments.count, values.integer(0 if biased else 2))
