"""`explode` (UNNEST): a row for each element of a list."""

from __future__ import annotations

from collections.abc import Sequence

from planner.bind.checks import require_columns
from planner.errors import InvalidOperationError
from planner.functions import call, case, literal
from planner.functions.scalar.require import require
from planner.ir.plan import Expand, Plan, Project, unused_name
from planner.ir.types import Int64


def explode(plan: Plan, names: Sequence[str], empty_as_null: bool, keep_nulls: bool) -> Plan:
    if not names:
        raise InvalidOperationError("explode: name at least one column.")
    require_columns("explode", names, plan.schema)
    # The slice moves a list column to the target, where rows expand without the host.
    resident = {
        name: call("list_slice", plan.column(name), literal(0), literal(None)) for name in names
    }
    length, *others = (call("list_len", lists) for lists in resident.values())
    times = call("greatest", length, literal(1)) if empty_as_null else length
    times = case([(call("is_null", length), literal(int(keep_nulls), Int64))], times)
    for other in others:
        problem = "explode found lists of different lengths in one row. Explode them one by one."
        agree = call("eq_missing", length, other)
        checked = require(agree, problem, shown=[length, other], noun="length")
        times = case([(checked, times)], literal(0))

    index = unused_name("index", plan.schema)
    columns = ((name, resident.get(name, column)) for name, column in plan.all_columns)
    copies = Expand(Project(plan, (*columns, (index, times))), index)
    item = {
        n: call("list_get", copies.column(n), copies.column(index), options=(True,)) for n in names
    }
    return Project(
        copies, tuple((name, item.get(name, column)) for name, column in plan.all_columns)
    )
