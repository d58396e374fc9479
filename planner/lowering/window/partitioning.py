"""Partitioning rows by a window: the move there and back, and where each group starts and ends."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from planner.functions import aggregate
from planner.ir.machine import INT32, INT64, UINT32
from planner.ir.types import Int64
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.keys import KeyEncoding, integer_key
from planner.lowering.pipeline import PipelineBuilder
from planner.lowering.sorting import order_of
from planner.physical import values
from planner.physical.abi import SCATTER_COUNTER_WORDS
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand, read
from planner.physical.program import Allocation, Launch, RadixPartition, Size
from planner.physical.values import (
    ONE,
    ROW,
    BufferRef,
    Constant,
    Value,
    apply,
    binary,
    integer,
    load,
    validity,
)

_Name = TypeVar("_Name")

# Places are int32, and a hash table's slots, which are twice the rows, must fit a uint32.
_MAX_RADIX_ROWS = 1 << 30
_TILE_STEP, _MAX_TILE_ROWS = 512, 8192
_boundaries = kernels.window.boundaries
_operators = kernels.scan.operators
_WORD_BITS = Constant(INT32, 5)


class Boundaries:
    """A bit for each place, and one more, that is set where a group starts or the last one ends.

    Groups are in slot order, so a prefix sum of their counts gives the bits and no row is read.
    """

    def __init__(self, builder: ProgramBuilder, table: GroupTable) -> None:
        """Closes `table`."""
        self._builder, self._rows = builder, table.rows
        groups = table.read_all()
        count = values.convert(table.result(aggregate("len")).value, INT64)
        table.close()
        end = groups.prefix_sum(count)
        bitmap = working_buffer(INT32)
        self._bits = values.address(bitmap)
        self._words = builder.derive(lambda rows: rows // 32 + 1, self._rows.rows)
        groups.call(_boundaries.mark_group, self._bits, end, count)
        room = Allocation(bitmap, self._words, zeroed=True)
        builder.add(groups.build("mark where each group starts", [room]))

    def is_before(self, place: Value) -> Value:
        """Whether a boundary lies just before the place."""
        return values.load_bit(self._bits, place)

    @cached_property
    def first(self) -> Value:
        """The last boundary at or before the row."""
        latest = self._nearest(_boundaries.last_set_bit, _operators.larger, 0, ROW)
        word = binary(">>", ROW, _WORD_BITS)
        has_earlier = values.compare(">", word, values.zero(INT64))
        earlier = load(latest, binary("-", word, ONE), has_earlier)
        return apply(_boundaries.group_first, INT64, load(self._bits, word), ROW, earlier)

    @cached_property
    def end(self) -> Value:
        """The first boundary after the row."""
        last_word = binary("-", integer(self._words), ONE)
        soonest = self._nearest(
            _boundaries.first_set_bit, _operators.smaller, 1 << 62, binary("-", last_word, ROW)
        )
        word = binary(">>", ROW, _WORD_BITS)
        has_later = values.compare("<", word, last_word)
        later = load(soonest, binary("+", word, ONE), has_later)
        return apply(_boundaries.group_end, INT64, load(self._bits, word), ROW, later)

    def _nearest(
        self, within: DeviceFunction, operator: DeviceFunction, nothing: int, word: Value
    ) -> Value:
        """For each word, the nearest boundary in it or in the words visited before it."""
        words = PipelineBuilder(self._words, self._rows.max_rows, {}, ["group boundaries"])
        identity, table = Constant(INT64, nothing), working_buffer(INT64)
        term = apply(within, INT64, load(self._bits, word), word, identity)
        (nearest,) = words.running(operator, (term,), (identity,), commutes=True)
        self._builder.write(words, {table: Operand(Int64, nearest)}, at=word)
        return values.address(table)


class WindowOrder:
    """The rows of an unfiltered pipeline, by group and then by `order`, stably.

    With no order, rows are radix partitioned by slot. Columns then follow one pass at a time, since
    a pass has a small enough fan-out for the cache to combine its writes: two such scatters cost
    less than one random one. An order within groups takes a sort, and a random gather.
    """

    def __init__(
        self,
        builder: ProgramBuilder,
        rows: PipelineBuilder,
        table: GroupTable | None,
        order: Sequence[KeyEncoding],
    ) -> None:
        self._builder, self._rows = builder, rows
        self.boundaries = Boundaries(builder, table) if table else None
        self._passes: list[BufferRef] = []
        """For each pass, the place that it gives to each row."""
        self._sources: BufferRef | None = None
        """Or, for each place, the row that a sort puts there."""
        if table:
            slot, most = table.group_number(), table.index.max_slots(rows.max_rows)
            if not order and max(rows.max_rows, most * table.index.is_dense) <= _MAX_RADIX_ROWS:
                self._radix_partition(slot, table.index.slots, table.likely_slots)
                return
            order = [KeyEncoding(integer_key(slot, most)), *order]
        self._sources = order_of(builder, rows.fork(), order)

    def arrange(self, operands: Mapping[_Name, Operand]) -> dict[_Name, Operand]:
        """Operands of the rows, as operands of the places."""
        pipeline = self._rows.fork()
        if self._sources:
            moved = self._from(self._sources, self._materialize(pipeline, operands))
            return self._written(self.places(), moved)
        for places in self._passes:
            operands = self._scattered(pipeline, operands, places)
            pipeline = self.places()
        return dict(operands)

    def restore(
        self, places: PipelineBuilder, operands: Mapping[_Name, Operand]
    ) -> dict[_Name, Operand]:
        """End a pipeline over the places, and give its operands as operands of the rows."""
        if self._sources:
            return self._written(places, operands, load(self._sources, ROW))
        for pass_ in reversed(self._passes):
            operands = self._from(pass_, self._materialize(places, operands))
            places = self.places()
        return dict(operands)

    def places(self) -> PipelineBuilder:
        return PipelineBuilder(self._rows.rows, self._rows.max_rows, {}, ["partitioned rows"])

    def _radix_partition(self, slot: Value, slots: Size, likely_slots: int) -> None:
        builder, keys = self._builder, working_buffer(UINT32)
        passes = max(-(-(likely_slots - 1).bit_length() // RadixPartition.MAX_BITS), 1)
        numbering = self._rows.fork()
        numbering.description.append("number the groups")
        builder.write(numbering, {keys: Operand(Int64, slot)})
        left = builder.derive(lambda count: (count - 1).bit_length(), slots)
        width = builder.derive(lambda bits: min(-(-bits // passes), RadixPartition.MAX_BITS), left)
        shift: Size = 0
        for _ in range(passes - 1):
            self._pass(keys, shift, width)
            if _prefers_staging(builder):
                keys = self._staged(keys, self._passes[-1])
            else:
                key, keys = Operand(Int64, load(keys, ROW)), working_buffer(UINT32)
                builder.write(self.places(), {keys: key}, at=load(self._passes[-1], ROW))
            shift = builder.derive(lambda done, more: done + more, shift, width)
        self._pass(keys, shift, builder.derive(lambda bits, done: max(bits - done, 0), left, shift))

    def _pass(self, keys: BufferRef, shift: Size, bits: Size) -> None:
        self._passes.append(working_buffer(INT32))
        self._builder.add(RadixPartition(self._passes[-1], keys, shift, bits))

    def _scattered(
        self, pipeline: PipelineBuilder, operands: Mapping[_Name, Operand], places: BufferRef
    ) -> dict[_Name, Operand]:
        # A value of 16 bytes fills half a sector by itself.
        is_narrow = all(0 < x.layout().storage.nbytes <= 8 for x in operands.values())
        if not (is_narrow and _prefers_staging(self._builder)):
            return self._written(pipeline, operands, load(places, ROW))
        materialized = self._materialize(pipeline, operands)
        return {name: read(self._staged(column, places)) for name, column in materialized.items()}

    def _staged(self, column: BufferRef, places: BufferRef) -> BufferRef:
        builder, rows = self._builder, self._rows.rows
        moved, words = builder.new_buffer(column.layout, column), builder.profile.block_words
        tile_rows = min(
            (words - SCATTER_COUNTER_WORDS) * 2 // 3 // _TILE_STEP * _TILE_STEP, _MAX_TILE_ROWS
        )
        source = column, 8 * column.layout.storage.nbytes, validity(column)
        args = rows, tile_rows, places, *source, moved, validity(moved)
        allocations, words = (Allocation(moved, rows),), tile_rows * 3 // 2 + SCATTER_COUNTER_WORDS
        builder.add(
            Launch(kernels.sort.coalesced_scatter.scatter_rows, rows, args, allocations, words)
        )
        return moved

    def _materialize(
        self, pipeline: PipelineBuilder, operands: Mapping[_Name, Operand]
    ) -> dict[_Name, BufferRef]:
        buffers = self._builder.columns_of(pipeline, *operands.values())
        return dict(zip(operands, buffers, strict=True))

    @staticmethod
    def _from(rows: BufferRef, columns: Mapping[_Name, BufferRef]) -> dict[_Name, Operand]:
        """With no origin, a pipeline does the reading and not the generic gather. Its blocks work
        on neighbouring tiles, and so share the lines that they fetch."""
        return {name: replace(read(x, load(rows, ROW)), origin=None) for name, x in columns.items()}

    def _written(
        self, pipeline: PipelineBuilder, operands: Mapping[_Name, Operand], at: Value | None = None
    ) -> dict[_Name, Operand]:
        builder = self._builder
        outputs = {builder.new_buffer(x.layout(), x.template): x for x in operands.values()}
        pipeline.description.append("move")
        builder.write(pipeline, outputs, at=at)
        return dict(zip(operands, map(read, outputs), strict=True))


def _prefers_staging(builder: ProgramBuilder) -> bool:
    """A CPU's cache already combines the writes to one line."""
    return builder.profile.is_simt
