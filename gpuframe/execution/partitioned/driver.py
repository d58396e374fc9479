"""The driver, which holds the state of splitting one plan into jobs."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import pyarrow as pa

from gpuframe.execution.partitioned.jobs import (
    Inputs,
    Intermediate,
    Job,
    Jobs,
    Scheduler,
    source_for,
)
from planner.distributed.rows import numbered
from planner.errors import InvalidOperationError
from planner.ir.plan import Plan, Spool
from planner.ir.source import Source
from planner.ir.types import Int64
from planner.optimizer.rules.projection_pushdown import drop_unused_columns
from planner.optimizer.rules.row_order import observes_order
from planner.physical.batch_source import Placeholder, Role

Split = Callable[[Plan, "Driver", bool], Jobs]


class Driver:
    """`ordered` says throughout whether the order of the resulting rows is observable."""

    def __init__(self, scheduler: Scheduler, split: Split) -> None:
        self.scheduler, self.workers, self._split = scheduler, scheduler.workers, split
        self.leaves: dict[Source, Jobs] = {}
        """The jobs behind each placeholder of a rewritten plan."""
        self._shared: dict[Plan, Intermediate] = {}

    def split(self, plan: Plan, ordered: bool) -> Jobs:
        return self._split(plan, self, ordered)

    def inputs(self, plan: Plan, ordered: bool) -> list[Jobs]:
        return list(map(self.split, plan.inputs, observes_order(plan, ordered)))

    def spooled(self, plan: Spool) -> Jobs:
        if plan not in self._shared:
            self._shared[plan] = self.scheduler.materialize(self.split(plan.input, True))
        yield from self._shared[plan].jobs()

    def rewritten(self, build: Callable[..., Plan], *inputs: Jobs, ordered: bool) -> Jobs:
        """The rows of the plan that `build` makes of `inputs`. It reads each once, or spools it.

        A driver of its own splits that plan, so its spools are freed with its last job.
        """
        inner = Driver(self.scheduler, self._split)
        inner.leaves.update(map(source_for, inputs))
        scans = [source.scan for source in inner.leaves if isinstance(source, Placeholder)]
        yield from inner.split(drop_unused_columns(build(*scans)), ordered)

    def in_one_job(self, what: str, step: Callable[[Plan], Plan], jobs: Jobs) -> Jobs:
        """Gather all rows into one job, for a step that cannot be split."""
        stored = self.scheduler.materialize(jobs)
        if stored.weight > self.workers.partition_bytes and not self.workers.gathers:
            raise InvalidOperationError(
                f"collect: {what} cannot be distributed, and its {stored.rows:,} rows are too many "
                "for one task. Compute it within groups, or collect() without a client."
            )
        yield Job(step(stored.source.scan), stored.inputs, indivisible=what)

    def numbered(self, jobs: Jobs, name: str) -> Jobs:
        """With a last column that numbers the rows from zero."""
        source, jobs = source_for(jobs)
        numbering, first = Numbering(self, source, name), 0
        for partition in self.scheduler.results(jobs):
            yield from numbering.jobs(Intermediate(self.workers, source, [partition]), first)
            first += partition.rows

    def one_row(self, source: Placeholder, *numbers: int) -> Inputs:
        columns = [pa.array([number], pa.int64()) for number in numbers]
        return {source: [self.workers.put(pa.table(columns, list(source.schema)))]}


class Numbering:
    def __init__(self, driver: Driver, source: Placeholder, name: str) -> None:
        self._driver, self._source = driver, source
        self._offset = Placeholder({"first": Int64}, "the first row's number", Role.ONE_ROW)
        self._plan = numbered(source.scan, name, self._offset.scan)

    def jobs(self, stored: Intermediate, first: int = 0) -> Iterator[Job]:
        def make(start: int, stop: int) -> tuple[Plan, Inputs]:
            offset = self._driver.one_row(self._offset, first + start)
            return self._plan, {self._source: stored.between(start, stop), **offset}

        return stored.jobs(make)
