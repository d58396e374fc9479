"""Partitioned aggregation: partial and final aggregates, or a hash shuffle on the keys."""

from __future__ import annotations

from dataclasses import replace

from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import Intermediate, Jobs, step_of
from gpuframe.execution.partitioned.shuffles import HashShuffle
from planner.distributed import aggregates
from planner.distributed.ordered import Indivisible
from planner.distributed.strategies import Strategy, one_group_strategy
from planner.ir.plan import GroupBy
from planner.rewrites.operators import in_first_row_order


def split_group_by(
    driver: Driver, plan: GroupBy, strategy: Strategy | Indivisible, ordered: bool, jobs: Jobs
) -> Jobs:
    plan = replace(plan, maintain_order=plan.maintain_order and ordered and bool(plan.keys))
    if strategy is Strategy.TWO_PHASE:
        return _two_phase(driver, plan, jobs)
    if plan.maintain_order:
        return _rewritten(driver, in_first_row_order, plan, jobs)
    if aggregates.looks_beyond_groups(plan):
        return _rewritten(driver, aggregates.within_groups, plan, jobs)
    return (_shuffled if strategy is Strategy.HASH_PARTITIONED else _one_group)(driver, plan, jobs)


def _two_phase(driver: Driver, plan: GroupBy, jobs: Jobs) -> Jobs:
    partial_of, final_of = aggregates.two_phases(plan)
    stored = driver.scheduler.materialize(jobs, partial_of)
    final = final_of(stored.source.scan)

    def shuffled() -> Jobs:
        if final.maintain_order:
            return _rewritten(driver, in_first_row_order, final, stored.jobs())
        return _shuffled(driver, final, stored.jobs())

    yield from stored.final(final_of, shuffled if plan.keys else None)


def _shuffled(driver: Driver, plan: GroupBy, jobs: Jobs) -> Jobs:
    def on_hot_key(stored: Intermediate) -> Jobs:
        return _one_group(driver, plan, stored.jobs())

    keys = [key for _, key in plan.keys]
    shuffle = HashShuffle(driver, [keys], step_of(plan), on_hot_key)
    return shuffle.jobs(jobs)


def _one_group(driver: Driver, plan: GroupBy, jobs: Jobs) -> Jobs:
    if isinstance(strategy := one_group_strategy(plan), Indivisible):
        return driver.in_one_job(strategy.function, step_of(plan), jobs)
    if aggregates.has_two_phases(plan):
        # These are partial results already, and one key's are too many for one job.
        return driver.in_one_job("a group's partial results", step_of(plan), jobs)
    return _rewritten(driver, aggregates.in_mergeable_terms, plan, jobs)


def _rewritten(driver: Driver, rewrite: aggregates.Rewrite, plan: GroupBy, jobs: Jobs) -> Jobs:
    return driver.rewritten(lambda rows: rewrite(replace(plan, input=rows)), jobs, ordered=True)
