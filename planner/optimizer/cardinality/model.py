"""The estimator's model: a plan's row count, and each column's number of distinct values (NDV)."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from planner.ir.source import Dictionary
from planner.ir.types import Bounds

UNIQUE_RATIO = 0.9
"""NDVs are approximate, so one that reaches this fraction of the rows means a unique column."""


class BaseRelation(NamedTuple):
    """Where rows originate: a stored table, or the output of a group-by."""

    identity: str
    rows: float


@dataclass(frozen=True)
class BaseColumn:
    """A column of a `BaseRelation`. Its NDV is computed lazily, since that may take a scan."""

    table: BaseRelation
    name: str
    count: Callable[[], float] = field(compare=False)

    @cached_property
    def distinct(self) -> float:
        count = self.count()
        return self.table.rows if count >= UNIQUE_RATIO * self.table.rows else max(count, 1.0)


class ColumnStats(NamedTuple):
    """The estimated distribution of one column.

    Its values come from a domain, which only a predicate on the column itself shrinks. Join
    selectivity comes from domain sizes, so filters on the two sides' other columns are independent.
    """

    rows: float
    """The number of rows before `history`."""
    scale: float = 1.0
    factors: frozenset[BaseColumn] = frozenset()
    """The domain size is `scale` times the NDVs of these columns, capped at `ceiling`."""
    ceiling: float = math.inf
    present: float = 1.0
    """The fraction of the domain that was present before `history`."""
    history: tuple[tuple[float, float], ...] = ()
    """For each later operator: its selectivity, and its fan-out per surviving row."""
    origins: frozenset[BaseColumn] = frozenset()
    """Lineage: the base columns that this one copies, or that an equi-join made equal to it."""
    bounds: Bounds | None = None
    dictionary: Dictionary | None = None

    @property
    def domain(self) -> float:
        size = self.scale * math.prod([factor.distinct for factor in self.factors])
        return max(min(size, self.ceiling), 1.0)

    @property
    def distinct(self) -> float:
        rows = max(self.rows, 1.0)
        distinct = min(self.domain * self.present, rows)
        for selectivity, fan_out in self.history:
            # A value survives unless each of its rows is dropped.
            distinct = max(distinct * (1 - (1 - selectivity) ** max(rows / distinct, 1.0)), 1.0)
            rows *= selectivity * fan_out
        return max(distinct, 1.0)

    @property
    def tables(self) -> set[BaseRelation]:
        return {origin.table for origin in self.origins}

    def sampled(self, selectivity: float, fan_out: float = 1.0) -> ColumnStats:
        """After an operator that keeps a fraction of rows independently of this column."""
        if selectivity >= 1 and fan_out <= 1:
            return self
        return self._replace(history=(*self.history, (min(selectivity, 1.0), max(fan_out, 1.0))))

    def restricted(self, fraction: float) -> ColumnStats:
        """After a predicate on this column, which keeps a fraction of its domain."""
        ceiling = max(self.ceiling * fraction, 1.0) if fraction else 1.0
        rows, scale = self.rows * fraction, self.scale * fraction
        return self._replace(rows=rows, scale=scale, ceiling=ceiling)


def unknown_stats(rows: float) -> ColumnStats:
    """With no statistics, every row is assumed to be distinct."""
    return ColumnStats(rows, scale=rows)


class Estimate(NamedTuple):
    """The estimated output of a plan."""

    rows: float
    """At least 1, so that it can be divided by."""
    columns: Mapping[str, ColumnStats]
    preserved: frozenset[BaseRelation] = frozenset()
    """The key-preserved relations: each of their rows occurs at most once."""

    def is_unique(self, keys: Sequence[ColumnStats]) -> bool:
        """Whether `keys` cover a unique key of a key-preserved relation, whatever the filters."""
        return any(_is_unique_key(keys, table) for table in self.preserved)

    def distinct(self, keys: Sequence[ColumnStats]) -> float:
        if self.is_unique(keys):
            return self.rows
        combinations = 1.0
        identified: dict[BaseRelation, BaseColumn] = {}
        for key in _likeliest_key_first(keys):
            # Functional dependency: a relation's key determines its other columns. The same column
            # a second time comes from a self-join, and does count.
            if all(identified.get(origin.table, origin) == origin for origin in key.origins):
                combinations *= key.distinct
            elif len(key.origins) == 1:
                continue
            if combinations >= self.rows:
                return self.rows
            identified |= {o.table: o for o in key.origins if o.distinct == o.table.rows}
        return combinations

    def sampled(self, rows: float) -> Estimate:
        """A uniform sample of `rows` rows."""
        rows = min(max(rows, 1.0), self.rows)
        columns = {name: stats.sampled(rows / self.rows) for name, stats in self.columns.items()}
        return Estimate(rows, columns, self.preserved)


def _is_unique_key(keys: Sequence[ColumnStats], table: BaseRelation) -> bool:
    combinations, counted = 1.0, set[BaseColumn]()
    for key in _likeliest_key_first(keys):
        if combinations >= UNIQUE_RATIO * table.rows:
            break
        own = {origin for origin in key.origins if origin.table == table} - counted
        combinations *= max((origin.distinct for origin in own), default=1.0)
        counted |= own
    return combinations >= UNIQUE_RATIO * table.rows


def _likeliest_key_first(keys: Sequence[ColumnStats]) -> Sequence[ColumnStats]:
    """Wide integers first: if they are unique, no string or float column needs its NDV."""
    if len(keys) == 1:
        return keys
    return sorted(keys, key=lambda key: -key.bounds.size if key.bounds else 0)
