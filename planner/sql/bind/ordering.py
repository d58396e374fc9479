"""Result modifiers, the last steps of any query: QUALIFY, DISTINCT, ORDER BY, LIMIT and OFFSET."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from planner.functions import call, literal
from planner.ir.expr import Column, Expr, Literal, Over
from planner.ir.plan import Plan, Slice, Sort, SortKey, projected
from planner.sql.bind.dispatch import bind, bind_condition
from planner.sql.bind.pending import contains_node
from planner.sql.bind.relational import Namer, distinct, filtered, numbered
from planner.sql.bind.scope import BoundQuery, Scope
from planner.sql.bind.select_list import Item, item_at_position
from planner.sql.parse.errors import BindError, at, unsupported
from planner.sql.parse.keywords import folded
from planner.sql.parse.syntax import only, order_entries, unwrapped
from planner.sql.subqueries.joins import SubqueryJoiner, apply_condition


@dataclass(frozen=True)
class SortItem(Item):
    descending: bool
    nulls_last: bool


@dataclass(frozen=True)
class Modifiers:
    outputs: Sequence[Item]
    order: Sequence[SortItem]
    distinct_on: Sequence[Item]
    """Empty without DISTINCT, and the outputs for a plain one."""
    qualify: Sequence[Item]
    """The condition, if there is one."""
    offset: int
    limit: int | None

    @property
    def items(self) -> list[Item]:
        return [*self.outputs, *self.order, *self.distinct_on, *self.qualify]

    def rewritten(self, rewrite: Callable[[Item], Expr]) -> Modifiers:
        return replace(
            self,
            outputs=[replace(item, expr=rewrite(item)) for item in self.outputs],
            order=[replace(item, expr=rewrite(item)) for item in self.order],
            distinct_on=[replace(item, expr=rewrite(item)) for item in self.distinct_on],
            qualify=[replace(item, expr=rewrite(item)) for item in self.qualify],
        )


def bind_modifiers(query: exp.Expr, outputs: Sequence[Item], scope: Scope) -> Modifiers:
    distinct_on: Sequence[Item] = ()
    if isinstance(clause := query.args.get("distinct"), exp.Distinct):
        only(clause, "on")
        on = clause.args.get("on")
        nodes = on.expressions if on else ()
        distinct_on = [_term(node, outputs, scope, "DISTINCT ON") for node in nodes] or outputs
    offset, limit = (_row_count(query.args.get(key)) for key in ("offset", "limit"))
    order = _bind_order(query, outputs, scope)
    qualify = []
    if clause := query.args.get("qualify"):
        qualify = [Item("qualify", bind_condition(clause.this, scope), clause)]
        if not contains_node(Over, *(item.expr for item in (*outputs, *qualify))):
            raise BindError("QUALIFY needs a window function. To test rows, use WHERE.", clause)
    return Modifiers(outputs, order, distinct_on, qualify, offset or 0, limit)


def apply_modifiers(source: Plan, modifiers: Modifiers, namer: Namer) -> BoundQuery:
    if modifiers.qualify:
        source, modifiers = _qualified(source, modifiers, namer)
    plan, outputs, columns = _computed(source, modifiers, namer)
    order = tuple(SortKey(columns[i.expr], i.descending, i.nulls_last) for i in modifiers.order)
    keys = dict.fromkeys(columns[item.expr] for item in modifiers.distinct_on)
    if keys and len(keys) == len(columns):
        plan = distinct(plan)
    elif keys:
        plan, position = numbered(plan, list(keys), order, namer)
        plan = filtered(plan, [call("eq", position, literal(0))])
    if order:
        plan = Sort(plan, order)
    if modifiers.offset or modifiers.limit is not None:
        plan = Slice(plan, modifiers.offset, modifiers.limit)
    plan = projected(plan, ((column.name, column) for column in outputs))
    return BoundQuery(plan, tuple(item.name for item in modifiers.outputs))


def _qualified(source: Plan, modifiers: Modifiers, namer: Namer) -> tuple[Plan, Modifiers]:
    """QUALIFY: compute the windows over all rows, then filter before the other modifiers."""
    joiner, windows = SubqueryJoiner(source, namer), dict[Expr, Column]()

    def read_back(expr: Expr) -> Expr:
        if not isinstance(expr, Over):
            return expr if expr.is_row_local else expr.map_args(read_back)
        if expr not in windows:
            windows[expr] = namer.column("window", expr)
        return windows[expr]

    modifiers = modifiers.rewritten(lambda item: read_back(item.expr))
    computed = [(column.name, joiner.resolve(window)) for window, column in windows.items()]
    plan = projected(joiner.plan, (*joiner.plan.all_columns, *computed))
    return apply_condition(plan, modifiers.qualify[0].expr, namer), replace(modifiers, qualify=())


def _computed(
    source: Plan, modifiers: Modifiers, namer: Namer
) -> tuple[Plan, list[Column], dict[Expr, Column]]:
    """The projection of the outputs and hidden keys; the outputs; each expression's column."""
    joiner = SubqueryJoiner(source, namer)
    computed: dict[Column, Expr] = {}
    columns: dict[Expr, Column] = {}
    for position, item in enumerate(modifiers.items):
        if position < len(modifiers.outputs) or item.expr not in columns:
            with at(item.node):
                value = joiner.resolve(item.expr)
            if isinstance(value, Column) and value.name in source.schema and value not in computed:
                column = value
            elif position < len(modifiers.outputs):
                column = Column(value.dtype, namer.fresh(item.name))
            else:
                column = namer.column(item.name, value)
            computed[column] = value
            columns.setdefault(item.expr, column)
    plan = projected(joiner.plan, ((column.name, value) for column, value in computed.items()))
    return plan, list(computed)[: len(modifiers.outputs)], columns


def _bind_order(query: exp.Expr, outputs: Sequence[Item], scope: Scope) -> list[SortItem]:
    order = []
    for key, direction in order_entries(query):
        is_all = isinstance(key, exp.Var) and key.name.upper() == "ALL"
        for item in outputs if is_all else [_term(key, outputs, scope, "ORDER BY")]:
            order.append(SortItem(item.name, item.expr, item.node, *direction))
    return order


def _term(node: exp.Expr, outputs: Sequence[Item], scope: Scope, clause: str) -> Item:
    """A bare name resolves to an output before an input column; in an expression, the reverse."""
    bare = unwrapped(node)
    if item := item_at_position(bare, outputs, clause):
        return item
    if isinstance(bare, exp.Column) and not bare.table:
        name = folded(bare.name)
        if name in scope.aliases:
            return Item(bare.name, scope.aliases[name], node)
        named = {item.expr: item for item in outputs if folded(item.name) == name}
        if len(named) == 1:
            return next(iter(named.values()))
    expr = bind(node, scope)
    if isinstance(bare, exp.Literal) and isinstance(expr, Literal):
        raise BindError(f"{clause} a constant has no effect. Put a name in double quotes.", node)
    return Item("sort_key", expr, node)


def _row_count(clause: exp.Expr | None) -> int | None:
    if clause is None:
        return None
    only(clause, "expression", "count", "direction", "limit_options")
    if options := clause.args.get("limit_options"):
        only(options, "rows")
    node = clause.args.get("expression") or clause.args.get("count")
    if node is None:
        return 1  # FETCH FIRST ROW ONLY
    node = unwrapped(node)
    if isinstance(node, exp.Null) or (isinstance(node, exp.Var) and node.name.upper() == "ALL"):
        return None
    if not node.is_int or node.to_py() < 0:
        raise unsupported(f"{clause.key.upper()} with anything but a whole number from 0", node)
    return int(node.to_py())
