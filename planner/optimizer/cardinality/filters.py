"""The share of rows that a predicate keeps."""

from __future__ import annotations

import math

from planner.ir.constants import cast_factor
from planner.ir.expr import Call, Column, Expr, Literal, conjuncts
from planner.ir.predicates import MIRRORED_TESTS, disjuncts
from planner.ir.types import Bounds, DataType
from planner.optimizer.cardinality.expressions import values_of
from planner.optimizer.cardinality.model import Estimate, Values

_UNKNOWN = 0.5
_UNKNOWN_RANGE = 0.3
_RARE = 0.05
_BEYOND_BOUNDS = 0.001
"""Bounds of computed columns are rough, and whoever wrote the test expects some rows."""
_SELECTIVITY = {
    **dict.fromkeys(("is_null", "is_nan", "is_infinite"), _RARE),
    **dict.fromkeys(("is_not_null", "is_finite"), 1 - _RARE),
    **dict.fromkeys(("like", "contains", "starts_with", "ends_with"), _RARE),
}
_COMPUTED_VALUES = 30
"""How many values a computed column is taken to have when it is tested for one of them."""


def filtered(estimate: Estimate, predicate: Expr) -> Estimate:
    kept, tested, own_shares = _apply_terms(predicate, estimate)
    rows = max(estimate.rows * kept, 1.0)
    columns = {
        name: tested.get(name, values).thinned(kept / (own_shares.get(name, 1.0) or 1.0))
        for name, values in estimate.columns.items()
    }
    return Estimate(rows, columns, estimate.grain)


def selectivity(predicate: Expr, estimate: Estimate) -> float:
    return _apply_terms(predicate, estimate)[0]


def _apply_terms(
    predicate: Expr, estimate: Estimate
) -> tuple[float, dict[str, Values], dict[str, float]]:
    """The share kept, the tested columns afterwards, and the share that each one's own terms keep.

    Each term sees a column as earlier terms left it, so two bounds on it make one range.
    """
    tested = {name: estimate.columns[name] for name in predicate.columns}
    narrowed = Estimate(estimate.rows, tested)
    kept, own_shares = 1.0, dict.fromkeys(tested, 1.0)
    for term in conjuncts(predicate):
        share, bounds = _range_test(term, narrowed) or (_share_kept(term, narrowed), None)
        kept *= share
        if len(term.columns) == 1:
            (name,) = term.columns
            values = tested[name].restricted(share)
            tested[name] = values._replace(bounds=bounds or values.bounds)
            own_shares[name] *= share
    return kept, tested, own_shares


def _share_kept(term: Expr, estimate: Estimate) -> float:
    match term:
        case Literal(value=value):
            return 1.0 if value else 0.0
        case Call(function="or"):
            shares = [selectivity(branch, estimate) for branch in disjuncts(term)]
            if len(term.columns) == 1:
                return min(sum(shares), 1.0)
            return 1 - math.prod(1 - share for share in shares)
        case Call(function="not", args=(operand,)):
            return max(1 - selectivity(operand, estimate), _RARE)
        case Call(function="eq" | "eq_missing", args=sides):
            return 1 / max(_choices(side, estimate) for side in sides)
        case Call(function="ne" | "ne_missing", args=sides):
            return max(1 - 1 / max(_choices(side, estimate) for side in sides), _RARE)
        case Call(function="is_in", args=(operand,), options=items):
            return min(len(items) / _choices(operand, estimate), 1.0)
        case Call(function=function) if function in MIRRORED_TESTS:
            return _UNKNOWN if len(term.columns) > 1 else _UNKNOWN_RANGE
        case Call(function=function):
            return _SELECTIVITY.get(function, _UNKNOWN)
    return _UNKNOWN


def _choices(expr: Expr, estimate: Estimate) -> float:
    values = values_of(expr, estimate)
    if values.origins or expr.is_scalar:
        return values.domain
    return min(values.ceiling, _COMPUTED_VALUES)


def _range_test(term: Expr, estimate: Estimate) -> tuple[float, Bounds | None] | None:
    """For a comparison with a constant: the share kept, and a bare column's new bounds."""
    match term:
        case Call(function=test, args=(operand, Literal() as limit)) if test in MIRRORED_TESTS:
            pass
        case Call(function=test, args=(Literal() as limit, operand)) if test in MIRRORED_TESTS:
            test = MIRRORED_TESTS[test]
        case _:
            return None
    values = values_of(operand, estimate)
    cut = _first_above(values, operand.dtype, limit, or_equal=test in ("lt", "ge"))
    if values.bounds is None or cut is None:
        return None
    low, high = values.bounds
    kept = Bounds(low, min(high, cut - 1)) if test in ("lt", "le") else Bounds(max(low, cut), high)
    if kept.size <= 0:
        return _BEYOND_BOUNDS, None
    return kept.size / values.bounds.size, kept if isinstance(operand, Column) else None


def _first_above(
    values: Values, dtype: DataType, literal: Literal, *, or_equal: bool
) -> int | None:
    """The least whole number or dictionary code above the literal."""
    limit = literal.value
    if isinstance(limit, str):
        if values.dictionary is None:
            return None
        before, found = values.dictionary.search(limit)
        return before + (found and not or_equal)
    if limit is None or not math.isfinite(limit):
        return None
    point = limit if literal.dtype == dtype else limit * cast_factor(literal.dtype, dtype)
    return math.ceil(point) if or_equal else math.floor(point) + 1
