"""Propagation of column statistics (NDV and range) through expressions and aggregates."""

from __future__ import annotations

import math

from planner.functions.aggregates.registry import AggregateFunction
from planner.functions.registry import ScalarFunction
from planner.ir.expr import Aggregate, Call, Case, Column, Expr, Literal
from planner.ir.predicates import Op
from planner.ir.types import Boolean, Bounds, Float
from planner.optimizer.cardinality.model import ColumnStats, Estimate, unknown_stats

_GROUP_SIZE_SKEW = 20
"""The assumed ratio of the largest group's size to the mean."""


def stats_of(expr: Expr, estimate: Estimate) -> ColumnStats:
    match expr:
        case Column(name=name):
            return estimate.columns[name]
        case _ if expr.is_scalar:
            return ColumnStats(estimate.rows)
        case _ if not expr.is_row_local:
            return unknown_stats(estimate.rows)
        case Call(function=Op.CAST, args=(operand,)) if _is_injective(operand, expr):
            stats = stats_of(operand, estimate)
            return stats._replace(bounds=_rescaled(stats.bounds, operand, expr))
        case Call(args=(Column(name=name), Literal())) if ScalarFunction.of(expr).is_offset:
            return estimate.columns[name]._replace(bounds=None)
    stats = _function_of([estimate.columns[name] for name in expr.columns], estimate.rows)
    if bounds := _result_bounds(expr, estimate):
        return stats._replace(ceiling=min(stats.ceiling, bounds.size), bounds=bounds)
    if isinstance(expr, Case):
        results = {*expr.args[1::2], expr.otherwise}
        if all(result.is_scalar for result in results):
            return stats._replace(ceiling=min(stats.ceiling, len(results)))
    return stats


def aggregate_stats(expr: Expr, source: Estimate, groups: float) -> ColumnStats:
    """The statistics of an aggregate, when `source` has that many groups."""
    size = source.rows / groups
    kind = AggregateFunction.of(expr).yields if isinstance(expr, Aggregate) else None
    match expr:
        case Case(args=(_, value, Literal()) | (_, Literal(), value)):
            return aggregate_stats(value, source, groups)
        case Aggregate() if kind == "count":
            # Distinct counts sum to at most the row count n, so there are under sqrt(2n).
            counts = min(groups, math.sqrt(2 * source.rows), _GROUP_SIZE_SKEW * size)
            return ColumnStats(groups, scale=counts, ceiling=counts)
        case Aggregate(args=(value, _)) if kind == "value":
            return stats_of(value, source)._replace(rows=groups, history=())
        case Aggregate(args=(value, _)) if kind == "total" and value.dtype.is_exact():
            summed = stats_of(value, source)
            totals = min(groups, summed.ceiling * size) if summed.bounds is None else groups
            if bounds := summed.bounds:
                bounds = bounds.union(Bounds(int(bounds.low * size), int(bounds.high * size)))
            return ColumnStats(groups, scale=totals, bounds=bounds)
    return unknown_stats(groups)


def _function_of(inputs: list[ColumnStats], rows: float) -> ColumnStats:
    """The NDV of a function is at most the product of its inputs' NDVs."""
    if len(inputs) == 1:
        return inputs[0]._replace(origins=frozenset(), bounds=None, dictionary=None)
    return ColumnStats(
        rows,
        scale=min(math.prod(stats.scale for stats in inputs), rows),
        factors=frozenset().union(*(stats.factors for stats in inputs)),
        ceiling=min(math.prod(stats.ceiling for stats in inputs), rows),
    )


def _is_injective(operand: Expr, cast: Expr) -> bool:
    if not (operand.dtype.is_numeric() and cast.dtype.is_numeric()):
        return False
    if isinstance(cast.dtype, Float):
        return True
    return operand.dtype.is_exact() and cast.dtype.scale >= operand.dtype.scale


def _rescaled(bounds: Bounds | None, operand: Expr, cast: Expr) -> Bounds | None:
    if bounds is None:
        return None
    up, down = 10**cast.dtype.scale, 10**operand.dtype.scale
    return Bounds(bounds.low * up // down, bounds.high * up // down)


def _result_bounds(expr: Expr, estimate: Estimate) -> Bounds | None:
    """The approximate range of a function that has far fewer results than inputs."""
    if expr.dtype == Boolean:
        return Bounds(0, 1)
    if not isinstance(expr, Call):
        return None
    bounds = ScalarFunction.of(expr).bounds
    return bounds(expr, lambda arg: stats_of(arg, estimate).bounds) if callable(bounds) else bounds
