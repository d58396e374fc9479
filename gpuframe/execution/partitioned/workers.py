"""The driver's interface to what stores partitions and runs tasks: this process, or a cluster."""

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
_PARTITIONS_IN_BUDGET = 8
_BROADCASTS_IN_BUDGET = 6
_MAX_PARTITION_BYTES = 512 << 20
"""A larger partition runs no faster, and the host holds a few of them."""

_Chunk = TypeVar("_Chunk")


@dataclass(frozen=True, eq=False)
class Partition:
    """Consecutive rows that the workers hold, or can read, for as long as this lives."""

    handle: Any
    """Only the workers look at it."""
    rows: int
    nbytes: int
    """About what the rows take as Arrow."""
    bucket_ends: Sequence[int] = ()
    """The end offset of each bucket, if its fragment had buckets."""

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
    """Each placeholder's rows are those of its partitions, end to end. There may be none."""


class Workers(ABC):
    """Calls nest: any method may be called while iterators from earlier calls are still open,
    and from within the iterable that `run` is given."""

    partition_bytes: int
    """The `weight` that one task's rows should have. A task needs up to eight times as much."""
    broadcast_bytes: int
    """The most `weight` that is broadcast to every task of a fragment."""
    gathers: bool
    """Whether an operation that cannot be split is tried on all of its rows, or refused."""

    def __init__(self, budget: int) -> None:
        """`budget` is the memory that one task may use."""
        self.partition_bytes = max(min(budget // _PARTITIONS_IN_BUDGET, _MAX_PARTITION_BYTES), 1)
        self.broadcast_bytes = budget // _BROADCASTS_IN_BUDGET

    @property
    def scan_bytes(self) -> int:
        """The `weight` of a partition that is read from files. Arrow's types are wide, and a
        query's first steps mostly drop rows, so it needs less room than others of its weight."""
        return 2 * self.partition_bytes

    @property
    def max_scan_bytes(self) -> int:
        """What weighs more is cut before it is tried, as a query on as much would be streamed."""
        return 2 * self.scan_bytes

    @abstractmethod
    def scan(
        self, source: FileSource, names: Sequence[str], wanted: ScanHint
    ) -> Generator[list[Partition], None, None]:
        """At least the wanted rows of these columns, in order, as the partitions of each job.

        Each range of a file is a partition, since only the host can decode a part of one.
        """

    @abstractmethod
    def run(self, tasks: Iterable[Task]) -> Generator[Partition | OutOfMemoryError, None, None]:
        """Each task's result, in order, as a `FragmentRunner` gives it.

        A lack of memory is yielded, and the driver then divides the task. Other errors are raised.
        Tasks should be taken only a bounded number ahead: the driver may close this early.
        """

    def cut(self, partition: Partition, start: int, stop: int) -> Partition:
        """The rows from `start` up to `stop`."""
        nbytes = partition.nbytes * (stop - start) // max(partition.rows, 1)
        return Partition(self._between(partition.handle, start, stop), stop - start, nbytes)

    @abstractmethod
    def put(self, table: pa.Table) -> Partition: ...

    @abstractmethod
    def fetch(self, partition: Partition) -> pa.Table: ...

    @abstractmethod
    def _between(self, handle: Any, start: int, stop: int) -> Any:
        """The handle of some of a partition's rows."""


def overlaps(
    chunks: Sequence[_Chunk], rows_of: Callable[[_Chunk], int], start: int, stop: int
) -> list[tuple[_Chunk, int, int]]:
    """The chunks that overlap a range of their concatenated rows, each with its own range.

    There is at least one, which has the Arrow types even if it has no rows.
    """
    found = []
    for chunk in chunks:
        rows = rows_of(chunk)
        first, end = max(start, 0), min(stop, rows)
        if first < end:
            found.append((chunk, first, end))
        start, stop = start - rows, stop - rows
    return found or [(chunks[0], 0, 0)]
