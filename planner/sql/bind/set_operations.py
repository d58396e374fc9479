"""UNION, INTERSECT and EXCEPT."""

from __future__ import annotations

from sqlglot import exp

from planner.functions import call
from planner.ir.plan import Concat, JoinKind, Plan
from planner.sql.bind.coercion import unified
from planner.sql.bind.relational import Namer, columns_of, distinct, joined, numbered, projected
from planner.sql.parse.errors import BindError


def _set_operation(node: exp.SetOperation, left: Plan, right: Plan, namer: Namer) -> Plan:
    operation = node.key.upper()
    if len(left.schema) != len(right.schema):
        counts = f"{len(left.schema)} and {len(right.schema)}"
        raise BindError(f"The sides of {operation} have {counts} columns.", node.expression)
    pairs = [
        unified(operation, pair) for pair in zip(columns_of(left), columns_of(right), strict=True)
    ]
    is_union = isinstance(node, exp.Union)
    names = left.schema if is_union else right.schema
    left = projected(left, zip(left.schema, (first for first, _ in pairs), strict=True))
    right = projected(right, zip(names, (second for _, second in pairs), strict=True))
    keeps_duplicates = not node.args.get("distinct")
    if is_union:
        both = Concat((*(left.parts if isinstance(left, Concat) else [left]), right))
        return both if keeps_duplicates else distinct(both)

    how: JoinKind = "semi" if isinstance(node, exp.Intersect) else "anti"
    if not keeps_duplicates:
        return distinct(_join_on_all_columns(left, right, how))
    # Bag semantics: with duplicates numbered, the n-th copy matches only the other side's n-th.
    first, second = (numbered(side, columns_of(side), (), namer)[0] for side in (left, right))
    return projected(_join_on_all_columns(first, second, how), left.all_columns)


def _join_on_all_columns(left: Plan, right: Plan, how: JoinKind) -> Plan:
    pairs = zip(columns_of(left), columns_of(right), strict=True)
    return joined(left, right, how, [call("eq_missing", *pair) for pair in pairs])
