"""A layout that covers every batch of an input, so that they share a program and its kernels."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa

from gpuframe.columns import Column, Table
from gpuframe.columns.dictionary import TextDictionary
from gpuframe.columns.movement import decoded, take
from planner.ir.machine import TEXT, narrowest_storage
from planner.ir.source import Layout
from planner.ir.types import Bounds, String
from planner.physical.batch_source import BatchSource, Placeholder, Role
from planner.physical.values import RuntimeSize

_FEW_ROWS = 1024
_MIN_MAX_ROWS = 1 << 20
_MAX_CHANGING_ENTRIES = 256
"""A larger dictionary that differs between batches is given up for plain text."""


class BatchLayout(BatchSource):
    """Its layouts only ever widen, so they converge within a few batches."""

    def __init__(self, placeholder: Placeholder, first: Table) -> None:
        super().__init__(first.schema, placeholder.label)
        self.rows = first.rows
        is_batch = placeholder.role is Role.BATCH
        self.count = RuntimeSize() if is_batch else first.rows
        self.max_rows = max(4 * first.rows, _MIN_MAX_ROWS) if is_batch else first.rows
        self._layouts = {name: first.layout(name) for name in first.schema}
        self.batch: Table | None = None
        """The rows that are being planned for. Nothing else may keep them on the target."""

    def layout(self, name: str) -> Layout:
        return self._layouts[name]

    def distinct(self, name: str) -> float:
        assert self.batch is not None
        return self.batch.distinct(name) * self.rows / max(self.batch.rows, 1)

    def is_typical(self, rows: int) -> bool:
        """Whether strategies that were picked for the first batch still suit this many rows."""
        return rows <= max(4 * self.rows, _FEW_ROWS)

    @property
    def plain_texts(self) -> frozenset[str]:
        return frozenset(name for name, each in self._layouts.items() if each.storage == TEXT)

    def conform(self, columns: dict[str, Column]) -> bool:
        """Store the columns in these layouts, in place. Gives whether it had to widen."""
        widened = False
        for name, known in self._layouts.items():
            layout = self._layouts[name] = _covering(known, columns[name])
            widened |= layout != known
            columns[name] = _stored_as(columns[name], layout)
        return widened


def _covering(known: Layout, column: Column) -> Layout:
    found = column.layout
    nullable = known.nullable or found.nullable
    if known.dtype == String:
        return replace(_covering_text(known, column), nullable=nullable)
    if known.bounds is None or found.bounds is None or found.bounds.within(known.bounds):
        return replace(known, nullable=nullable)
    if not column.length:
        return known
    bounds = known.bounds.union(found.bounds)
    storage = narrowest_storage(bounds)
    # Headroom on the side that grew, or each batch of a sorted column would widen it again.
    low = bounds.low - bounds.size * (bounds.low < known.bounds.low)
    high = bounds.high + bounds.size * (bounds.high > known.bounds.high)
    roomy = Bounds(max(low, 0) if bounds.low >= 0 else low, high)
    roomy = roomy.clamped(storage.limits).clamped(known.dtype.limits)
    return Layout(known.dtype, storage, nullable, roomy.union(bounds))


def _covering_text(known: Layout, column: Column) -> Layout:
    found = column.layout
    ours, theirs = known.dictionary, found.dictionary
    if isinstance(ours, TextDictionary) and isinstance(theirs, TextDictionary):
        assert known.bounds is not None
        assert found.bounds is not None
        is_same = ours.texts.equals(theirs.texts)
        if is_same and found.bounds.within(known.bounds) and _exports_alike(ours, theirs, column):
            return known
        if is_same or len(theirs) <= _MAX_CHANGING_ENTRIES:
            return found
    return Layout(String, TEXT, known.nullable)


def _exports_alike(ours: TextDictionary, theirs: TextDictionary, column: Column) -> bool:
    if column.field is None or not pa.types.is_dictionary(column.field.type):
        return True
    if ours.imported is None or theirs.imported is None:
        return ours.imported is theirs.imported
    return bool(ours.imported.entries.equals(theirs.imported.entries))


def _stored_as(column: Column, layout: Layout) -> Column:
    if layout.storage == TEXT:
        column = decoded(column)
    if (column.layout.storage, column.layout.nullable) != (layout.storage, layout.nullable):
        return replace(
            take(column, layout, None, 0, column.length), arrow_indices=column.arrow_indices
        )
    return replace(column, layout=layout)
