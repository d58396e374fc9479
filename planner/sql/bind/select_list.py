"""The select list: stars, aliases and the names of outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from planner.ir.expr import Expr
from planner.sql.bind.dispatch import bind
from planner.sql.bind.names import default_name
from planner.sql.bind.scope import Field, Scope, unknown_field
from planner.sql.parse.errors import BindError, at
from planner.sql.parse.keywords import folded
from planner.sql.parse.syntax import only, unwrapped


@dataclass(frozen=True)
class Item:
    """An output, or an expression that is only sorted on."""

    name: str
    expr: Expr
    node: exp.Expr


def bind_select_list(nodes: Sequence[exp.Expr], scope: Scope) -> tuple[list[Item], Scope]:
    """The outputs, and the scope in which other clauses see their aliases."""
    items: list[Item] = []
    aliases: dict[str, Expr] = {}
    scope = replace(scope, aliases=aliases)
    for node in nodes:
        with at(node):
            if isinstance(node, exp.Star | exp.Column) and node.is_star:
                items += _expand_star(node, scope)
            else:
                items.append(bind_item(node, scope))
                if isinstance(node, exp.Alias):
                    aliases[folded(node.alias)] = items[-1].expr
    return items, scope


def bind_item(node: exp.Expr, scope: Scope) -> Item:
    if isinstance(node, exp.Alias):
        return Item(node.alias, bind(node.this, scope), node)
    expr = bind(node, scope)
    bare = unwrapped(node)
    if isinstance(bare, exp.Column):
        return Item(scope.resolve(bare.table, bare.name).name, expr, node)
    return Item(default_name(node), expr, node)


def item_at_position(node: exp.Expr, items: Sequence[Item], clause: str) -> Item | None:
    """The output that an ordinal such as `ORDER BY 2` refers to, if `node` is one."""
    node = unwrapped(node)
    if not node.is_int:
        return None
    position = int(node.to_py())
    if not 1 <= position <= len(items):
        raise BindError(f"{clause} {position}: the position must be 1 to {len(items)}.", node)
    return items[position - 1]


def _expand_star(node: exp.Expr, scope: Scope) -> Iterator[Item]:
    star, table = node, ""
    if isinstance(node, exp.Column):
        only(node, "this", "table")
        star, table = node.this, node.table
    only(star, "except_", "replace", "rename")
    fields = [field for field in scope.fields if field.matches(table)]
    if not fields and table:
        raise unknown_field(scope.fields, table, "*")
    if not fields:
        raise BindError("* needs a FROM clause.")

    def named(table: str, name: str) -> list[Field]:
        if found := [field for field in fields if field.matches(table, name)]:
            return found
        raise unknown_field(fields, table, name)

    def modifiers(key: str, kind: type[exp.Expr]) -> list[exp.Expr]:
        parts: list[exp.Expr] = star.args.get(key) or []
        if not all(isinstance(part, kind) for part in parts):
            raise BindError("Syntax error in the list after *.")
        return parts

    excluded = {
        field
        for column in modifiers("except_", exp.Column)
        for field in named(column.text("table") or table, column.name)
    }
    values = {
        field: bind(alias.this, scope)
        for alias in modifiers("replace", exp.Alias)
        for field in named(table, alias.alias)
    }
    names = {
        field: alias.alias
        for alias in modifiers("rename", exp.Alias)
        for field in named(alias.this.text("table") or table, alias.this.name)
    }
    for field in fields:
        if field not in excluded:
            yield Item(names.get(field, field.name), values.get(field, field.expr), node)
