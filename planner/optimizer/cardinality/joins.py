"""Join cardinality: |L| * |R| / the size of the key domain, capped where a side's key is unique."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from planner.ir.expr import Column, Expr
from planner.ir.plan import JoinKind
from planner.optimizer.cardinality.filters import selectivity
from planner.optimizer.cardinality.model import UNIQUE_RATIO, ColumnStats, Estimate

_MIN_UNMATCHED = 0.1
"""The least selectivity of an anti join: users write one because they expect rows from it."""


class JoinInput(NamedTuple):
    """One input of a join."""

    estimate: Estimate
    keys: Sequence[Expr]
    stats: Sequence[ColumnStats]
    """The statistics of each key."""


class KeyMatch(NamedTuple):
    """The selectivity of an equi-join's keys, and which sides are unique on them."""

    domain: float
    """One pair of rows in this many has equal keys."""
    left_unique: bool
    right_unique: bool


def match_keys(left: JoinInput, right: JoinInput) -> KeyMatch:
    # Keys in one equivalence class on both sides count as a single equality.
    pairs = {
        (ours.origins or index, theirs.origins or index): (ours, theirs)
        for index, (ours, theirs) in enumerate(zip(left.stats, right.stats, strict=True))
    }
    domains = [_common_domain(*pair) for pair in pairs.values()]
    domain = math.prod(domains)
    unique = [each.estimate.is_unique(each.stats) for each in (left, right)]
    if len(domains) > 1 and all(sizes := [_rows_of_common_table(each) for each in (left, right)]):
        # Columns of one table are usually correlated: assume a composite key of the smaller table.
        product = math.prod(max(ours.domain, theirs.domain) for ours, theirs in pairs.values())
        domain = max(domain * min(product, *sizes) / product, *domains)
        for index, each in enumerate((left, right)):
            if sizes[index] * UNIQUE_RATIO > min(sizes) and not _has_unique_key(each):
                unique[index] = False
    return KeyMatch(domain, *unique)


def estimate_join(left: JoinInput, right: JoinInput, how: JoinKind, condition: Expr) -> Estimate:
    match = match_keys(left, right)
    ours, theirs = left.estimate, right.estimate
    candidates = ours.rows * theirs.rows / match.domain
    candidates = min(candidates, ours.rows if match.right_unique else math.inf)
    candidates = min(candidates, theirs.rows if match.left_unique else math.inf)
    passing = selectivity(condition, Estimate(candidates, {**ours.columns, **theirs.columns}))
    pairs = max(candidates * passing, 1.0)
    left_matched = _rows_matched(left, right, match.domain, candidates, passing)
    right_matched = _rows_matched(right, left, match.domain, candidates, passing)

    if how == "anti":
        return ours.sampled(max(ours.rows - left_matched, ours.rows * _MIN_UNMATCHED))
    if how == "semi":
        equal = _equal_columns(left, right, left_matched)
        result = ours.sampled(left_matched)
        return result._replace(columns={n: equal.get(n, v) for n, v in result.columns.items()})

    rows, columns = pairs, dict[str, ColumnStats]()
    for each, matched, kinds in ((ours, left_matched, "left"), (theirs, right_matched, "right")):
        unmatched = each.rows - matched if how in (kinds, "full") else 0.0
        kept, copies = (
            (matched + unmatched) / each.rows,
            (pairs + unmatched) / (matched + unmatched),
        )
        columns |= {name: stats.sampled(kept, copies) for name, stats in each.columns.items()}
        rows += unmatched
    if how == "inner":
        columns |= _equal_columns(left, right, rows)
    preserved = ours.preserved if match.right_unique else frozenset()
    return Estimate(rows, columns, preserved | theirs.preserved if match.left_unique else preserved)


def _common_domain(ours: ColumnStats, theirs: ColumnStats) -> float:
    if ours.origins & theirs.origins:
        # A self-join. Both sides may have had the same filter, which must not count twice.
        return max(ours.distinct, theirs.distinct)
    return max(ours.domain, theirs.domain)


def _rows_of_common_table(side: JoinInput) -> float:
    tables = set.intersection(*(stats.tables for stats in side.stats))
    return max((table.rows for table in tables), default=0.0)


def _has_unique_key(side: JoinInput) -> bool:
    """Whether the side is unique on one of its keys alone, or was grouped by its keys."""
    estimate = side.estimate
    if any(estimate.is_unique([stats]) for stats in side.stats):
        return True
    return all(table.rows < _rows_of_common_table(side) for table in estimate.preserved)


def _rows_matched(
    side: JoinInput, other: JoinInput, domain: float, candidates: float, passing: float
) -> float:
    """The semi-join cardinality: how many rows of `side` have a match."""
    fraction = min(other.estimate.distinct(other.stats) / domain, 1.0)
    with_candidate = min(side.estimate.rows * fraction, candidates)
    if with_candidate <= 1:
        return 1.0
    return max(with_candidate * (1 - math.pow(1 - passing, candidates / with_candidate)), 1.0)


def _equal_columns(left: JoinInput, right: JoinInput, rows: float) -> dict[str, ColumnStats]:
    """The statistics of the key columns after the join: the intersection of the two sides."""
    columns = {}
    for *keys, ours, theirs in zip(left.keys, right.keys, left.stats, right.stats, strict=True):
        domain = min(ours.domain, theirs.domain)
        distinct = max(ours.distinct * theirs.distinct / _common_domain(ours, theirs), 1.0)
        origins, present = ours.origins | theirs.origins, min(distinct / domain, 1.0)
        both = ColumnStats(rows, scale=domain, present=present, origins=origins)
        for key, own in zip(keys, (ours, theirs), strict=True):
            if isinstance(key, Column):
                columns[key.name] = both._replace(bounds=own.bounds, dictionary=own.dictionary)
    return columns
