"""Selectivity estimation, assuming uniform values and independent columns."""

from __future__ import annotations

import math

from planner.functions.registry import ScalarFunction
from planner.ir.constants import cast_factor
from planner.ir.expr import Call, Column, Expr, Literal
from planner.ir.predicates import (
    INEQUALITIES,
    Op,
    conjuncts,
    constant_comparison,
    disjuncts,
    is_call,
)
from planner.ir.types import Bounds, DataType
from planner.optimizer.cardinality.expressions import stats_of
from planner.optimizer.cardinality.model import ColumnStats, Estimate

_UNKNOWN = 0.5
_UNKNOWN_RANGE = 0.3
_RARE = 0.05
_OUT_OF_RANGE = 0.001
"""For a test outside the column's range. Not 0: ranges are approximate, and users expect rows."""
_COMPUTED_NDV = 30
"""The assumed NDV of a computed column in an equality or IN test."""


def estimate_filter(estimate: Estimate, predicate: Expr) -> Estimate:
    kept, tested, by_column = _apply_terms(predicate, estimate)
    rows = max(estimate.rows * kept, 1.0)
    columns = {
        name: tested.get(name, stats).sampled(kept / (by_column.get(name, 1.0) or 1.0))
        for name, stats in estimate.columns.items()
    }
    return Estimate(rows, columns, estimate.preserved)


def selectivity(predicate: Expr, estimate: Estimate) -> float:
    return _apply_terms(predicate, estimate)[0]


def _apply_terms(
    predicate: Expr, estimate: Estimate
) -> tuple[float, dict[str, ColumnStats], dict[str, float]]:
    """The selectivity, the tested columns' new statistics, and the selectivity per column.

    Each conjunct sees the statistics that earlier ones left, so two bounds on a column make one
    range.
    """
    tested = {name: estimate.columns[name] for name in predicate.columns}
    narrowed = Estimate(estimate.rows, tested)
    kept, by_column = 1.0, dict.fromkeys(tested, 1.0)
    for term in conjuncts(predicate):
        fraction, bounds = _range_test(term, narrowed) or (_term_selectivity(term, narrowed), None)
        kept *= fraction
        if len(term.columns) == 1:
            (name,) = term.columns
            stats = tested[name].restricted(fraction)
            tested[name] = stats._replace(bounds=bounds or stats.bounds)
            by_column[name] *= fraction
    return kept, tested, by_column


def _term_selectivity(term: Expr, estimate: Estimate) -> float:
    match term:
        case Literal(value=value):
            return 1.0 if value else 0.0
        case Call(function=Op.OR):
            fractions = [selectivity(branch, estimate) for branch in disjuncts(term)]
            if len(term.columns) == 1:
                return min(sum(fractions), 1.0)
            return 1 - math.prod(1 - fraction for fraction in fractions)
        case Call(function=Op.NOT, args=(operand,)):
            return max(1 - selectivity(operand, estimate), _RARE)
        case Call(function=Op.EQ | Op.EQ_MISSING, args=sides):
            return 1 / max(_ndv(side, estimate) for side in sides)
        case Call(function=Op.NE | Op.NE_MISSING, args=sides):
            return max(1 - 1 / max(_ndv(side, estimate) for side in sides), _RARE)
        case Call(function=Op.IS_IN, args=(operand,), options=items):
            return min(len(items) / _ndv(operand, estimate), 1.0)
        case Call() if is_call(term, *INEQUALITIES):
            return _UNKNOWN if len(term.columns) > 1 else _UNKNOWN_RANGE
        case Call():
            return ScalarFunction.of(term).selectivity
    return _UNKNOWN


def _ndv(expr: Expr, estimate: Estimate) -> float:
    stats = stats_of(expr, estimate)
    if stats.origins or expr.is_scalar:
        return stats.domain
    return min(stats.ceiling, _COMPUTED_NDV)


def _range_test(term: Expr, estimate: Estimate) -> tuple[float, Bounds | None] | None:
    """For a comparison with a constant: its selectivity, and a bare column's new bounds."""
    if not (is_call(term, *INEQUALITIES) and (comparison := constant_comparison(term))):
        return None
    test, operand, limit = comparison
    stats = stats_of(operand, estimate)
    cut = _first_above(stats, operand.dtype, limit, or_equal=test in (Op.LT, Op.GE))
    if stats.bounds is None or cut is None:
        return None
    low, high = stats.bounds
    kept = (
        Bounds(low, min(high, cut - 1)) if test in (Op.LT, Op.LE) else Bounds(max(low, cut), high)
    )
    if kept.size <= 0:
        return _OUT_OF_RANGE, None
    return kept.size / stats.bounds.size, kept if isinstance(operand, Column) else None


def _first_above(
    stats: ColumnStats, dtype: DataType, literal: Literal, *, or_equal: bool
) -> int | None:
    """The least integer or dictionary code above the literal."""
    limit = literal.value
    if isinstance(limit, str):
        if stats.dictionary is None:
            return None
        before, found = stats.dictionary.search(limit)
        return before + (found and not or_equal)
    if limit is None or not math.isfinite(limit):
        return None
    point = limit if literal.dtype == dtype else limit * cast_factor(literal.dtype, dtype)
    return math.ceil(point) if or_equal else math.floor(point) + 1
