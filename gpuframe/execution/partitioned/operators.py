"""Each kind of plan node as jobs. What takes each row by itself joins its input's jobs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial, singledispatch

import pyarrow as pa

from gpuframe.columns import Table, table_to_arrow
from gpuframe.columns.movement import take
from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.groups import fit_in_parts, group_in_parts
from gpuframe.execution.partitioned.jobs import Held, Job, Jobs, halves, step_of
from gpuframe.execution.partitioned.joins import asof_in_parts, join_in_parts
from gpuframe.execution.partitioned.sorting import slice_in_parts, sort_in_parts
from gpuframe.execution.partitioned.windows import project_in_parts
from gpuframe.io import FileSource
from planner.distributed.joins import gather_as_join
from planner.distributed.windows import with_windows_first
from planner.errors import OutOfMemoryError
from planner.ir.plan import (
    AsofJoin,
    Concat,
    Expand,
    Filter,
    Gather,
    GroupBy,
    Join,
    Plan,
    Project,
    Regression,
    Rows,
    Scan,
    Slice,
    Sort,
    Spool,
)
from planner.optimizer.editing import is_row_local, selected
from planner.optimizer.scan_pruning import WantedRows, wanted_by
from planner.physical.batch_source import Placeholder


@singledispatch
def split(plan: Plan, driver: Driver, ordered: bool) -> Jobs:
    raise AssertionError(f"{plan} has no form in parts")


@split.register(Scan)
def _scan(plan: Scan, driver: Driver, ordered: bool, wanted: WantedRows | None = None) -> Jobs:
    source, names, workers = plan.source, plan.columns, driver.workers
    if source in driver.leaves:
        yield from driver.scheduler.then(driver.leaves.pop(source), partial(selected, names=names))
    elif isinstance(source, FileSource):
        given = Placeholder(plan.schema, source.label, declared=source.arrow_schema(names))
        is_empty = True
        with closing(workers.scan(source, names, wanted or WantedRows())) as parts:
            for part in parts:
                is_empty = False
                held = Held(workers, given, [part])
                is_large = part.weight > 1.5 * workers.scan_bytes
                yield from held.jobs() if is_large else [held.job(0, held.rows)]
        if is_empty:
            yield Job(given.scan, {given: []})
    else:
        assert isinstance(source, Table)
        given = Placeholder(plan.schema, source.label)
        for table in _exported(source, names, 0, source.rows):
            yield from Held(workers, given, [workers.hold(table)]).jobs()


def _exported(frame: Table, names: Sequence[str], start: int, stop: int) -> Iterator[pa.Table]:
    """In pieces if need be: export widens a column on the target, where room may be short."""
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


@split.register(Rows)
def _rows(plan: Rows, driver: Driver, ordered: bool) -> Jobs:
    def job(count: int) -> Job:
        return Job(Rows(count), {}, lambda: [job(stop - start) for start, stop in halves(0, count)])

    return [job(plan.count)]


@split.register(Spool)
def _shared(plan: Spool, driver: Driver, ordered: bool) -> Jobs:
    yield from driver.shared(plan).jobs()


@split.register(Concat)
def _concat(plan: Concat, driver: Driver, ordered: bool) -> Jobs:
    for part in plan.parts:
        yield from driver.split(part, ordered)


def _input(plan: Plan, driver: Driver, ordered: bool) -> Jobs:
    (rows,) = plan.inputs
    if isinstance(rows, Scan):
        return _scan(rows, driver, ordered, wanted_by(plan))
    return driver.inputs(plan, ordered)[0]


def _at_once_or(
    plan: Plan, driver: Driver, ordered: bool, in_parts: Callable[[Jobs], Jobs]
) -> Jobs:
    return driver.scheduler.at_once_or(_input(plan, driver, ordered), step_of(plan), in_parts)


def _windows_first(plan: Plan, driver: Driver, ordered: bool) -> Jobs:
    def rewritten(jobs: Jobs) -> Jobs:
        return driver.rewritten(
            lambda rows: with_windows_first(step_of(plan)(rows)), jobs, ordered=ordered
        )

    return _at_once_or(plan, driver, ordered, rewritten)


@split.register(Filter)
@split.register(Expand)
def _row_by_row(plan: Plan, driver: Driver, ordered: bool) -> Jobs:
    if not is_row_local(plan):
        return _windows_first(plan, driver, ordered)
    return driver.scheduler.then(_input(plan, driver, ordered), step_of(plan))


@split.register(Project)
def _project(plan: Project, driver: Driver, ordered: bool) -> Jobs:
    if is_row_local(plan):
        return _row_by_row(plan, driver, ordered)
    return _at_once_or(plan, driver, ordered, partial(project_in_parts, driver, plan, ordered))


@split.register(GroupBy)
def _group_by(plan: GroupBy, driver: Driver, ordered: bool) -> Jobs:
    return _at_once_or(plan, driver, ordered, partial(group_in_parts, driver, plan, ordered))


@split.register(Regression)
def _regression(plan: Regression, driver: Driver, ordered: bool) -> Jobs:
    if not is_row_local(plan):
        return _windows_first(plan, driver, ordered)
    return _at_once_or(plan, driver, ordered, partial(fit_in_parts, driver, plan))


@split.register(Sort)
def _sort(plan: Sort, driver: Driver, ordered: bool) -> Jobs:
    if plan.limit is None and not ordered:
        return driver.split(plan.input, False)
    if not is_row_local(plan):
        return _windows_first(plan, driver, ordered)
    return _at_once_or(plan, driver, ordered, partial(sort_in_parts, driver, plan))


@split.register(Slice)
def _slice(plan: Slice, driver: Driver, ordered: bool) -> Jobs:
    return slice_in_parts(driver, plan.offset, plan.length, _input(plan, driver, ordered))


@split.register(Join)
def _join(plan: Join, driver: Driver, ordered: bool) -> Jobs:
    return join_in_parts(driver, plan, ordered, *driver.inputs(plan, ordered))


@split.register(AsofJoin)
def _asof_join(plan: AsofJoin, driver: Driver, ordered: bool) -> Jobs:
    return asof_in_parts(driver, plan, ordered, *driver.inputs(plan, ordered))


@split.register(Gather)
def _gather(plan: Gather, driver: Driver, ordered: bool) -> Jobs:
    return driver.rewritten(gather_as_join, *driver.inputs(plan, ordered), ordered=ordered)
