"""Per-group constants, such as scales and pivots, computed after the first pass for later ones."""

from __future__ import annotations

from planner.ir.machine import FLOAT64, INT64
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.builder import working_buffer
from planner.lowering.pipeline import MAX_ROWS, PipelineBuilder
from planner.physical.program import Allocation
from planner.physical.values import (
    ROW,
    Constant,
    RuntimeSize,
    Value,
    binary,
    integer,
    load,
)


class GroupConstants:
    """Float64 numbers for each slot of `table`, side by side. `slot` is each row's own."""

    def __init__(self, table: GroupTable, slot: Value) -> None:
        self._table, self._slot = table, slot
        self._numbers, self._width = working_buffer(FLOAT64), RuntimeSize()
        self._stride = integer(self._width)
        self._columns: dict[Value, int] = {}

    @property
    def width(self) -> int:
        return len(self._columns)

    def at_row(self, number: Value) -> Value:
        """`number` is a value of a pipeline over the slots."""
        if not self._table.keys:
            return number  # No row changes it, so a kernel computes it ahead of its tiles.
        column = self._columns.setdefault(number, len(self._columns))
        return load(self._numbers, self._index(self._slot, column))

    def write(self) -> None:
        if not self._columns:
            return
        builder, slots, width = self._table.builder, self._table.index.slots, self.width
        builder.program.constants[self._width] = width
        groups = PipelineBuilder(slots, MAX_ROWS, {}, ["groups"])
        for number, column in self._columns.items():
            groups.store(self._numbers, self._index(ROW, column), number)
        room = Allocation(self._numbers, slots, 64 * width)
        builder.add(groups.build("compute scales and pivots", [room]))

    def _index(self, slot: Value, column: int) -> Value:
        return binary("+", binary("*", slot, self._stride), Constant(INT64, column))
