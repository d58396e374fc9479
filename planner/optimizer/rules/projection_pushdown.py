"""Projection pushdown: no node reads or computes a column that nothing above it needs."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from planner.ir.expr import Named, columns_read
from planner.ir.plan import Extension, Filter, Gather, GroupBy, Plan, Project, Rows, Scan, Slice
from planner.optimizer.driver import Descent, top_down


class Required(NamedTuple):
    names: frozenset[str]
    exact: bool
    """The parent materializes whole rows, so columns that only this node reads are dropped too."""


def drop_unused_columns(plan: Plan) -> Plan:
    return top_down(plan, Required(frozenset(plan.schema), exact=True), _prune, _union)


def _union(first: Required, second: Required) -> Required:
    return Required(first.names | second.names, exact=True)


def _prune(original: Plan, required: Required) -> Descent[Required]:
    plan = _without_unused_outputs(original, required.names)
    read = columns_read(plan.expressions)
    if isinstance(plan, Project | GroupBy | Extension):
        below = [Required(read.intersection(c.schema), exact=False) for c in plan.inputs]
    elif isinstance(plan, Gather):
        below = [
            Required(required.names, exact=True),
            Required(frozenset(plan.right.schema), exact=True),
        ]
    else:
        exact = not isinstance(plan, Filter | Slice)
        below = [
            Required((required.names | read).intersection(c.schema), exact) for c in plan.inputs
        ]

    def rebuild(inputs: tuple[Plan, ...]) -> Plan:
        pruned = plan.with_inputs(inputs)
        if not required.exact:
            return pruned
        return pruned.select(name for name in pruned.schema if name in required.names)

    return Descent(list(zip(plan.inputs, below, strict=True)), rebuild)


def _without_unused_outputs(plan: Plan, names: frozenset[str]) -> Plan:
    if len(names) == len(plan.schema):
        return plan

    def used(outputs: Named) -> Named:
        return tuple(output for output in outputs if output[0] in names)

    match plan:
        case Scan():
            return Scan(plan.source, tuple(name for name in plan.columns if name in names))
        case Project():
            return replace(plan, outputs=used(plan.outputs))
        case GroupBy(keys=()) if not names:
            return Rows(1)
        case GroupBy():
            return replace(plan, aggregates=used(plan.aggregates))
    return plan
