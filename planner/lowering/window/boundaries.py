"""Where groups start and end among partitioned rows."""

from __future__ import annotations

from functools import cached_property

from planner.functions import aggregate
from planner.ir.expr import Aggregate
from planner.ir.machine import INT32, INT64
from planner.ir.types import Int64
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.pipeline import PipelineBuilder
from planner.physical import values
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand
from planner.physical.program import Allocation
from planner.physical.values import ONE, ROW, Constant, Value, apply, binary, integer, load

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
        groups, size = table.read_all(), aggregate("len")
        assert isinstance(size, Aggregate)
        count = values.convert(table.result(size).value, INT64)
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
