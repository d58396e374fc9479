"""The state of one run of a program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from gpuframe.columns import Column
from gpuframe.columns.column import bitmap_bytes
from gpuframe.targets.base import Buffer, Target
from planner.errors import OutOfMemoryError
from planner.physical.program import Allocation, Size
from planner.physical.values import BufferRef, RuntimeSize


class WrongGuessError(Exception):
    """The query must be lowered again: see `Program.wrong_guesses`."""

    def __init__(self, name: str) -> None:
        self.name = name


@dataclass
class Run:
    target: Target
    columns: dict[BufferRef, Column]
    counts: dict[RuntimeSize, int]
    warnings: list[str] = field(default_factory=list)
    heaps: list[Buffer] = field(default_factory=list)
    """Bytes of text that stages brought in, which results may point into."""
    heap: int = 0
    """The address of the heap that the current pipeline writes new text to."""
    heap_capacity: int = 0

    def size(self, size: Size) -> int:
        return size if isinstance(size, int) else self.counts[size]

    def allocate(self, allocation: Allocation, description: Sequence[str]) -> Column:
        """`description` names the stage if memory runs out."""
        target, layout, rows = self.target, allocation.slot.layout, self.size(allocation.rows)
        try:
            data = target.allocate(self.bytes_for(allocation))
            validity = target.filled(bitmap_bytes(rows), 0xFF) if layout.nullable else None
        except OutOfMemoryError as error:
            raise self.no_room(rows, description, error) from None
        if allocation.zeroed:
            target.fill(data, 0)
        return Column(target, layout, rows, data, validity)

    def bytes_for(self, allocation: Allocation) -> int:
        bits = allocation.bits_a_row or 8 * allocation.slot.layout.storage.nbytes
        return bitmap_bytes(self.size(allocation.rows) * bits)

    def no_room(self, rows: int, description: Sequence[str], cause: Exception) -> OutOfMemoryError:
        steps = " -> ".join(description)
        return OutOfMemoryError(
            f"{rows:,} rows do not fit on {self.target.name}, in: {steps}. {cause} "
            "Filter earlier, select fewer columns, or check a join's keys for duplicates."
        )


def data_of(column: Column) -> Buffer:
    assert column.data is not None, "host columns never reach a kernel"
    return column.data
