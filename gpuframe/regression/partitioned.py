"""Running a `Regression` on partitions: `planner/regression/distributed.py` has its phases."""

from __future__ import annotations

from functools import partial

from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import Held, Job, Jobs, peek, step_of
from gpuframe.execution.partitioned.operators import split_extension
from gpuframe.execution.partitioned.shuffles import ByKey
from planner.functions import call
from planner.ir.plan import Filter
from planner.regression import distributed
from planner.regression.plan import Regression


@split_extension.register(Regression)
def _split(plan: Regression, driver: Driver, jobs: Jobs) -> Jobs:
    def of_one_key(held: Held) -> Jobs:
        return _merged_fits(driver, plan, held.jobs())

    if plan.keys:
        (first,), jobs = peek(jobs)
        if plan.model.cov != "classical" or _has_small_groups(driver, plan, first):
            keys = [key for _, key in plan.keys]
            yield from ByKey(driver, [keys], step_of(plan), of_one_key).jobs(jobs)
            return
        del first
    yield from _merged_fits(driver, plan, jobs)


def _has_small_groups(driver: Driver, plan: Regression, job: Job) -> bool:
    """Whether the groups' equations would be about as large as their rows, to judge by one job."""
    scheduler = driver.scheduler
    counts = scheduler.hold(scheduler.then([job], partial(distributed.groups, plan)))
    words = counts.rows * plan.model.equation_words
    return words * (8 + counts.weight / max(counts.rows, 1)) > driver.workers.part_bytes / 16


def _merged_fits(driver: Driver, plan: Regression, jobs: Jobs) -> Jobs:
    if plan.model.cov != "classical":
        yield _robust_fit(driver, plan, jobs)
        return
    held = driver.scheduler.hold(driver.scheduler.then(jobs, partial(distributed.equations, plan)))
    keys, merged = distributed.keys_of(held.source.scan), partial(distributed.merged, plan)

    def by_key() -> Jobs:
        return ByKey(driver, [keys], merged).jobs(held.jobs())

    if keys and held.weight > driver.workers.part_bytes:
        yield from by_key()
    else:
        yield Job(merged(held.source.scan), {held.source: held.parts}, by_key if keys else None)


def _robust_fit(driver: Driver, plan: Regression, jobs: Jobs) -> Job:
    """Of one group. Its partial equations are broadcast to a second pass, which sums the scores."""
    scheduler = driver.scheduler
    rows = scheduler.hold(jobs)
    held = scheduler.hold(scheduler.then(rows.jobs(), partial(distributed.equations, plan)))
    partials, given = held.broadcast()
    sum_scores = partial(distributed.score_sums, plan, partials=partials)
    if plan.cluster:
        known = Filter(rows.source.scan, call("is_not_null", plan.cluster))
        clustered = scheduler.then(rows.jobs(), step_of(known))
        second_pass = ByKey(driver, [[plan.cluster]], sum_scores, given=given).jobs(clustered)
    else:
        second_pass = scheduler.then(rows.jobs(), sum_scores, given)
    scores = scheduler.hold(second_pass)
    fit = distributed.merged(plan, held.source.scan, scores.source.scan)
    return Job(fit, {held.source: held.parts, scores.source: scores.parts})
