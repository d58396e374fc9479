"""Whether a query on files runs at once or batch by batch, and running it either way."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import closing

import pyarrow as pa

from gpuframe import progress, settings
from gpuframe.columns import Table, table_to_arrow
from gpuframe.execution.partitioned import result_in_parts, uploaded_result
from gpuframe.execution.partitioned.local import LocalWorkers
from gpuframe.execution.sources import columns_read, sources_of, target_of
from gpuframe.io import FileSource
from planner.errors import OutOfMemoryError
from planner.ir.expr import Column
from planner.ir.plan import Plan, Project, Scan
from planner.optimizer import prune_columns
from planner.optimizer.scan_pruning import WantedRows, wanted_rows

_WORKING_ROOM = 2
"""A query is taken to need this many times the bytes that it reads."""


def bytes_to_read(plan: Plan) -> dict[FileSource, int]:
    plan = prune_columns(plan)
    wanted = wanted_rows(plan)
    return {
        source: source.size(names, wanted.get(source, WantedRows())).nbytes
        for source, names in columns_read(plan).items()
        if isinstance(source, FileSource)
    }


def must_stream(plan: Plan) -> bool:
    if settings.is_reproducible():
        return False
    if not any(isinstance(source, FileSource) for source in sources_of(plan)):
        return False
    # The rows would all wait on the host, in Arrow's wider types, only to be uploaded in the end.
    if _only_picks_columns(plan):
        return False
    return not target_of(plan).has_room(_WORKING_ROOM * sum(bytes_to_read(plan).values()))


def _only_picks_columns(plan: Plan) -> bool:
    while isinstance(plan, Project) and all(isinstance(each, Column) for each in plan.expressions):
        plan = plan.input
    return isinstance(plan, Scan)


def stream(plan: Plan, optimize: bool = True) -> Generator[pa.Table, None, None]:
    """The result in order, as at least one table, none of it kept on the target."""
    if settings.is_reproducible():
        # Imported here because that module imports this one.
        from gpuframe.execution.query import collect

        yield table_to_arrow(collect(plan, optimize=optimize))
        return
    with closing(LocalWorkers(target_of(plan))) as workers:
        yield from result_in_parts(plan, workers, optimize)


def collect_from_files(plan: Plan, optimize: bool, at_once: Callable[[], Table]) -> Table:
    if not must_stream(plan):
        try:
            return at_once()
        except OutOfMemoryError as error:
            cause = str(error)  # Its buffers are free only once this block has ended.
        if settings.is_reproducible():
            raise OutOfMemoryError(
                f"{cause} With reproducible=True a query does not run batch by batch, since the "
                "batches follow the free memory. Read less, or turn that setting off."
            )
    with progress.Task("streaming"):
        return uploaded_result(plan, stream(plan, optimize))
