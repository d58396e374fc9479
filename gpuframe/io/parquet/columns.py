"""Columns that kernels fill from Parquet pages, a batch at a time, in their final storage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from gpuframe.columns import Column
from gpuframe.columns.arrow.text import download_text
from gpuframe.columns.column import STORAGE_BITS, bitmap_bytes, bytes_for
from gpuframe.columns.encoding import dictionary_limit, encoded, encoded_entries
from gpuframe.columns.movement import concatenate, move_into, narrowed, take
from gpuframe.io.parquet.chunks import NotForKernelsError
from gpuframe.io.parquet.pages import Record
from gpuframe.targets.base import BUFFER_ALIGNMENT, Buffer, Target
from planner.formats import abi
from planner.ir.machine import (
    INT64,
    INT128,
    TEXT,
    UINT64,
    Machine,
    float_machine,
    narrowest_storage,
)
from planner.ir.source import Layout
from planner.ir.types import Bounds, DataType, Decimal, Float, Integer, String, UInt32, UInt64

_BIAS = 1 << 63
_ROWS_AN_ENTRY = 8
"""Texts that repeat this often in a file's dictionaries are kept as indices until the end."""
_SHARED_BITMAP_BYTES = 16 << 10
"""Bitmaps this small in all share one fill, though any that is kept then keeps them all."""
_FEW_ENTRIES = 4096
"""The host sorts so many dictionary entries sooner than kernels can drop their repeats."""


