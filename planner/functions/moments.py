"""Variance and its kin.

Each sums powers of a value's distance from a pivot, one of the group's own values. That takes one
pass and plain additions, and a large common offset costs no digits.
"""

from __future__ import annotations

from dataclasses import dataclass

from planner import values
from planner.functions.aggregates import Group, aggregate_function
from planner.functions.casts import as_float64
from planner.functions.sums import real, real_type
from planner.operand import Operand
from planner.values import Value, apply, binary, compare, convert


@dataclass(frozen=True)
class _Moments:
    group: Group
    when: Value

    @property
    def count(self) -> Value:
        return convert(self.group.count(self.when), "float64")

    def power_sum(self, *factors: Operand) -> Value:
        """The sum of the product of the factors' distances from their pivots."""
        product, *others = (self._distance(x) for x in factors)
        for distance in others:
            product = binary("*", product, distance)
        return self.group.accumulate("add", product, self.when)

    def scatter(self, x: Operand, y: Operand) -> Value:
        """The sum of products of distances from the means."""
        sums = self.count, self.power_sum(x), self.power_sum(y), self.power_sum(x, y)
        return apply("moments.spread" if x is y else "moments.scatter", "float64", *sums)

    def covariance(self, x: Operand, y: Operand) -> tuple[Value, Value]:
        freedom = binary("-", self.count, values.integer(self.group.options[0]))
        valid = compare(">", freedom, values.zero("float64"))
        return binary("/", self.scatter(x, y), freedom), valid

    def _distance(self, x: Operand) -> Value:
        value = as_float64(x)
        return binary("-", value, self.group.pivot(value, self.when))


@aggregate_function("var", real_type, defaults=(1,))
def _var(group: Group, x: Operand) -> Operand:
    return real(group, *_Moments(group, x.valid).covariance(x, x))


@aggregate_function("std", real_type, defaults=(1,))
def _std(group: Group, x: Operand) -> Operand:
    variance, valid = _Moments(group, x.valid).covariance(x, x)
    return real(group, apply("moments.deviation", "float64", variance), valid)


@aggregate_function("cov", real_type, defaults=(1,))
def _cov(group: Group, x: Operand, y: Operand) -> Operand:
    return real(group, *_Moments(group, values.all_of(x.valid, y.valid)).covariance(x, y))


@aggregate_function("corr", real_type)
def _corr(group: Group, x: Operand, y: Operand) -> Operand:
    moments = _Moments(group, values.all_of(x.valid, y.valid))
    sums = moments.scatter(x, y), moments.scatter(x, x), moments.scatter(y, y)
    return real(group, apply("moments.correlation", "float64", *sums), group.has_rows(moments.when))


@aggregate_function("skew", real_type, defaults=(True,))
def _skew(group: Group, x: Operand) -> Operand:
    moments, (biased,) = _Moments(group, x.valid), group.options
    sums = (moments.power_sum(*[x] * power) for power in (1, 2, 3))
    skew = apply("moments.skewness", "float64", moments.count, *sums)
    if not biased:
        skew = apply("moments.unbiased_skewness", "float64", moments.count, skew)
    return real(group, skew, compare(">", moments.count, values.integer(0 if biased else 2)))
