"""Limit pushdown, and the fusion of a sort and a limit into a top-k."""

from __future__ import annotations

from dataclasses import replace

from planner.ir.plan import Plan, Project, Slice, Sort


def push_down_slice(plan: Slice) -> Plan | None:
    """Move the slice below row-local projections, and give a sort there its limit."""
    projections, source = [], plan.input
    while isinstance(source, Project) and source.is_row_local:
        projections.append(source)
        source = source.input
    result = _slice_of(source, plan.offset, plan.length)
    for projection in reversed(projections):
        result = projection.with_inputs((result,))
    return result


def _slice_of(source: Plan, offset: int, length: int | None) -> Plan:
    if offset == 0 and length is None:
        return source
    if isinstance(source, Sort) and offset >= 0 and length is not None:
        end = offset + length
        source = replace(source, limit=end if source.limit is None else min(end, source.limit))
        if offset == 0:
            return source
    return Slice(source, offset, length)
