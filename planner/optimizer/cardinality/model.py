"""What is guessed about a plan's rows, and about the values in each of its columns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from planner.ir.source import Dictionary
from planner.ir.types import Bounds

NEARLY_ALL = 0.9
"""Distinct counts are approximate, so this share of a table's rows counts as all of them."""


class Table(NamedTuple):
    """Rows that come into being together: a stored table, or the groups of a group-by."""

    identity: str
    rows: float


@dataclass(frozen=True)
class Origin:
    """A column of a `Table`. Counting its values may take a pass over it, so that is put off."""

    table: Table
    name: str
    count: Callable[[], float] = field(compare=False)

    @cached_property
    def distinct(self) -> float:
        count = self.count()
        return self.table.rows if count >= NEARLY_ALL * self.table.rows else max(count, 1.0)


class Values(NamedTuple):
    """The values of one column.

    They are drawn from a domain, which only a predicate on the column itself shrinks. Joins are
    sized from domains, so that two sides that were filtered on other columns are independent.
    """

    rows: float
    """The number of rows before `history`."""
    scale: float = 1.0
    factors: frozenset[Origin] = frozenset()
    """The domain's size is `scale` times the distinct counts of these, up to `ceiling`."""
    ceiling: float = math.inf
    present: float = 1.0
    """The share of the domain that occurred before `history`."""
    history: tuple[tuple[float, float], ...] = ()
    """For each later step, the share of the rows that it kept and the copies it made of each."""
    origins: frozenset[Origin] = frozenset()
    """The columns that this one copies, or that a join found equal to it."""
    bounds: Bounds | None = None
    dictionary: Dictionary | None = None

    @property
    def domain(self) -> float:
        size = self.scale * math.prod(factor.distinct for factor in self.factors)
        return max(min(size, self.ceiling), 1.0)

    @property
    def distinct(self) -> float:
        rows = max(self.rows, 1.0)
        distinct = min(self.domain * self.present, rows)
        for kept, copies in self.history:
            # A value survives unless each of its rows is dropped.
            distinct = max(distinct * (1 - (1 - kept) ** max(rows / distinct, 1.0)), 1.0)
            rows *= kept * copies
        return max(distinct, 1.0)

    @property
    def tables(self) -> set[Table]:
        return {origin.table for origin in self.origins}

    def thinned(self, kept: float, copies: float = 1.0) -> Values:
        """After a step that keeps rows whatever their value here, and repeats those it keeps."""
        if kept >= 1 and copies <= 1:
            return self
        return self._replace(history=(*self.history, (min(kept, 1.0), max(copies, 1.0))))

    def restricted(self, share: float) -> Values:
        """After a predicate that keeps a share of these values, with all their rows."""
        ceiling = max(self.ceiling * share, 1.0) if share else 1.0
        return self._replace(rows=self.rows * share, scale=self.scale * share, ceiling=ceiling)


def unrelated_values(rows: float) -> Values:
    """A column of which nothing is known, so that every row may differ."""
    return Values(rows, scale=rows)


class Estimate(NamedTuple):
    """A plan's result."""

    rows: float
    """At least 1, so that it can be divided by."""
    columns: Mapping[str, Values]
    grain: frozenset[Table] = frozenset()
    """The tables of which no row occurs twice."""

    def is_unique(self, keys: Sequence[Values]) -> bool:
        """Whether `keys` seem to identify a row, by design and not by the luck of a filter."""
        return any(_identify_rows(keys, table) for table in self.grain)

    def distinct(self, keys: Sequence[Values]) -> float:
        if self.is_unique(keys):
            return self.rows
        combinations = 1.0
        identified: dict[Table, Origin] = {}
        for key in _likeliest_key_first(keys):
            # A table's other columns add nothing to its key. The same column again is a self-join.
            if all(identified.get(origin.table, origin) == origin for origin in key.origins):
                combinations *= key.distinct
            elif len(key.origins) == 1:
                continue
            if combinations >= self.rows:
                return self.rows
            identified |= {o.table: o for o in key.origins if o.distinct == o.table.rows}
        return combinations

    def thinned(self, rows: float) -> Estimate:
        """Only `rows` of the rows, picked whatever their values."""
        rows = min(max(rows, 1.0), self.rows)
        columns = {name: values.thinned(rows / self.rows) for name, values in self.columns.items()}
        return Estimate(rows, columns, self.grain)


def _identify_rows(keys: Sequence[Values], table: Table) -> bool:
    combinations, counted = 1.0, set[Origin]()
    for key in _likeliest_key_first(keys):
        if combinations >= NEARLY_ALL * table.rows:
            break
        own = {origin for origin in key.origins if origin.table == table} - counted
        combinations *= max((origin.distinct for origin in own), default=1.0)
        counted |= own
    return combinations >= NEARLY_ALL * table.rows


def _likeliest_key_first(keys: Sequence[Values]) -> list[Values]:
    """Wide integers first: if they settle the question, text and floats need no counting."""
    return sorted(keys, key=lambda key: -key.bounds.size if key.bounds else 0)
