"""Running a plan in parts, each an ordinary plan: in this process in turn, or on a cluster."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing

import pyarrow as pa

from gpuframe.columns import Table
from gpuframe.columns.upload import upload_batches
from gpuframe.execution.parts.driver import Driver
from gpuframe.execution.parts.jobs import Scheduler
from gpuframe.execution.parts.operators import split
from gpuframe.execution.parts.planning import optimized
from gpuframe.execution.parts.workers import Workers
from gpuframe.execution.sources import target_of
from gpuframe.targets.base import Target
from planner import rules
from planner.errors import OutOfMemoryError, too_deep
from planner.plan import Plan

__all__ = ["Workers", "collect_in_parts", "result_in_parts"]


def result_in_parts(
    plan: Plan, workers: Workers, optimize: bool = True
) -> Generator[pa.Table, None, None]:
    """The result in order, as at least one table. They may differ in the Arrow types of text."""
    scheduler = Scheduler(workers, optimize)
    try:
        plan = optimized(plan, target_of(plan)) if optimize else rules.prune_columns(plan)
        with closing(scheduler.results(Driver(scheduler, split).split(plan, True))) as parts:
            yield from map(workers.fetch, parts)
    except RecursionError:
        raise too_deep("collect") from None


def collect_in_parts(plan: Plan, workers: Workers, optimize: bool = True) -> Table:
    return uploaded_result(plan, list(result_in_parts(plan, workers, optimize)), target_of(plan))


def uploaded_result(plan: Plan, tables: list[pa.Table], target: Target) -> Table:
    try:
        table = upload_batches(tables[0].schema, tables, target, "frame")
    except OutOfMemoryError as error:
        cause = str(error)
    else:
        columns = dict(zip(plan.schema, table.columns.values(), strict=True))
        return Table(target, columns, table.rows, table.metadata)
    raise OutOfMemoryError(
        f"collect: the result's {sum(map(len, tables)):,} rows do not fit on {target.name}. {cause} "
        "Write them to a file with sink_parquet(), sink_ipc() or sink_csv()."
    )
