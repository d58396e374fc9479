"""Prefix scans across partitions, by reduce-then-scan: no job waits for the one before it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import Intermediate, Job, Jobs, halves, source_for
from planner.distributed.ordered import Scans
from planner.ir.expr import Named
from planner.physical.batch_source import Placeholder


class CarriedScans:
    """Reduces each partition to a summary, and scans it seeded with the earlier summaries."""

    def __init__(self, driver: Driver, layer: Named, backward: bool, jobs: Jobs) -> None:
        self._driver, self._backward = driver, backward
        self._source, self._jobs = source_for(jobs)
        scans = Scans(self._source.scan, layer, backward)
        self._summary = scans.summary
        self._carries = Placeholder(self._summary.schema, "carries")
        self._plan = scans.after(self._carries.scan)

    def jobs(self) -> Jobs:
        workers = self._driver.workers
        partitions = self._driver.scheduler.results(self._jobs)
        results = (Intermediate(workers, self._source, [each]) for each in partitions)
        chunks = (stored.slice(*span) for stored in results for span in stored.ranges())
        return self._carried(chunks, [])

    def _carried(self, chunks: Iterator[Intermediate], carries: list[pa.Table]) -> Jobs:
        """`carries` stand for all the rows that the scans reach before `chunks`."""
        if not self._backward:
            return self._in_scan_order(chunks, carries)
        return reversed(list(self._in_scan_order(reversed(list(chunks)), carries)))

    def _in_scan_order(self, chunks: Iterator[Intermediate], carries: list[pa.Table]) -> Jobs:
        scheduler, workers = self._driver.scheduler, self._driver.workers
        waiting: deque[Intermediate] = deque()

        def summary_jobs() -> Jobs:
            for chunk in chunks:
                waiting.append(chunk)
                yield self._summary_job(chunk)

        for summaries in scheduler.grouped_results(summary_jobs()):
            stored = waiting.popleft()
            inputs = {**stored.inputs, self._carries: list(map(workers.put, carries))}
            yield Job(self._plan, inputs, partial(self._halved, stored, carries))
            own = list(map(workers.fetch, summaries))
            carries = _joined(own + carries if self._backward else carries + own)

    def _summary_job(self, stored: Intermediate) -> Job:
        return Job(self._summary, stored.inputs, lambda: map(self._summary_job, _halves(stored)))

    def _halved(self, stored: Intermediate, carries: list[pa.Table]) -> Jobs:
        return self._carried(iter(_halves(stored)), carries)


def _halves(stored: Intermediate) -> list[Intermediate]:
    return [stored.slice(*half) for half in halves(0, stored.rows)]


def _joined(tables: list[pa.Table]) -> list[pa.Table]:
    """As one table of one chunk, unless their text came in different Arrow types."""
    if all(table.schema.types == tables[0].schema.types for table in tables):
        return [pa.concat_tables(tables, promote_options="default").combine_chunks()]
    return tables
