"""Sorts, top-k and slices of rows that are in parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from gpuframe.execution.partitioned.driver import Driver, Numbering
from gpuframe.execution.partitioned.jobs import (
    Held,
    IndivisibleError,
    Job,
    Jobs,
    source_for,
    step_of,
)
from gpuframe.execution.partitioned.shuffles import bucket_edges, regrouped
from planner.distributed.rows import BUCKETS, by_range, columns_of, every_nth, only
from planner.ir.plan import Plan, Sort, SortKey, unused_name
from planner.ir.types import Schema
from planner.optimizer.editing import selected

_SPLITTERS_A_JOB = 16


def sort_in_parts(driver: Driver, plan: Sort, is_top_k: bool, jobs: Jobs) -> Jobs:
    """The keys are row-local."""
    scheduler = driver.scheduler
    if is_top_k:
        jobs = scheduler.then(jobs, step_of(plan))
    held = scheduler.hold(jobs)

    def in_ranges(max_bytes: int) -> Jobs:
        rows = _in_ranges(driver, held, plan.keys, max_bytes)
        return slice_in_parts(driver, 0, plan.limit, rows) if is_top_k else rows

    if held.rows > 1 and held.weight > driver.workers.part_bytes:
        yield from in_ranges(driver.workers.part_bytes)
    else:
        at_once = replace(plan, input=held.source.scan)
        yield Job(at_once, {held.source: held.parts}, lambda: in_ranges(held.weight // 2))


def sample(driver: Driver, held: Held, names: Iterable[str], number: str, stride: int) -> Held:
    """The last row of each `stride`, with these columns and its number."""
    wanted = [*names, number]
    rows = Numbering(driver, held.source, number).jobs(held)
    picked = driver.scheduler.then(rows, lambda plan: only(every_nth(plan, number, stride), wanted))
    return driver.scheduler.hold(picked)


def _in_ranges(driver: Driver, held: Held, keys: Sequence[SortKey], max_bytes: int) -> Jobs:
    if held.rows < 2:
        raise IndivisibleError
    scheduler, source = driver.scheduler, held.source
    number = unused_name("row", source.schema)
    count = held.weight // max(max_bytes, 1) + 1
    # Every job gets all of the splitters, so with wide rows they must not outnumber its own.
    wanted = min(_SPLITTERS_A_JOB * count, max(held.rows // count, _SPLITTERS_A_JOB), BUCKETS - 1)
    names = columns_of(key.expr for key in keys)
    splitters, given = sample(driver, held, names, number, -(-held.rows // wanted)).broadcast()
    deal = partial(by_range, number=number, keys=keys, splitters=splitters)
    rows = Numbering(driver, source, number).jobs(held)
    dealt = list(scheduler.results(scheduler.then(rows, deal, given), BUCKETS))
    runs = regrouped(driver.workers, source, dealt, bucket_edges(dealt, max_bytes))
    plan = Sort(source.scan, tuple(keys))
    for run in runs:
        most = min(run.weight // 2, driver.workers.part_bytes)
        smaller = partial(_in_ranges, driver, run, keys, most)
        if run.rows > 1 and run.weight > 2 * driver.workers.part_bytes:
            yield from smaller()
        else:
            yield Job(plan, {source: run.parts}, smaller)


def keeping_order(
    driver: Driver,
    jobs: Jobs,
    schema: Schema,
    ordered: bool,
    work: Callable[[Jobs, list[str]], Jobs],
    taken: Iterable[str] = (),
) -> Jobs:
    """Rows of `schema` from work that moves its input's rows about, in that input's order.

    `work` takes the input, and the names of last columns that it must pass on beside its own.
    It may use the names that are `taken`.
    """
    if not ordered:
        yield from work(jobs, [])
        return
    source, jobs = source_for(jobs)
    number = unused_name("row", schema, source.schema, taken)

    def restored(rows: Plan) -> Plan:
        return selected(Sort(rows, (SortKey(rows.column(number)),)), schema)

    moved = work(driver.numbered(jobs, number), [number])
    yield from driver.rewritten(restored, moved, ordered=True)


def slice_in_parts(driver: Driver, offset: int, length: int | None, jobs: Jobs) -> Jobs:
    """From the start, no more is computed than is needed."""
    scheduler = driver.scheduler
    source, jobs = source_for(jobs)
    if offset < 0:
        held = scheduler.hold(jobs)
        start = held.rows + offset
        parts = held.between(start, held.rows if length is None else start + length)
        yield from Held(driver.workers, source, parts).jobs()
        return
    seen, is_empty = 0, True
    with closing(scheduler.results(jobs)) as results:
        for part in results:
            held = Held(driver.workers, source, [part])
            start, seen = offset - seen, seen + part.rows
            stop = part.rows if length is None else start + length
            if max(start, 0) < min(stop, part.rows):
                is_empty = False
                yield held.job(max(start, 0), min(stop, part.rows))
            if length is not None and seen >= offset + length:
                break
    if is_empty:
        yield held.job(0, 0)
