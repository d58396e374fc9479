"""A partitioned result, as the lazy jobs that compute it. Nothing runs until rows are needed."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, chain, islice, pairwise

from gpuframe.execution.partitioned.workers import Fragment, Partition, Task, Workers
from planner.errors import OutOfMemoryError
from planner.ir.plan import Plan
from planner.physical.batch_source import Placeholder, Role

Jobs = Iterable["Job"]
"""At least one, in the order of their rows. They can be iterated once."""
Inputs = Mapping[Placeholder, Sequence[Partition]]
MakeJob = Callable[[int, int], tuple[Plan, Inputs]]


class IndivisibleError(Exception):
    """A job that does not fit has no smaller form."""


@dataclass(frozen=True, eq=False)
class Job:
    plan: Plan
    inputs: Inputs
    divide: Callable[[], Jobs] | None = None
    """The same rows from smaller jobs, for when this one proves too large."""
    indivisible: str | None = None
    """The name of an operation in the plan that cannot be split."""

    def weight(self, role: Role) -> int:
        given = (partitions for each, partitions in self.inputs.items() if each.role is role)
        return sum(partition.weight for partitions in given for partition in partitions)


class Intermediate:
    """A materialized result, whose row count and size are therefore known."""

    def __init__(self, workers: Workers, source: Placeholder, rows: Iterable[Partition]) -> None:
        self._workers, self.source, given = workers, source, list(rows)
        # An empty partition still has the Arrow types.
        self.partitions = [each for each in given if each.rows] or given[:1]
        self.inputs: Inputs = {source: self.partitions}
        self._starts = [0, *accumulate(each.rows for each in self.partitions)]
        self.rows, self.weight = self._starts[-1], sum(each.weight for each in self.partitions)

    def between(self, start: int, stop: int) -> list[Partition]:
        start, stop, found, cut = max(start, 0), min(stop, self.rows), [], self._workers.cut
        if start >= stop and self.partitions:
            return [cut(self.partitions[0], 0, 0)]
        while start < stop:
            index = bisect_right(self._starts, start) - 1
            partition, first = self.partitions[index], self._starts[index]
            end = min(stop, first + partition.rows)
            is_all = end - start == partition.rows
            found.append(partition if is_all else cut(partition, start - first, end - first))
            start = end
        return found

    def slice(self, start: int, stop: int) -> Intermediate:
        return Intermediate(self._workers, self.source, self.between(start, stop))

    def ranges(self) -> list[tuple[int, int]]:
        """Row ranges of about one job's size: small partitions coalesce, and large ones split."""
        most, edges, waiting = self._workers.partition_bytes, [0], 0
        for first, partition in zip(self._starts, self.partitions, strict=False):
            if waiting and waiting + partition.weight > most:
                edges.append(first)
                waiting = 0
            chunks = min(round(partition.weight / most), partition.rows)
            edges += [first + partition.rows * chunk // chunks for chunk in range(1, chunks)]
            waiting += partition.weight
        return list(pairwise([*edges, self.rows]))

    def jobs(self, make: MakeJob | None = None) -> Iterator[Job]:
        """`make` gives the job for a range of rows. The default reads them as they are."""
        return (self.job(start, stop, make) for start, stop in self.ranges())

    def job(self, start: int, stop: int, make: MakeJob | None = None) -> Job:
        def divide() -> Jobs:
            return [self.job(*half, make) for half in self._halves(start, stop)]

        if make:
            return Job(*make(start, stop), divide)
        return Job(self.source.scan, {self.source: self.between(start, stop)}, divide)

    def final(self, step: Callable[[Plan], Plan], divide: Callable[[], Jobs] | None) -> Jobs:
        """Merge partial results in one job, unless they are too many and can be divided."""
        if divide and self.weight > self._workers.partition_bytes:
            return divide()
        return [Job(step(self.source.scan), self.inputs, divide)]

    def broadcast(self) -> tuple[Plan, Inputs]:
        source = Placeholder(self.source.schema, self.source.label, Role.BROADCAST)
        return source.scan, {source: self.partitions}

    def _halves(self, start: int, stop: int) -> list[tuple[int, int]]:
        """Between partitions if there are several, so that none has to be cut."""
        edges = self._starts[bisect_right(self._starts, start) : bisect_left(self._starts, stop)]
        if not edges:
            return halves(start, stop)
        return list(pairwise([start, min(edges, key=lambda at: abs(2 * at - start - stop)), stop]))


def step_of(plan: Plan) -> Callable[..., Plan]:
    """The plan's root operator, as a function of other inputs."""
    return lambda *inputs: plan.with_inputs(inputs)


def halves(start: int, stop: int) -> list[tuple[int, int]]:
    if stop - start < 2:
        raise IndivisibleError
    return list(pairwise([start, (start + stop) // 2, stop]))


def peek(jobs: Jobs, count: int = 1) -> tuple[list[Job], Jobs]:
    """The first few, and all of them again."""
    rest = iter(jobs)
    first = deque(islice(rest, count))
    return list(first), chain((first.popleft() for _ in range(len(first))), rest)


def source_for(jobs: Jobs) -> tuple[Placeholder, Jobs]:
    """A placeholder for the jobs' results, and the jobs again."""
    (first,), jobs = peek(jobs)
    return Placeholder(first.plan.schema, "held rows"), jobs


class Scheduler:
    def __init__(self, workers: Workers, optimize: bool) -> None:
        self.workers, self._optimize = workers, optimize
        self._failed_weights: dict[Plan, int] = {}
        """The least weight at which each plan has run out of memory."""

    def results(self, jobs: Jobs, buckets: int = 0) -> Generator[Partition, None, None]:
        """Run the jobs. One that runs out of memory is divided, and gives several partitions."""
        likely = chain.from_iterable(map(self._likely_to_fit, jobs))
        with closing(self.grouped_results(likely, buckets)) as groups:
            for partitions in groups:
                yield from partitions

    def grouped_results(
        self, jobs: Jobs, buckets: int = 0
    ) -> Generator[Iterable[Partition], None, None]:
        """The partitions of each job."""
        started: deque[Job] = deque()

        def tasks() -> Iterator[Task]:
            for job in jobs:
                started.append(job)
                yield Task(Fragment(job.plan, buckets, self._optimize), job.inputs)

        with closing(self.workers.run(tasks())) as outcomes:
            for outcome in outcomes:
                job = started.popleft()
                if isinstance(outcome, OutOfMemoryError):
                    yield self._in_smaller_jobs(job, buckets, outcome)
                else:
                    yield [outcome]

    def materialize(self, jobs: Jobs, step: Callable[[Plan], Plan] | None = None) -> Intermediate:
        source, jobs = source_for(self.then(jobs, step) if step else jobs)
        return Intermediate(self.workers, source, self.results(jobs))

    def then(self, jobs: Jobs, step: Callable[[Plan], Plan], inputs: Inputs | None = None) -> Jobs:
        """Pipeline into each job a step that needs no other partition's rows."""
        planned = cache(step)

        def extended(job: Job) -> Job:
            all_inputs = {**job.inputs, **(inputs or {})}
            return Job(planned(job.plan), all_inputs, lambda: map(extended, self.smaller(job)))

        return map(extended, jobs)

    def at_once_or(
        self, jobs: Jobs, step: Callable[[Plan], Plan], partitioned: Callable[[Jobs], Jobs]
    ) -> Jobs:
        """A blocking step. If one job has all the rows, it is first tried in that job."""
        first, jobs = peek(jobs, 2)
        if len(first) > 1:
            del first
            yield from partitioned(jobs)
        else:
            (job,) = first
            yield Job(step(job.plan), job.inputs, lambda: partitioned(self.smaller(job)))

    def smaller(self, job: Job) -> Jobs:
        """If the job cannot be divided it runs alone, so that at least its result can be."""
        return job.divide() if job.divide else self.materialize([job]).jobs()

    def _in_smaller_jobs(
        self, job: Job, buckets: int, error: OutOfMemoryError
    ) -> Iterator[Partition]:
        if job.indivisible:
            raise OutOfMemoryError(f"{job.indivisible} needs all of its rows at once. {error}")
        if job.divide is None:
            raise error
        weight = job.weight(Role.BATCH)
        self._failed_weights[job.plan] = min(weight, self._failed_weights.get(job.plan, weight))
        try:
            yield from self.results(job.divide(), buckets)
        except IndivisibleError:
            raise error from None

    def _likely_to_fit(self, job: Job) -> Jobs:
        """Pre-divide a job as large as one that failed. Skew may be why, so there is a floor."""
        weight = job.weight(Role.BATCH)
        failed = self._failed_weights.get(job.plan)
        if failed is None or weight < max(0.75 * failed, self.workers.partition_bytes / 8):
            return [job]
        try:
            return list(job.divide()) if job.divide else [job]
        except IndivisibleError:
            return [job]
