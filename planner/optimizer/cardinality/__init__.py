"""Guesses at the size of a plan's result, from the statistics of its stored sources.

They choose among correct plans and size first attempts. No answer may depend on one.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.ir.expr import Expr
from planner.ir.plan import Plan
from planner.optimizer.cardinality.expressions import values_of
from planner.optimizer.cardinality.plans import estimate_of

__all__ = ["estimate_distinct", "estimate_rows", "seems_unique"]


def estimate_rows(plan: Plan) -> float:
    """About how many rows `plan` gives; at least 1."""
    return estimate_of(plan).rows


def estimate_distinct(plan: Plan, keys: Sequence[Expr]) -> float:
    """About how many combinations of `keys` occur; from 1 to `estimate_rows(plan)`."""
    estimate = estimate_of(plan)
    return estimate.distinct([values_of(key, estimate) for key in keys])


def seems_unique(plan: Plan, keys: Sequence[Expr]) -> bool:
    """Whether `keys` seem to identify a row.

    A thin sample of a column with repeats has nearly as many values as rows, but is not unique.
    """
    estimate = estimate_of(plan)
    return estimate.is_unique([values_of(key, estimate) for key in keys])
