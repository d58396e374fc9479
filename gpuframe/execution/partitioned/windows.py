"""Window expressions over partitioned rows."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import Inputs, Intermediate, Job, Jobs, halves, source_for
from gpuframe.execution.partitioned.shuffles import HashShuffle
from gpuframe.execution.partitioned.sorting import keeping_order, sample
from planner.distributed import ordered as crossing
from planner.distributed import windows
from planner.distributed.rows import only
from planner.distributed.strategies import Strategy, window_strategy
from planner.functions.windows.frames import WindowFrame
from planner.ir.expr import Expr, Named, WindowCall, columns_read
from planner.ir.plan import Plan, Project, Sort, SortKey, unused_name
from planner.ir.types import Int64
from planner.optimizer.rules.row_order import observes_order
from planner.physical.batch_source import Placeholder, Role

_SAMPLES_A_JOB = 32


def split_windows(driver: Driver, plan: Project, ordered: bool, jobs: Jobs) -> Jobs:
    """Compute one layer of its windows as columns, and then the rest of it on those."""
    layer = windows.first_layer(plan)
    (keeps_order,) = observes_order(Project(plan.input, layer.rest), ordered)
    read = columns_read(expr for _, expr in layer.outputs + layer.rest)
    jobs = driver.scheduler.then(jobs, partial(only, names=read))
    jobs = _with_layer(driver, layer, keeps_order, jobs)
    return driver.rewritten(lambda rows: Project(rows, layer.rest), jobs, ordered=ordered)


def _with_layer(driver: Driver, layer: windows.Layer, ordered: bool, jobs: Jobs) -> Jobs:
    outputs = layer.outputs
    match window_strategy(layer):
        case Strategy.NUMBERED:
            return driver.numbered(jobs, outputs[0][0])
        case Strategy.AGGREGATE_JOIN:
            add = partial(windows.with_aggregates, outputs=outputs)
            return driver.rewritten(add, jobs, ordered=ordered)
        case crossing.Carried(backward):
            return CarriedScans(driver, outputs, backward, jobs).jobs()
        case crossing.Overlapping(by):
            return _overlapping(driver, outputs, by, jobs)
        case crossing.Indivisible(function):
            what = f"{function} over the whole frame"
            return driver.in_one_job(what, partial(Plan.append_columns, outputs=outputs), jobs)
    return _shuffled(driver, layer, ordered, jobs)


def _shuffled(driver: Driver, layer: windows.Layer, ordered: bool, jobs: Jobs) -> Jobs:
    """Hash-partition by the window's keys, or sort into its order, and then restore the order.

    Only the columns that the rest of the projection reads are kept.
    """
    outputs, window, rest = layer
    assert window is not None
    later = columns_read(expr for _, expr in rest)
    simpler = tuple((name, windows.without(expr, window)) for name, expr in outputs)

    def work(rows: Jobs, passed: list[str]) -> Jobs:
        def computed(added: Named, plan: Plan) -> Plan:
            return only(plan.append_columns(added), [*later, *passed])

        def on_hot_key(stored: Intermediate) -> Jobs:
            return driver.rewritten(partial(computed, simpler), stored.jobs(), ordered=False)

        def in_order(plan: Plan) -> Plan:
            keys = tuple(SortKey(key, *way) for key, way in window.order)
            return computed(simpler, Sort(plan, keys))

        if not window.keys:
            return driver.rewritten(in_order, rows, ordered=False)
        return HashShuffle(driver, [window.keys], partial(computed, outputs), on_hot_key).jobs(rows)

    source, jobs = source_for(jobs)
    schema = only(source.scan.append_columns(outputs), later).schema
    yield from keeping_order(driver, jobs, schema, ordered, work, dict(outputs))


def _overlapping(driver: Driver, layer: Named, by: Expr | None, jobs: Jobs) -> Jobs:
    stored = driver.scheduler.materialize(jobs)
    nodes = [node for _, window in layer if isinstance(node := window.args[0], WindowCall)]
    reach = crossing.reach_of(nodes)
    widened = _by_rows(reach) if by is None else _by_values(driver, stored, by, reach)
    own = Placeholder({"start": Int64, "stop": Int64}, "the partition's own rows", Role.ONE_ROW)
    plan = crossing.with_overlap(stored.source.scan, layer, own.scan)

    def make(start: int, stop: int) -> tuple[Plan, Inputs]:
        first, end = widened(start, stop)
        first = max(first, 0)
        ends = driver.one_row(own, start - first, stop - first)
        return plan, {stored.source: stored.between(first, end), **ends}

    yield from stored.jobs(make)


_Widening = Callable[[int, int], tuple[int, int]]
"""From a range of rows to one that holds all of their frames."""


def _by_rows(reach: WindowFrame) -> _Widening:
    assert reach.start is not None
    assert reach.end is not None
    before, after = int(reach.start.amount), int(reach.end.amount)
    return lambda start, stop: (start + before, stop + after)


def _by_values(driver: Driver, stored: Intermediate, by: Expr, reach: WindowFrame) -> _Widening:
    """RANGE frames are monotonic, so the frames of sampled rows bound those of the others."""
    scheduler, number = driver.scheduler, unused_name("row", stored.source.schema)
    stride = max(stored.rows // (_SAMPLES_A_JOB * len(stored.ranges())), 1)
    few = sample(driver, stored, by.columns, number, stride)
    counting = Job(crossing.frame_counts(few.source.scan, by, reach), few.inputs)
    (counts,) = map(driver.workers.fetch, scheduler.results([counting]))
    onward, so_far = (column.to_pylist() for column in counts.columns)
    rows: Sequence[int] = range(stride - 1, stored.rows, stride)

    def widened(start: int, stop: int) -> tuple[int, int]:
        before, after = bisect_right(rows, start) - 1, bisect_left(rows, stop - 1)
        outside_before = len(rows) - onward[before] - 1 if before >= 0 else -1
        outside_after = so_far[after] if after < len(rows) else len(rows)
        first = rows[outside_before] + 1 if outside_before >= 0 else 0
        return first, rows[outside_after] if outside_after < len(rows) else stored.rows

    return widened


class CarriedScans:
    """Reduce-then-scan: each partition is seeded with earlier ones' summaries, so none waits."""

    def __init__(self, driver: Driver, layer: Named, backward: bool, jobs: Jobs) -> None:
        self._driver, self._backward = driver, backward
        self._source, self._jobs = source_for(jobs)
        scans = crossing.Scans(self._source.scan, layer, backward)
        self._summary = scans.summary
        self._carries = Placeholder(self._summary.schema, "carries")
        self._plan = scans.after(self._carries.scan)

    def jobs(self) -> Jobs:
        workers = self._driver.workers
        partitions = self._driver.scheduler.results(self._jobs)
        results = (Intermediate(workers, self._source, [each]) for each in partitions)
        chunks = (stored.slice(*span) for stored in results for span in stored.ranges())
        return self._carried(chunks, [])

    def _carried(self, chunks: Iterator[Intermediate], carries: list[pa.Table]) -> Jobs:
        """`carries` stand for all the rows that the scans reach before `chunks`."""
        if not self._backward:
            return self._in_scan_order(chunks, carries)
        return reversed(list(self._in_scan_order(reversed(list(chunks)), carries)))

    def _in_scan_order(self, chunks: Iterator[Intermediate], carries: list[pa.Table]) -> Jobs:
        scheduler, workers = self._driver.scheduler, self._driver.workers
        waiting: deque[Intermediate] = deque()

        def summary_jobs() -> Jobs:
            for chunk in chunks:
                waiting.append(chunk)
                yield self._summary_job(chunk)

        for summaries in scheduler.grouped_results(summary_jobs()):
            stored = waiting.popleft()
            inputs = {**stored.inputs, self._carries: list(map(workers.put, carries))}
            yield Job(self._plan, inputs, partial(self._halved, stored, carries))
            own = list(map(workers.fetch, summaries))
            carries = _joined(own + carries if self._backward else carries + own)

    def _summary_job(self, stored: Intermediate) -> Job:
        return Job(self._summary, stored.inputs, lambda: map(self._summary_job, _halves(stored)))

    def _halved(self, stored: Intermediate, carries: list[pa.Table]) -> Jobs:
        return self._carried(iter(_halves(stored)), carries)


def _halves(stored: Intermediate) -> list[Intermediate]:
    return [stored.slice(*half) for half in halves(0, stored.rows)]


def _joined(tables: list[pa.Table]) -> list[pa.Table]:
    """As one table of one chunk, unless their text came in different Arrow types."""
    if all(table.schema.types == tables[0].schema.types for table in tables):
        return [pa.concat_tables(tables, promote_options="default").combine_chunks()]
    return tables
