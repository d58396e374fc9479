"""What the driver asks of whatever holds rows and runs plans: this process, or a cluster."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from gpuframe.io import FileSource
from planner.errors import OutOfMemoryError
from planner.ir.plan import Plan
from planner.optimizer.scan_pruning import ScanHint
from planner.physical.batch_source import Placeholder

ROW_OVERHEAD = 16
"""The bytes that operators add to a row, however narrow it is: its number, its slot, its key."""
_PARTS_IN_BUDGET = 8
_BROADCASTS_IN_BUDGET = 6
_MAX_PART_BYTES = 512 << 20
"""A larger part runs no faster, and the host holds a few of them."""

_Piece = TypeVar("_Piece")


@dataclass(frozen=True, eq=False)
class Partition:
    """Consecutive rows that the workers hold, or can read, for as long as this lives."""

    handle: Any
    """Only the workers look at it."""
    rows: int
    nbytes: int
    """About what the rows take as Arrow."""
    bucket_ends: Sequence[int] = ()
    """If its fragment had buckets: for each, how many rows are in it and in those before it."""

    @property
    def weight(self) -> int:
        return self.nbytes + ROW_OVERHEAD * self.rows


class Fragment(NamedTuple):
    """An ordinary plan whose sources are all placeholders."""

    plan: Plan
    buckets: int = 0
    """If not zero, the last column is a number below this, and the rows are sorted by it."""
    optimize: bool = True


class Task(NamedTuple):
    fragment: Fragment
    inputs: Mapping[Placeholder, Sequence[Partition]]
    """Each placeholder's rows are those of its parts, end to end. There may be no parts."""


class Workers(ABC):
    """Calls nest: any method may be called while iterators from earlier calls are still open,
    and from within the iterable that `run` is given."""

    part_bytes: int
    """The `weight` that one task's rows should have. A task needs up to eight times as much."""
    broadcast_bytes: int
    """The most `weight` that is given whole to every task of a fragment."""
    gathers: bool
    """Whether an operation that cannot be split is tried on all of its rows, or refused."""

    def __init__(self, budget: int) -> None:
        """`budget` is the memory that one task may use."""
        self.part_bytes = max(min(budget // _PARTS_IN_BUDGET, _MAX_PART_BYTES), 1)
        self.broadcast_bytes = budget // _BROADCASTS_IN_BUDGET

    @property
    def scan_bytes(self) -> int:
        """The `weight` of a part that is read from files. Arrow's types are wide, and the first
        steps of a query mostly drop rows, so these need less room than others of their weight."""
        return 2 * self.part_bytes

    @abstractmethod
    def scan(
        self, source: FileSource, names: Sequence[str], wanted: ScanHint
    ) -> Generator[Partition, None, None]:
        """At least the wanted rows of these columns, in order, in any number of parts."""

    @abstractmethod
    def run(self, tasks: Iterable[Task]) -> Generator[Partition | OutOfMemoryError, None, None]:
        """Each task's result, in order, as a `FragmentRunner` gives it.

        A lack of memory is yielded, and the driver then divides the task. Other errors are raised.
        Tasks should be taken only a bounded number ahead: the driver may close this early.
        """

    def cut(self, part: Partition, ranges: Sequence[tuple[int, int]]) -> list[Partition]:
        """The rows from each start up to each stop. A shuffle is one cut of each part."""
        return [
            Partition(
                self._between(part.handle, start, stop),
                stop - start,
                part.nbytes * (stop - start) // max(part.rows, 1),
            )
            for start, stop in ranges
        ]

    @abstractmethod
    def hold(self, table: pa.Table) -> Partition: ...

    @abstractmethod
    def fetch(self, part: Partition) -> pa.Table: ...

    @abstractmethod
    def _between(self, handle: Any, start: int, stop: int) -> Any:
        """The handle of some of a part's rows."""


def overlaps(
    pieces: Sequence[_Piece], rows_of: Callable[[_Piece], int], start: int, stop: int
) -> list[tuple[_Piece, int, int]]:
    """The pieces that a range of their joined rows meets, each with its own range.

    There is at least one, which has the Arrow types even if it has no rows.
    """
    found = []
    for piece in pieces:
        rows = rows_of(piece)
        first, end = max(start, 0), min(stop, rows)
        if first < end:
            found.append((piece, first, end))
        start, stop = start - rows, stop - rows
    return found or [(pieces[0], 0, 0)]
