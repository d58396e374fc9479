"""A regression as the sums of each part, and a fit of those.

Robust errors take a second pass, in which each part's rows meet that fit.
"""

from __future__ import annotations

from planner.distributed.rows import named
from planner.functions import aggregate, cumulative
from planner.ir.expr import Expr, Named
from planner.ir.plan import (
    GroupBy,
    Join,
    MergedFits,
    PartialRegression,
    Plan,
    Project,
    Regression,
    ScoreSums,
    Sort,
    SortKey,
)
from planner.optimizer.editing import selected


def _keys(plan: Regression) -> Named:
    return named("key", (key for _, key in plan.keys))


def groups(plan: Regression, rows: Plan) -> Plan:
    return GroupBy(rows, _keys(plan), ())


def systems(plan: Regression, rows: Plan) -> Plan:
    return PartialRegression(rows, plan.model, plan.variables, _keys(plan), plan.cluster)


def keys_of(systems: Plan) -> list[Expr]:
    return [column for name, column in systems.all_columns if name != "word"]


def pulls(plan: Regression, rows: Plan, systems: Plan) -> Plan:
    """The rows are of one group."""
    cluster = (("cluster", plan.cluster),) if plan.cluster else ()
    inputs = Project(rows, named("variable", plan.variables) + cluster)
    return ScoreSums(inputs, selected(systems, ["word"]), plan.model)


def merged(plan: Regression, systems: Plan, pulls: Plan | None = None) -> Plan:
    """`systems` has every part's rows for its groups, in order."""
    keys = tuple(pair for pair in systems.all_columns if pair[0] != "word")
    order = tuple(SortKey(key) for _, key in keys)
    sizes: Plan = GroupBy(systems, keys, (("end", aggregate("len")),))
    if keys:
        systems, sizes = Sort(systems, order), Sort(sizes, order)
    each: Plan = Project(sizes, (*keys, ("end", cumulative("cum_sum", sizes.column("end")))))
    if pulls:
        totals = tuple((name, aggregate("sum", tally)) for name, tally in pulls.all_columns)
        each = Join(each, GroupBy(pulls, (), totals), "inner")
    fits = MergedFits(selected(systems, ["word"]), each, plan.model, tuple(dict(keys)))
    columns = (column for _, column in fits.all_columns)
    return Project(fits, tuple(zip(plan.schema, columns, strict=True)))