def full_bitmaps(lengths: Sequence[int], target: Target) -> list[Buffer | None]:
    """One for each length but zero. Kernels clear the bits of nulls, in words of 64."""
    sizes = [-(-rows // (8 * BUFFER_ALIGNMENT)) * BUFFER_ALIGNMENT for rows in lengths]
    if not 0 < sum(sizes) <= _SHARED_BITMAP_BYTES:
        return [target.filled(size, 0xFF) if size else None for size in sizes]
    shared, ends = target.filled(sum(sizes), 0xFF), accumulate(sizes)
    return [
        shared.part(end - size, size) if size else None
        for end, size in zip(ends, sizes, strict=True)
    ]


class DecodedColumn:
    def __init__(
        self, name: str, dtype: DataType, rows: int, target: Target, validity: Buffer | None
    ) -> None:
        """`validity` is from `full_bitmaps`, if the column may have nulls."""
        self._name, self._dtype, self._rows, self._target = name, dtype, rows, target
        self._validity, self._nulls = validity, 0

    def open(self, record: Record, first: int, count: int) -> None:
        """Say where a batch's kernels put its `count` rows, which start at row `first`."""
        record[abi.VALIDITY] = self._validity.address if self._validity else 0

    def fits(self, found: Record, first: int) -> bool:
        """False if the batch must be opened and decoded again."""
        return True

    def close(self, found: Record, first: int, count: int, heaps: tuple[Buffer, ...]) -> None:
        self._nulls += int(found[abi.NULLS])

    def finish(self, *, encodes: bool) -> Column:
        """With `encodes`, text that repeats gets a dictionary."""
        raise NotImplementedError

    def _allocated(self, storage: Machine, count: int) -> Buffer:
        nbytes = bytes_for(storage, count)
        return self._target.allocate(nbytes + abi.PADDING_BYTES).part(0, nbytes)

    def _with_nulls(self, column: Column) -> Column:
        validity = self._validity if self._nulls else None
        layout = replace(column.layout, nullable=validity is not None)
        return replace(
            column, layout=layout, validity=validity and validity.part(0, bitmap_bytes(self._rows))
        )


class FixedWidthColumn(DecodedColumn):
    """Integers start in the storage that the statistics suggest, and widen if a batch needs it."""

    def __init__(
        self,
        name: str,
        dtype: DataType,
        rows: int,
        target: Target,
        validity: Buffer | None,
        likely: Bounds | None,
    ) -> None:
        super().__init__(name, dtype, rows, target, validity)
        self._bounds: Bounds | None = None
        if isinstance(dtype, Float):
            self._storage = float_machine(dtype.bits)
        else:
            self._storage = narrowest_storage(likely or Bounds(0, 0))
        self._data = self._allocated(self._storage, rows)

    def open(self, record: Record, first: int, count: int) -> None:
        super().open(record, first, count)
        record[abi.OUT], record[abi.OUT_BITS] = self._data.address, STORAGE_BITS[self._storage]

    def fits(self, found: Record, first: int) -> bool:
        least, most = (
            ~int(found[abi.INVERTED_LEAST]) % (2 * _BIAS) - _BIAS,
            int(found[abi.MOST]) % (2 * _BIAS) - _BIAS,
        )
        if self._storage.is_float or least > most:
            return True
        seen = Bounds(least, most)
        if self._dtype == UInt64 and least < 0:
            seen = UINT64.limits
        elif seen == INT64.limits and not isinstance(self._dtype, Integer):
            seen = INT128.limits
        # Older writers' decimals may exceed their precision.
        if not isinstance(self._dtype, Decimal) and not seen.within(self._dtype.limits):
            raise NotForKernelsError(self._name, "values beyond its type")
        self._bounds = seen.union(self._bounds or seen)
        if self._bounds.within(self._storage.limits):
            return True
        earlier = self._column(first)
        self._storage = narrowest_storage(self._bounds)
        self._data = self._allocated(self._storage, self._rows)
        move_into(earlier, None, 0, first, self._column(self._rows), 0)
        return False

    def finish(self, *, encodes: bool) -> Column:
        column = self._with_nulls(self._column(self._rows))
        if self._storage.is_float:
            return column
        bounds = self._bounds or Bounds(0, 0)
        if self._storage in (UINT64, INT128):  # Kernels track extremes only as int64.
            return narrowed(column)
        layout = replace(column.layout, storage=narrowest_storage(bounds), bounds=bounds)
        if layout.storage.nbytes == self._storage.nbytes:
            return replace(column, layout=layout)
        return take(column, layout, None, 0, self._rows)

    def _column(self, rows: int) -> Column:
        return Column(self._target, Layout(self._dtype, self._storage, False), rows, self._data)


class TextColumn(DecodedColumn):
    """A batch gives views of the texts that its pages spell out, and each row's index of one."""

    def __init__(
        self, name: str, dtype: DataType, rows: int, target: Target, validity: Buffer | None
    ) -> None:
        super().__init__(name, dtype, rows, target, validity)
        self._coded: list[tuple[int, Column, Column]] = []
        """Each batch's first row, entries and indices, while the entries are few."""
        self._views: Column | None = None
        self.codes: Column | None = None
        """The code of every batch's entries, end to end, if that is known before `finish`."""

    def few_entries(self) -> list[Column]:
        """Each batch's, or none if they are many."""
        entries = [entries for _, entries, _ in self._coded]
        limit = min(_FEW_ENTRIES, dictionary_limit(self._rows))
        return entries if sum(each.length for each in entries) <= limit else []

    def open(self, record: Record, first: int, count: int) -> None:
        super().open(record, first, count)
        entries, target = int(record[abi.ENTRY_COUNT]), self._target
        layout = Layout(UInt32, narrowest_storage(Bounds(0, entries)), False)
        # A row that is null has index zero, so that entry must exist.
        self._entries = Column(
            target,
            Layout(String, TEXT, False),
            entries or 1,
            target.filled(bytes_for(TEXT, entries or 1)),
        )
        self._indices = Column(
            target, layout, count, indices := self._allocated(layout.storage, count)
        )
        assert self._entries.data
        record[abi.ENTRIES], record[abi.OUT_BITS] = (
            self._entries.data.address,
            STORAGE_BITS[layout.storage],
        )
        record[abi.OUT] = indices.address - first * layout.storage.nbytes

    def close(self, found: Record, first: int, count: int, heaps: tuple[Buffer, ...]) -> None:
        super().close(found, first, count, heaps)
        self._coded.append((first, replace(self._entries, heaps=heaps), self._indices))
        seldom_repeats = self._entries.length > count // _ROWS_AN_ENTRY
        if self._views or (seldom_repeats and not self.few_entries()):
            self._spell_out()
        del self._entries, self._indices

    def finish(self, *, encodes: bool) -> Column:
        if self.codes is not None:
            return self._with_nulls(self._recoded(self.codes))
        if self._views is None and encodes:
            entries = [entries for _, entries, _ in self._coded]
            codes = encoded(concatenate(entries, entries[0].layout), dictionary_limit(self._rows))
            if codes.layout.dictionary is not None:
                return self._with_nulls(self._recoded(codes))
        self._spell_out()
        assert self._views
        column = self._with_nulls(self._views)
        return encoded(column) if encodes else column

    def _spell_out(self) -> None:
        layout = Layout(String, TEXT, False)
        views = self._views or Column(
            self._target, layout, self._rows, self._allocated(TEXT, self._rows)
        )
        for first, entries, indices in self._coded:
            move_into(entries, indices, 0, indices.length, views, first)
            views.heaps += entries.heaps
        self._views, self._coded = views, []

    def _recoded(self, codes: Column) -> Column:
        """`codes` has the code of every batch's entries, end to end."""
        result = Column(
            self._target,
            codes.layout,
            self._rows,
            self._allocated(codes.layout.storage, self._rows),
        )
        start = 0
        for first, entries, indices in self._coded:
            own = take(codes, codes.layout, None, start, entries.length) if start else codes
            move_into(own, indices, 0, indices.length, result, first)
            start += entries.length
        return result


def encode_few_entries(columns: Sequence[DecodedColumn]) -> None:
    """Sets the `codes` of text whose entries are few. The columns share one download."""
    texts = (column for column in columns if isinstance(column, TextColumn))
    chosen = [(column, entries) for column in texts if (entries := column.few_entries())]
    if not chosen:
        return
    every = [each for _, entries in chosen for each in entries]
    found, start = download_text(concatenate(every, every[0].layout)), 0
    for column, entries in chosen:
        count = sum(each.length for each in entries)
        column.codes = encoded_entries(every[0].target, found.slice(start, count))
        start += count
