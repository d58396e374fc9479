"""A query of any form: SELECT, VALUES or a set operation, with its CTEs."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from planner.functions import call
from planner.ir.plan import Concat, JoinKind, Plan, Project, Rows, projected
from planner.sql.bind.coercion import unified
from planner.sql.bind.dispatch import (
    bind,
    bind_condition,
    bind_row_condition,
    refuse_aggregates,
    refuse_windows,
)
from planner.sql.bind.from_clause import bind_from, derived_table
from planner.sql.bind.grouping import Grouping, bind_group_keys
from planner.sql.bind.ordering import apply_modifiers, bind_modifiers
from planner.sql.bind.pending import SqlAggregate, contains_node
from planner.sql.bind.relational import Namer, distinct, joined, numbered
from planner.sql.bind.scope import BoundQuery, Scope
from planner.sql.bind.select_list import Item, bind_select_list
from planner.sql.functions.window_frames import named_windows
from planner.sql.parse.errors import BindError, at
from planner.sql.parse.keywords import folded
from planner.sql.parse.syntax import only, refusal
from planner.sql.subqueries.joins import SubqueryJoiner, apply_condition

_QUERY_CLAUSES = ("with_", "order", "limit", "offset")
_SELECT_CLAUSES = [
    "expressions",
    "distinct",
    "from_",
    "joins",
    "where",
    "group",
    "having",
    "windows",
    "qualify",
]


def bind_query(node: exp.Expr, scope: Scope) -> BoundQuery:
    with at(node):
        scope = _with_ctes(node.args.get("with_"), scope)
        match node:
            case exp.Select():
                only(node, *_SELECT_CLAUSES, *_QUERY_CLAUSES)
                return _select(node, scope)
            case exp.Subquery():
                only(node, "this", "alias", *_QUERY_CLAUSES)
                result = bind_query(node.this, scope)
            case exp.Values():
                only(node, "expressions", "alias", *_QUERY_CLAUSES)
                result = _values(node, scope)
            case exp.SetOperation():
                only(node, "this", "expression", "distinct", *_QUERY_CLAUSES)
                left, right = bind_query(node.this, scope), bind_query(node.expression, scope)
                result = BoundQuery(
                    _set_operation(node, left.plan, right.plan, scope.namer), left.names
                )
            case _:
                raise refusal(node)
        fields = result.relation().fields
        outputs = [Item(field.name, field.expr, node) for field in fields]
        modifiers = bind_modifiers(node, outputs, scope.inner(fields))
        for item in modifiers.order:
            refuse_aggregates(item.expr, "this ORDER BY", item.node)
        return apply_modifiers(result.plan, modifiers, scope.namer)


def _with_ctes(clause: exp.With | None, scope: Scope) -> Scope:
    if clause is None:
        return scope
    only(clause, "expressions")
    defined = set()
    for cte in clause.expressions:
        # MATERIALIZED is a hint: the result is the same either way.
        only(cte, "this", "alias", "materialized")
        name = folded(cte.alias)
        if name in defined:
            raise BindError(f"Two CTEs are named {cte.alias!r}. Rename one.", cte)
        defined.add(name)
        table = derived_table(bind_query(cte.this, scope), cte.args["alias"])
        scope = replace(scope, tables={**scope.tables, name: table})
    return scope


def _select(node: exp.Select, outer: Scope) -> BoundQuery:
    relation = bind_from(node, outer)
    windows = named_windows(node.args.get("windows") or ())
    scope = replace(outer.inner(relation.fields), windows=windows)
    outputs, scope = bind_select_list(node.expressions, scope)
    if not outputs:
        raise BindError("This SELECT has no columns.")
    plan = relation.plan
    if where := node.args.get("where"):
        with at(where):
            condition = bind_row_condition(where.this, scope, "WHERE")
            plan = apply_condition(plan, condition, scope.namer)
    group, having = node.args.get("group"), node.args.get("having")
    keys = bind_group_keys(group, outputs, scope)
    modifiers = bind_modifiers(node, outputs, scope)
    if group or having or contains_node(SqlAggregate, *(item.expr for item in modifiers.items)):
        grouping = Grouping(plan, keys, scope)
        modifiers = modifiers.rewritten(grouping.above)
        plan = _having(grouping, having, replace(scope, group_keys=keys))
    return apply_modifiers(plan, modifiers, scope.namer)


def _having(grouping: Grouping, clause: exp.Having | None, scope: Scope) -> Plan:
    if clause is None:
        return grouping.plan()
    with at(clause):
        refuse_windows(condition := bind_condition(clause.this, scope), "HAVING", clause)
        condition = grouping.above(Item("HAVING", condition, clause))
        return apply_condition(grouping.plan(), condition, scope.namer)


def _values(node: exp.Values, scope: Scope) -> BoundQuery:
    rows = [[bind(cell, scope.inner(())) for cell in row.expressions] for row in node.expressions]
    for row, row_node in zip(rows, node.expressions, strict=True):
        if not row or len(row) != len(rows[0]):
            raise BindError("The rows of VALUES must have one length, of at least 1.", row_node)
        for cell in row:
            refuse_aggregates(cell, "VALUES", row_node)
    columns = [unified("VALUES", column) for column in zip(*rows, strict=True)]
    names = tuple(f"col{position}" for position in range(len(columns)))
    own_names = [scope.namer.fresh(name) for name in names]
    parts = []
    for cells in zip(*columns, strict=True):
        joiner = SubqueryJoiner(Rows(1), scope.namer)
        outputs = tuple(zip(own_names, map(joiner.resolve, cells), strict=True))
        parts.append(Project(joiner.plan, outputs))
    return BoundQuery(Concat(tuple(parts)) if len(parts) > 1 else parts[0], names)


def _set_operation(node: exp.SetOperation, left: Plan, right: Plan, namer: Namer) -> Plan:
    operation = node.key.upper()
    if len(left.schema) != len(right.schema):
        counts = f"{len(left.schema)} and {len(right.schema)}"
        raise BindError(f"The sides of {operation} have {counts} columns.", node.expression)
    pairs = [
        unified(operation, pair) for pair in zip(left.column_refs, right.column_refs, strict=True)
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
    first, second = (numbered(side, side.column_refs, (), namer)[0] for side in (left, right))
    return projected(_join_on_all_columns(first, second, how), left.all_columns)


def _join_on_all_columns(left: Plan, right: Plan, how: JoinKind) -> Plan:
    pairs = zip(left.column_refs, right.column_refs, strict=True)
    return joined(left, right, how, [call("eq_missing", *pair) for pair in pairs])
