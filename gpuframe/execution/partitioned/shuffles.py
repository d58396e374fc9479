"""The hash shuffle, which brings rows with equal keys into one job."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np

from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import (
    IndivisibleError,
    Inputs,
    Intermediate,
    Job,
    Jobs,
    source_for,
)
from gpuframe.execution.partitioned.workers import Partition, Workers
from planner.distributed.rows import BUCKETS, hash_partitioned
from planner.ir.expr import Expr
from planner.ir.helper_names import helper_columns
from planner.ir.plan import GroupBy, Plan
from planner.physical.batch_source import Placeholder


def bucket_edges(bucketed: Sequence[Partition], max_bytes: int) -> list[int]:
    weights = np.zeros(BUCKETS)
    for each in bucketed:
        weights += np.diff(each.bucket_ends, prepend=0) * (each.weight / max(each.rows, 1))
    return coalesced_edges(weights.tolist(), max_bytes)


def coalesced_edges(weights: Sequence[float], max_bytes: int) -> list[int]:
    """Coalesce adjacent items into runs of at most this weight, or of one item."""
    edges, waiting = [0], 0.0
    for place, weight in enumerate(weights):
        if waiting and weight and waiting + weight > max_bytes:
            edges.append(place)
            waiting = 0.0
        waiting += weight
    return [*edges, len(weights)]


def regrouped(
    workers: Workers, source: Placeholder, bucketed: Sequence[Partition], edges: Sequence[int]
) -> list[Intermediate]:
    """For each run of buckets, its rows of every partition, in their order."""
    runs: list[list[Partition]] = [[] for _ in edges[1:]]
    for partition in bucketed:
        rows = [0, *(partition.bucket_ends[edge - 1] for edge in edges[1:])]
        for run, (start, stop) in zip(runs, pairwise(rows), strict=True):
            if start < stop:
                run.append(workers.cut(partition, start, stop))
    return [Intermediate(workers, source, run or [workers.cut(bucketed[0], 0, 0)]) for run in runs]


def indivisible(*_: Intermediate) -> Jobs:
    raise IndivisibleError


@dataclass
class HashShuffle:
    """Runs a step on co-partitioned inputs. One too large is repartitioned with another seed."""

    driver: Driver
    keys: Sequence[Sequence[Expr]]
    step: Callable[..., Plan]
    on_hot_key: Callable[..., Jobs] = indivisible
    """The fallback for skew, when one key's rows do not fit. It takes those of each input."""
    given: Inputs = field(default_factory=dict)
    """What else the step reads."""

    def jobs(self, *inputs: Jobs) -> Jobs:
        sources, sides = zip(*map(source_for, inputs), strict=True)
        self._sources = sources
        self._plan = self.step(*(source.scan for source in sources))
        yield from self._partitioned(sides, 0, self.driver.workers.partition_bytes)

    def _partitioned(self, inputs: Sequence[Jobs], seed: int, max_bytes: int) -> Iterator[Job]:
        scheduler, workers = self.driver.scheduler, self.driver.workers
        bucketings = [partial(hash_partitioned, keys=keys, seed=seed) for keys in self.keys]
        bucketed = map(scheduler.then, inputs, bucketings)
        sides = [list(scheduler.results(jobs, BUCKETS)) for jobs in bucketed]
        edges = bucket_edges([partition for side in sides for partition in side], max_bytes)
        runs = [regrouped(workers, *pair, edges) for pair in zip(self._sources, sides, strict=True)]
        del sides
        is_stuck = seed > 0 and len(edges) == 2
        for stored in zip(*runs, strict=True):
            smaller = partial(self._smaller, stored, seed + 1, is_stuck)
            if not is_stuck and sum(each.weight for each in stored) > 2 * workers.partition_bytes:
                yield from smaller()
            else:
                inputs_of_run = {each.source: each.partitions for each in stored}
                yield Job(self._plan, {**inputs_of_run, **self.given}, smaller)

    def _smaller(self, stored: Sequence[Intermediate], seed: int, is_stuck: bool) -> Jobs:
        if is_stuck and all(map(self._has_one_key, stored, self.keys)):
            return self.on_hot_key(*stored)
        most = min(sum(each.weight for each in stored) // 2, self.driver.workers.partition_bytes)
        return self._partitioned([each.jobs() for each in stored], seed, most)

    def _has_one_key(self, stored: Intermediate, keys: Sequence[Expr]) -> bool:
        def distinct(rows: Plan) -> Plan:
            return GroupBy(rows, helper_columns("key", keys), ())

        # Two keys may share a bucket by chance, and must then not be taken for one.
        scheduler = self.driver.scheduler
        few = scheduler.materialize(stored.jobs(), distinct)
        merged = Job(GroupBy(few.source.scan, few.source.scan.all_columns, ()), few.inputs)
        return scheduler.materialize([merged]).rows <= 1
