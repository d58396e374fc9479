"""Running one query on each of many columns, with one program for all that are alike.

Planning, lowering and code generation then follow the kinds of column, and not their number.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

from gpuframe import progress, settings
from gpuframe.columns import Column, Table
from gpuframe.columns.column import bitmap_bytes
from gpuframe.columns.movement import take
from gpuframe.execution.compiled import CompiledQuery
from gpuframe.targets.base import Target
from planner import optimizer
from planner.ir.machine import narrowest_storage
from planner.ir.plan import Plan, scan
from planner.ir.source import Layout, StoredSource
from planner.ir.types import Bounds
from planner.lowering import Program, lower
from planner.lowering.strategies import forced
from planner.weak_cache import WeakCache

ColumnQuery = Callable[[Plan], Plan]
"""A query on a frame of one column. Equal ones share programs."""

_MAX_WIDENED_ROWS = 1 << 22
"""Up to here, copying a column into a wider layout costs less than a program of its own."""
_NAME = "column"


class _CoveringSource(StoredSource):
    """Stands for every column that its layout covers."""

    def __init__(self, layout: Layout, rows: int) -> None:
        super().__init__({_NAME: layout.dtype}, "a column")
        self._layout, self.rows = layout, rows

    def layout(self, name: str) -> Layout:
        return self._layout

    def distinct(self, name: str) -> float:
        return self.rows


_compiled: WeakCache[tuple[_CoveringSource, CompiledQuery]] = WeakCache(512)


def collect_each(query: ColumnQuery, columns: Sequence[Column], owner: Table) -> list[Table]:
    """The query's result for each column. Its programs are cached while `owner` lives."""
    target, rows = owner.target, owner.rows
    alike: dict[tuple[object, ...], list[Column]] = {}
    for column in columns:
        alike.setdefault(_kind(column), []).append(column)
    results: dict[Column, Table] = {}
    reproducible = settings.is_reproducible()
    with target.activated(), progress.Task("running on each column"):
        for each in alike.values():
            layout = _covering([column.layout for column in each])
            key = query, layout, rows, target.name, forced(), reproducible
            if (cached := _compiled.get(key)) is None:
                # What one column taught would change the last bits of another's next result.
                cached = (
                    _CoveringSource(layout, rows),
                    CompiledQuery(target, learns=not reproducible),
                )
                _compiled.put(key, cached, owners=[owner])
            source, compiled = cached
            lowering = partial(_lower, query, source, target, reproducible)
            for column in each:
                given = {source.serial: Table(target, {_NAME: _stored_as(column, layout)}, rows)}
                results[column] = compiled.run(lowering, given)
                del given  # Only one widened copy is alive at a time.
    return [results[column] for column in columns]


def _lower(
    query: ColumnQuery,
    source: _CoveringSource,
    target: Target,
    reproducible: bool,
    wrong_guesses: frozenset[str],
) -> Program:
    plan = optimizer.optimize(query(scan(source)))
    return lower(plan, target.profile, wrong_guesses, reproducible=reproducible)


def _kind(column: Column) -> tuple[object, ...]:
    layout = column.layout
    if column.length > _MAX_WIDENED_ROWS:
        return layout.dtype, layout.dictionary, layout.storage, layout.nullable
    return layout.dtype, layout.dictionary, None if layout.bounds else layout.storage


def _covering(layouts: Sequence[Layout]) -> Layout:
    layout = replace(layouts[0], nullable=any(each.nullable for each in layouts))
    if layout.bounds is None:
        return layout
    bounds = reduce(Bounds.union, [each.bounds for each in layouts if each.bounds])
    is_mixed = any(each.storage != layout.storage for each in layouts)
    storage = narrowest_storage(bounds) if is_mixed else layout.storage
    return replace(layout, storage=storage, bounds=bounds)


def _stored_as(column: Column, layout: Layout) -> Column:
    if column.layout.storage != layout.storage:
        return take(column, layout, None, 0, column.length)
    validity = column.validity
    if layout.nullable and validity is None:
        column.target.fill(validity := column.target.allocate(bitmap_bytes(column.length)), 0xFF)
    return replace(column, layout=layout, validity=validity)
