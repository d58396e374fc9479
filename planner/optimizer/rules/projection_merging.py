"""Projection merging, and the removal of identity projections."""

from __future__ import annotations

from collections import Counter

from planner.ir.expr import Column
from planner.ir.plan import Plan, Project, is_identity, projected
from planner.optimizer.editing import is_small, only_renames
from planner.optimizer.rules.constant_folding import inline


def merge_projections(outer: Project) -> Plan | None:
    """Adjacent projections merge only if no expression would then be computed twice."""
    inner = outer.input
    if is_identity(outer.outputs, inner):
        return inner
    if not isinstance(inner, Project):
        return None
    if not (only_renames(outer) or (outer.is_row_local and inner.is_row_local)):
        return None
    definitions = dict(inner.outputs)
    uses = Counter(name for _, expr in outer.outputs for name in expr.columns)
    if any(count > 1 and definitions[name].args for name, count in uses.items()):
        return None
    computed = [expr for expr in outer.expressions if not isinstance(expr, Column)]
    inlined = dict(zip(computed, inline(computed, definitions), strict=True))
    if not all(map(is_small, inlined.values())):
        return None
    outputs = tuple(
        (name, definitions[expr.name] if isinstance(expr, Column) else inlined[expr])
        for name, expr in outer.outputs
    )
    return projected(inner.input, outputs)
