"""Name resolution: the tables, columns and aliases that are visible at one place in a query."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from planner.errors import ColumnNotFoundError, SchemaError, ambiguity, suggestion
from planner.ir.expr import Expr
from planner.ir.plan import Plan
from planner.sql.bind.relational import Namer
from planner.sql.parse.errors import BindError
from planner.sql.parse.keywords import folded


@dataclass(frozen=True)
class Field:
    """A column binding: its name in the SQL text, and the expression that the name stands for."""

    table: str | None
    name: str
    expr: Expr
    needs_table: bool = False
    """Hidden by USING, and so reachable only as `table.name`."""

    def matches(self, table: str, name: str | None = None) -> bool:
        """`table` is empty for a bare name, and `name` is None for a star."""
        if name is not None and folded(name) != folded(self.name):
            return False
        return folded(table) == folded(self.table or "") if table else not self.needs_table


@dataclass(frozen=True)
class Relation:
    """A bound FROM clause, or one table or join of it."""

    plan: Plan
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class BoundQuery:
    """A bound query: the columns of `plan`, which the SQL text calls `names`."""

    plan: Plan
    names: tuple[str, ...]

    def relation(self, table: str | None = None) -> Relation:
        columns = zip(self.names, self.plan.column_refs, strict=True)
        return Relation(self.plan, tuple(Field(table, name, expr) for name, expr in columns))


@dataclass(frozen=True)
class Scope:
    namer: Namer
    bind_query: Callable[[exp.Expr, Scope], BoundQuery]
    """Binds a nested query. A callback, since queries and expressions are mutually recursive."""
    tables: Mapping[str, BoundQuery] = field(default_factory=dict)
    """By folded name, like `aliases`."""
    fields: Sequence[Field] = ()
    aliases: Mapping[str, Expr] = field(default_factory=dict)
    group_keys: Collection[Expr] | None = None
    """Set in HAVING, where an alias hides any column that is not one of these."""
    windows: Mapping[str, exp.Window] = field(default_factory=dict)
    """The definitions of the WINDOW clause, by folded name."""
    outer: Scope | None = None

    def inner(self, fields: Sequence[Field]) -> Scope:
        return replace(self, fields=fields, aliases={}, group_keys=None, windows={}, outer=self)

    def resolve(self, table: str, name: str) -> Field:
        """Search from the innermost query outwards. Within one, a column comes before an alias."""
        scope: Scope | None = self
        while scope is not None:
            found = find_field(scope.fields, table, name)
            alias = None if table else scope.aliases.get(folded(name))
            if alias is not None and (scope is self or alias.is_row_local):
                keys = scope.group_keys
                if found is None or (keys is not None and found.expr not in keys):
                    return Field(None, name, alias)
            if found is not None:
                return found
            scope = scope.outer
        raise unknown_field(self._visible(), table, name)

    def _visible(self) -> list[Field]:
        aliases = [Field(None, name, expr) for name, expr in self.aliases.items()]
        return [*self.fields, *aliases, *(self.outer._visible() if self.outer else ())]


def find_field(fields: Sequence[Field], table: str, name: str) -> Field | None:
    # Folding keeps a name's length, which rules out most fields of a wide table cheaply.
    size = len(name)
    found = [each for each in fields if len(each.name) == size and each.matches(table, name)]
    if len({each.table for each in found}) == 1:
        # One frame may hold both `a` and `A`; the exact spelling then decides.
        found = [each for each in found if each.name == name] or found
    if len(found) > 1:
        choices = " or ".join(".".join(filter(None, (each.table, each.name))) for each in found)
        raise BindError(f"The column name {name!r} is ambiguous. Write {choices}.")
    return found[0] if found else None


def unknown_field(fields: Sequence[Field], table: str, name: str) -> BindError:
    candidates = [each.name for each in fields if each.matches(table)]
    if table and not candidates:
        hint = suggestion(table, dict.fromkeys(each.table for each in fields if each.table))
        return BindError(f"no table named {table!r} in FROM. {hint}", kind=ColumnNotFoundError)
    if reason := ambiguity(name, candidates):
        return BindError(reason, kind=SchemaError)
    hint = suggestion(name, dict.fromkeys(candidates))
    return BindError(f"no column named {name!r}. {hint}", kind=ColumnNotFoundError)
