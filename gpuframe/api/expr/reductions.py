"""The methods that reduce many rows to one value, for Expr and Series alike."""

from __future__ import annotations

from functools import partial
from typing import Any, Generic, Literal, TypeVar, get_args

from gpuframe.api.expr.arguments import ExprOrSeries
from gpuframe.api.expr.interning import reduction
from gpuframe.api.expr.unbound import UnboundExpr, combined
from planner.bind.checks import non_negative, require_choice
from planner.bind.expressions.aggregates import without_nulls
from planner.errors import InvalidOperationError
from planner.functions.aggregates.order_statistics import QuantileOptions

_Result = TypeVar("_Result")

Interpolation = Literal["nearest", "lower", "higher", "midpoint", "linear", "equiprobable"]


def reduced(name: str, *inputs: UnboundExpr, options: tuple[Any, ...] = ()) -> UnboundExpr:
    return combined(name, partial(reduction, name, options=options), inputs, *options)


def quantile_options(operation: str, quantile: float, interpolation: str) -> QuantileOptions:
    require_choice(operation, "interpolation", interpolation, get_args(Interpolation))
    if not (isinstance(quantile, int | float) and 0 <= quantile <= 1):
        raise InvalidOperationError(f"{operation}: give a number from 0 to 1, not {quantile!r}.")
    return QuantileOptions(float(quantile), interpolation)


class Reductions(ExprOrSeries, Generic[_Result]):
    """An Expr gives another Expr, and a Series a Python value. Nulls are skipped unless noted."""

    __slots__ = ()

    def _from_reduction(self, unbound: UnboundExpr) -> _Result:
        raise NotImplementedError

    def _reduce(self, name: str, *options: object) -> _Result:
        return self._from_reduction(reduced(name, self._unbound, options=options))

    def sum(self) -> _Result:
        """The sum, which is 0 for no values. Integers are summed as Int64.

        >>> sales["units"].sum()
        10
        """
        return self._reduce("sum")

    def product(self) -> _Result:
        """The product, which is 1 for no values."""
        return self._reduce("product")

    def mean(self) -> _Result:
        """The arithmetic mean."""
        return self._reduce("mean")

    def min(self) -> _Result:
        """The least value. NaN is skipped unless every value is NaN."""
        return self._reduce("min")

    def max(self) -> _Result:
        """The greatest value. NaN is skipped unless every value is NaN."""
        return self._reduce("max")

    def median(self) -> _Result:
        """The middle value, or the mean of the middle two."""
        return self._reduce("median")

    def count(self) -> _Result:
        """How many values are not null."""
        return self._reduce("count")

    def null_count(self) -> _Result:
        """How many values are null."""
        return self._reduce("null_count")

    def n_unique(self) -> _Result:
        """The number of distinct values. Null counts as one."""
        return self._reduce("n_unique")

    def first(self, *, ignore_nulls: bool = False) -> _Result:
        """The first row's value, which may be null unless `ignore_nulls`."""
        return self._at_end("first", ignore_nulls)

    def last(self, *, ignore_nulls: bool = False) -> _Result:
        """The last row's value, which may be null unless `ignore_nulls`."""
        return self._at_end("last", ignore_nulls)

    def _at_end(self, name: str, ignore_nulls: bool) -> _Result:
        if not ignore_nulls:
            return self._reduce(name)
        return self._from_reduction(reduced(name, combined(name, without_nulls, (self._unbound,))))

    def any(self) -> _Result:
        """Whether any value is true."""
        return self._reduce("any")

    def all(self) -> _Result:
        """Whether no value is false."""
        return self._reduce("all")

    def arg_min(self) -> _Result:
        """The position of the first minimum."""
        return self._reduce("arg_min")

    def arg_max(self) -> _Result:
        """The position of the first maximum."""
        return self._reduce("arg_max")

    def var(self, ddof: int = 1) -> _Result:
        """The variance, with the divisor `count - ddof`."""
        return self._reduce("var", non_negative("var", "ddof", ddof))

    def std(self, ddof: int = 1) -> _Result:
        """The square root of `var(ddof)`."""
        return self._reduce("std", non_negative("std", "ddof", ddof))

    def skew(self, *, bias: bool = True) -> _Result:
        """The skewness, corrected for the sample's size if not `bias`."""
        return self._reduce("skew", bool(bias))

    def quantile(self, quantile: float, interpolation: Interpolation = "nearest") -> _Result:
        """The value at `quantile`, which is between 0 and 1."""
        return self._reduce("quantile", *quantile_options("quantile", quantile, interpolation))
