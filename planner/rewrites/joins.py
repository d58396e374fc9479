"""The rarer joins, in terms of the ones that have kernels."""

from __future__ import annotations

from dataclasses import replace

from planner.ir.expr import Expr, Literal, Named, RowIndex
from planner.ir.plan import Concat, Join, Plan, Project, Scan, Spool, unused_name
from planner.optimizer.cardinality import estimate_rows


def without_right_outer(join: Join) -> Plan:
    if join.how == "right" and not join.ordered and not join.right_repeats_error:
        return _with_columns_of(join, join.swapped("left"))
    return pairs_then_unmatched(replace(join, left=_once(join.left), right=_once(join.right)))


def pairs_then_unmatched(join: Join) -> Plan:
    """A right or full join: the left rows' pairs, and then the right rows that matched nothing.

    Each side is read twice.
    """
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
    numbered = Spool(Project(join.left, (*join.left.all_columns, (own, RowIndex()))))
    pairs = replace(join, left=numbered, how="inner", ordered=join.ordered and join.how == "left")
    if not pairs.ordered and estimate_rows(join.left) < estimate_rows(join.right):
        pairs = pairs.swapped("inner")
    wanted: Named = join.right.all_columns if join.how == "left" else ()
    matches = Project(pairs, ((other, numbered.column(own)), *wanted))
    keys: tuple[tuple[Expr], tuple[Expr]] = (numbered.column(own),), (matches.column(other),)
    return _with_columns_of(join, Join(numbered, matches, join.how, *keys, ordered=join.ordered))


def _once(plan: Plan) -> Plan:
    return plan if isinstance(plan, Scan | Spool) else Spool(plan)


def _with_columns_of(model: Plan, plan: Plan) -> Plan:
    return Project(plan, model.all_columns)
