"""GROUP BY: binding the keys, and extracting the aggregates from the clauses that follow."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from planner.functions import call, literal
from planner.ir.expr import Column, Expr, Over, transform
from planner.ir.plan import GroupBy, Plan
from planner.sql.bind.dispatch import bind, refuse_aggregates
from planner.sql.bind.pending import FirstOccurrence, SqlAggregate, Subquery, contains_node
from planner.sql.bind.relational import free_columns, rows_since_first
from planner.sql.bind.scope import Scope
from planner.sql.bind.select_list import Item, item_at_position
from planner.sql.parse.errors import BindError, at
from planner.sql.parse.syntax import only, unwrapped
from planner.sql.subqueries.joins import SubqueryJoiner


def bind_group_keys(clause: exp.Group | None, items: Sequence[Item], scope: Scope) -> list[Expr]:
    if clause is None:
        return []
    only(clause, "expressions", "all")
    if clause.args.get("all") and not clause.expressions:
        plain = [item.expr for item in items if not contains_node(SqlAggregate, item.expr)]
        has_aggregates = len(plain) < len(items)
        plain = [expr for expr in plain if not contains_node(Over, expr)]
        if has_aggregates:
            # With aggregates, a constant is not a key: an empty input still gives one row.
            plain = [expr for expr in plain if expr.columns or contains_node(Subquery, expr)]
        return list(dict.fromkeys(plain))
    if not clause.expressions:
        raise BindError("Syntax error: GROUP BY needs keys, or ALL.", clause)
    keys = []
    for entry in map(unwrapped, clause.expressions):
        for node in entry.expressions if isinstance(entry, exp.Tuple) else [entry]:
            item = item_at_position(node, items, "GROUP BY")
            keys.append(item.expr if item else bind(node, scope))
            refuse_aggregates(keys[-1], "GROUP BY", node)
    return list(dict.fromkeys(keys))


class Grouping:
    """Collects the aggregates of the expressions given to `above`; then `plan` computes them."""

    def __init__(self, source: Plan, keys: Sequence[Expr], scope: Scope) -> None:
        self._source = source
        self._scope = scope
        self._keys = {key: self._key_column(key) for key in keys}
        self._aggregates: dict[Expr, Column] = {}
        self._ungrouped = source.schema.keys() - {key.name for key in self._keys.values()}

    def above(self, item: Item) -> Expr:
        """`item`, rewritten over the group-by's output columns."""
        with at(item.node):
            return self._rewritten(item.expr)

    def plan(self) -> Plan:
        joiner = SubqueryJoiner(self._source, self._scope.namer)
        keys = [joiner.resolve(key) for key in self._keys]
        formulas = [joiner.resolve(formula) for formula in self._aggregates]
        source = joiner.plan
        marks: dict[Expr, Expr] = {}

        def mark(part: Expr) -> Expr | None:
            nonlocal source
            if isinstance(part, FirstOccurrence) and part not in marks:
                source, distance = rows_since_first(source, [*keys, *part.args], self._scope.namer)
                marks[part] = call("eq", distance, literal(0))
            return marks.get(part)

        formulas = [transform(formula, mark) for formula in formulas]
        return GroupBy(
            source,
            tuple(zip((column.name for column in self._keys.values()), keys, strict=True)),
            tuple(zip((c.name for c in self._aggregates.values()), formulas, strict=True)),
        )

    def _key_column(self, key: Expr) -> Column:
        # A column keeps its name, by which subqueries in later clauses read it.
        if isinstance(key, Column) and key.name in self._source.schema:
            return key
        return self._scope.namer.column("key", key)

    def _rewritten(self, expr: Expr) -> Expr:
        if expr in self._keys:
            return self._keys[expr]
        if isinstance(expr, SqlAggregate):
            (formula,) = expr.args
            if formula not in self._aggregates:
                self._aggregates[formula] = self._scope.namer.column(expr.function, formula)
            return self._aggregates[formula]
        if isinstance(expr, Column | Subquery):
            read = free_columns(expr.plan) if isinstance(expr, Subquery) else expr.columns
            if ungrouped := sorted(read & self._ungrouped):
                name = next(f.name for f in self._scope.fields if ungrouped[0] in f.expr.columns)
                raise BindError(
                    f"The column {name!r} must be in GROUP BY or inside an aggregate, "
                    f"such as any_value({name})."
                )
        return expr.map_args(self._rewritten)
