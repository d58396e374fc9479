"""The state of one run of a program."""

from __future__ import annotations

from dataclasses import dataclass, field

from gpuframe.columns import Column
from gpuframe.targets.base import Buffer, Target
from planner.lowering.program import Size
from planner.values import Count, Slot


@dataclass
class Run:
    target: Target
    columns: dict[Slot, Column]
    counts: dict[Count, int]
    warnings: list[str] = field(default_factory=list)
    heaps: list[Buffer] = field(default_factory=list)
    """Bytes of text that stages brought in, which results may point into."""

    def size(self, size: Size) -> int:
        return size if isinstance(size, int) else self.counts[size]


def data_of(column: Column) -> Buffer:
    assert column.data is not None, "host columns never reach a kernel"
    return column.data
