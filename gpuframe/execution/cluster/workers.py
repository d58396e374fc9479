"""A Dask cluster as workers. Dask places the tasks, moves their rows and redoes lost ones."""

from __future__ import annotations

import secrets
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import lru_cache
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from gpuframe import io, settings
from gpuframe.execution.cluster import tasks
from gpuframe.execution.cluster.tasks import Batch, RowRange
from gpuframe.execution.partitioned.shuffles import coalesced_edges
from gpuframe.execution.partitioned.workers import ROW_OVERHEAD, Partition, Task, Workers, overlaps
from planner.errors import GpuFrameError, InvalidOperationError, OutOfMemoryError, TargetError
from planner.optimizer.scan_pruning import ScanHint

if TYPE_CHECKING:
    from distributed import Client, Future

_BUDGETS_IN_HOST_MEMORY = 2
"""A worker also keeps results, and Dask kills one that outgrows its share of the host."""
_MAX_BROADCAST_BYTES = 1 << 30
_MIN_SHARED_BYTES = 16 << 20
"""Less than this is not worth a task of its own, even with a worker idle."""
_TASKS_A_THREAD = 2
_MAX_INLINE_BYTES = 16 << 10
_MAX_SENT_BYTES = 4 << 20
"""Dask warns of a task much larger than this."""


def _all_rows(origin: object, rows: int, checksum: int | None = None) -> RowRange:
    return RowRange(origin, rows, 0, rows, checksum)


