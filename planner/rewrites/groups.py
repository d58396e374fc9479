"""An ordered group-by in terms of an unordered one."""

from __future__ import annotations

from planner.functions import aggregate
from planner.ir.expr import RowIndex
from planner.ir.plan import GroupBy, Plan, Project, Sort, SortKey, unused_name


def in_first_row_order(plan: GroupBy) -> Plan:
    """`maintain_order` as a sort by each group's least row number."""
    name = unused_name("first_row", plan.schema)
    first_row = name, aggregate("min", RowIndex())
    groups = GroupBy(plan.input, plan.keys, (*plan.aggregates, first_row))
    return Project(Sort(groups, (SortKey(groups.column(name)),)), plan.all_columns)
