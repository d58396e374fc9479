"""The frame methods that reduce every column to one value."""

from __future__ import annotations

from typing import Self

from gpuframe.api.expr.reductions import Interpolation, quantile_options
from gpuframe.api.frame.base import Planned
from planner.bind.checks import non_negative
from planner.bind.relations.columns import summary


class Summaries(Planned):
    """Each gives one row. A column whose type has no such statistic gets a null."""

    def sum(self) -> Self:
        """One row: each column's sum.

        >>> sales.sum().rows()
        [(None, 10, 8.0)]
        """
        return self._summary("sum")

    def mean(self) -> Self:
        """One row: each column's mean."""
        return self._summary("mean")

    def median(self) -> Self:
        """One row: each column's median."""
        return self._summary("median")

    def min(self) -> Self:
        """One row: each column's least value."""
        return self._summary("min")

    def max(self) -> Self:
        """One row: each column's greatest value."""
        return self._summary("max")

    def var(self, ddof: int = 1) -> Self:
        """One row: each column's variance."""
        return self._summary("var", non_negative("var", "ddof", ddof))

    def std(self, ddof: int = 1) -> Self:
        """One row: each column's standard deviation."""
        return self._summary("std", non_negative("std", "ddof", ddof))

    def quantile(self, quantile: float, interpolation: Interpolation = "nearest") -> Self:
        """One row: a quantile of each column."""
        return self._summary("quantile", *quantile_options("quantile", quantile, interpolation))

    def _summary(self, name: str, *options: object) -> Self:
        return self._from_plan(summary(self._plan, name, options))
