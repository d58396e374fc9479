"""Grouping by time windows."""

from __future__ import annotations

from typing import Generic, Literal, Self, TypeVar

from gpuframe.api.expr.arguments import (
    IntoExpr,
    IntoExprs,
    as_expression,
    as_expressions,
    as_optional_expressions,
)
from gpuframe.api.expr.unbound import ExprScope, single
from gpuframe.api.frame.base import Planned, Unfinished
from planner.bind.relations.time_windows import Closed, DynamicGroups, Label, Length
from planner.ir.plan import Plan

_Frame = TypeVar("_Frame", bound=Planned)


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
