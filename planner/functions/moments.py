"""Variance and its kin.

Each sums powers of a value's distance from a pivot, one of the group's own values. That takes one
pass and plain additions, and a large common offset costs no digits.

The same sums merge across parts of a group: the `moment` aggregate gives a part's, and `merged_var`
and the like move each part's sums to one pivot and add them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

from planner import values
from planner.functions.aggregates import Group, aggregate_function
from planner.functions.casts import as_float64, float_result
from planner.functions.sums import real_type
from planner.operand import Operand
from planner.types import Float64
from planner.values import Constant, Value, apply, binary, compare, convert

Powers = tuple[int, ...]
"""The power of each input's distance in a sum of products."""
Field = Powers | int
"""A sum, or the pivot of the input with that number."""

_FIELDS: dict[str, tuple[Field, ...]] = {}


def moment_fields(function: str) -> tuple[Field, ...]:
    """What `merged_<function>` takes of each part."""
    return _FIELDS[function]


class _Moments:
    group: Group

    def power_sum(self, *powers: int) -> Value:
        raise NotImplementedError

    @property
    def count(self) -> Value:
        return self.power_sum()

    def spread(self, *one: int) -> Value:
        """The sum of squared distances from the mean, of the input whose power is one."""
        total, squares = self.power_sum(*one), self.power_sum(*(2 * power for power in one))
        return apply("moments.spread", "float64", self.count, total, total, squares)

    def scatter(self) -> Value:
        """The sum of products of distances from the means."""
        sums = self.count, self.power_sum(1), self.power_sum(0, 1), self.power_sum(1, 1)
        return apply("moments.scatter", "float64", *sums)

    def per_freedom(self, total: Value) -> tuple[Value, Value]:
        freedom = binary("-", self.count, values.integer(self.group.options[0]))
        return binary("/", total, freedom), compare(">", freedom, values.zero("float64"))


@dataclass
class _OfRows(_Moments):
    group: Group
    inputs: tuple[Operand, ...]

    @property
    def when(self) -> Value:
        return values.all_of(*(x.valid for x in self.inputs))

    def power_sum(self, *powers: int) -> Value:
        if not any(powers):
            return convert(self.group.count(self.when), "float64")
        distances = [
            binary("-", as_float64(self.inputs[number]), self.pivot(number))
            for number, power in enumerate(powers)
            for _ in range(power)
        ]
        return self.group.accumulate("add", _product(distances), self.when)

    def pivot(self, number: int) -> Value:
        return self.group.pivot(as_float64(self.inputs[number]), self.when)


@dataclass
class _OfParts(_Moments):
    group: Group
    fields: dict[Field, Value]

    def power_sum(self, *powers: int) -> Value:
        """A distance is the part's own plus the shift between pivots: the binomial theorem."""
        when = compare(">", self.fields[()], values.zero("float64"))
        terms = []
        for own in product(*(range(power + 1) for power in powers)):
            factors = [self.fields[_trimmed(own)]]
            for number, (power, taken) in enumerate(zip(powers, own, strict=True)):
                if (ways := math.comb(power, taken)) > 1:
                    factors.append(Constant("float64", float(ways)))
                if taken < power:
                    pivot = self.fields[number]
                    shift = binary("-", pivot, self.group.pivot(pivot, when))
                    factors += [shift] * (power - taken)
            terms.append(_product(factors))
        return self.group.accumulate("add", reduce(_plus, terms), when)


def _trimmed(powers: Powers) -> Powers:
    return _trimmed(powers[:-1]) if powers and not powers[-1] else powers


def _product(factors: list[Value]) -> Value:
    return reduce(lambda left, right: binary("*", left, right), factors)


def _plus(left: Value, right: Value) -> Value:
    return binary("+", left, right)


@aggregate_function("moment", lambda _: Float64)
def _moment(group: Group, *inputs: Operand) -> Operand:
    (field,), moments = group.options, _OfRows(group, inputs)
    if isinstance(field, tuple):
        return Operand(Float64, moments.power_sum(*field))
    # Every row has the same pivot, so the largest of their bits is that pivot.
    bits = apply("primitives.bits_of", "int64", moments.pivot(field))
    word = group.accumulate("largest", bits, moments.when)
    return Operand(Float64, apply("primitives.float_from", "float64", word))


_Statistic = Callable[[_Moments], tuple[Value, Value]]


def _statistic(name: str, *fields: Field, **details: Any) -> Callable[[_Statistic], None]:
    def register(compute: _Statistic) -> None:
        _FIELDS[name] = fields

        @aggregate_function(name, real_type, **details)
        def of_rows(group: Group, *inputs: Operand) -> Operand:
            return float_result(group, *compute(_OfRows(group, inputs)))

        @aggregate_function(f"merged_{name}", real_type, **details)
        def of_parts(group: Group, *given: Operand) -> Operand:
            named = dict(zip(fields, (each.value for each in given), strict=True))
            return float_result(group, *compute(_OfParts(group, named)))

    return register


_OF_ONE: tuple[Field, ...] = 0, (), (1,), (2,)
_OF_TWO: tuple[Field, ...] = 0, 1, (), (1,), (0, 1), (1, 1)


@_statistic("var", *_OF_ONE, defaults=(1,))
def _var(moments: _Moments) -> tuple[Value, Value]:
    return moments.per_freedom(moments.spread(1))


@_statistic("std", *_OF_ONE, defaults=(1,))
def _std(moments: _Moments) -> tuple[Value, Value]:
    variance, valid = moments.per_freedom(moments.spread(1))
    return apply("moments.deviation", "float64", variance), valid


@_statistic("cov", *_OF_TWO, defaults=(1,))
def _cov(moments: _Moments) -> tuple[Value, Value]:
    return moments.per_freedom(moments.scatter())


@_statistic("corr", *_OF_TWO, (2,), (0, 2))
def _corr(moments: _Moments) -> tuple[Value, Value]:
    sums = moments.scatter(), moments.spread(1), moments.spread(0, 1)
    has_rows = compare(">", moments.count, values.zero("float64"))
    return apply("moments.correlation", "float64", *sums), has_rows


@_statistic("skew", *_OF_ONE, (3,), defaults=(True,))
def _skew(moments: _Moments) -> tuple[Value, Value]:
    (biased,) = moments.group.options
    sums = (moments.power_sum(power) for power in (1, 2, 3))
    skew = apply("moments.skewness", "float64", moments.count, *sums)
    if not biased:
        skew = apply("moments.unbiased_skewness", "float64", moments.count, skew)
    return skew, compare(">", moments.count, values.integer(0 if biased else 2))
