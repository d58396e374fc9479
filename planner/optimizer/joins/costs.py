"""The cost model. The unit is the time to scan one column of one row, about 2.5 ps on an H100.

A pipeline streams its source through any number of probes of unique keys, and loads a column
only for the rows that have survived so far. Everything else starts another pipeline.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from planner.ir.expr import Call, Expr, conjuncts, walk
from planner.ir.plan import Filter, GroupBy, JoinKind, Plan, Project
from planner.ir.types import String
from planner.optimizer.cardinality import estimate_rows
from planner.optimizer.cardinality.joins import Side, match_keys
from planner.optimizer.cardinality.plans import estimate_of

PIPELINE = 20e6
_GROUP_ROW = 15.0
_DENSE_PROBE = 3.0
_HASHED_PROBE = 10.0
_BUILD_ROW = 10.0
_SORT_ROW = 60.0
_STORED_VALUE = 5.0
_PAIR = 10.0
_PAIRING_PIPELINES = 4
"""Repeated keys are numbered, sorted and counted before a pipeline can run over the pairs."""
_TEXT_COLUMN = 4.0
_TEXT_SEARCH = 20.0

_TEXT_SEARCHES = ("like", "contains", "starts_with", "ends_with")
_ALWAYS_DENSE = 1 << 27
"""The bitmap of a key range up to this size stays in the GPU's cache."""
_DENSE_SLOTS_PER_ROW = 16

_THROUGH_HOST = 500.0
"""Decoding a value and uploading it, or taking it to the host and back: about a nanosecond."""

_moving: ContextVar[float] = ContextVar("moving", default=0.0)


@contextmanager
def in_parts() -> Iterator[None]:
    """Costs for a plan that runs in parts, where all that is read or kept crosses the bus."""
    token = _moving.set(_THROUGH_HOST)
    try:
        yield
    finally:
        _moving.reset(token)


def join_cost(left: Side, right: Side, how: JoinKind, *, has_condition: bool, stored: int) -> float:
    """The cost of building `right` and probing it with `left`, less that of computing either.

    `stored` is the number of the right's columns that have to be written out first.
    """
    rows, built = left.estimate.rows, right.estimate.rows
    if not left.keys:
        return PIPELINE + (rows if built <= 1 else PIPELINE + rows * built * _PAIR)
    match = match_keys(left, right)
    cost = rows * probe_cost(right) + build_cost(right) + built * stored * _STORED_VALUE
    if not match.right_unique and (has_condition or how not in ("semi", "anti")):
        pair = _PAIR + _STORED_VALUE * len(left.estimate.columns)
        cost += _PAIRING_PIPELINES * PIPELINE + built * _SORT_ROW
        cost += rows * built / match.domain * pair
    if how in ("right", "full"):
        cost += PIPELINE + (rows + built) * _DENSE_PROBE  # To mark and find the unmatched rows.
    return cost


def probe_cost(built: Side) -> float:
    """For each probing row."""
    return _DENSE_PROBE if _is_dense(built) else _HASHED_PROBE


def build_cost(built: Side) -> float:
    per_row = _BUILD_ROW if _is_dense(built) else _BUILD_ROW + _HASHED_PROBE
    per_row += _moving.get() * len(built.estimate.columns)
    return PIPELINE + built.estimate.rows * per_row


def grouping_cost(plan: GroupBy) -> float:
    """The part that grows with the rows: updating the groups, and reading them out."""
    return estimate_rows(plan.input) * _GROUP_ROW + storing_cost(plan) - PIPELINE


def storing_cost(plan: Plan) -> float:
    """The cost of writing out a result so that it can be read again."""
    return PIPELINE + estimate_rows(plan) * len(plan.schema) * (_STORED_VALUE + _moving.get())


def scanning_cost(plan: Plan) -> float:
    """Roughly the cost of running the filters at the top of a plan over stored rows."""
    cost = 0.0
    while isinstance(plan, Filter | Project):
        if isinstance(plan, Filter):
            # Each term is taken to halve the rows that the next one sees.
            costs = sorted(term_cost(term, plan.input) for term in conjuncts(plan.predicate))
            cost += estimate_rows(plan.input) * sum(c / 2**i for i, c in enumerate(costs))
        plan = plan.input
    return cost + estimate_rows(plan) * (1 + len(plan.schema) * _moving.get())


def term_cost(term: Expr, source: Plan) -> float:
    """The cost of testing one row."""
    texts = [name for name in term.columns if source.schema[name] == String]
    cost = float(len(term.columns) - len(texts))
    for name in texts:
        cost += 1.0 if estimate_of(source).columns[name].dictionary else _TEXT_COLUMN
    if texts and any(isinstance(e, Call) and e.function in _TEXT_SEARCHES for e in walk(term)):
        cost += _TEXT_SEARCH
    return cost


def _is_dense(side: Side) -> bool:
    if len(side.values) != 1 or (bounds := side.values[0].bounds) is None:
        return False
    return bounds.size <= max(_ALWAYS_DENSE, _DENSE_SLOTS_PER_ROW * side.estimate.rows)
