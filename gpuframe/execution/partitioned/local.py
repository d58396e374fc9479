"""This process as the only worker: partitions wait in files or on the host, and run in turn."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import lru_cache, partial
from itertools import groupby
from weakref import WeakKeyDictionary, WeakSet

import pyarrow as pa

from gpuframe.execution.partitioned.fragments import Chunk, FragmentRunner, local_partition
from gpuframe.execution.partitioned.workers import ROW_OVERHEAD, Partition, Task, Workers, overlaps
from gpuframe.io import FileRange, FileSource
from gpuframe.targets.base import Target
from gpuframe.threads import in_parallel
from planner.errors import FileError, OutOfMemoryError
from planner.optimizer.scan_pruning import ScanHint

_RANGES_IN_BATCH = 8
"""If row groups are small enough, so that a batch can be divided between ranges."""


class LocalWorkers(Workers):
    """A partition's handle is a list of Arrow tables, or of one range that kernels decode."""

    gathers = True

    def __init__(self, target: Target) -> None:
        super().__init__(target.budget())
        self._runner = FragmentRunner(target)
        self._scans: WeakSet[Generator[list[Partition], None, None]] = WeakSet()
        self._following: WeakKeyDictionary[Partition, list[FileRange]] = WeakKeyDictionary()
        """The ranges of a scan's next batch, by the last partition of this one."""
        # Both halves of a range are cut from one reading of it.
        self._decoded = lru_cache(maxsize=1)(lambda read: read())

    def scan(
        self, source: FileSource, names: Sequence[str], wanted: ScanHint
    ) -> Generator[list[Partition], None, None]:
        if source.has_kernels:
            most = max(self.scan_bytes // _RANGES_IN_BATCH, 1)
            batches = self._of_ranges(source.iter_ranges(names, wanted, most))
        else:
            batches = self._read_ahead(source.batches(names, wanted))
        self._scans.add(batches)
        return batches

    def run(self, tasks: Iterable[Task]) -> Generator[Partition | OutOfMemoryError, None, None]:
        for fragment, inputs in tasks:
            chunks = {
                given: [chunk for partition in partitions for chunk in partition.handle]
                for given, partitions in inputs.items()
            }
            upcoming = (
                (given, self._following[own[-1]])
                for given, own in inputs.items()
                if own and own[-1] in self._following
            )
            yield self._runner.run(fragment, chunks, next(upcoming, None))

    def put(self, table: pa.Table) -> Partition:
        return local_partition(table)

    def fetch(self, partition: Partition) -> pa.Table:
        (table,) = partition.handle
        return table

    def close(self) -> None:
        """A traceback may keep a scan alive, and must not keep its threads and rows with it."""
        for partitions in list(self._scans):
            partitions.close()
        self._decoded.cache_clear()
        self._runner.forget()

    def _between(self, handle: Sequence[Chunk], start: int, stop: int) -> list[pa.Table]:
        tables = [self._decoded(c.read) if isinstance(c, FileRange) else c for c in handle]
        # pyarrow does not clip the slice of a table that has no columns.
        found = overlaps(tables, len, start, stop)
        return [table.slice(first, end - first) for table, first, end in found]

    def _of_ranges(
        self, ranges: Generator[FileRange, None, None]
    ) -> Generator[list[Partition], None, None]:
        """Ranges stay unread. One that is too large for a job is decoded and cut on the host."""
        with closing(ranges):
            partitions = (Partition([each], each.rows, each.nbytes) for each in ranges)
            for fits, run in groupby(partitions, lambda each: each.weight <= self.max_scan_bytes):
                if fits:
                    yield from self._linked(self._coalesced(run))
                else:
                    yield from self._read_ahead(in_parallel(lambda p: p.handle[0].read(), run))

    def _linked(self, batches: Iterator[list[Partition]]) -> Iterator[list[Partition]]:
        """While a batch is the latest, it tells what comes next."""
        batch = next(batches)
        try:
            for following in batches:
                self._following[batch[-1]] = [each.handle[0] for each in following]
                yield batch
                self._following.pop(batch[-1])
                batch = following
        except FileError:
            yield batch  # The query may need no more than this.
            raise
        yield batch

    def _coalesced(self, partitions: Iterable[Partition]) -> Iterator[list[Partition]]:
        waiting: list[Partition] = []
        weight = 0
        for partition in partitions:
            if waiting and weight + partition.weight > self.scan_bytes:
                yield waiting
                waiting, weight = [], 0
            waiting.append(partition)
            weight += partition.weight
        yield waiting

    def _read_ahead(
        self, batches: Generator[pa.Table, None, None]
    ) -> Generator[list[Partition], None, None]:
        # Prefetch: a thread assembles the next partition while the caller computes this one.
        with closing(batches), ThreadPoolExecutor(1, "gpuframe-reader") as reader:
            partitions = self._gathered(batches)
            read_next = partial(copy_context().run, lambda: next(partitions, None))
            coming = reader.submit(read_next)
            while partition := coming.result():
                coming = reader.submit(read_next)
                yield [partition]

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
