"""Partitioned joins: a broadcast join if the right side is small, and otherwise a shuffle join."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import (
    IndivisibleError,
    Inputs,
    Intermediate,
    Job,
    Jobs,
    halves,
    peek,
    source_for,
    step_of,
)
from gpuframe.execution.partitioned.shuffles import HashShuffle, regrouped
from gpuframe.execution.partitioned.sorting import keeping_order, sample
from planner.distributed import joins
from planner.distributed.rows import BUCKETS
from planner.ir.plan import AsofJoin, Join, Plan, Spool, unused_name
from planner.physical.batch_source import Role
from planner.rewrites.operators import without_right_outer


def split_join(driver: Driver, plan: Join, ordered: bool, left: Jobs, right: Jobs) -> Jobs:
    plan = replace(plan, ordered=plan.ordered and ordered)
    if plan.how in ("right", "full"):

        def rewrite(*sides: Plan) -> Plan:
            # Jobs can be read only once, so even their scans are spooled.
            return without_right_outer(replace(plan, left=sides[0], right=sides[1]), Spool)

        yield from driver.rewritten(rewrite, left, right, ordered=plan.ordered)
        return
    scheduler = driver.scheduler
    stored = scheduler.materialize(right, lambda rows: joins.with_lighter_right(plan, rows).right)
    join = joins.with_lighter_right(plan, plan.right)
    if stored.weight <= driver.workers.broadcast_bytes and not join.left_repeats_error:
        yield from _broadcast(driver, join, left, stored)
        return

    def shuffled(rows: Jobs, _: list[str]) -> Jobs:
        on_hot_key = partial(_block_nested_loop, driver, join)
        if not join.left_keys:
            return on_hot_key(scheduler.materialize(rows), stored)
        keys = [join.left_keys, join.right_keys]
        return HashShuffle(driver, keys, step_of(join), on_hot_key).jobs(rows, stored.jobs())

    yield from keeping_order(driver, left, join.schema, join.ordered, shuffled, join.right.schema)


def _broadcast(driver: Driver, join: Plan, left: Jobs, right: Intermediate) -> Jobs:
    scheduler = driver.scheduler
    (first,), left = peek(left)
    if first.weight(Role.BROADCAST) + right.weight > driver.workers.broadcast_bytes:
        left = scheduler.materialize(left).jobs()
    table, given = right.broadcast()
    return scheduler.then(left, lambda rows: join.with_inputs((rows, table)), given)


def _block_nested_loop(driver: Driver, join: Join, left: Intermediate, right: Intermediate) -> Jobs:
    """A block nested-loop join, for no keys or one hot key: every row may match every other.

    A left row's pairs come in the right's order, though not together.
    """
    plan = join.with_inputs((left.source.scan, right.source.scan))
    cuts_left = not join.left_repeats_error
    cuts_right = join.how == "inner" and not join.right_repeats_error

    def job(ours: tuple[int, int], theirs: tuple[int, int]) -> Job:
        inputs = {left.source: left.between(*ours), right.source: right.between(*theirs)}

        def divide() -> Jobs:
            ours_long, theirs_long = ours[1] - ours[0], theirs[1] - theirs[0]
            if cuts_right and (theirs_long > ours_long or not cuts_left):
                return [job(ours, half) for half in halves(*theirs)]
            if not cuts_left:
                raise IndivisibleError
            return [job(half, theirs) for half in halves(*ours)]

        return Job(plan, inputs, divide)

    ours = left.ranges() if cuts_left else [(0, left.rows)]
    theirs = right.ranges() if cuts_right else [(0, right.rows)]
    return (job(each, other) for each in ours for other in theirs)


def split_asof_join(driver: Driver, join: AsofJoin, ordered: bool, left: Jobs, right: Jobs) -> Jobs:
    stored = driver.scheduler.materialize(right)
    if stored.weight <= driver.workers.broadcast_bytes:
        yield from _broadcast(driver, join, left, stored)
        return

    def shuffled(rows: Jobs, _: list[str]) -> Jobs:
        if not join.left_keys:
            return _by_time(driver, join, rows, stored)

        def on_hot_key(ours: Intermediate, theirs: Intermediate) -> Jobs:
            return _by_time(driver, join, ours.jobs(), theirs)

        keys = [join.left_keys, join.right_keys]
        return HashShuffle(driver, keys, step_of(join), on_hot_key).jobs(rows, stored.jobs())

    yield from keeping_order(driver, left, join.schema, ordered, shuffled)


def _by_time(driver: Driver, join: AsofJoin, left: Jobs, right: Intermediate) -> Iterator[Job]:
    """Range-partition the right side by time, and send each left row to its range."""
    scheduler, workers = driver.scheduler, driver.workers
    in_order = driver.rewritten(partial(joins.asof_candidates, join), right.jobs(), ordered=True)
    right = scheduler.materialize(in_order)
    range_count = min(2 * right.weight // workers.partition_bytes + 1, BUCKETS - 1)
    stride, number = -(-right.rows // range_count) or 1, unused_name("row", right.source.schema)
    marks, given = sample(driver, right, join.right_time.columns, number, stride).broadcast()
    source, left = source_for(left)
    bucketing = partial(joins.by_time, join, marks=marks, number=number, stride=stride)
    bucketed = list(scheduler.results(scheduler.then(left, bucketing, given), BUCKETS))
    plan = join.with_inputs((source.scan, right.source.scan))
    edges = range(right.rows // stride + 2)

    def job_for(ours: Intermediate, theirs: Inputs, first: int, end: int) -> tuple[Plan, Inputs]:
        return plan, {source: ours.between(first, end), **theirs}

    runs = regrouped(workers, source, bucketed, edges)
    for run, (start, stop) in zip(runs, pairwise(edge * stride for edge in edges), strict=True):
        theirs = right.between(start - joins.ASOF_OVERLAP, stop + joins.ASOF_OVERLAP)
        yield from run.jobs(partial(job_for, run, {right.source: theirs}))
