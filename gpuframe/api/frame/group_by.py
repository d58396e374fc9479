"""Grouping by keys or by time windows, and the aggregations of the groups."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Generic, Literal, Self, TypeVar

from gpuframe.api.expr import functions
from gpuframe.api.expr.arguments import (
    IntoExpr,
    IntoExprs,
    as_expression,
    as_expressions,
    as_optional_expressions,
)
from gpuframe.api.expr.reductions import Interpolation
from gpuframe.api.expr.unbound import ExprScope, UnboundExpr, single
from gpuframe.api.frame.base import Planned, Unfinished
from gpuframe.api.missing import ExplainsMissing
from planner.bind.relations import columns, group_by
from planner.bind.relations.histogram import histogram
from planner.bind.relations.time_windows import Closed, DynamicGroups, Label, Length
from planner.ir.plan import Plan

_Frame = TypeVar("_Frame", bound=Planned)


class GroupBy(ExplainsMissing, Unfinished, Generic[_Frame]):
    """What `group_by` returns. Each method gives a frame: the keys, then the results."""

    def __init__(self, frame: _Frame, keys: Iterable[UnboundExpr], maintain_order: bool) -> None:
        scope = ExprScope("group_by", frame._plan)
        self._keys = scope.outputs(keys)
        group_by.require_group_keys(self._keys)
        self._frame, self._input, self._maintain_order = frame, scope.plan, maintain_order

    def __repr__(self) -> str:
        return f"<GroupBy {', '.join(repr(name) for name, _ in self._keys)}>"

    def agg(self, *aggs: IntoExprs, **named_aggs: IntoExpr) -> _Frame:
        """Compute expressions for each group. One that has a value for each row gives a list.

        >>> by_shop = sales.group_by("shop", maintain_order=True)
        >>> by_shop.agg("avg(price) AS price", rows=gf.len()).rows()
        [('north', 2.75, 2), ('south', 2.0, 1), (None, 0.5, 1)]
        """
        scope = self._scope("agg")
        aggregates = scope.outputs(as_expressions(aggs, named_aggs))
        plan = group_by.group_by(scope.plan, self._keys, aggregates, self._maintain_order)
        return self._frame._from_plan(plan)

    def hist(
        self, column: IntoExpr, bins: Sequence[float] | None = None, *, bin_count: int | None = None
    ) -> _Frame:
        """A histogram of `column` for each group, all on the same edges. See `Series.hist`."""
        scope = self._scope("hist")
        (value,) = scope.nodes([single(as_expression(column))])
        plan = histogram(scope.plan, self._keys, value, bins, bin_count, self._maintain_order)
        return self._frame._from_plan(plan)

    def len(self, name: str | None = None) -> _Frame:
        """The number of rows in each group, in a column named `name` or "len"."""
        return self.agg(functions.len().alias("len" if name is None else name))

    def sum(self) -> _Frame:
        """The sum of every other column."""
        return self.agg(functions.all().sum())

    def mean(self) -> _Frame:
        """The mean of every other column."""
        return self.agg(functions.all().mean())

    def median(self) -> _Frame:
        """The median of every other column."""
        return self.agg(functions.all().median())

    def min(self) -> _Frame:
        """The minimum of every other column."""
        return self.agg(functions.all().min())

    def max(self) -> _Frame:
        """The maximum of every other column."""
        return self.agg(functions.all().max())

    def first(self) -> _Frame:
        """The first value of every other column."""
        return self.agg(functions.all().first())

    def last(self) -> _Frame:
        """The last value of every other column."""
        return self.agg(functions.all().last())

    def n_unique(self) -> _Frame:
        """The number of distinct values of every other column."""
        return self.agg(functions.all().n_unique())

    def quantile(self, quantile: float, interpolation: Interpolation = "nearest") -> _Frame:
        """A quantile of every other column."""
        return self.agg(functions.all().quantile(quantile, interpolation))

    def head(self, n: int = 5) -> _Frame:
        """The first `n` rows of each group. With `maintain_order`, a group's rows are adjacent.

        >>> sales.group_by("shop").head(1).rows()
        [('north', 3, 1.5), ('south', 5, 2.0), (None, 2, 0.5)]
        """
        return self._head_or_tail(n, last=False)

    def tail(self, n: int = 5) -> _Frame:
        """The last `n` rows of each group."""
        return self._head_or_tail(n, last=True)

    def _way_to(self, name: str) -> str | None:
        return "Use frame.ols(y, xs, by=keys)." if name == "ols" else None

    def _head_or_tail(self, n: int, *, last: bool) -> _Frame:
        plan = group_by.head_or_tail(self._input, self._keys, n, self._maintain_order, last=last)
        visible = {*dict(self._keys), *self._frame._plan.schema}
        return self._frame._from_plan(columns.drop(plan, plan.schema.keys() - visible))

    def _scope(self, operation: str) -> ExprScope:
        return ExprScope(operation, self._input, self._frame._plan.schema, dict(self._keys))


class DynamicGrouping(Planned):
    def group_by_dynamic(
        self,
        index_column: IntoExpr,
        *,
        every: Length,
        period: Length | None = None,
        offset: Length | None = None,
        include_boundaries: bool = False,
        closed: Closed = "left",
        label: Label = "left",
        group_by: IntoExprs = None,
        start_by: Literal["window"] = "window",
    ) -> DynamicGroupBy[Self]:
        """Group the rows into windows of a date, datetime or integer column.

        A window opens at each multiple of `every`, moved by `offset`, and lasts for `period`, which
        is `every` unless given. `closed` says which ends are inclusive, and `label` which time
        names it. The rows need not be sorted: each window takes its rows in time order. Windows
        that have rows come in order of `group_by`, then time.

        >>> windows = sales.drop_nulls("units").group_by_dynamic("units", every="4i")
        >>> windows.agg(gf.sum("price")).rows()
        [(0, 2.0), (4, 2.0)]
        """
        scope = ExprScope("group_by_dynamic", self._plan)
        (index,) = scope.outputs([single(as_expression(index_column))])
        groups = DynamicGroups(
            index,
            scope.outputs(as_optional_expressions(group_by)),
            every=every,
            period=period,
            offset=offset,
            closed=closed,
            label=label,
            include_boundaries=include_boundaries,
            start_by=start_by,
        )
        return DynamicGroupBy(self, scope.plan, groups)


class DynamicGroupBy(Unfinished, Generic[_Frame]):
    """What `group_by_dynamic` returns."""

    def __init__(self, frame: _Frame, rows: Plan, groups: DynamicGroups) -> None:
        self._frame, self._input, self._groups = frame, rows, groups

    def agg(self, *aggs: IntoExprs, **named_aggs: IntoExpr) -> _Frame:
        """Compute expressions that have one value for each window."""
        scope = ExprScope("agg", self._input, self._frame._plan.schema, self._groups.names)
        aggregates = scope.outputs(as_expressions(aggs, named_aggs))
        return self._frame._from_plan(self._groups.aggregated(scope.plan, aggregates))
