"""Running a `Regression` on partitions: `planner/regression/distributed.py` has its phases."""

from __future__ import annotations

from functools import partial

from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import Intermediate, Job, Jobs, peek, step_of
from gpuframe.execution.partitioned.operators import split_extension
from gpuframe.execution.partitioned.shuffles import HashShuffle
from planner.functions import call
from planner.ir.plan import Filter
from planner.regression import distributed
from planner.regression.plan import Regression


@split_extension.register(Regression)
def _split(plan: Regression, driver: Driver, jobs: Jobs) -> Jobs:
    def on_hot_key(stored: Intermediate) -> Jobs:
        return _merged_fits(driver, plan, stored.jobs())

    if plan.keys:
        (first,), jobs = peek(jobs)
        if plan.model.cov != "classical" or _has_small_groups(driver, plan, first):
            keys = [key for _, key in plan.keys]
            yield from HashShuffle(driver, [keys], step_of(plan), on_hot_key).jobs(jobs)
            return
        del first
    yield from _merged_fits(driver, plan, jobs)


def _has_small_groups(driver: Driver, plan: Regression, job: Job) -> bool:
    """Whether the groups' equations would be about as large as their rows, to judge by one job."""
    scheduler = driver.scheduler
    counts = scheduler.materialize([job], partial(distributed.groups, plan))
    words = counts.rows * plan.model.equation_words
    return words * (8 + counts.weight / max(counts.rows, 1)) > driver.workers.partition_bytes / 16


def _merged_fits(driver: Driver, plan: Regression, jobs: Jobs) -> Jobs:
    if plan.model.cov != "classical":
        yield _robust_fit(driver, plan, jobs)
        return
    stored = driver.scheduler.materialize(jobs, partial(distributed.equations, plan))
    keys, merged = distributed.keys_of(stored.source.scan), partial(distributed.merged, plan)

    def shuffled() -> Jobs:
        return HashShuffle(driver, [keys], merged).jobs(stored.jobs())

    yield from stored.final(merged, shuffled if keys else None)


def _robust_fit(driver: Driver, plan: Regression, jobs: Jobs) -> Job:
    """Of one group. Its partial equations are broadcast to a second pass, which sums the scores."""
    scheduler = driver.scheduler
    rows = scheduler.materialize(jobs)
    stored = scheduler.materialize(rows.jobs(), partial(distributed.equations, plan))
    partials, given = stored.broadcast()
    sum_scores = partial(distributed.score_sums, plan, partials=partials)
    if plan.cluster:
        known = Filter(rows.source.scan, call("is_not_null", plan.cluster))
        clustered = scheduler.then(rows.jobs(), step_of(known))
        second_pass = HashShuffle(driver, [[plan.cluster]], sum_scores, given=given).jobs(clustered)
    else:
        second_pass = scheduler.then(rows.jobs(), sum_scores, given)
    scores = scheduler.materialize(second_pass)
    fit = distributed.merged(plan, stored.source.scan, scores.source.scan)
    return Job(fit, {**stored.inputs, **scores.inputs})
