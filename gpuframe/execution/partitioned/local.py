"""This process as the only worker: partitions wait in host memory, and tasks run in turn."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import partial
from weakref import WeakSet

import pyarrow as pa

from gpuframe.execution.partitioned.fragments import FragmentRunner, local_partition
from gpuframe.execution.partitioned.workers import ROW_OVERHEAD, Partition, Task, Workers, overlaps
from gpuframe.io import FileSource
from gpuframe.targets.base import Target
from planner.errors import OutOfMemoryError
from planner.optimizer.scan_pruning import ScanHint


class LocalWorkers(Workers):
    """A partition's handle is a list of Arrow tables."""

    gathers = True

    def __init__(self, target: Target) -> None:
        super().__init__(target.budget())
        self._runner = FragmentRunner(target)
        self._scans: WeakSet[Generator[Partition, None, None]] = WeakSet()

    def scan(
        self, source: FileSource, names: Sequence[str], wanted: ScanHint
    ) -> Generator[Partition, None, None]:
        self._scans.add(partitions := self._read_ahead(source.batches(names, wanted)))
        return partitions

    def run(self, tasks: Iterable[Task]) -> Generator[Partition | OutOfMemoryError, None, None]:
        for fragment, inputs in tasks:
            tables = {
                given: [table for partition in partitions for table in partition.handle]
                for given, partitions in inputs.items()
            }
            yield self._runner.run(fragment, tables)

    def put(self, table: pa.Table) -> Partition:
        return local_partition(table)

    def fetch(self, partition: Partition) -> pa.Table:
        (table,) = partition.handle
        return table

    def close(self) -> None:
        """A traceback may keep a scan alive, and must not keep its threads and rows with it."""
        for partitions in list(self._scans):
            partitions.close()
        self._runner.forget()

    def _between(self, handle: Sequence[pa.Table], start: int, stop: int) -> list[pa.Table]:
        # pyarrow does not clip the slice of a table that has no columns.
        found = overlaps(handle, len, start, stop)
        return [table.slice(first, end - first) for table, first, end in found]

    def _read_ahead(
        self, batches: Generator[pa.Table, None, None]
    ) -> Generator[Partition, None, None]:
        # Prefetch: a thread assembles the next partition while the caller computes this one.
        with closing(batches), ThreadPoolExecutor(1, "gpuframe-reader") as reader:
            partitions = self._gathered(batches)
            read_next = partial(copy_context().run, lambda: next(partitions, None))
            coming = reader.submit(read_next)
            while partition := coming.result():
                coming = reader.submit(read_next)
                yield partition

    def _gathered(self, batches: Iterable[pa.Table]) -> Iterator[Partition]:
        """Partitions of `scan_bytes`, whatever the sizes of a file's own batches."""
        waiting: list[pa.Table] = []
        rows, nbytes = 0, 0.0
        for batch in filter(len, batches):
            width, start = batch.nbytes / batch.num_rows, 0
            while start < batch.num_rows:
                room = self.scan_bytes - nbytes - ROW_OVERHEAD * rows
                taken = min(max(int(room / (width + ROW_OVERHEAD)), 1), batch.num_rows - start)
                waiting.append(batch.slice(start, taken))
                start, rows, nbytes = start + taken, rows + taken, nbytes + width * taken
                if start < batch.num_rows:
                    yield Partition(waiting, rows, int(nbytes))
                    waiting, rows, nbytes = [], 0, 0.0
        if waiting:
            yield Partition(waiting, rows, int(nbytes))
