"""Bringing a plan's sources onto one target."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpuframe.columns import Table, move_table
from gpuframe.io import FileSource
from gpuframe.targets import current_target
from gpuframe.targets.base import Target
from planner import limits
from planner.ir.expr import Column
from planner.ir.plan import Plan, Project, Scan, walk_plan
from planner.ir.source import Source
from planner.optimizer import prune_columns
from planner.optimizer.driver import bottom_up
from planner.optimizer.scan_pruning import WantedRows, wanted_rows


@dataclass(frozen=True)
class BoundPlan:
    plan: Plan
    target: Target
    tables: dict[int, Table]
    """Each source of `plan`, by its serial."""
    transfers: dict[Source, Table]
    """The sources that were elsewhere, and what was brought of each."""


def target_of(plan: Plan) -> Target:
    return _common_target(sources_of(plan))


def columns_read(plan: Plan) -> dict[Source, list[str]]:
    read: dict[Source, set[str]] = {}
    for node in walk_plan(plan):
        if isinstance(node, Scan):
            read.setdefault(node.source, set()).update(node.columns)
    return {source: [name for name in source.schema if name in read[source]] for source in read}


def untouched_origins(plan: Plan) -> list[str | None]:
    """`Column.untouched_as` for each column of a result that is computed in parts."""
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


def bind(plan: Plan, sources: list[Source] | None = None) -> BoundPlan:
    """`sources` are the plan's, if the caller has them."""
    sources = sources or sources_of(plan)
    target = _common_target(sources)
    absent = [s for s in sources if not (isinstance(s, Table) and s.target is target)]
    transfers: dict[Source, Table] = {}
    if absent:
        plan = prune_columns(plan)
        read = columns_read(plan)
        rows = wanted_rows(plan) if any(isinstance(s, FileSource) for s in absent) else {}
        for source in absent:
            names = read.get(source, [])
            transfers[source] = _brought(source, names, rows.get(source, WantedRows()), target)
        plan = with_sources(plan, transfers)
    tables = (transfers.get(source, source) for source in sources)
    return BoundPlan(plan, target, {t.serial: t for t in tables if isinstance(t, Table)}, transfers)


def _common_target(sources: list[Source]) -> Target:
    """A query runs where its frames are, or on the current target if that does not decide it."""
    targets = {source.target for source in sources if isinstance(source, Table)}
    return targets.pop() if len(targets) == 1 else current_target()


def sources_of(plan: Plan) -> list[Source]:
    """Whatever runs or explains a plan starts here, so this is where its size is checked."""
    steps = list(walk_plan(plan))
    limits.admit_plan("collect", len(steps))
    return list(dict.fromkeys(step.source for step in steps if isinstance(step, Scan)))


def _brought(source: Source, names: list[str], rows: WantedRows, target: Target) -> Table:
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
