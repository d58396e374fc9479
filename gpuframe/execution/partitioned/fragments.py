"""Running one fragment on one batch after another, with the in-memory engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from gpuframe.columns import Table, host_columns, table_to_arrow
from gpuframe.columns.arrow.transfer import without_columns
from gpuframe.columns.arrow.types import field_of
from gpuframe.columns.arrow.upload import keeps_host_memory, upload_batches
from gpuframe.execution.compiled import CompiledQuery
from gpuframe.execution.partitioned.batch_layout import BatchLayout
from gpuframe.execution.partitioned.read_ahead import ReadAhead
from gpuframe.execution.partitioned.workers import Fragment, Partition
from gpuframe.execution.sources import columns_read, with_sources
from gpuframe.io.chunks import as_type
from gpuframe.io.metadata import result_metadata
from gpuframe.io.splits import FileRange, Wanted, load_reads
from gpuframe.targets.base import Target
from gpuframe.threads import in_parallel
from planner import optimizer
from planner.errors import OutOfMemoryError
from planner.ir.plan import Scan
from planner.lowering import lower
from planner.physical.batch_source import Placeholder, Role
from planner.physical.values import RuntimeSize
from planner.repeated_names import real_name

Chunk: TypeAlias = pa.Table | FileRange
"""Rows in host memory, or rows of a file that have not been read yet."""
Inputs = Mapping[Placeholder, Sequence[Chunk]]
Upcoming = tuple[Placeholder, Sequence[FileRange]]
"""What the fragment's next run is expected to read."""

_SMALL_BATCH_ROWS = 4096
_MAX_FRAGMENTS = 6
"""Several are live at once where one streams its results into the next."""
_BYTES_A_SPARE_SLOT = 2048
"""A sparse direct-addressed table may take about a twentieth of the memory."""


def local_partition(table: pa.Table, bucket_ends: Sequence[int] = ()) -> Partition:
    return Partition([table], table.num_rows, table.nbytes, bucket_ends)


