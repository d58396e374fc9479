"""The cost model. The unit is the time to scan one column of one row, about 2.5 ps on an H100.

A pipeline streams its source through any number of probes of unique keys, with late
materialization: it loads a column only for surviving rows. Any other operator breaks the pipeline.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from planner.functions.registry import ScalarFunction
from planner.ir.expr import Call, Expr, walk
from planner.ir.plan import Filter, GroupBy, JoinKind, Plan, Project
from planner.ir.predicates import conjuncts
from planner.ir.types import String
from planner.optimizer.cardinality import estimate_rows
from planner.optimizer.cardinality.joins import JoinInput, match_keys
from planner.optimizer.cardinality.plans import estimate_of

PIPELINE = 20e6
_GROUP_ROW = 15.0
_DENSE_PROBE = 3.0
_HASHED_PROBE = 10.0
_BUILD_ROW = 10.0
_SORT_ROW = 60.0
_WRITE_VALUE = 5.0
_PAIR = 10.0
_MANY_TO_MANY_PIPELINES = 4
"""A many-to-many join numbers, sorts and counts its build keys before it can emit pairs."""
_TEXT_COLUMN = 4.0
_TEXT_SEARCH = 20.0

_ALWAYS_DENSE = 1 << 27
"""The bitmap of a key range up to this size stays in the GPU's cache."""
_DENSE_SLOTS_PER_ROW = 16

_HOST_TRANSFER = 500.0
"""Decoding and uploading a value, or a round trip to the host: about a nanosecond."""

_transfer_cost: ContextVar[float] = ContextVar("transfer_cost", default=0.0)


@contextmanager
def partitioned() -> Iterator[None]:
    """Costs for partitioned execution, where every value read or materialized crosses PCIe."""
    token = _transfer_cost.set(_HOST_TRANSFER)
    try:
        yield
    finally:
        _transfer_cost.reset(token)


def join_cost(
    left: JoinInput,
    right: JoinInput,
    how: JoinKind,
    *,
    has_condition: bool,
    stored: int,
    limit: float = math.inf,
) -> float:
    """The cost of building on `right` and probing with `left`, excluding the inputs' own costs.

    `stored` is the number of build-side columns that must be materialized first. A cost above
    `limit` may be reported as infinite, which saves matching the keys.
    """
    rows, build = left.estimate.rows, right.estimate.rows
    if not left.keys:
        return PIPELINE + (rows if build <= 1 else PIPELINE + rows * build * _PAIR)
    cost = rows * probe_cost(right) + build_cost(right) + build * stored * _WRITE_VALUE
    if cost > limit:
        return math.inf
    match = match_keys(left, right)
    if not match.right_unique and (has_condition or how not in ("semi", "anti")):
        pair = _PAIR + _WRITE_VALUE * len(left.estimate.columns)
        cost += _MANY_TO_MANY_PIPELINES * PIPELINE + build * _SORT_ROW
        cost += rows * build / match.domain * pair
    if how in ("right", "full"):
        cost += PIPELINE + (rows + build) * _DENSE_PROBE  # To mark and find the unmatched rows.
    return cost


def probe_cost(build: JoinInput) -> float:
    """The cost per probe row."""
    return _DENSE_PROBE if _is_dense(build) else _HASHED_PROBE


def build_cost(build: JoinInput) -> float:
    per_row = _BUILD_ROW if _is_dense(build) else _BUILD_ROW + _HASHED_PROBE
    per_row += _transfer_cost.get() * len(build.estimate.columns)
    return PIPELINE + build.estimate.rows * per_row


def grouping_cost(plan: GroupBy) -> float:
    """The variable cost of a group-by: updating the groups, and writing them out."""
    return estimate_rows(plan.input) * _GROUP_ROW + materialize_cost(plan) - PIPELINE


def materialize_cost(plan: Plan) -> float:
    """The cost of materializing a result."""
    return PIPELINE + estimate_rows(plan) * len(plan.schema) * (_WRITE_VALUE + _transfer_cost.get())


def scan_cost(plan: Plan) -> float:
    """The approximate cost of a scan with the filters at the top of `plan`."""
    cost = 0.0
    while isinstance(plan, Filter | Project):
        if isinstance(plan, Filter):
            # Each conjunct is assumed to have a selectivity of one half.
            costs = sorted(term_cost(term, plan.input) for term in conjuncts(plan.predicate))
            cost += estimate_rows(plan.input) * sum(c / 2**i for i, c in enumerate(costs))
        plan = plan.input
    return cost + estimate_rows(plan) * (1 + len(plan.schema) * _transfer_cost.get())


def term_cost(term: Expr, source: Plan) -> float:
    """The cost of evaluating a conjunct on one row."""
    texts = [name for name in term.columns if source.schema[name] == String]
    cost = float(len(term.columns) - len(texts))
    for name in texts:
        cost += 1.0 if estimate_of(source).columns[name].dictionary else _TEXT_COLUMN
    if texts and any(isinstance(e, Call) and ScalarFunction.of(e).scans_input for e in walk(term)):
        cost += _TEXT_SEARCH
    return cost


def _is_dense(side: JoinInput) -> bool:
    if len(side.stats) != 1 or (bounds := side.stats[0].bounds) is None:
        return False
    return bounds.size <= max(_ALWAYS_DENSE, _DENSE_SLOTS_PER_ROW * side.estimate.rows)
