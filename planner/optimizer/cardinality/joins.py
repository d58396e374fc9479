"""The size of a join's result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from planner.ir.expr import Column, Expr
from planner.ir.plan import JoinKind
from planner.optimizer.cardinality.expressions import values_of
from planner.optimizer.cardinality.filters import selectivity
from planner.optimizer.cardinality.model import NEARLY_ALL, Estimate, Values

_MIN_UNMATCHED = 0.1
"""An anti join is written because some rows are expected to pass it."""


class Side(NamedTuple):
    """One input of a join."""

    estimate: Estimate
    keys: Sequence[Expr]
    values: Sequence[Values]
    """Those of each key."""


class KeyMatch(NamedTuple):
    """How the keys of two sides meet."""

    domain: float
    """One pair of rows in this many has equal keys."""
    left_unique: bool
    right_unique: bool


def side(estimate: Estimate, keys: Sequence[Expr]) -> Side:
    return Side(estimate, keys, [values_of(key, estimate) for key in keys])


def match_keys(left: Side, right: Side) -> KeyMatch:
    # Keys that earlier joins made equal on both sides are one test, not several.
    pairs = {
        (ours.origins or index, theirs.origins or index): (ours, theirs)
        for index, (ours, theirs) in enumerate(zip(left.values, right.values, strict=True))
    }
    domains = [_common_domain(*pair) for pair in pairs.values()]
    domain = math.prod(domains)
    unique = [each.estimate.is_unique(each.values) for each in (left, right)]
    if len(domains) > 1 and all(sizes := [_rows_of_common_table(each) for each in (left, right)]):
        # Columns of one table are seldom independent: take them as a key of the smaller table.
        whole = math.prod(max(ours.domain, theirs.domain) for ours, theirs in pairs.values())
        domain = max(domain * min(whole, *sizes) / whole, *domains)
        for index, each in enumerate((left, right)):
            if sizes[index] * NEARLY_ALL > min(sizes) and not _has_key_by_design(each):
                unique[index] = False
    return KeyMatch(domain, *unique)


def joined(left: Side, right: Side, how: JoinKind, condition: Expr) -> Estimate:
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
        return ours.thinned(max(ours.rows - left_matched, ours.rows * _MIN_UNMATCHED))
    if how == "semi":
        equal = _equal_columns(left, right, left_matched)
        result = ours.thinned(left_matched)
        return result._replace(columns={n: equal.get(n, v) for n, v in result.columns.items()})

    rows, columns = pairs, dict[str, Values]()
    for each, matched, kinds in ((ours, left_matched, "left"), (theirs, right_matched, "right")):
        unmatched = each.rows - matched if how in (kinds, "full") else 0.0
        kept, copies = (
            (matched + unmatched) / each.rows,
            (pairs + unmatched) / (matched + unmatched),
        )
        columns |= {name: values.thinned(kept, copies) for name, values in each.columns.items()}
        rows += unmatched
    if how == "inner":
        columns |= _equal_columns(left, right, rows)
    grain = ours.grain if match.right_unique else frozenset()
    return Estimate(rows, columns, grain | theirs.grain if match.left_unique else grain)


def _common_domain(ours: Values, theirs: Values) -> float:
    if ours.origins & theirs.origins:
        # Both come from one column, perhaps by the same filter, which must not count twice.
        return max(ours.distinct, theirs.distinct)
    return max(ours.domain, theirs.domain)


def _rows_of_common_table(side: Side) -> float:
    tables = set.intersection(*(values.tables for values in side.values))
    return max((table.rows for table in tables), default=0.0)


def _has_key_by_design(side: Side) -> bool:
    """Whether the side is unique on one of its keys alone, or was grouped by its keys."""
    estimate = side.estimate
    if any(estimate.is_unique([values]) for values in side.values):
        return True
    return all(table.rows < _rows_of_common_table(side) for table in estimate.grain)


def _rows_matched(
    side: Side, other: Side, domain: float, candidates: float, passing: float
) -> float:
    """How many rows of `side` are in some pair."""
    share = min(other.estimate.distinct(other.values) / domain, 1.0)
    with_candidate = min(side.estimate.rows * share, candidates)
    if with_candidate <= 1:
        return 1.0
    return max(with_candidate * (1 - math.pow(1 - passing, candidates / with_candidate)), 1.0)


def _equal_columns(left: Side, right: Side, rows: float) -> dict[str, Values]:
    """The key columns of a result of `rows` rows: they hold the values that both sides have."""
    columns = {}
    for *keys, ours, theirs in zip(left.keys, right.keys, left.values, right.values, strict=True):
        domain = min(ours.domain, theirs.domain)
        distinct = max(ours.distinct * theirs.distinct / _common_domain(ours, theirs), 1.0)
        origins, present = ours.origins | theirs.origins, min(distinct / domain, 1.0)
        both = Values(rows, scale=domain, present=present, origins=origins)
        for key, own in zip(keys, (ours, theirs), strict=True):
            if isinstance(key, Column):
                columns[key.name] = both._replace(bounds=own.bounds, dictionary=own.dictionary)
    return columns
