"""Tumbling and hopping windows on a time or index column: `dt.truncate` and `group_by_dynamic`."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal as OneOf
from typing import get_args

from planner.bind.checks import require_all_rows, require_choice, require_distinct, require_key
from planner.bind.relations.columns import USE_ALIAS
from planner.bind.relations.group_by import group_by
from planner.bind.relations.rows import filter_rows
from planner.errors import InvalidOperationError, SchemaError
from planner.functions import aggregate, call, cast, literal
from planner.functions.aggregates.registry import AggregateFunction
from planner.functions.aggregates.row_selection import at_end_of
from planner.functions.scalar.require import require
from planner.functions.scalar.temporal.zones import local_time, without_zone, zone_of
from planner.ir.display import show
from planner.ir.durations import Span, check_span, fixed_ticks, parse_span
from planner.ir.expr import (
    Aggregate,
    Column,
    Direction,
    Expr,
    Named,
    Over,
    RowIndex,
    WindowCall,
    transform,
    walk,
)
from planner.ir.helper_names import helper_name
from planner.ir.plan import Filter, Join, Plan, Project, Rows, projected, unused_name
from planner.ir.types import DataType, Date, Datetime, Int64, Integer

Length = str | dt.timedelta
Closed = OneOf["left", "right", "both", "none"]
Label = OneOf["left", "right", "datapoint"]

_DAYS_TO_FIRST_MONDAY = 4
_DAYS_IN_A_MONTH = 28
"""The month length that Polars uses in `dt.round`, so the 15th rounds up."""
_BOUNDARIES = ("_lower_boundary", "_upper_boundary")


def _ticks(count: int) -> Expr:
    return literal(count, Int64)


@dataclass(frozen=True)
class _Grid:
    """Window starts, `every` apart and numbered from the epoch or index 0. Times are in ticks."""

    dtype: DataType
    every: Span

    def number_of(self, ticks: Expr) -> Expr:
        """The number of the last start that is not after `ticks`."""
        if not self.every.months:
            since_origin = self.moved(ticks, -self._origin)
            return call("floordiv", since_origin, _ticks(fixed_ticks(self.every, self.dtype)))
        time = cast(ticks, self.dtype)
        months = call("add", call("mul", call("year", time), _ticks(12)), call("month", time))
        since_origin = call("sub", months, _ticks(12 * 1970 + 1))
        return call("floordiv", since_origin, _ticks(self.every.months))

    def start_of(self, number: Expr) -> Expr:
        if not self.every.months:
            since_origin = call("mul", number, _ticks(fixed_ticks(self.every, self.dtype)))
            return self.moved(since_origin, self._origin)
        return self._months_later(_ticks(0), call("mul", number, _ticks(self.every.months)))

    def moved(self, ticks: Expr, span: Span) -> Expr:
        if span.months:
            ticks = self._months_later(ticks, _ticks(span.months))
        rest = fixed_ticks(span, self.dtype)
        return call("add", ticks, _ticks(rest)) if rest else ticks

    def _months_later(self, ticks: Expr, months: Expr) -> Expr:
        return cast(call("add_months", cast(ticks, self.dtype), months), Int64)

    @property
    def _origin(self) -> Span:
        is_weekly = self.every == Span(weeks=self.every.weeks)
        return Span(days=_DAYS_TO_FIRST_MONDAY * is_weekly)


def _span(operation: str, argument: str, value: Length, dtype: DataType, positive: bool) -> Span:
    span = parse_span(operation, argument, value)
    check_span(operation, argument, span, dtype)
    if positive and span.sign <= 0:
        problem = "is not longer than zero"
    elif not isinstance(dtype, Integer) and span.fixed_nanoseconds % dtype.tick_nanoseconds:
        problem = f"is finer than {dtype} can hold. Cast the column to a finer Datetime"
    elif max(abs(fixed_ticks(span, dtype)), abs(span.months)) > Int64.limits.high:
        problem = f"is longer than the whole range of {dtype}"
    else:
        return span
    raise InvalidOperationError(f"{operation}: {argument}={value!r} {problem}.")


def _grid(operation: str, time: Expr, every: Length, takes_integers: bool) -> _Grid:
    dtype = time.dtype
    is_index = takes_integers and isinstance(dtype, Integer)
    if not (is_index or dtype.is_instant()):
        kinds = "Date, Datetime or an integer" if takes_integers else "Date or Datetime"
        raise SchemaError(f"{operation}: {show(time)} is {dtype}, not {kinds}. Cast it first.")
    span = _span(operation, "every", every, dtype, positive=True)
    if span.months and span.fixed_nanoseconds:
        raise InvalidOperationError(
            f"{operation}: every={every!r} mixes months with shorter units. Use one or the other."
        )
    return _Grid(without_zone(dtype), span)


def truncate(time: Expr, every: Length) -> Expr:
    return _truncated(_grid("dt.truncate", time, every, takes_integers=False), time)


def rounded(time: Expr, every: Length) -> Expr:
    grid = _grid("dt.round", time, every, takes_integers=False)
    length = replace(grid.every, days=grid.every.days + _DAYS_IN_A_MONTH * grid.every.months)
    half_later = call("add", cast(time, Int64), _ticks(fixed_ticks(length, grid.dtype) // 2))
    return _truncated(grid, cast(half_later, time.dtype))


def _truncated(grid: _Grid, time: Expr) -> Expr:
    if not zone_of(time.dtype):
        return cast(grid.start_of(grid.number_of(cast(time, Int64))), time.dtype)
    return call("in_zone_of", _truncated(grid, local_time(time)), time)


class DynamicGroups:
    """The windows of `group_by_dynamic`: one opens at each start of a grid, plus `offset`.

    A window is an ordinary group keyed by its number, so the input need not be sorted. Where
    windows overlap, a row is repeated for each one that holds it.

    In a time zone, days and months follow local time. Shorter windows all have one length, so they
    use a fixed UTC offset: that of the group's first window.
    """

    def __init__(
        self,
        index: tuple[str, Expr],
        keys: Named,
        *,
        every: Length,
        period: Length | None,
        offset: Length | None,
        closed: Closed,
        label: Label,
        include_boundaries: bool,
        start_by: str,
    ) -> None:
        operation, (self._name, time) = "group_by_dynamic", index
        require_choice(operation, "closed", closed, get_args(Closed))
        require_choice(operation, "label", label, get_args(Label))
        require_choice(operation, "start_by", start_by, ["window"])
        require_all_rows(operation, time)
        for _, key in keys:
            require_key(operation, key)
        self._grid = _grid(operation, time, every, takes_integers=True)
        self._period, self._offset = self._grid.every, Span()
        if period is not None:
            self._period = _span(operation, "period", period, time.dtype, positive=True)
        if offset is not None:
            self._offset = _span(operation, "offset", offset, time.dtype, positive=False)
        if self._offset.months and not self._grid.every.months:
            raise InvalidOperationError(
                f"{operation}: offset={offset!r} counts months, and every={every!r} does not. "
                "Give the offset in days."
            )
        is_mixed = self._period.follows_calendar != self._grid.every.follows_calendar
        if is_mixed and zone_of(time.dtype):
            raise InvalidOperationError(
                f"{operation}: days in {zone_of(time.dtype)} differ in length, so every={every!r} "
                f"and period={period!r} must both count days or more, or both hours or less."
            )
        self._time, self._keys, self._closed, self._label = time, keys, closed, label
        self._boundaries = _BOUNDARIES if include_boundaries else ()

    @property
    def names(self) -> list[str]:
        """The columns that come before the aggregates."""
        return [*(name for name, _ in self._keys), *self._boundaries, self._name]

    def aggregated(self, plan: Plan, aggregates: Named) -> Plan:
        names = [*self.names, *(name for name, _ in aggregates)]
        require_distinct("agg", names, USE_ALIAS)
        needs_sort = any(_needs_sorted_rows(expr) for _, expr in aggregates)
        rows, time, keys, number, zone_offset = self._assign_windows(plan, needs_sort)
        if not needs_sort:
            aggregates = tuple((name, _ends_by(time, expr)) for name, expr in aggregates)
        window = Column(Int64, unused_name(helper_name("window", self._time), names))
        if self._label == "datapoint":
            aggregates = ((self._name, aggregate("min", time)), *aggregates)
        offset_name = unused_name(helper_name("lead", self._time), names)
        if zone_offset is not None:
            aggregates = (*aggregates, (offset_name, aggregate("min", zone_offset)))
        groups = group_by(rows, (*keys, (window.name, number)), aggregates, maintain_order=False)
        order = map(groups.column, (*dict(keys), window.name))

        zone_offset = zone_offset and groups.column(offset_name)
        edges = [self._instant(edge, zone_offset) for edge in self._edges(window)]
        # Polars gives the boundaries of dates as datetimes.
        boundary_type = Datetime() if time.dtype == Date else time.dtype
        outputs = dict(groups.all_columns)
        for name, edge in zip(self._boundaries, edges, strict=False):
            outputs[name] = cast(edge, boundary_type)
        if self._label != "datapoint":
            outputs[self._name] = edges[self._label == "right"]
        return Project(groups.sort_by(*order), tuple((name, outputs[name]) for name in names))

    def _instant(self, ticks: Expr, zone_offset: Expr | None) -> Expr:
        dtype = self._time.dtype
        if zone_offset is None and zone_of(dtype):
            clock = cast(ticks, self._grid.dtype)
            return call("in_zone", clock, options=(dtype, "earliest", "later"))
        return cast(ticks if zone_offset is None else call("sub", ticks, zone_offset), dtype)

    def _local_ticks(
        self, rows: Plan, time: Expr, keys: Sequence[Expr]
    ) -> tuple[Plan, Expr, Expr | None]:
        """The local times in ticks, and their UTC offset if it is fixed for the whole group."""
        if not zone_of(time.dtype):
            return rows, cast(time, Int64), None
        if self._grid.every.follows_calendar:
            return rows, cast(local_time(time), Int64), None
        seconds = call("utc_offset", _truncated(self._grid, aggregate("min", time)))
        ahead = call("mul", seconds, _ticks(fixed_ticks(Span(nanoseconds=10**9), time.dtype)))
        rows, (zone_offset,) = _precomputed(rows, [Over(Int64, args=(ahead, *keys))])
        return rows, call("add", cast(time, Int64), zone_offset), zone_offset

    def _edges(self, number: Expr) -> tuple[Expr, Expr]:
        start = self._grid.moved(self._grid.start_of(number), self._offset)
        return start, self._grid.moved(start, self._period)

    def _latest_window(self, ticks: Expr) -> Expr:
        """The last window that has opened by `ticks`."""
        grid, months = self._grid, Span(months=self._offset.months)
        if self._closed in ("right", "none"):
            ticks = call("sub", ticks, _ticks(1))
        ticks = grid.moved(ticks, -replace(self._offset, months=0))
        return grid.number_of(grid.moved(ticks, -months))

    def _assign_windows(
        self, plan: Plan, sort: bool
    ) -> tuple[Plan, Expr, Named, Expr, Expr | None]:
        """Assign rows to windows. Returns the rows, and their time, keys, window and UTC offset."""
        rows, (time, *columns) = _precomputed(plan, [self._time, *(key for _, key in self._keys)])
        keys = tuple(zip(dict(self._keys), columns, strict=True))
        problem = f"group_by_dynamic needs a time in every row. Use drop_nulls({self._name!r})."
        rows = Filter(rows, require(call("is_not_null", time), problem))
        if sort:
            rows = rows.sort_by(time)
        rows, ticks, zone_offset = self._local_ticks(rows, time, columns)
        number, overlap = self._latest_window(ticks), self._overlap()
        conditions = []
        if overlap > 1:
            # As in Polars, windows that open before the one of a group's first time are left out.
            earliest = aggregate("min", ticks)
            opening = call("least", self._grid.number_of(earliest), self._latest_window(earliest))
            rows, (first,) = _precomputed(rows, [Over(Int64, args=(opening, *columns))])
            step = unused_name(helper_name("windows_back", time), rows.schema)
            rows = Join(rows, Project(Rows(overlap), ((step, RowIndex()),)), "inner")
            number = call("sub", number, rows.column(step))
            conditions.append(call("ge", number, first))
        if self._period != self._grid.every or self._closed in ("both", "none"):
            before = "le" if self._closed in ("right", "both") else "lt"
            conditions.append(call(before, ticks, self._edges(number)[1]))
        return filter_rows(rows, conditions), time, keys, number, zone_offset

    def _overlap(self) -> int:
        """The most windows that can hold one row."""
        every, period, dtype = self._grid.every, self._period, self._grid.dtype
        if every.months and not period.fixed_nanoseconds:
            steps = Fraction(period.months, every.months)
        else:
            longest = replace(period, months=0, days=period.days + 31 * period.months)
            shortest = replace(every, months=0, days=every.days + 28 * every.months)
            steps = Fraction(fixed_ticks(longest, dtype), fixed_ticks(shortest, dtype))
        return math.floor(steps) + 1 if self._closed == "both" else math.ceil(steps)


def _needs_sorted_rows(result: Expr) -> bool:
    """Whether it depends on the order of a window's rows, other than by its first and last."""

    def reads_order(part: Expr) -> bool:
        if isinstance(part, Over):
            return any(map(_is_end, walk(part)))
        if isinstance(part, Aggregate):
            return bool(AggregateFunction.of(part).with_order) and not _is_end(part)
        return isinstance(part, WindowCall)

    return not result.is_scalar or any(map(reads_order, walk(result)))


def _is_end(expr: Expr) -> bool:
    return isinstance(expr, Aggregate) and AggregateFunction.of(expr).end is not None


def _ends_by(time: Expr, result: Expr) -> Expr:
    """`result` with each `first` and `last` picked by time, which needs no sort."""

    def rewrite(part: Expr) -> Expr | None:
        if not (isinstance(part, Aggregate) and _is_end(part)):
            return None
        # Times are never null. Sorting nulls to the far end lets the aggregate skip that test.
        return at_end_of(
            part, [(time, Direction(nulls_last=AggregateFunction.of(part).end == "first"))]
        )

    return transform(result, rewrite)


def _precomputed(plan: Plan, exprs: Sequence[Expr]) -> tuple[Plan, list[Expr]]:
    """Compute each of `exprs` that is not row-local as a column, before rows are repeated."""
    outputs, results = dict(plan.all_columns), []
    for expr in exprs:
        if expr.is_row_local:
            results.append(expr)
        else:
            outputs[name := unused_name(helper_name("computed", expr), outputs)] = expr
            results.append(Column(expr.dtype, name))
    return projected(plan, outputs.items()), results
