"""The one way from a plan to its result, for `collect`, sinks and `explain`.

A `Query` prunes the columns to read, and chooses its mode from their size. The optimizer then runs
once, when there are statistics: on the loaded tables, or on samples of files that stay on disk.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import closing
from enum import Enum, auto
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa

from gpuframe import progress, settings
from gpuframe.columns import Table, table_to_arrow
from gpuframe.execution import partitioned
from gpuframe.execution.in_memory import InMemoryQuery, StageProgress
from gpuframe.execution.join_pruning import load_sources
from gpuframe.execution.partitioned.local import LocalWorkers
from gpuframe.execution.partitioned.planning import optimize_on_samples
from gpuframe.execution.sources import common_target, reads_of, sources_of, with_sources
from gpuframe.io import FileSource
from planner.errors import OutOfMemoryError, too_deep
from planner.ir.expr import Column
from planner.ir.plan import Plan, Project, Scan
from planner.ir.source import Source
from planner.optimizer import prune_columns

if TYPE_CHECKING:
    from gpuframe.execution.cluster import Cluster

_Result = TypeVar("_Result")

_WORKING_ROOM = 2
"""A query is assumed to need this many times the bytes that it reads."""


class Mode(Enum):
    IN_MEMORY = auto()
    STREAMING = auto()
    CLUSTER = auto()


def collect(plan: Plan, *, optimize: bool = True, cluster: Cluster | None = None) -> Table:
    return Query(plan, optimize, cluster).collect()


def stream(plan: Plan) -> Generator[pa.Table, None, None]:
    """The result in order, as at least one table, none of it kept on the target."""
    query = Query(plan, to_sink=True)
    if query.mode is Mode.IN_MEMORY:
        yield table_to_arrow(query.collect())
    else:
        yield from query.batches()


class Query:
    def __init__(
        self,
        plan: Plan,
        optimize: bool = True,
        cluster: Cluster | None = None,
        *,
        to_sink: bool = False,
    ) -> None:
        self._written, self._optimize, self._cluster = plan, optimize, cluster
        sources = sources_of(plan)
        self.target = target = common_target(sources)
        self._tables = {s.serial: s for s in sources if isinstance(s, Table) and s.target is target}
        absent = [source for source in sources if source.serial not in self._tables]
        self._plan = prune_columns(plan) if absent or cluster or to_sink else plan
        self._reads = reads_of(self._plan, absent) if absent else {}
        self.mode = self._choose_mode(to_sink)

    def _choose_mode(self, to_sink: bool) -> Mode:
        if self._cluster:
            return Mode.CLUSTER
        if not (self._reads or to_sink) or settings.is_reproducible():
            return Mode.IN_MEMORY
        if to_sink:
            return Mode.STREAMING
        # A bare scan's rows would all wait on the host, in Arrow's wider types, to be uploaded.
        if _only_picks_columns(self._written) or not (sizes := self.bytes_to_read()):
            return Mode.IN_MEMORY
        fits = self.target.has_room(_WORKING_ROOM * sum(sizes.values()))
        return Mode.IN_MEMORY if fits else Mode.STREAMING

    def bytes_to_read(self) -> dict[FileSource, int]:
        reads = self._reads.items()
        return {s: s.estimated_bytes(*read) for s, read in reads if isinstance(s, FileSource)}

    def decoded_on_host(self) -> dict[Source, dict[str, str]]:
        reads = self._reads.items()
        return {s: s.decoded_on_host(*read) for s, read in reads if isinstance(s, FileSource)}

    def run(
        self, in_memory: Callable[[Query], _Result], in_partitions: Callable[[Query], _Result]
    ) -> _Result:
        """Call the function for the mode. A query on files streams if it runs out of memory."""
        try:
            if self.mode is Mode.IN_MEMORY:
                try:
                    return in_memory(self)
                except OutOfMemoryError as error:
                    if not any(isinstance(source, FileSource) for source in self._reads):
                        raise
                    cause = str(error)  # Its buffers are free only once this block has ended.
                if settings.is_reproducible():
                    raise OutOfMemoryError(
                        f"{cause} With reproducible=True a query does not run batch by batch, "
                        "since the batches follow the free memory. Read less, or turn that "
                        "setting off."
                    )
            return in_partitions(self)
        except RecursionError:
            raise too_deep("collect") from None

    def collect(self) -> Table:
        return self.run(Query.collect_in_memory, Query._collect_partitions)

    def load(self) -> tuple[InMemoryQuery, dict[Source, Table]]:
        """The query on the target, and what was brought there of each source that was elsewhere."""
        plan, tables = self._plan, self._tables
        transfers = load_sources(plan, self._reads, self.target) if self._reads else {}
        if transfers:
            plan = with_sources(plan, transfers)
            tables = tables | {table.serial: table for table in transfers.values()}
        return InMemoryQuery(plan, tables, self.target, self._optimize), transfers

    def partitioned_plan(self) -> Plan:
        return optimize_on_samples(self._plan, self.target) if self._optimize else self._plan

    def batches(self, plan: Plan | None = None) -> Generator[pa.Table, None, None]:
        """Stream in this process. `plan` is the `partitioned_plan`, if the caller has it."""
        with closing(LocalWorkers(self.target)) as workers:
            try:
                yield from partitioned.run(plan or self.partitioned_plan(), workers, self._optimize)
            except RecursionError:
                raise too_deep("collect") from None

    def collect_on(self, plan: Plan, workers: partitioned.Workers) -> Table:
        batches = partitioned.run(plan, workers, self._optimize)
        return partitioned.gather(self._written, batches, self.target)

    def collect_in_memory(self) -> Table:
        if not progress.is_shown():
            return self.load()[0].run()
        with StageProgress("loading and planning") as task:
            return self.load()[0].run(task.run_stage)

    def _collect_partitions(self) -> Table:
        with progress.Task("running on the cluster" if self._cluster else "streaming"):
            if not self._cluster:
                return partitioned.gather(self._written, self.batches(), self.target)
            plan = self.partitioned_plan()
            return self._cluster.run(lambda workers: self.collect_on(plan, workers))


def _only_picks_columns(plan: Plan) -> bool:
    while isinstance(plan, Project) and all(isinstance(each, Column) for each in plan.expressions):
        plan = plan.input
    return isinstance(plan, Scan)
