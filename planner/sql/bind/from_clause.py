"""FROM: tables, derived tables and their joins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from planner.errors import suggestion
from planner.functions import call, conjunction
from planner.ir.expr import Expr, transform
from planner.ir.plan import JoinKind, Plan, Project, Rows
from planner.ir.predicates import conjuncts
from planner.sql.bind.coercion import compare, unified
from planner.sql.bind.dispatch import bind_row_condition
from planner.sql.bind.names import distinct_names
from planner.sql.bind.pending import Subquery, contains_node
from planner.sql.bind.relational import Namer, free_columns, joined, split
from planner.sql.bind.scope import BoundQuery, Field, Relation, Scope, find_field, unknown_field
from planner.sql.files import file_call
from planner.sql.parse.errors import BindError, at, unsupported
from planner.sql.parse.keywords import folded
from planner.sql.parse.syntax import is_cross_join, only, refusal
from planner.sql.subqueries.decorrelation import join_correlated
from planner.sql.subqueries.joins import SubqueryJoiner, apply_condition

_JOIN_KINDS: dict[tuple[str, str], JoinKind] = {
    ("", ""): "inner",
    ("", "INNER"): "inner",
    ("", "CROSS"): "inner",
    ("", "SEMI"): "semi",
    ("", "ANTI"): "anti",
    ("LEFT", ""): "left",
    ("LEFT", "OUTER"): "left",
    ("RIGHT", ""): "right",
    ("RIGHT", "OUTER"): "right",
    ("FULL", ""): "full",
    ("FULL", "OUTER"): "full",
}


def bind_from(select: exp.Select, scope: Scope) -> Relation:
    """Each table may refer to those before it, as if it were LATERAL."""
    clause = select.args.get("from_")
    joins = select.args.get("joins") or []
    if clause is None:
        return Relation(Rows(1), ())
    # A comma binds more loosely than JOIN.
    chains: list[tuple[exp.Expr, list[exp.Join]]] = [(clause.this, [])]
    for join in [*_own_joins(clause.this), *joins]:
        if any(part for key, part in join.args.items() if key != "this"):
            chains[-1][1].append(join)
        else:
            chains.append((join.this, []))
    relation = _join_chain(*chains[0], scope)
    for table, its_joins in chains[1:]:
        with at(table):
            right = _join_chain(table, its_joins, scope.inner(relation.fields))
            plan = join_correlated(relation.plan, right.plan, "inner", scope.namer)
            relation = Relation(plan, _concat_fields(relation.fields, right.fields))
    return relation


def _column_names(result: BoundQuery, alias: exp.TableAlias | None) -> tuple[str, ...]:
    """Apply the column list of `AS name (a, b)`, which may be shorter than the table."""
    names = [column.name for column in alias.columns] if alias else []
    if len(names) > len(result.names):
        message = f"{len(names)} column names are given for {len(result.names)} columns."
        raise BindError(message, alias)
    return (*names, *result.names[len(names) :])


def _join_chain(first: exp.Expr, joins: Sequence[exp.Join], scope: Scope) -> Relation:
    relation = _table(first, scope)
    for join in joins:
        with at(join):
            relation = _join(relation, join, scope)
    return relation


def _own_joins(table: exp.Expr) -> list[exp.Join]:
    """sqlglot attaches joins to their first table when they are nested, or FROM comes first."""
    return table.args.get("joins") or []


def _table(node: exp.Expr, scope: Scope) -> Relation:
    if _own_joins(node):
        node = node.copy()
        node.set("joins", None)
    alias = node.args.get("alias")
    match node:
        case exp.Table(this=exp.Identifier()):
            only(node, "this", "alias")
            return _named_table(node, scope)
        case exp.Table(this=exp.Func()):
            file = file_call(node)
            if file is None or folded(file.table_name) not in scope.tables:
                raise unsupported("A table function", node, "Pass the table by keyword.")
            only(node, "this", "alias")
            plain = exp.Table(this=exp.to_identifier(file.table_name), alias=alias and alias.copy())
            return _named_table(plain, scope)
        case exp.Lateral(this=exp.Subquery()):
            only(node, "this", "alias")
            result = scope.bind_query(node.this, scope)
            alias = alias or node.this.args.get("alias")
        case exp.Subquery() if _is_parenthesized_join(node):
            only(node, "this", "alias")
            relation = _join_chain(node.this, _own_joins(node.this), scope)
            if alias is None:
                return relation
            shown = [field for field in relation.fields if not field.needs_table]
            outputs = tuple((scope.namer.fresh(field.name), field.expr) for field in shown)
            result = BoundQuery(Project(relation.plan, outputs), tuple(f.name for f in shown))
        case exp.Subquery() | exp.Values():
            result = scope.bind_query(node, scope)
        case _:
            raise refusal(node)
    return derived_table(result, alias).relation(alias and alias.name)


def derived_table(query: BoundQuery, alias: exp.TableAlias | None) -> BoundQuery:
    """A subquery or CTE as a table, whose column names must be distinct."""
    return BoundQuery(query.plan, tuple(distinct_names(_column_names(query, alias))))


def _is_parenthesized_join(node: exp.Expr) -> bool:
    inner = node.this
    if isinstance(inner, exp.Table):
        return True
    is_table = isinstance(inner, exp.Subquery | exp.Values)
    return is_table and bool(inner.alias or _own_joins(inner) or _is_parenthesized_join(inner))


def _named_table(node: exp.Table, scope: Scope) -> Relation:
    table = scope.tables.get(folded(node.name))
    if table is None:
        hint = suggestion(node.name, scope.tables)
        raise BindError(f"no table named {node.name!r}. {hint} Pass tables by keyword.", node)
    visible = _column_names(table, node.args.get("alias"))
    prefix = f"{node.alias}." if node.alias else ""
    names = [scope.namer.fresh(prefix + name) for name in visible]
    # The renaming sits above the table's own plan, so that every use of a CTE shares that plan.
    plan = table.plan.rename_columns(names)
    return BoundQuery(plan, visible).relation(node.alias_or_name)


def _join(left: Relation, node: exp.Join, scope: Scope) -> Relation:
    only(node, "this", "side", "kind", "method", "on", "using")
    how = _JOIN_KINDS.get((node.side, node.kind))
    if how is None or node.method not in ("", "NATURAL"):
        raise unsupported(" ".join(filter(None, (node.method, node.side, node.kind, "JOIN"))))
    right = _join_chain(node.this, _own_joins(node.this), scope.inner(left.fields))
    fields = _concat_fields(left.fields, right.fields)
    terms: list[Expr] = []
    if node.method or node.args.get("using"):
        terms, fields = _using(left.fields, right.fields, _shared_names(left, right, node), how)
    elif node.args.get("on"):
        terms = conjuncts(bind_row_condition(node.args["on"], scope.inner(fields), "ON"))
    elif not is_cross_join(node):
        raise BindError("Syntax error: this join needs ON or USING. Or write CROSS JOIN.")
    plan = _join_plans(left.plan, right.plan, how, terms, scope.namer)
    return Relation(plan, left.fields if how in ("semi", "anti") else fields)


def _join_plans(left: Plan, right: Plan, how: JoinKind, terms: list[Expr], namer: Namer) -> Plan:
    if how == "inner":
        with_subqueries, ordinary = split(terms, lambda term: contains_node(Subquery, term))
        plan = join_correlated(left, right, how, namer, ordinary)
        return apply_condition(plan, conjunction(with_subqueries), namer)
    if how in ("right", "full") and not free_columns(right).isdisjoint(left.schema):
        raise unsupported(f"A {how.upper()} JOIN whose right side reads its left")
    sides = SubqueryJoiner(left, namer), SubqueryJoiner(right, namer)

    def on_one_side(part: Expr) -> Expr | None:
        if not isinstance(part, Subquery):
            return None
        read = part.columns | free_columns(part.plan)
        for side, other in (sides, sides[::-1]):
            if read.isdisjoint(other.plan.schema):
                return side.resolve(part)
        raise unsupported(f"A subquery that reads both sides of a {how.upper()} JOIN")

    terms = [transform(term, on_one_side) for term in terms]
    if how == "right":
        return joined(sides[1].plan, sides[0].plan, "left", terms)
    return join_correlated(sides[0].plan, sides[1].plan, how, namer, terms)


def _shared_names(left: Relation, right: Relation, node: exp.Join) -> list[str]:
    if not node.method:
        return [name.name for name in node.args["using"]]
    on_right = {folded(field.name) for field in right.fields if not field.needs_table}
    names = [f.name for f in left.fields if not f.needs_table and folded(f.name) in on_right]
    if not names:
        raise BindError("The sides of this NATURAL JOIN share no column name. Join them with ON.")
    return names


def _using(
    left: Sequence[Field], right: Sequence[Field], names: Sequence[str], how: JoinKind
) -> tuple[list[Expr], tuple[Field, ...]]:
    """The join's conjuncts, and its fields, with each USING pair merged at the left's position."""
    terms = []
    replacements: dict[Field, list[Field]] = {}
    for name in names:
        first, second = (_required(side, name) for side in (left, right))
        terms.append(compare("eq", first.expr, second.expr))
        merged = replace(second if how == "right" else first, table=None)
        if how == "full":
            either = call("coalesce", *unified("USING", [first.expr, second.expr]))
            merged = replace(merged, expr=either)
        replacements[first] = [merged, replace(first, needs_table=True)]
        replacements[second] = [replace(second, needs_table=True)]
    return terms, tuple(new for old in (*left, *right) for new in replacements.get(old, [old]))


def _required(fields: Sequence[Field], name: str) -> Field:
    found = find_field(fields, "", name)
    if found is None:
        raise unknown_field(fields, "", name)
    return found


def _concat_fields(left: Sequence[Field], right: Sequence[Field]) -> tuple[Field, ...]:
    on_left = {folded(table) for table in {field.table for field in left} if table}
    for table in dict.fromkeys(field.table for field in right):
        if table and folded(table) in on_left:
            raise BindError(f"Two tables in FROM are named {table!r}. Give one an alias.")
    return (*left, *right)
