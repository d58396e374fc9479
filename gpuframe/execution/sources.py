"""What a plan reads, and loading it onto one target."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpuframe.columns import Table, move_table
from gpuframe.io import FileSource
from gpuframe.targets import current_target
from gpuframe.targets.base import Target
from planner import limits
from planner.ir.expr import Column
from planner.ir.plan import Plan, Project, Scan, bottom_up, walk_plan
from planner.ir.source import Source
from planner.optimizer.scan_pruning import ScanHint, scan_hints


def columns_read(plan: Plan) -> dict[Source, list[str]]:
    read: dict[Source, set[str]] = {}
    for node in walk_plan(plan):
        if isinstance(node, Scan):
            read.setdefault(node.source, set()).update(node.columns)
    return {source: [name for name in source.schema if name in read[source]] for source in read}


def untouched_origins(plan: Plan) -> list[str | None]:
    """`Column.untouched_as` for each column of a result that is computed in partitions."""
    names: list[str | None] = list(plan.schema)
    while isinstance(plan, Project):
        pairs = zip(plan.schema, plan.expressions, strict=True)
        moved = {name: each.name for name, each in pairs if isinstance(each, Column)}
        names, plan = [None if name is None else moved.get(name) for name in names], plan.input
    if not isinstance(plan, Scan):
        return [None] * len(names)
    if isinstance(source := plan.source, Table):
        return [None if name is None else source.columns[name].untouched_as for name in names]
    return names


def reads_of(plan: Plan, sources: list[Source]) -> dict[Source, tuple[list[str], ScanHint]]:
    """The columns and rows that a pruned plan needs of each of `sources`."""
    columns, rows = columns_read(plan), scan_hints(plan)
    return {each: (columns.get(each, []), rows.get(each, ScanHint())) for each in sources}


def common_target(sources: list[Source]) -> Target:
    """A query runs where its frames are, or on the current target if that does not decide it."""
    targets = {source.target for source in sources if isinstance(source, Table)}
    return targets.pop() if len(targets) == 1 else current_target()


def sources_of(plan: Plan) -> list[Source]:
    """Whatever runs or explains a plan starts here, so this is where its size is checked."""
    steps = list(walk_plan(plan))
    limits.admit_plan("collect", len(steps))
    return list(dict.fromkeys(step.source for step in steps if isinstance(step, Scan)))


def loaded(source: Source, names: list[str], rows: ScanHint, target: Target) -> Table:
    if isinstance(source, FileSource):
        return source.load(names, target, rows)
    assert isinstance(source, Table)
    columns = {name: source.columns[name] for name in names}
    return move_table(Table(source.target, columns, source.rows, source.metadata), target)


def with_sources(root: Plan, replacements: Mapping[Any, Source]) -> Plan:
    def visit(plan: Plan, _original: Plan) -> Plan:
        if isinstance(plan, Scan):
            return Scan(replacements.get(plan.source, plan.source), plan.columns)
        return plan

    return bottom_up(root, visit)