class FragmentRunner:
    """Keeps recent fragments' programs and broadcast tables. It serves one thread at a time."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._recent: dict[Fragment, _Prepared] = {}
        self._has_run_out = False

    def run(
        self, fragment: Fragment, inputs: Inputs, upcoming: Upcoming | None = None
    ) -> Partition | OutOfMemoryError:
        """A table's columns are its placeholder's, by position, in any of their Arrow types."""
        if isinstance(scan := fragment.plan, Scan):
            assert isinstance(scan.source, Placeholder)
            return local_partition(_joined(scan.source, inputs[scan.source], scan.columns))
        upcoming = None if self._has_run_out else upcoming
        table = self._result(fragment, inputs, upcoming)
        if isinstance(table, OutOfMemoryError):
            # Plan afresh for the smaller batches. If other work held memory, retry first.
            was_crowded = len(self._recent) > 1 or upcoming is not None
            self._has_run_out = True
            self.forget()
            return self.run(fragment, inputs) if was_crowded else table
        if not fragment.buckets:
            return local_partition(table)
        last = table.num_columns - 1
        ends = np.searchsorted(table.column(last).to_numpy(), np.arange(fragment.buckets), "right")
        return local_partition(table.remove_column(last), ends.tolist())

    def forget(self) -> None:
        """Free what is kept on the target."""
        self._recent.clear()

    def _result(
        self, fragment: Fragment, inputs: Inputs, upcoming: Upcoming | None
    ) -> pa.Table | OutOfMemoryError:
        recent = self._recent
        prepared = recent.pop(fragment, None)
        while len(recent) >= _MAX_FRAGMENTS or (
            sum(each.kept_bytes for each in recent.values()) > self._target.memory.room() // 4
        ):
            del recent[next(iter(recent))]
        recent[fragment] = prepared = prepared or _Prepared(fragment, self._target)
        before = self._target.memory.in_use - prepared.ahead.nbytes
        try:
            table = prepared.run(inputs, upcoming)
        except OutOfMemoryError as error:
            return OutOfMemoryError(str(error))  # With no traceback, which would hold buffers.
        prepared.kept_bytes += self._target.memory.in_use - prepared.ahead.nbytes - before
        return table


class _Prepared:
    def __init__(self, fragment: Fragment, target: Target) -> None:
        self.fragment, self._target = fragment, target
        self.kept_bytes = 0
        self.ahead = ReadAhead(target)
        self._pruned = optimizer.prune_columns(fragment.plan)
        read = columns_read(self._pruned).items()
        self._names = {each: names for each, names in read if isinstance(each, Placeholder)}
        self._broadcast: dict[Placeholder, Table] = {}
        self._layouts: dict[Placeholder, BatchLayout] = {}
        self._plan = self._pruned
        self._compiled = CompiledQuery(target)
        spare = min(target.memory.room() // _BYTES_A_SPARE_SLOT, target.profile.cheap_dense_slots)
        self._profile = replace(target.profile, cheap_dense_slots=spare)

    def run(self, inputs: Inputs, upcoming: Upcoming | None) -> pa.Table:
        rows = {each: sum(map(len, inputs[each])) for each in self._names}
        if not all(each.is_typical(rows[given]) for given, each in self._layouts.items()):
            self._layouts = {}
            self._compiled.invalidate()
        is_new = not self._layouts
        tables = {given: self._table(given, inputs[given]) for given in self._names}
        by_serial, counts = {}, {}
        for given, layout in self._layouts.items():
            layout.batch = by_serial[layout.serial] = tables[given]
            if isinstance(layout.count, RuntimeSize):
                counts[layout.count] = tables[given].rows
        try:
            if is_new:
                plan = with_sources(self._pruned, self._layouts)
                self._plan = optimizer.optimize(plan) if self.fragment.optimize else plan
            # A query that one batch satisfies, such as `head`, should not wait for a second.
            with self._reading_ahead(None if is_new else upcoming, tables):
                lowered = partial(lower, self._plan, self._profile)
                result = self._compiled.run(lowered, by_serial, counts)
                self._release(tables, by_serial)  # Export needs room of its own.
                return table_to_arrow(result)
        finally:
            self._release(tables, by_serial)

    def _release(self, tables: dict[Placeholder, Table], by_serial: dict[int, Table]) -> None:
        tables.clear()
        by_serial.clear()
        for layout in self._layouts.values():
            layout.batch = None

    def _reading_ahead(
        self, upcoming: Upcoming | None, tables: Mapping[Placeholder, Table]
    ) -> AbstractContextManager[None]:
        if upcoming is not None:
            given, ranges = upcoming
            if given in tables and self.ahead.has_room_beside(tables[given]):
                return self.ahead.loading(ranges, partial(self._loaded, given, ranges))
        return nullcontext()

    def _table(self, given: Placeholder, chunks: Sequence[Chunk]) -> Table:
        layout = self._layouts.get(given)
        is_unread = given.role is Role.BATCH and any(isinstance(c, FileRange) for c in chunks)
        ready = self.ahead.take(chunks) if is_unread else self._broadcast.get(given)
        table = ready or self._loaded(given, chunks)
        if layout is None:
            self._layouts[given] = BatchLayout(given, table)
        elif given.role is not Role.BROADCAST and layout.conform(table.columns):
            self._compiled.invalidate()
        if given.role is Role.BROADCAST:
            self._broadcast[given] = table
        return table

    def _loaded(self, given: Placeholder, chunks: Sequence[Chunk]) -> Table:
        names, layout, target = self._names[given], self._layouts.get(given), self._target
        plain_texts = layout.plain_texts if layout else frozenset()
        reads = [c.by_kernels for c in chunks if isinstance(c, FileRange) and c.by_kernels]
        is_by_kernels = 0 < len(reads) == len(chunks)
        schema, batches = _selected(given, [] if is_by_kernels else chunks, names)
        named = pa.schema(map(pa.Field.with_name, schema, names), schema.metadata)
        try:
            if is_by_kernels:
                return load_reads(reads, Wanted(named, given.label, None, plain_texts), target)
            return upload_batches(named, batches, target, given.label, plain_texts)
        except OutOfMemoryError as error:
            rows = sum(map(len, chunks))
            raise OutOfMemoryError(
                f"{rows:,} rows do not fit on {target.name}, in: upload {given.label}. {error}"
            ) from None


def _selected(
    given: Placeholder, chunks: Sequence[Chunk], names: Sequence[str]
) -> tuple[pa.Schema, list[pa.Table]]:
    """The Arrow schema to export the columns with, and their rows on the host."""
    decoded = in_parallel(lambda each: each.read(), [c for c in chunks if isinstance(c, FileRange)])
    with closing(decoded):
        batches = [next(decoded) if isinstance(each, FileRange) else each for each in chunks]
    whole = given.declared
    if whole is None:
        computed = pa.schema(field_of(name, dtype) for name, dtype in given.schema.items())
        whole = batches[0].schema if batches else computed
    places = list(map(list(given.schema).index, names))
    schema = pa.schema([whole.field(place) for place in places], whole.metadata)
    return schema, [batch.select(places) for batch in _coalesced(batches) if batch.num_rows]


def _coalesced(batches: Sequence[pa.Table]) -> Sequence[pa.Table]:
    """A shuffle gives many small slices, which cost less to concatenate than to upload singly."""
    if len(batches) < 2 or sum(map(len, batches)) > _SMALL_BATCH_ROWS * len(batches):
        return batches
    schema = batches[0].schema
    if not schema.names or any(map(keeps_host_memory, schema.types)):
        return batches
    if not all(batch.schema.equals(schema) for batch in batches):
        return batches
    return [pa.concat_tables(batches).combine_chunks()]


def _joined(given: Placeholder, chunks: Sequence[Chunk], names: Sequence[str]) -> pa.Table:
    """Rows that nothing is computed on stay on the host."""
    schema, batches = _selected(given, chunks, names)
    if not names:
        return without_columns(sum(batch.num_rows for batch in batches))
    columns = [
        _as_one([batch[place] for batch in batches], field.type)
        for place, field in enumerate(schema)
    ]
    fields = [
        pa.field(real_name(name), values.type, own.nullable or values.null_count > 0, own.metadata)
        for name, own, values in zip(names, schema, columns, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, result_metadata(schema.metadata)))


def _as_one(chunks: Sequence[pa.ChunkedArray], arrow_type: pa.DataType) -> pa.ChunkedArray:
    if any(chunk.type != arrow_type for chunk in chunks):
        if pa.types.is_dictionary(arrow_type) and not arrow_type.ordered:
            arrow_type = arrow_type.value_type
        chunks = [as_type(each, arrow_type) for each in chunks]
    if not chunks:
        return pa.chunked_array([], arrow_type)
    return host_columns.concatenate(chunks)
