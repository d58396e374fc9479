"""Partitioned sorts (sample sort), top-k and slices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial

from gpuframe.execution.partitioned.driver import Driver, Numbering
from gpuframe.execution.partitioned.jobs import (
    IndivisibleError,
    Intermediate,
    Job,
    Jobs,
    source_for,
    step_of,
)
from gpuframe.execution.partitioned.shuffles import bucket_edges, regrouped
from planner.distributed.rows import BUCKETS, every_nth, only, range_partitioned
from planner.ir.expr import columns_read
from planner.ir.plan import Plan, Sort, SortKey, unused_name
from planner.ir.types import Schema

_SPLITTERS_A_JOB = 16


def split_sort(driver: Driver, plan: Sort, is_top_k: bool, jobs: Jobs) -> Jobs:
    """The keys are row-local."""
    stored = driver.scheduler.materialize(jobs, step_of(plan) if is_top_k else None)

    def in_ranges(max_bytes: int) -> Jobs:
        rows = _sample_sort(driver, stored, plan.keys, max_bytes)
        return split_slice(driver, 0, plan.limit, rows) if is_top_k else rows

    if stored.rows > 1 and stored.weight > driver.workers.partition_bytes:
        yield from in_ranges(driver.workers.partition_bytes)
    else:
        at_once = step_of(plan)(stored.source.scan)
        yield Job(at_once, stored.inputs, lambda: in_ranges(stored.weight // 2))


def sample(
    driver: Driver, stored: Intermediate, names: Iterable[str], number: str, stride: int
) -> Intermediate:
    """The last row of each `stride`, with these columns and its number."""
    wanted = [*names, number]
    rows = Numbering(driver, stored.source, number).jobs(stored)
    return driver.scheduler.materialize(rows, lambda p: only(every_nth(p, number, stride), wanted))


def _sample_sort(
    driver: Driver, stored: Intermediate, keys: Sequence[SortKey], max_bytes: int
) -> Jobs:
    if stored.rows < 2:
        raise IndivisibleError
    scheduler, source = driver.scheduler, stored.source
    number = unused_name("row", source.schema)
    count = stored.weight // max(max_bytes, 1) + 1
    # Every job gets all of the splitters, so with wide rows they must not outnumber its own.
    wanted = min(_SPLITTERS_A_JOB * count, max(stored.rows // count, _SPLITTERS_A_JOB), BUCKETS - 1)
    names = columns_read(key.expr for key in keys)
    splitters, given = sample(driver, stored, names, number, -(-stored.rows // wanted)).broadcast()
    bucketing = partial(range_partitioned, number=number, keys=keys, splitters=splitters)
    rows = Numbering(driver, source, number).jobs(stored)
    bucketed = list(scheduler.results(scheduler.then(rows, bucketing, given), BUCKETS))
    runs = regrouped(driver.workers, source, bucketed, bucket_edges(bucketed, max_bytes))
    plan = Sort(source.scan, tuple(keys))
    for run in runs:
        most = min(run.weight // 2, driver.workers.partition_bytes)
        smaller = partial(_sample_sort, driver, run, keys, most)
        if run.rows > 1 and run.weight > 2 * driver.workers.partition_bytes:
            yield from smaller()
        else:
            yield Job(plan, run.inputs, smaller)


def keeping_order(
    driver: Driver,
    jobs: Jobs,
    schema: Schema,
    ordered: bool,
    work: Callable[[Jobs, list[str]], Jobs],
    taken: Iterable[str] = (),
) -> Jobs:
    """Restore the input's order after a shuffle, by numbering the rows and sorting the result.

    `work` takes the input, and the names of last columns that it must pass on beside its own.
    It may use the names that are `taken`.
    """
    if not ordered:
        yield from work(jobs, [])
        return
    source, jobs = source_for(jobs)
    number = unused_name("row", schema, source.schema, taken)

    def restored(rows: Plan) -> Plan:
        return rows.sort_by(rows.column(number)).select(schema)

    moved = work(driver.numbered(jobs, number), [number])
    yield from driver.rewritten(restored, moved, ordered=True)


def split_slice(driver: Driver, offset: int, length: int | None, jobs: Jobs) -> Jobs:
    """With an offset from the start, jobs stop running once the limit is reached."""
    scheduler = driver.scheduler
    source, jobs = source_for(jobs)
    if offset < 0:
        stored = scheduler.materialize(jobs)
        start = stored.rows + offset
        yield from stored.slice(start, stored.rows if length is None else start + length).jobs()
        return
    seen, is_empty = 0, True
    with closing(scheduler.results(jobs)) as results:
        for partition in results:
            stored = Intermediate(driver.workers, source, [partition])
            start, seen = offset - seen, seen + partition.rows
            stop = partition.rows if length is None else start + length
            if max(start, 0) < min(stop, partition.rows):
                is_empty = False
                yield stored.job(max(start, 0), min(stop, partition.rows))
            if length is not None and seen >= offset + length:
                break
    if is_empty:
        yield stored.job(0, 0)
