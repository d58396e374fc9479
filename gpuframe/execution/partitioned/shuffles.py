"""Bringing rows with equal keys into one job."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np

from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import (
    Held,
    IndivisibleError,
    Inputs,
    Job,
    Jobs,
    source_for,
)
from gpuframe.execution.partitioned.workers import Partition, Workers
from planner.distributed.rows import BUCKETS, by_hash, named
from planner.ir.expr import Expr
from planner.ir.plan import GroupBy, Plan
from planner.physical.batch_source import Placeholder


def bucket_edges(dealt: Sequence[Partition], max_bytes: int) -> list[int]:
    """Where to cut the buckets into runs of at most this weight, or of one bucket."""
    weights = np.zeros(BUCKETS)
    for part in dealt:
        weights += np.diff(part.bucket_ends, prepend=0) * (part.weight / max(part.rows, 1))
    edges, waiting = [0], 0.0
    for bucket, weight in enumerate(weights.tolist()):
        if waiting and weight and waiting + weight > max_bytes:
            edges.append(bucket)
            waiting = 0.0
        waiting += weight
    return [*edges, BUCKETS]


def regrouped(
    workers: Workers, source: Placeholder, dealt: Sequence[Partition], edges: Sequence[int]
) -> list[Held]:
    """For each run of buckets, its rows of every part, in the parts' order."""
    runs: list[list[Partition]] = [[] for _ in edges[1:]]
    for part in dealt:
        rows = [0, *(part.bucket_ends[edge - 1] for edge in edges[1:])]
        ranges = {run: pair for run, pair in enumerate(pairwise(rows)) if pair[0] < pair[1]}
        for run, piece in zip(ranges, workers.cut(part, list(ranges.values())), strict=True):
            runs[run].append(piece)
    return [Held(workers, source, run or workers.cut(dealt[0], [(0, 0)])) for run in runs]


def indivisible(*_: Held) -> Jobs:
    raise IndivisibleError


@dataclass
class ByKey:
    """Runs a step on all the rows of a few keys at a time. Its inputs' keys are paired."""

    driver: Driver
    keys: Sequence[Sequence[Expr]]
    step: Callable[..., Plan]
    of_one_key: Callable[..., Jobs] = indivisible
    """Takes each input's `Held` rows, if a single key has more than fit."""
    given: Inputs = field(default_factory=dict)
    """What else the step reads."""

    def jobs(self, *inputs: Jobs) -> Jobs:
        sources, sides = zip(*map(source_for, inputs), strict=True)
        self._sources = sources
        self._plan = self.step(*(source.scan for source in sources))
        yield from self._dealt(sides, 0, self.driver.workers.part_bytes)

    def _dealt(self, inputs: Sequence[Jobs], seed: int, max_bytes: int) -> Iterator[Job]:
        scheduler, workers = self.driver.scheduler, self.driver.workers
        deals = [partial(by_hash, keys=keys, seed=seed) for keys in self.keys]
        sides = [list(scheduler.results(j, BUCKETS)) for j in map(scheduler.then, inputs, deals)]
        edges = bucket_edges([part for side in sides for part in side], max_bytes)
        runs = [regrouped(workers, *pair, edges) for pair in zip(self._sources, sides, strict=True)]
        del sides
        is_stuck = seed > 0 and len(edges) == 2
        for held in zip(*runs, strict=True):
            smaller = partial(self._smaller, held, seed + 1, is_stuck)
            if not is_stuck and sum(each.weight for each in held) > 2 * workers.part_bytes:
                yield from smaller()
            else:
                inputs_of_run = {each.source: each.parts for each in held}
                yield Job(self._plan, {**inputs_of_run, **self.given}, smaller)

    def _smaller(self, held: Sequence[Held], seed: int, is_stuck: bool) -> Jobs:
        if is_stuck and all(map(self._has_one_key, held, self.keys)):
            return self.of_one_key(*held)
        most = min(sum(each.weight for each in held) // 2, self.driver.workers.part_bytes)
        return self._dealt([each.jobs() for each in held], seed, most)

    def _has_one_key(self, held: Held, keys: Sequence[Expr]) -> bool:
        def distinct(rows: Plan) -> Plan:
            return GroupBy(rows, named("key", keys), ())

        # Two keys may share a bucket by chance, and must then not be taken for one.
        scheduler = self.driver.scheduler
        few = scheduler.hold(scheduler.then(held.jobs(), distinct))
        whole = Job(
            GroupBy(few.source.scan, few.source.scan.all_columns, ()), {few.source: few.parts}
        )
        return scheduler.hold([whole]).rows <= 1
