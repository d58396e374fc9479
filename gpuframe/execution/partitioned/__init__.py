"""Running a plan partition by partition: in this process in turn, or on a cluster."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing

import pyarrow as pa

from gpuframe.columns import Table
from gpuframe.columns.arrow.upload import upload_batches
from gpuframe.execution.partitioned.driver import Driver
from gpuframe.execution.partitioned.jobs import Scheduler
from gpuframe.execution.partitioned.operators import split
from gpuframe.execution.partitioned.workers import Workers
from gpuframe.execution.result_compaction import compact_result
from gpuframe.execution.sources import untouched_origins
from gpuframe.host_memory import available_bytes
from gpuframe.targets.base import Target
from planner.errors import OutOfMemoryError
from planner.ir.plan import Plan

__all__ = ["Workers", "gather", "run"]

_MAX_NARROWING = 8
"""A result that is this many times the budget as Arrow is not kept in the hope that it shrinks."""
_HOST_SHARE = 0.8
"""Of its free memory. Linux kills a process that takes it all."""


def run(plan: Plan, workers: Workers, optimize: bool) -> Generator[pa.Table, None, None]:
    """The result in order, as at least one table. They may differ in the Arrow types of text.

    `optimize` is for the fragments, each of which has the statistics of its own batches.
    """
    scheduler = Scheduler(workers, optimize)
    with closing(scheduler.results(Driver(scheduler, split).split(plan, True))) as partitions:
        yield from map(workers.fetch, partitions)


def gather(plan: Plan, result: Generator[pa.Table, None, None], target: Target) -> Table:
    """The result waits on the host until the query has ended, and then has all of the target."""
    tables, nbytes = [], 0
    budget, on_host = target.budget(), int(_HOST_SHARE * available_bytes())
    with closing(result):
        for table in result:
            tables.append(table)
            if (nbytes := nbytes + table.nbytes) > _MAX_NARROWING * budget:
                raise _too_large(
                    target, f"Over {nbytes:,} bytes are needed and {budget:,} are free."
                )
            if nbytes > on_host:
                cause = f"It waits on the host, where it has outgrown the {on_host:,} free bytes."
                raise _too_large(target, cause)
    try:
        uploaded = upload_batches(tables[0].schema, tables, target, "frame")
    except OutOfMemoryError as error:
        cause = str(error)
    else:
        columns = dict(zip(plan.schema, uploaded.columns.values(), strict=True))
        renamed = Table(target, columns, uploaded.rows, uploaded.metadata)
        return compact_result(renamed.as_untouched(untouched_origins(plan)))
    raise _too_large(target, cause)  # Out here, so that no traceback keeps what was uploaded.


def _too_large(target: Target, cause: str) -> OutOfMemoryError:
    return OutOfMemoryError(
        f"collect: the result does not fit on {target.name}. {cause} "
        "Write it to a file with sink_parquet(), sink_ipc() or sink_csv()."
    )
