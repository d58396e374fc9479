"""Optimizing a plan whose files are too large to load, from a sample of each."""

from __future__ import annotations

import pyarrow as pa

from gpuframe.columns import Table
from gpuframe.columns.arrow.upload import upload_batches
from gpuframe.execution.sources import columns_read, with_sources
from gpuframe.io import FileSource
from gpuframe.targets.base import Target
from gpuframe.threads import in_parallel
from planner import optimizer
from planner.ir.plan import Join, Plan, walk_plan
from planner.ir.source import Layout, StoredSource
from planner.optimizer.joins import costs

_MAX_SAMPLED_ROWS = 1 << 14
_SAMPLES_IN_BUDGET = 16


class _Sampled(StoredSource):
    """Its layouts are a sample's, so they may guide a rule but never a kernel."""

    def __init__(self, sample: Table, rows: int) -> None:
        super().__init__(sample.schema, sample.label)
        self.rows, self._sample = rows, sample

    def layout(self, name: str) -> Layout:
        return self._sample.layout(name)

    def distinct(self, name: str) -> float:
        """Integers are taken to come in runs, as keys do: estimates cap this by their range."""
        seen, share = self._sample.distinct(name), self._sample.rows / max(self.rows, 1)
        is_saturated = 16 * seen < self._sample.rows
        return seen if is_saturated or not share else seen / share


def optimize_on_samples(plan: Plan, target: Target) -> Plan:
    """`plan` has its columns pruned. Only the join order needs statistics this early."""
    if not any(isinstance(node, Join) for node in walk_plan(plan)):
        return optimizer.simplify(plan)
    files = {s: names for s, names in columns_read(plan).items() if isinstance(s, FileSource)}
    max_bytes = target.budget() // _SAMPLES_IN_BUDGET // max(len(files), 1)
    ends = in_parallel(lambda source: _both_ends(source, files[source], max_bytes), files)
    samples = {
        source: _Sampled(
            upload_batches(source.arrow_schema(names), rows, target, source.label), total
        )
        for (source, names), (rows, total) in zip(files.items(), ends, strict=True)
    }
    with costs.partitioned():
        best = optimizer.optimize(with_sources(plan, samples))
    return with_sources(best, {sample: source for source, sample in samples.items()})


def _both_ends(source: FileSource, names: list[str], max_bytes: int) -> tuple[list[pa.Table], int]:
    """The first and the last rows, which span a sorted column, and the number of all rows."""
    parts = source.ranges(names, max_bytes=1 << 20)
    rows = sum(part.rows for part in parts)
    if not parts:
        return [], 0
    width = max(sum(part.nbytes for part in parts) // rows, 1)
    count = max(min(max_bytes // width, _MAX_SAMPLED_ROWS, rows) // 2, 1)
    tables = list(in_parallel(lambda part: part.read(), parts[:: max(len(parts) - 1, 1)]))
    first, last = tables[0], tables[-1]
    head, tail = min(count, first.num_rows), min(count, last.num_rows)
    return [first.slice(0, head), last.slice(last.num_rows - tail, tail)], rows
