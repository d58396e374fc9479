"""Group-bys and regressions of rows that are in parts."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import Held, Job, Jobs, peek, step_of
from gpuframe.execution.partitioned.shuffles import ByKey
from planner.distributed import aggregates, groups
from planner.distributed.ordered import Indivisible
from planner.distributed.strategies import Strategy, one_group_strategy, strategy_of
from planner.functions import call
from planner.ir.plan import Filter, GroupBy, Plan, Regression
from planner.regression import distributed
from planner.rewrites.groups import in_first_row_order


def group_in_parts(
    driver: Driver, plan: GroupBy, strategy: Strategy | Indivisible, ordered: bool, jobs: Jobs
) -> Jobs:
    plan = replace(plan, maintain_order=plan.maintain_order and ordered and bool(plan.keys))
    if strategy is Strategy.TWO_PHASE:
        return _two_phase(driver, plan, jobs)
    if plan.maintain_order:
        return _rewritten(driver, in_first_row_order, plan, jobs)
    if groups.looks_beyond_groups(plan):
        return _rewritten(driver, groups.within_groups, plan, jobs)
    return (_by_key if strategy is Strategy.HASH_PARTITIONED else _expanded)(driver, plan, jobs)


def _two_phase(driver: Driver, plan: GroupBy, jobs: Jobs) -> Jobs:
    partial_of, final_of = aggregates.two_phases(plan)
    held = driver.scheduler.hold(driver.scheduler.then(jobs, partial_of))
    final = final_of(held.source.scan)

    def by_key() -> Jobs:
        if final.maintain_order:
            return _rewritten(driver, in_first_row_order, final, held.jobs())
        return _by_key(driver, final, held.jobs())

    if plan.keys and held.weight > driver.workers.part_bytes:
        yield from by_key()
    else:
        yield Job(final, {held.source: held.parts}, by_key if plan.keys else None)


def _by_key(driver: Driver, plan: GroupBy | Regression, jobs: Jobs) -> Jobs:
    def of_one_key(held: Held) -> Jobs:
        if isinstance(plan, Regression):
            return _merged_fits(driver, plan, held.jobs())
        return _expanded(driver, plan, held.jobs())

    keys = [key for _, key in plan.keys]
    shuffle = ByKey(driver, [keys], step_of(plan), of_one_key)
    return shuffle.jobs(jobs)


def _expanded(driver: Driver, plan: GroupBy, jobs: Jobs) -> Jobs:
    if isinstance(strategy := one_group_strategy(plan), Indivisible):
        return driver.whole(strategy.function, step_of(plan), jobs)
    if aggregates.has_two_phases(plan):
        # These are partial results already, and one key's are too many for one job.
        return driver.whole("a group's partial results", step_of(plan), jobs)
    return _rewritten(driver, groups.in_mergeable_terms, plan, jobs)


def _rewritten(driver: Driver, rewrite: groups.Rewrite, plan: GroupBy, jobs: Jobs) -> Jobs:
    return driver.rewritten(lambda rows: rewrite(replace(plan, input=rows)), jobs, ordered=True)


def fit_in_parts(driver: Driver, plan: Regression, jobs: Jobs) -> Jobs:
    """The expressions are row-local."""
    if plan.keys:
        (first,), jobs = peek(jobs)
        if strategy_of(plan) is Strategy.ROBUST_FIT or _has_small_groups(driver, plan, first):
            yield from _by_key(driver, plan, jobs)
            return
        del first
    yield from _merged_fits(driver, plan, jobs)


def _has_small_groups(driver: Driver, plan: Regression, job: Job) -> bool:
    """Whether the groups' sums would be about as large as their rows, to judge by one job."""
    scheduler = driver.scheduler
    counts = scheduler.hold(scheduler.then([job], partial(distributed.groups, plan)))
    words = counts.rows * plan.model.system_words
    return words * (8 + counts.weight / max(counts.rows, 1)) > driver.workers.part_bytes / 16


def _merged_fits(driver: Driver, plan: Regression, jobs: Jobs) -> Jobs:
    if strategy_of(plan) is Strategy.ROBUST_FIT:
        yield _robust_fit(driver, plan, jobs)
        return
    scheduler = driver.scheduler
    held = scheduler.hold(scheduler.then(jobs, partial(distributed.systems, plan)))
    keys = distributed.keys_of(held.source.scan)

    def merged(systems: Plan) -> Plan:
        return distributed.merged(plan, systems)

    def by_key() -> Jobs:
        return ByKey(driver, [keys], merged).jobs(held.jobs())

    if keys and held.weight > driver.workers.part_bytes:
        yield from by_key()
    else:
        yield Job(merged(held.source.scan), {held.source: held.parts}, by_key if keys else None)


def _robust_fit(driver: Driver, plan: Regression, jobs: Jobs) -> Job:
    """Of one group."""
    scheduler = driver.scheduler
    rows = scheduler.hold(jobs)
    held = scheduler.hold(scheduler.then(rows.jobs(), partial(distributed.systems, plan)))
    systems, given = held.broadcast()
    pulls_of = partial(distributed.pulls, plan, systems=systems)
    if plan.cluster:
        known = Filter(rows.source.scan, call("is_not_null", plan.cluster))
        clustered = scheduler.then(rows.jobs(), step_of(known))
        parts = ByKey(driver, [[plan.cluster]], pulls_of, given=given).jobs(clustered)
    else:
        parts = scheduler.then(rows.jobs(), pulls_of, given)
    pulls = scheduler.hold(parts)
    fit = distributed.merged(plan, held.source.scan, pulls.source.scan)
    return Job(fit, {held.source: held.parts, pulls.source: pulls.parts})