class ClusterWorkers(Workers):
    """A partition's handle is a list of row ranges. One of these serves one query."""

    gathers = False

    def __init__(self, client: Client) -> None:
        if settings.is_reproducible():
            raise InvalidOperationError(
                "With reproducible=True a query does not run on a cluster, since its tasks follow "
                "the workers' number and memory. Leave out the client, or turn that setting off."
            )
        self._client, self._settings = client, tasks.Settings.current()
        self._futures: weakref.WeakValueDictionary[str, Future] = weakref.WeakValueDictionary()
        self._shipped = lru_cache(maxsize=16)(lambda each: tasks.pickled(each, each.plan))
        self.warnings: dict[str, None] = {}
        known = client.scheduler_info(n_workers=-1)["workers"]
        self._addresses = list(known)
        self._threads = sum(each["nthreads"] for each in known.values()) or 1
        shares = [e["memory_limit"] // e["nthreads"] for e in known.values() if e["memory_limit"]]
        budget = min([self._least_budget(), *(each // _BUDGETS_IN_HOST_MEMORY for each in shares)])
        super().__init__(budget)
        self.broadcast_bytes = min(self.broadcast_bytes, _MAX_BROADCAST_BYTES)

    def scan(
        self, source: io.FileSource, names: Sequence[str], wanted: ScanHint
    ) -> Generator[list[Partition], None, None]:
        found = source.ranges(names, wanted, min(self.partition_bytes, _MIN_SHARED_BYTES))
        weights = [each.nbytes + ROW_OVERHEAD * each.rows for each in found]
        even_share = sum(weights) // (_TASKS_A_THREAD * self._threads)
        most = min(self.scan_bytes, max(even_share, _MIN_SHARED_BYTES))
        for start, stop in pairwise(coalesced_edges(weights, most) if found else ()):
            yield list(map(self._of_range, found[start:stop]))

    def run(self, tasks: Iterable[Task]) -> Generator[Partition | OutOfMemoryError, None, None]:
        coming, ahead = map(self._started, tasks), _TASKS_A_THREAD * self._threads
        started = deque(islice(coming, ahead))
        while started:
            yield self._outcome(*started.popleft())
            started.extend(islice(coming, 1))

    def put(self, table: pa.Table) -> Partition:
        """The rows go in tasks, which Dask can run again. Scattered ones die with a worker."""
        rows, nbytes = table.num_rows, table.nbytes
        if nbytes <= _MAX_INLINE_BYTES:
            return Partition([_all_rows(Batch.of(table), rows)], rows, nbytes)
        step = max(1, rows * min(_MAX_SENT_BYTES, self.partition_bytes) // nbytes)
        slices = (table.slice(start, step) for start in range(0, max(rows, 1), step))
        chunks = [_all_rows(self._submit(tasks.keep, Batch.of(each)), len(each)) for each in slices]
        return Partition(chunks, rows, nbytes)

    def fetch(self, partition: Partition) -> pa.Table:
        (chunk,) = partition.handle
        return tasks.rows_of(chunk.origin.result(), chunk.checksum)

    def close(self) -> None:
        """A traceback may keep partitions alive, and must not keep the workers' memory too."""
        for future in list(self._futures.values()):
            future.release()
        if self._client.status == "running":
            # Dask's fire_and_forget keeps a task for good if it ends before the scheduler is told.
            for address in self._addresses:
                # Another worker stands in for one that has died.
                future = self._submit(tasks.forget, workers=[address], allow_other_workers=True)
                future.add_done_callback(lambda done: done.release())

    def _least_budget(self) -> int:
        """Each worker answers for itself: as a task, this could be stolen from a busy one."""
        chosen = tuple(self._settings)
        answers = self._client.run(tasks.budget_now, chosen, on_error="return").values()
        budgets = []
        for answer in answers:
            if not isinstance(answer, BaseException):
                budgets.append(answer)
            elif isinstance(answer, GpuFrameError):
                raise answer
            elif not isinstance(answer, OSError):  # That is a worker that has just died.
                raise TargetError(
                    f"collect: a worker cannot run this gpuframe ({answer!r}). "
                    "Install the same on every machine."
                ) from answer
        # With no worker, Dask waits for the first.
        return int(min(budgets or [self._submit(tasks.budget, chosen).result()]))

    def _of_range(self, found: io.FileRange) -> Partition:
        chunks = self.put(found.read()).handle if found.is_held else [_all_rows(found, found.rows)]
        return Partition(chunks, found.rows, found.nbytes)

    def _started(self, task: Task) -> tuple[Future, Future]:
        futures: list[Future] = []

        def sendable(rows: RowRange) -> RowRange:
            if isinstance(rows.origin, io.FileRange | Batch):
                return rows
            futures.append(rows.origin)
            return rows._replace(origin=len(futures) - 1)

        inputs = {
            given: [sendable(chunk) for partition in partitions for chunk in partition.handle]
            for given, partitions in task.inputs.items()
        }
        spec = tasks.TaskSpec(self._shipped(task.fragment), inputs, self._settings)
        result = self._submit(tasks.compute, spec, *futures)
        return result, self._submit(tasks.report, result, priority=1)

    def _outcome(self, result: Future, reported: Future) -> Partition | OutOfMemoryError:
        report: tasks.Report | OutOfMemoryError = reported.result()
        if isinstance(report, OutOfMemoryError):
            return report
        self.warnings |= dict.fromkeys(report.warnings)
        chunk = _all_rows(result, report.rows, report.checksum)
        return Partition([chunk], report.rows, report.nbytes, report.bucket_ends)

    def _between(self, handle: Sequence[RowRange], start: int, stop: int) -> list[RowRange]:
        return [
            self._alone(chunk._replace(start=chunk.start + first, stop=chunk.start + end))
            for chunk, first, end in overlaps(handle, lambda p: p.stop - p.start, start, stop)
        ]

    def _alone(self, chunk: RowRange) -> RowRange:
        """Slice a result on its own worker, so that only the wanted rows are transferred."""
        origin, rows, start, stop, checksum = chunk
        if isinstance(origin, io.FileRange | Batch) or stop - start == rows:
            return chunk
        return _all_rows(self._submit(tasks.cut, start, stop, origin, checksum), stop - start)

    def _submit(self, work: Callable[..., Any], *args: Any, **options: Any) -> Future:
        key = f"gpuframe_{work.__name__}-{secrets.token_hex(16)}"
        self._futures[key] = future = self._client.submit(work, *args, key=key, **options)
        return future
