"""Cardinality estimation, from the statistics of a plan's stored sources.

Estimates choose among equivalent plans and set initial capacities. No answer may depend on one.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.ir.expr import Expr
from planner.ir.plan import Plan
from planner.optimizer.cardinality.plans import estimate_of, join_input

__all__ = ["estimate_distinct", "estimate_rows", "seems_unique"]


def estimate_rows(plan: Plan) -> float:
    """The estimated row count, at least 1."""
    return estimate_of(plan).rows


def estimate_distinct(plan: Plan, keys: Sequence[Expr]) -> float:
    """The estimated number of distinct values (NDV) of `keys`, from 1 to the row count."""
    estimate, _, stats = join_input(plan, keys)
    return estimate.distinct(stats)


def seems_unique(plan: Plan, keys: Sequence[Expr]) -> bool:
    """Whether `keys` appear to be a unique key.

    NDV alone cannot tell: a small sample of a column with duplicates has nearly one value per row.
    """
    estimate, _, stats = join_input(plan, keys)
    return estimate.is_unique(stats)
