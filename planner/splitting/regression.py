"""A regression as the sums of each part, and a fit of those."""

from __future__ import annotations

from planner.expr import Expr
from planner.functions import aggregate, cumulative
from planner.plan import GroupBy, MergedFits, Plan, Project, Regression, Sort, SortKey, Systems
from planner.rules.editing import selected
from planner.splitting.rows import named


def group_sizes(plan: Regression, rows: Plan) -> Plan:
    return GroupBy(rows, named("key", (key for _, key in plan.keys)), ())


def systems(plan: Regression, rows: Plan) -> Plan:
    return Systems(rows, plan.model, plan.variables, named("key", (key for _, key in plan.keys)))


def keys_of(systems: Plan) -> list[Expr]:
    return [column for name, column in systems.all_columns if name != "word"]


def merged(plan: Regression, systems: Plan) -> Plan:
    """`systems` has every part's rows for its groups, in order."""
    keys = tuple(pair for pair in systems.all_columns if pair[0] != "word")
    order = tuple(SortKey(key) for _, key in keys)
    sizes: Plan = GroupBy(systems, keys, (("end", aggregate("len")),))
    if keys:
        systems, sizes = Sort(systems, order), Sort(sizes, order)
    groups = Project(sizes, (*keys, ("end", cumulative("cum_sum", sizes.column("end")))))
    fits = MergedFits(selected(systems, ["word"]), groups, plan.model)
    columns = (column for _, column in fits.all_columns)
    return Project(fits, tuple(zip(plan.schema, columns, strict=True)))
