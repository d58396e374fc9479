"""Logic, comparisons, LIKE, IN and subqueries."""

from __future__ import annotations

from sqlglot import exp

from planner.functions import call, literal
from planner.functions.registry import balanced
from planner.functions.scalar.string.building import simple_lower
from planner.ir.expr import Expr, Literal
from planner.ir.plan import Plan
from planner.ir.types import Boolean
from planner.sql.bind.coercion import comparable, compare, with_one_zone
from planner.sql.bind.dispatch import bind, bind_condition, bind_operands, binds
from planner.sql.bind.pending import AnySubquery, Exists, ScalarSubquery
from planner.sql.bind.scope import Scope
from planner.sql.functions.signatures import constant
from planner.sql.parse.errors import BindError, unsupported
from planner.sql.parse.syntax import only, refusal, unwrapped

_COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "eq",
    exp.NEQ: "ne",
    exp.LT: "lt",
    exp.LTE: "le",
    exp.GT: "gt",
    exp.GTE: "ge",
    exp.NullSafeEQ: "eq_missing",
    exp.NullSafeNEQ: "ne_missing",
}
_NEGATIONS = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


@binds(exp.And, exp.Or, parts="expression")
def _connective(node: exp.And | exp.Or, scope: Scope) -> Expr:
    return balanced(node.key, [bind_condition(term, scope) for term in node.flatten(False)])


@binds(exp.Not)
def _not(node: exp.Not, scope: Scope) -> Expr:
    inner = node.this
    if isinstance(inner, exp.Is) and isinstance(inner.expression, exp.Null):
        only(inner, "this", "expression")
        return call("is_not_null", bind(inner.this, scope))
    return call("not", bind_condition(inner, scope))


@binds(exp.Is, parts="expression")
def _is(node: exp.Is, scope: Scope) -> Expr:
    if isinstance(node.expression, exp.Null):
        return call("is_null", bind(node.this, scope))
    if not isinstance(node.expression, exp.Boolean):
        raise refusal(node.expression)
    return call("eq_missing", bind_condition(node.this, scope), bind(node.expression, scope))


@binds(*_COMPARISONS, parts="expression")
def _comparison(node: exp.Expr, scope: Scope) -> Expr:
    function, right = _COMPARISONS[type(node)], node.expression
    if not isinstance(right, exp.Any | exp.All) or function not in _NEGATIONS:
        return compare(function, *bind_operands(node, scope))
    if isinstance(right, exp.Any):
        return _any_subquery(function, node.this, right.this, scope)
    return call("not", _any_subquery(_NEGATIONS[function], node.this, right.this, scope))


@binds(exp.Between, parts="low high")
def _between(node: exp.Between, scope: Scope) -> Expr:
    operands = [bind(node.args[key], scope) for key in ("this", "low", "high")]
    value, low, high = with_one_zone(operands)
    return call("and", compare("ge", value, low), compare("le", value, high))


@binds(exp.Like, exp.ILike, parts="expression negate")
def _like(node: exp.Like | exp.ILike, scope: Scope, escape: str | None = None) -> Expr:
    text, pattern = bind_operands(node, scope)
    wanted = _text_constant(pattern, "The pattern of LIKE")
    if isinstance(node, exp.ILike):
        text, wanted = call("simple_lowercase", text), simple_lower(wanted)
        escape = escape and simple_lower(escape)
    matches = call("like", text, options=(wanted, escape))
    return call("not", matches) if node.args.get("negate") else matches


@binds(exp.Escape, parts="expression")
def _like_with_escape(node: exp.Escape, scope: Scope) -> Expr:
    if not isinstance(node.this, exp.Like | exp.ILike):
        raise refusal(node.this)
    escape = _text_constant(bind(node.expression, scope), "ESCAPE")
    return _like(node.this, scope, escape or None)


def _text_constant(value: Expr, what: str) -> str:
    if not isinstance(text := constant(value, what), str):
        raise BindError(f"{what} must be text. Put it in single quotes.")
    return text


@binds(exp.StartsWith, parts="expression")
def _starts_with(node: exp.StartsWith, scope: Scope) -> Expr:
    if isinstance(node.expression, exp.DPipe):
        # DuckDB would concatenate the text to the Boolean result.
        raise unsupported("|| directly after ^@", hint="Put the joined text in parentheses.")
    return call("starts_with", *bind_operands(node, scope))


@binds(exp.In, parts="expressions query")
def _in(node: exp.In, scope: Scope) -> Expr:
    items = node.expressions
    query = items[0] if len(items) == 1 and isinstance(items[0], exp.Values) else None
    if query := query or node.args.get("query"):
        return _any_subquery("eq", node.this, query, scope)
    if not items:
        raise BindError("Syntax error: the list after IN is empty.")
    value, *choices = comparable([bind(each, scope) for each in (node.this, *items)])
    literals = [choice for choice in choices if isinstance(choice, Literal)]
    tests = [call("is_in", value, options=tuple(literals))] if literals else []
    tests += [call("eq", value, choice) for choice in choices if not isinstance(choice, Literal)]
    if any(choice.value is None for choice in literals):
        tests.append(literal(None, Boolean))
    return balanced("or", tests)


@binds(exp.Exists)
def _exists(node: exp.Exists, scope: Scope) -> Expr:
    return Exists(Boolean, scope.bind_query(node.this, scope).plan)


@binds(exp.Subquery, parts="with_ order limit offset")
def _scalar_subquery(node: exp.Subquery, scope: Scope) -> Expr:
    plan = _subquery(node, scope, columns=1)
    (dtype,) = plan.schema.values()
    return ScalarSubquery(dtype, plan)


def _any_subquery(function: str, left: exp.Expr, query: exp.Expr, scope: Scope) -> Expr:
    left = unwrapped(left)
    nodes = left.expressions if isinstance(left, exp.Tuple) else [left]
    if len(nodes) != 1 and function != "eq":
        raise unsupported("This comparison of row values")
    probes = tuple(bind(node, scope) for node in nodes)
    plan = _subquery(unwrapped(query), scope, len(probes))
    return AnySubquery(Boolean, plan, function, args=probes)


def _subquery(node: exp.Expr, scope: Scope, columns: int) -> Plan:
    plan = scope.bind_query(node, scope).plan
    if len(plan.schema) != columns:
        raise BindError(f"This subquery has {len(plan.schema)} columns, and needs {columns}.", node)
    return plan
