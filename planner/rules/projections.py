"""Fewer projections."""

from __future__ import annotations

from collections import Counter

from planner.expr import Column, Expr, substitute
from planner.plan import Plan, Project
from planner.rules.constants import fold
from planner.rules.editing import is_row_local, is_small, only_renames, projected


def merge_projections(outer: Project) -> Plan | None:
    """Drop a projection that changes nothing, and make two into one if no work is repeated."""
    inner = outer.input
    if outer.outputs == inner.all_columns:
        return inner
    if not isinstance(inner, Project):
        return None
    if not (only_renames(outer) or (is_row_local(outer) and is_row_local(inner))):
        return None
    definitions = dict(inner.outputs)
    uses = Counter(name for _, expr in outer.outputs for name in expr.columns)
    if any(count > 1 and definitions[name].args for name, count in uses.items()):
        return None
    outputs: list[tuple[str, Expr]] = []
    for name, expr in outer.outputs:
        if isinstance(expr, Column):
            outputs.append((name, definitions[expr.name]))
        elif is_small(inlined := substitute(expr, definitions)):
            outputs.append((name, fold(inlined)))
        else:
            return None
    return projected(inner.input, tuple(outputs))
