"""Group-bys of rows that are in parts."""

from __future__ import annotations

from dataclasses import replace

from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import Held, Job, Jobs, step_of
from gpuframe.execution.partitioned.shuffles import ByKey
from planner.distributed import aggregates, groups
from planner.distributed.ordered import Indivisible
from planner.distributed.strategies import Strategy, one_group_strategy
from planner.ir.plan import GroupBy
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


def _by_key(driver: Driver, plan: GroupBy, jobs: Jobs) -> Jobs:
    def of_one_key(held: Held) -> Jobs:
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
