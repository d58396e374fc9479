"""Cardinality estimates for each operator, computed bottom-up."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from weakref import WeakKeyDictionary

from planner.ir.expr import Expr
from planner.ir.machine import HOST
from planner.ir.plan import (
    AsofJoin,
    Concat,
    Expand,
    Extension,
    Filter,
    Gather,
    GroupBy,
    Join,
    Plan,
    Project,
    Rows,
    Scan,
    Slice,
    Sort,
)
from planner.ir.source import StoredSource
from planner.optimizer.cardinality.expressions import aggregate_stats, stats_of
from planner.optimizer.cardinality.filters import estimate_filter
from planner.optimizer.cardinality.joins import JoinInput, estimate_join
from planner.optimizer.cardinality.model import (
    BaseColumn,
    BaseRelation,
    ColumnStats,
    Estimate,
    unknown_stats,
)

_MAX_DENSE_RANGE = 64
"""An integer range this small is assumed dense, which saves computing its NDV."""

_estimates: WeakKeyDictionary[Plan, Estimate] = WeakKeyDictionary()

_EXPAND_FAN_OUT = 4


def estimate_of(root: Plan) -> Estimate:
    """The estimate for a plan over stored sources. It is cached while the plan lives."""
    if known := _estimates.get(root):
        return known
    found: dict[Plan, Estimate] = {}
    stack = [root]
    while stack:
        plan = stack.pop()
        if known := _estimates.get(plan):
            found[plan] = known
        elif missing := [child for child in plan.inputs if child not in found]:
            stack += [plan, *missing]
        else:
            inputs = [found[child] for child in plan.inputs]
            found[plan] = _estimates[plan] = _estimate(plan, inputs)
    return found[root]


def join_input(plan: Plan, keys: Sequence[Expr]) -> JoinInput:
    estimate = estimate_of(plan)
    return JoinInput(estimate, keys, [stats_of(key, estimate) for key in keys])


def _estimate(plan: Plan, inputs: list[Estimate]) -> Estimate:
    match plan:
        case Scan():
            return _estimate_scan(plan)
        case Rows(count=count):
            return _without_stats(plan, count)
        case Extension():
            return _without_stats(plan, plan.estimate_rows())
        case Project(outputs=outputs):
            return inputs[0]._replace(columns={n: stats_of(e, inputs[0]) for n, e in outputs})
        case Filter(predicate=predicate):
            return estimate_filter(inputs[0], predicate)
        case GroupBy():
            return _estimate_group_by(plan, inputs[0])
        case Sort(limit=int(limit)):
            return inputs[0].sampled(limit)
        case Slice(offset=offset, length=length):
            rest = inputs[0].rows - offset if offset >= 0 else -offset
            return inputs[0].sampled(rest if length is None else min(rest, length))
        case Join():
            left, right = map(join_input, plan.inputs, (plan.left_keys, plan.right_keys))
            return estimate_join(left, right, plan.how, plan.condition)
        case AsofJoin():
            matched = inputs[1].sampled(inputs[0].rows).columns
            return inputs[0]._replace(columns={**inputs[0].columns, **matched})
        case Gather():
            rows = inputs[1].rows
            return Estimate(rows, inputs[0].sampled(rows).columns)
        case Expand():
            return _without_stats(
                plan, round(_EXPAND_FAN_OUT * inputs[0].rows), ndv_ratio=1 / _EXPAND_FAN_OUT
            )
        case Concat():
            return _estimate_concat(inputs)
    return inputs[0]


def _without_stats(plan: Plan, count: int, ndv_ratio: float = 1) -> Estimate:
    rows = max(float(count), 1.0)
    columns = dict.fromkeys(plan.schema, unknown_stats(max(rows * ndv_ratio, 1)))
    return Estimate(rows, columns, frozenset([BaseRelation(plan.digest, rows)]))


def _estimate_scan(scan: Scan) -> Estimate:
    source = scan.source
    assert isinstance(source, StoredSource), source
    table = BaseRelation(repr(source), max(float(source.rows), 1.0))
    columns = {}
    for name in scan.columns:
        layout = source.layout(name)
        origin = frozenset([BaseColumn(table, name, partial(_ndv, source, name))])
        columns[name] = ColumnStats(
            table.rows,
            factors=origin,
            origins=origin,
            bounds=layout.bounds,
            dictionary=layout.dictionary,
        )
    return Estimate(table.rows, columns, frozenset([table]))


def _ndv(source: StoredSource, name: str) -> float:
    layout = source.layout(name)
    if layout.storage == HOST:
        return source.rows
    if layout.bounds is None:
        return source.distinct(name)
    bound = layout.bounds.size if layout.dictionary is None else len(layout.dictionary)
    is_dense = layout.dictionary is not None or bound <= _MAX_DENSE_RANGE
    return bound if is_dense and 2 * bound <= source.rows else min(source.distinct(name), bound)


def _estimate_group_by(plan: GroupBy, source: Estimate) -> Estimate:
    keys = {name: stats_of(expr, source) for name, expr in plan.keys}
    rows = source.distinct(list(keys.values()))
    table = BaseRelation(plan.digest, rows)
    columns = {name: aggregate_stats(expr, source, rows) for name, expr in plan.aggregates}
    for name, stats in keys.items():
        own = BaseColumn(table, name, partial(source.distinct, [stats]))
        if len(keys) == 1:  # A sole key is unique.
            stats = stats._replace(rows=rows, present=min(rows / stats.domain, 1.0), history=())
        columns[name] = stats._replace(origins=stats.origins | {own})
    return Estimate(rows, columns, frozenset([table]))


def _estimate_concat(parts: list[Estimate]) -> Estimate:
    """The inputs are assumed to share their domains, so the largest supplies the statistics."""
    rows = sum(part.rows for part in parts)
    largest = max(parts, key=lambda part: part.rows)
    columns = {}
    for name, stats in largest.columns.items():
        if not stats.factors and stats.scale == 1:
            # A constant that labels each input.
            stats = ColumnStats(largest.rows, scale=len(parts))
        columns[name] = stats.sampled(1.0, rows / largest.rows)
    return Estimate(rows, columns)
