"""Very many outputs, as several narrow pipelines.

One kernel for them all would spill its registers and take minutes to compile. Columns of one kind
give pipelines of one text, so a frame of any width compiles only a few kernels.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from planner.ir.expr import Column, Named, walk
from planner.ir.plan import GroupBy, Plan, Project, Spool
from planner.lowering.builder import ProgramBuilder
from planner.lowering.pipeline import Materialized, PipelineBuilder

MAX_COMPUTED = 64
"""The columns that one pipeline computes. Up to here, reading the input only once is worth more."""
_COMPUTED_A_PART = 16


def is_wide(plan: Project | GroupBy) -> bool:
    if isinstance(plan, Project):
        return len(_computed(plan.outputs)) > MAX_COMPUTED
    # Groups are lined up by their first rows, which needs keys that come out the same each time.
    has_steady_keys = all(key.is_row_local for _, key in plan.keys)
    return has_steady_keys and len(plan.aggregates) > MAX_COMPUTED


def lower_wide(builder: ProgramBuilder, plan: Project | GroupBy) -> PipelineBuilder:
    whole = builder.share(Spool(plan.input))

    def rows(*used: Named) -> Plan:
        """Only the columns that a part reads, or planning would grow with the width's square."""
        found = walk(*(expr for outputs in used for _, expr in outputs))
        columns = {each.name: each for each in found if isinstance(each, Column)}
        narrow = Spool(Project(plan.input, tuple(columns.items())))
        builder.shared[narrow] = replace(whole, slots={name: whole.slots[name] for name in columns})
        return narrow

    parts: list[Plan]
    if isinstance(plan, Project):
        copied = tuple(pair for pair in plan.outputs if isinstance(pair[1], Column))
        parts = [
            Project(rows(each), each) for each in (*_in_parts(_computed(plan.outputs)), copied)
        ]
    else:
        parts = [
            GroupBy(rows(plan.keys, each), plan.keys, each, True)
            for each in _in_parts(plan.aggregates)
        ]
    stored = [builder.store(builder.stream(part)) for part in parts if part.schema]
    return _side_by_side(stored, list(plan.schema)).stream()


def _computed(outputs: Named) -> Named:
    return tuple(pair for pair in outputs if not isinstance(pair[1], Column))


def _in_parts(outputs: Named) -> list[Named]:
    starts = range(0, len(outputs), _COMPUTED_A_PART)
    return [outputs[start : start + _COMPUTED_A_PART] for start in starts]


def _side_by_side(parts: Sequence[Materialized], names: Sequence[str]) -> Materialized:
    slots = {name: slot for part in parts for name, slot in part.slots.items()}
    return replace(parts[0], slots={name: slots[name] for name in names})
