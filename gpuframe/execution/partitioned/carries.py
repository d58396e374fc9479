"""Scans that run on from one part to the next, without any job waiting for the one before it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import Held, Job, Jobs, halves, source_for
from planner.distributed.ordered import Scans
from planner.ir.expr import Named
from planner.physical.batch_source import Placeholder


class Carrying:
    """Summarises each part, and scans it after the summaries of the parts before it."""

    def __init__(self, driver: Driver, layer: Named, backward: bool, jobs: Jobs) -> None:
        self._driver, self._backward = driver, backward
        self._source, self._jobs = source_for(jobs)
        scans = Scans(self._source.scan, layer, backward)
        self._summary = scans.summary
        self._carries = Placeholder(self._summary.schema, "carries")
        self._plan = scans.after(self._carries.scan)

    def jobs(self) -> Iterator[Job]:
        workers = self._driver.workers
        parts = self._driver.scheduler.results(self._jobs)
        helds = (Held(workers, self._source, [part]) for part in parts)
        pieces = (
            Held(workers, self._source, held.between(*r)) for held in helds for r in held.ranges()
        )
        return self._carried(pieces, [])

    def _carried(self, pieces: Iterator[Held], carries: list[pa.Table]) -> Iterator[Job]:
        """`carries` stand for all the rows that the scans reach before `pieces`."""
        if not self._backward:
            return self._in_scan_order(pieces, carries)
        return reversed(list(self._in_scan_order(reversed(list(pieces)), carries)))

    def _in_scan_order(self, pieces: Iterator[Held], carries: list[pa.Table]) -> Iterator[Job]:
        scheduler, workers = self._driver.scheduler, self._driver.workers
        waiting: deque[Held] = deque()

        def summary_jobs() -> Iterator[Job]:
            for piece in pieces:
                waiting.append(piece)
                yield self._summary_job(piece)

        for summaries in scheduler.grouped_results(summary_jobs()):
            held = waiting.popleft()
            inputs = {self._source: held.parts, self._carries: list(map(workers.hold, carries))}
            yield Job(self._plan, inputs, partial(self._halved, held, carries))
            own = list(map(workers.fetch, summaries))
            carries = _joined(own + carries if self._backward else carries + own)

    def _summary_job(self, held: Held) -> Job:
        return Job(
            self._summary,
            {self._source: held.parts},
            lambda: map(self._summary_job, self._halves(held)),
        )

    def _halved(self, held: Held, carries: list[pa.Table]) -> Jobs:
        return self._carried(iter(self._halves(held)), carries)

    def _halves(self, held: Held) -> list[Held]:
        workers = self._driver.workers
        return [Held(workers, self._source, held.between(*half)) for half in halves(0, held.rows)]


def _joined(tables: list[pa.Table]) -> list[pa.Table]:
    """As one table of one chunk, unless their text came in different Arrow types."""
    if all(table.schema.types == tables[0].schema.types for table in tables):
        return [pa.concat_tables(tables, promote_options="default").combine_chunks()]
    return tables
