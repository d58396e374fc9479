"""Each plan node as jobs, by its strategy. A row-local node is pipelined into its input's jobs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial, singledispatch

import pyarrow as pa

from gpuframe.columns import Table, table_to_arrow
from gpuframe.columns.movement import take
from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.groups import split_group_by
from gpuframe.execution.partitioned.jobs import Intermediate, Job, Jobs, halves, step_of
from gpuframe.execution.partitioned.joins import split_asof_join, split_join
from gpuframe.execution.partitioned.sorting import split_slice, split_sort
from gpuframe.execution.partitioned.windows import split_windows
from gpuframe.io import FileSource
from planner.distributed.joins import gather_as_join
from planner.distributed.ordered import Indivisible
from planner.distributed.strategies import Strategy, strategy_of
from planner.distributed.windows import with_windows_first
from planner.errors import OutOfMemoryError
from planner.ir.plan import (
    AsofJoin,
    Concat,
    Extension,
    Gather,
    GroupBy,
    Join,
    Plan,
    Project,
    Rows,
    Scan,
    Slice,
    Sort,
    Spool,
)
from planner.optimizer.scan_pruning import ScanHint, hint_from
from planner.physical.batch_source import Placeholder


def split(plan: Plan, driver: Driver, ordered: bool) -> Jobs:
    scheduler, strategy, step = driver.scheduler, strategy_of(plan), step_of(plan)
    match plan:
        case Scan():
            return _scan(plan, driver)
        case Rows():
            return [_rows(plan.count)]
        case Spool():
            return driver.spooled(plan)
        case Concat():
            return (job for each in plan.parts for job in driver.split(each, ordered))
        case Sort(limit=None) if not ordered:
            return driver.split(plan.input, False)
        case Join():
            return split_join(driver, plan, ordered, *driver.inputs(plan, ordered))
        case AsofJoin():
            return split_asof_join(driver, plan, ordered, *driver.inputs(plan, ordered))
        case Gather():
            return driver.rewritten(gather_as_join, *driver.inputs(plan, ordered), ordered=ordered)
    (rows,) = plan.inputs
    if isinstance(rows, Scan):
        jobs = _scan(rows, driver, hint_from(plan))
    else:
        (jobs,) = driver.inputs(plan, ordered)
    if isinstance(plan, Slice):
        return split_slice(driver, plan.offset, plan.length, jobs)
    if strategy is Strategy.PIPELINED and plan.is_row_local:
        return scheduler.then(jobs, step)
    return scheduler.at_once_or(jobs, step, partial(_blocking, plan, strategy, driver, ordered))


def _blocking(
    plan: Plan, strategy: Strategy | Indivisible, driver: Driver, ordered: bool, jobs: Jobs
) -> Jobs:
    """A node that needs all of its input, when that is too large for one job."""
    match plan:
        case Project():
            return split_windows(driver, plan, ordered, jobs)
        case GroupBy():
            return split_group_by(driver, plan, strategy, ordered, jobs)
        case Extension() if plan.is_row_local:
            return split_extension(plan, driver, jobs)
        case Sort() if plan.is_row_local:
            return split_sort(driver, plan, strategy is Strategy.TOP_K, jobs)
    step = step_of(plan)
    return driver.rewritten(lambda rows: with_windows_first(step(rows)), jobs, ordered=ordered)


@singledispatch
def split_extension(plan: Extension, driver: Driver, jobs: Jobs) -> Jobs:
    """Its expressions are row-local, and `jobs` give its one input."""
    raise NotImplementedError(plan)


def _scan(plan: Scan, driver: Driver, wanted: ScanHint | None = None) -> Jobs:
    source, names, workers = plan.source, plan.columns, driver.workers
    if source in driver.leaves:
        yield from driver.scheduler.then(
            driver.leaves.pop(source), partial(Plan.select, names=names)
        )
    elif isinstance(source, FileSource):
        given = Placeholder(plan.schema, source.label, declared=source.arrow_schema(names))
        is_empty = True
        with closing(workers.scan(source, names, wanted or ScanHint())) as batches:
            for partitions in batches:
                is_empty = False
                stored = Intermediate(workers, given, partitions)
                is_large = stored.weight > workers.max_scan_bytes
                yield from stored.jobs() if is_large else [stored.job(0, stored.rows)]
        if is_empty:
            yield Job(given.scan, {given: []})
    else:
        assert isinstance(source, Table)
        given = Placeholder(plan.schema, source.label)
        for table in _exported(source, names, 0, source.rows):
            yield from Intermediate(workers, given, [workers.put(table)]).jobs()


def _exported(frame: Table, names: Sequence[str], start: int, stop: int) -> Iterator[pa.Table]:
    """In halves if need be: export widens a column on the target, where room may be short."""
    columns, rows = {name: frame.columns[name] for name in names}, stop - start
    try:
        if rows < frame.rows:
            columns = {name: take(c, c.layout, None, start, rows) for name, c in columns.items()}
        table = table_to_arrow(Table(frame.target, columns, rows, frame.metadata))
    except OutOfMemoryError:
        if rows < 2:
            raise
        table = None
    del columns
    if table is not None:
        yield table
        return
    for half in halves(start, stop):
        yield from _exported(frame, names, *half)


def _rows(count: int) -> Job:
    return Job(Rows(count), {}, lambda: [_rows(stop - start) for start, stop in halves(0, count)])
