"""The state of one run of a program."""

from __future__ import annotations

from collections.abc import Container, Sequence

from gpuframe.columns import Column
from gpuframe.columns.column import bitmap_bytes
from gpuframe.targets.base import Buffer, Target
from planner.errors import OutOfMemoryError
from planner.physical.program import Allocation, Size
from planner.physical.values import BufferRef, RuntimeSize

_MAX_SCRATCH_BYTES = 1 << 15
_ARENA_ALIGNMENT = 128
"""A GPU's cache line, so that atomics on two buffers do not contend."""


class WrongGuessError(Exception):
    """A speculation failed, so the query must be lowered again: see `Program.wrong_guesses`."""

    def __init__(self, name: str) -> None:
        self.name = name


class Run:
    def __init__(
        self,
        target: Target,
        columns: dict[BufferRef, Column],
        counts: dict[RuntimeSize, int],
        results: Container[BufferRef],
        arena_bytes: int,
    ) -> None:
        """`results` outlive the run. Other small buffers come from an arena of `arena_bytes`."""
        self.target, self.columns, self.counts, self._results = target, columns, counts, results
        self.warnings: list[str] = []
        self.heaps: list[Buffer] = []
        """The string heaps that stages made, which results may point into."""
        self.heap = self.heap_capacity = 0
        """The address and size of the heap that the current pipeline writes new text to."""
        self.arena = target.filled(arena_bytes) if arena_bytes else None
        self.arena_demand = 0
        """What the arena was asked for, whether or not it had room."""

    def size(self, size: Size) -> int:
        return size if isinstance(size, int) else self.counts[size]

    def scratch(self, nbytes: int, zeroed: bool) -> Buffer:
        """Bump allocation from a zeroed arena, which spares a small buffer its own memset too."""
        if nbytes <= _MAX_SCRATCH_BYTES:
            start, arena = self.arena_demand, self.arena
            self.arena_demand += nbytes + _ARENA_ALIGNMENT - nbytes % _ARENA_ALIGNMENT
            if arena and self.arena_demand <= arena.nbytes:
                return Buffer(arena.address + start, nbytes, arena.owner)
        return self._own_buffer(nbytes, zeroed)

    def _own_buffer(self, nbytes: int, zeroed: bool) -> Buffer:
        return self.target.filled(nbytes) if zeroed else self.target.allocate(nbytes)

    def allocate(self, allocation: Allocation, description: Sequence[str]) -> Column:
        """`description` names the stage if memory runs out."""
        buffer, rows, validity = allocation.buffer, self.size(allocation.rows), None
        get = self._own_buffer if buffer in self._results else self.scratch
        try:
            data = get(bitmap_bytes(rows * row_bits(allocation)), allocation.zeroed)
            if buffer.layout.nullable:
                self.target.fill(validity := get(bitmap_bytes(rows), False), 0xFF)
        except OutOfMemoryError as error:
            raise self.no_room(rows, description, error) from None
        return Column(self.target, buffer.layout, rows, data, validity)

    def no_room(self, rows: int, description: Sequence[str], cause: Exception) -> OutOfMemoryError:
        steps = " -> ".join(description)
        return OutOfMemoryError(
            f"{rows:,} rows do not fit on {self.target.name}, in: {steps}. {cause} "
            "Filter earlier, select fewer columns, or check a join's keys for duplicates."
        )


def row_bits(allocation: Allocation) -> int:
    return allocation.bits_per_row or 8 * allocation.buffer.layout.storage.nbytes


def data_of(column: Column) -> Buffer:
    assert column.data is not None, "host columns never reach a kernel"
    return column.data
