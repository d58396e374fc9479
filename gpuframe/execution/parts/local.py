"""Workers that are this process: parts wait in host memory, and run on one target in turn."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from weakref import WeakSet

import pyarrow as pa

from gpuframe.execution.parts.fragments import FragmentRunner
from gpuframe.execution.parts.workers import ROW_OVERHEAD, Part, Task, Workers
from gpuframe.io import FileSource
from gpuframe.targets.base import Target
from planner.errors import OutOfMemoryError
from planner.rules.skipping import WantedRows

_PARTS_IN_BUDGET = 8
_BROADCASTS_IN_BUDGET = 6
_MOST_PART_BYTES = 512 << 20
"""A larger part runs no faster, and the host holds a few of them."""


class LocalWorkers(Workers):
    """A part's handle is a list of Arrow tables."""

    gathers = True

    def __init__(self, target: Target) -> None:
        budget = target.budget()
        self.part_bytes = max(min(budget // _PARTS_IN_BUDGET, _MOST_PART_BYTES), 1)
        self.broadcast_bytes = budget // _BROADCASTS_IN_BUDGET
        self._runner = FragmentRunner(target)
        self._scans: WeakSet[Generator[Part, None, None]] = WeakSet()

    def scan(
        self, source: FileSource, names: Sequence[str], wanted: WantedRows
    ) -> Generator[Part, None, None]:
        self._scans.add(parts := self._read_ahead(source.batches(names, wanted)))
        return parts

    def run(self, tasks: Iterable[Task]) -> Generator[Part | OutOfMemoryError, None, None]:
        for fragment, inputs in tasks:
            tables = {
                given: [table for part in parts for table in part.handle]
                for given, parts in inputs.items()
            }
            output = self._runner.run(fragment, tables)
            if isinstance(output, OutOfMemoryError):
                yield output
            else:
                table = output.table
                yield Part([table], table.num_rows, table.nbytes, output.bucket_ends)

    def cut(self, part: Part, ranges: Sequence[tuple[int, int]]) -> list[Part]:
        return [
            Part(
                _sliced(part.handle, start, stop),
                stop - start,
                part.nbytes * (stop - start) // max(part.rows, 1),
            )
            for start, stop in ranges
        ]

    def hold(self, table: pa.Table) -> Part:
        return Part([table], table.num_rows, table.nbytes)

    def fetch(self, part: Part) -> pa.Table:
        (table,) = part.handle
        return table

    def close(self) -> None:
        """A traceback may keep a scan alive, and must not keep its threads and rows with it."""
        for parts in list(self._scans):
            parts.close()
        self._runner.forget()

    def _read_ahead(self, batches: Generator[pa.Table, None, None]) -> Generator[Part, None, None]:
        # While the caller uploads and computes one part, a thread gathers the next from decoders.
        with closing(batches), ThreadPoolExecutor(1, "gpuframe-reader") as reader:
            parts = self._gathered(batches)
            coming = reader.submit(next, parts, None)
            while part := coming.result():
                coming = reader.submit(next, parts, None)
                yield part

    def _gathered(self, batches: Iterable[pa.Table]) -> Iterator[Part]:
        """Parts of `scan_bytes`, whatever the sizes of a file's own pieces."""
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
                    yield Part(waiting, rows, int(nbytes))
                    waiting, rows, nbytes = [], 0, 0.0
        if waiting:
            yield Part(waiting, rows, int(nbytes))


def _sliced(tables: Sequence[pa.Table], start: int, stop: int) -> list[pa.Table]:
    pieces = []
    for table in tables:
        # pyarrow does not clip the slice of a table that has no columns.
        first, end = max(start, 0), min(stop, table.num_rows)
        if first < end:
            pieces.append(table.slice(first, end - first))
        start, stop = start - table.num_rows, stop - table.num_rows
    return pieces or [tables[0].slice(0, 0)]
