"""Very wide projections and aggregations, split into pipelines of a batch of columns each.

One kernel for them all would spill its registers and take minutes to compile. Batches of like
columns have the same kernel text, so a frame of any width compiles only a few kernels.
"""

from __future__ import annotations

from dataclasses import replace

from planner.ir.expr import Column, Named, walk
from planner.ir.plan import GroupBy, Plan, Project, Spool
from planner.lowering.builder import ProgramBuilder
from planner.lowering.pipeline import PipelineBuilder

MAX_COMPUTED = 64
"""The columns that one pipeline computes. Up to here, reading the input only once is worth more."""
_COMPUTED_PER_BATCH = 16


def is_wide(plan: Project | GroupBy) -> bool:
    if isinstance(plan, Project):
        return len(_computed(plan.outputs)) > MAX_COMPUTED
    # Batches are aligned by first-row order, which needs keys that are the same in each.
    has_steady_keys = all(key.is_row_local for _, key in plan.keys)
    return has_steady_keys and len(plan.aggregates) > MAX_COMPUTED


def lower_wide(builder: ProgramBuilder, plan: Project | GroupBy) -> PipelineBuilder:
    source = builder.share(Spool(plan.input))

    def rows(*used: Named) -> Plan:
        """Only the columns that a batch reads, or planning would grow with the width's square."""
        found = walk(*(expr for outputs in used for _, expr in outputs))
        columns = {each.name: each for each in found if isinstance(each, Column)}
        narrow = Spool(Project(plan.input, tuple(columns.items())))
        builder.shared[narrow] = replace(
            source, buffers={name: source.buffers[name] for name in columns}
        )
        return narrow

    batches: list[Plan]
    if isinstance(plan, Project):
        copied = tuple(pair for pair in plan.outputs if isinstance(pair[1], Column))
        batches = [
            Project(rows(each), each) for each in (*_in_batches(_computed(plan.outputs)), copied)
        ]
    else:
        batches = [
            GroupBy(rows(plan.keys, each), plan.keys, each, True)
            for each in _in_batches(plan.aggregates)
        ]
    materialized = [builder.materialize(builder.lower(batch)) for batch in batches if batch.schema]
    buffers = {name: buffer for batch in materialized for name, buffer in batch.buffers.items()}
    return replace(materialized[0], buffers={name: buffers[name] for name in plan.schema}).scan()


def _computed(outputs: Named) -> Named:
    return tuple(pair for pair in outputs if not isinstance(pair[1], Column))


def _in_batches(outputs: Named) -> list[Named]:
    starts = range(0, len(outputs), _COMPUTED_PER_BATCH)
    return [outputs[start : start + _COMPUTED_PER_BATCH] for start in starts]
