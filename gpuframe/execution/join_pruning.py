"""Loading a query's sources, smallest first, so that join keys narrow what is read of files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from gpuframe.columns import Table, table_to_arrow
from gpuframe.columns.statistics import measure
from gpuframe.execution.in_memory import InMemoryQuery
from gpuframe.execution.sources import loaded, with_sources
from gpuframe.io import FileSource
from gpuframe.targets.base import Target
from planner.functions import conjunction
from planner.ir.expr import Scalar
from planner.ir.plan import Join, Plan, walk_plan
from planner.ir.predicates import conjuncts
from planner.ir.source import Source
from planner.ir.types import String
from planner.optimizer.join_ranges import JoinRange, join_ranges
from planner.optimizer.scan_pruning import ScanHint, pushed_down

MIN_PROBE_BYTES = 1 << 20
"""Less than this is read sooner than a range is computed."""

_SIZE_RATIO = 4
"""A file gives a range only to one that is this many times as large."""

_Reads = Mapping[Source, tuple[list[str], ScanHint]]


def load_sources(plan: Plan, reads: _Reads, target: Target) -> dict[Source, Table]:
    """A table for each of `reads`, with at least the rows that can affect the plan's result."""
    ranges = _promising_ranges(plan, reads)
    sizes: dict[Source, int] = {
        source: source.estimated_bytes(*reads[source])
        for source in dict.fromkeys(end for each in ranges for end in (each.probe, each.build))
        if isinstance(source, FileSource)
    }
    tables: dict[Source, Table] = {}
    for source in sorted(reads, key=lambda each: sizes.get(each, 0)):
        names, hint = reads[source]
        for each in ranges:
            least = max(MIN_PROBE_BYTES, _SIZE_RATIO * sizes.get(each.build, 0))
            build = tables.get(each.build) if each.build in reads else each.build
            if each.probe is source and sizes[source] >= least and isinstance(build, Table):
                inside = each.predicate(*_extremes(each, build))
                hint = ScanHint(conjunction([inside, *conjuncts(hint.predicate)]))
        tables[source] = loaded(source, names, hint, target)
    return {source: tables[source] for source in reads}


def _promising_ranges(plan: Plan, reads: _Reads) -> Sequence[JoinRange]:
    has_files = any(isinstance(source, FileSource) for source in reads)
    if not (has_files and any(isinstance(each, Join) for each in walk_plan(plan))):
        return ()
    ranges = join_ranges(pushed_down(plan))
    clustered = {
        (source, name)
        for source, name in {(each.probe, each.key.name) for each in ranges}
        if isinstance(source, FileSource) and source.is_clustered(name)
    }
    return [each for each in ranges if (each.probe, each.key.name) in clustered]


def _extremes(wanted: JoinRange, build: Table) -> list[Scalar]:
    plan = with_sources(wanted.extremes, {wanted.build: build})
    found = InMemoryQuery(plan, {build.serial: build}, build.target, optimize=True).run()
    if wanted.key.dtype == String:
        return [each[0].as_py() for each in table_to_arrow(found).columns]
    return [None if nulls else ends.low for ends, nulls in map(measure, found.columns.values())]
