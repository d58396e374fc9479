"""Column lineage: tracing a column down through the operators that copy it."""

from __future__ import annotations

from collections.abc import Iterator

from planner.ir.expr import Column
from planner.ir.node import preorder
from planner.ir.plan import Filter, GroupBy, Join, Plan, Project, Slice, Sort, Spool
from planner.ir.types import Float


def trace(plan: Plan, name: str) -> Iterator[tuple[Plan, str]]:
    """Each (subplan, column) that holds every non-null value of this column, itself first."""
    return preorder([(plan, name)], lambda column: _sources(*column)[::-1])


def _sources(plan: Plan, name: str) -> list[tuple[Plan, str]]:
    match plan:
        case Filter() | Sort() | Slice() | Spool():
            return [(plan.input, name)]
        case Project(outputs=outputs) | GroupBy(keys=outputs):
            copied = dict(outputs).get(name)
            return [(plan.input, copied.name)] if isinstance(copied, Column) else []
        case Join():
            names = {name}
            # Equal floats can differ, in the sign of zero.
            if plan.how in ("inner", "semi") and not isinstance(plan.schema[name], Float):
                for pair in zip(plan.left_keys, plan.right_keys, strict=True):
                    equal = {key.name for key in pair if isinstance(key, Column)}
                    if name in equal:
                        names |= equal
            return [(side, n) for side in plan.inputs for n in sorted(names) if n in side.schema]
    return []
