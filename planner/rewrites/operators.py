"""Outer joins, residual conditions and ordered group-bys, in terms of operators with kernels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from planner.functions import aggregate
from planner.ir.expr import Expr, Literal, Named, RowIndex
from planner.ir.plan import Concat, GroupBy, Join, Plan, Project, Scan, Spool, unused_name
from planner.optimizer.cardinality import estimate_rows
from planner.optimizer.editing import checks_repeats


def _spooled(plan: Plan) -> Plan:
    """For reading twice. A stored table needs no copy."""
    return plan if isinstance(plan, Scan | Spool) else Spool(plan)


def without_right_outer(join: Join, spool: Callable[[Plan], Plan] = _spooled) -> Plan:
    """A right or full join: the left rows' pairs, and then the right rows that matched nothing."""
    if join.how == "right" and not join.ordered and not checks_repeats(join):
        return Project(join.swapped("left"), join.all_columns)
    join = replace(join, left=spool(join.left), right=spool(join.right))
    paired = replace(join, how="left" if join.how == "full" else "inner")
    unmatched = join.swapped("anti")
    nulls = tuple((name, Literal(dtype, None)) for name, dtype in join.left.schema.items())
    return Concat((paired, Project(unmatched, nulls + unmatched.all_columns)))


def by_row_number(join: Join) -> Plan:
    """A join that must know whether any of a row's candidates met the condition.

    An inner join finds the pairs that do, and the left rows join those by their own row numbers.
    """
    own, other = (
        unused_name(stem, join.left.schema, join.right.schema) for stem in ("row", "match")
    )
    numbered = Spool(join.left.append_columns(((own, RowIndex()),)))
    pairs = replace(join, left=numbered, how="inner", ordered=join.ordered and join.how == "left")
    if not pairs.ordered and estimate_rows(join.left) < estimate_rows(join.right):
        pairs = pairs.swapped("inner")
    wanted: Named = join.right.all_columns if join.how == "left" else ()
    matches = Project(pairs, ((other, numbered.column(own)), *wanted))
    keys: tuple[tuple[Expr], tuple[Expr]] = (numbered.column(own),), (matches.column(other),)
    return Project(Join(numbered, matches, join.how, *keys, ordered=join.ordered), join.all_columns)


def in_first_row_order(plan: GroupBy) -> Plan:
    """`maintain_order` as a sort by each group's least row number."""
    name = unused_name("first_row", plan.schema)
    first_row = name, aggregate("min", RowIndex())
    groups = GroupBy(plan.input, plan.keys, (*plan.aggregates, first_row))
    return Project(groups.sort_by(groups.column(name)), plan.all_columns)
