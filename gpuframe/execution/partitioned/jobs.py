"""A result in parts, as the jobs that would compute them. Nothing runs until rows are needed."""

from __future__ import annotations

from bisect import bisect_right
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
"""At least one, in the order of their rows. They can be gone through once."""
Inputs = Mapping[Placeholder, Sequence[Partition]]


class IndivisibleError(Exception):
    """A job that does not fit has no smaller form."""


@dataclass(frozen=True, eq=False)
class Job:
    plan: Plan
    inputs: Inputs
    divide: Callable[[], Jobs] | None = None
    """The same rows from smaller jobs, for when this one proves too large."""
    indivisible: str | None = None
    """The name of an operation in the plan that has no form in parts."""

    def weight(self, role: Role) -> int:
        given = (parts for each, parts in self.inputs.items() if each.role is role)
        return sum(part.weight for parts in given for part in parts)


class Held:
    """Rows that have been computed, so that their number and size are known."""

    def __init__(self, workers: Workers, source: Placeholder, parts: Iterable[Partition]) -> None:
        self._workers, self.source = workers, source
        everything = list(parts)
        # An empty part still has the Arrow types.
        self.parts = [part for part in everything if part.rows] or everything[:1]
        self._starts = [0, *accumulate(part.rows for part in self.parts)]
        self.rows, self.weight = self._starts[-1], sum(part.weight for part in self.parts)

    def between(self, start: int, stop: int) -> list[Partition]:
        start, stop, found = max(start, 0), min(stop, self.rows), []
        if start >= stop and self.parts:
            return self._workers.cut(self.parts[0], [(0, 0)])
        while start < stop:
            index = bisect_right(self._starts, start) - 1
            part, first = self.parts[index], self._starts[index]
            end = min(stop, first + part.rows)
            is_whole = end - start == part.rows
            found += [part] if is_whole else self._workers.cut(part, [(start - first, end - first)])
            start = end
        return found

    def ranges(self) -> list[tuple[int, int]]:
        """Small parts together and large ones in pieces, each about the size for one job."""
        most, edges, waiting = self._workers.part_bytes, [0], 0
        for first, part in zip(self._starts, self.parts, strict=False):
            if waiting and waiting + part.weight > most:
                edges.append(first)
                waiting = 0
            pieces = min(round(part.weight / most), part.rows)
            edges += [first + part.rows * piece // pieces for piece in range(1, pieces)]
            waiting += part.weight
        return list(pairwise([*edges, self.rows]))

    def jobs(self, make: Callable[[int, int], tuple[Plan, Inputs]] | None = None) -> Iterator[Job]:
        """`make` gives the job for a range of rows. The default reads them as they are."""
        return (self.job(start, stop, make) for start, stop in self.ranges())

    def job(
        self, start: int, stop: int, make: Callable[[int, int], tuple[Plan, Inputs]] | None = None
    ) -> Job:
        def divide() -> Jobs:
            return [self.job(*half, make) for half in halves(start, stop)]

        if make:
            return Job(*make(start, stop), divide)
        return Job(self.source.scan, {self.source: self.between(start, stop)}, divide)

    def broadcast(self) -> tuple[Plan, Inputs]:
        source = Placeholder(self.source.schema, self.source.label, Role.BROADCAST)
        return source.scan, {source: self.parts}


def step_of(plan: Plan) -> Callable[..., Plan]:
    """The plan's last operation, as a function of other inputs."""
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
        self._too_heavy: dict[Plan, int] = {}
        """The least weight at which each plan has run out of memory."""

    def results(self, jobs: Jobs, buckets: int = 0) -> Generator[Partition, None, None]:
        """Run the jobs. One that runs out of memory is divided, and gives several parts."""
        likely = chain.from_iterable(map(self._likely_to_fit, jobs))
        with closing(self.grouped_results(likely, buckets)) as groups:
            for parts in groups:
                yield from parts

    def grouped_results(
        self, jobs: Jobs, buckets: int = 0
    ) -> Generator[Iterable[Partition], None, None]:
        """The parts of each job."""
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

    def hold(self, jobs: Jobs) -> Held:
        source, jobs = source_for(jobs)
        return Held(self.workers, source, self.results(jobs))

    def then(self, jobs: Jobs, step: Callable[[Plan], Plan], inputs: Inputs | None = None) -> Jobs:
        """Fuse into each job a step that takes each row, or each part, by itself."""
        planned = cache(step)

        def extended(job: Job) -> Job:
            all_inputs = {**job.inputs, **(inputs or {})}
            return Job(planned(job.plan), all_inputs, lambda: map(extended, self.smaller(job)))

        return map(extended, jobs)

    def at_once_or(
        self, jobs: Jobs, step: Callable[[Plan], Plan], in_parts: Callable[[Jobs], Jobs]
    ) -> Jobs:
        """A step that needs all the rows. If one job has them, it is first tried in that job."""
        first, jobs = peek(jobs, 2)
        if len(first) > 1:
            del first
            yield from in_parts(jobs)
        else:
            (job,) = first
            yield Job(step(job.plan), job.inputs, lambda: in_parts(self.smaller(job)))

    def smaller(self, job: Job) -> Jobs:
        """If the job cannot be divided it runs alone, so that at least its result can be."""
        return job.divide() if job.divide else self.hold([job]).jobs()

    def _in_smaller_jobs(
        self, job: Job, buckets: int, error: OutOfMemoryError
    ) -> Iterator[Partition]:
        if job.indivisible:
            raise OutOfMemoryError(f"{job.indivisible} needs all of its rows at once. {error}")
        if job.divide is None:
            raise error
        weight = job.weight(Role.BATCH)
        self._too_heavy[job.plan] = min(weight, self._too_heavy.get(job.plan, weight))
        try:
            yield from self.results(job.divide(), buckets)
        except IndivisibleError:
            raise error from None

    def _likely_to_fit(self, job: Job) -> Jobs:
        """Spare a job the failure that one like it had. That may be down to skew, hence a floor."""
        weight = job.weight(Role.BATCH)
        failed = self._too_heavy.get(job.plan)
        if failed is None or weight < max(0.75 * failed, self.workers.part_bytes / 8):
            return [job]
        try:
            return list(job.divide()) if job.divide else [job]
        except IndivisibleError:
            return [job]
