"""Calls of scalar and aggregate functions, in their ordinary and their keyword forms."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp

from planner.errors import suggestion
from planner.functions import literal
from planner.ir.expr import TRUE, Expr
from planner.sql.bind.dispatch import bind, bind_row_condition, binds, refuse_aggregates
from planner.sql.bind.scope import Scope
from planner.sql.functions.aggregates import AGGREGATES, sql_aggregate
from planner.sql.functions.signatures import SCALARS, WINDOW_FUNCTIONS
from planner.sql.parse.errors import BindError, unsupported
from planner.sql.parse.syntax import function_name, only, refusal

_PERCENTILES = {"percentile_cont": "quantile_cont", "percentile_disc": "quantile_disc"}
_SHORTHANDS: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.AtTimeZone: ("timezone", "zone", "this"),
    exp.DayOfWeek: ("dayofweek", "this"),  # EXTRACT(dow FROM ...)
    exp.Pow: ("pow", "this", "expression"),
    exp.RegexpFullMatch: ("regexp_full_match", "this", "expression"),  # SIMILAR TO
    exp.RegexpLike: ("regexp_matches", "this", "expression"),  # ~
    exp.StrPosition: ("strpos", "this", "substr"),
    exp.Substring: ("substring", "this", "start", "length"),
}
"""Syntax that stands for a call: the function, and the node's keys for its arguments."""
_TRIMS = {"LEADING": "ltrim", "TRAILING": "rtrim"}


@binds(exp.Anonymous, parts="expressions")
def _call(node: exp.Anonymous, scope: Scope) -> Expr:
    name = function_name(node)
    if name in AGGREGATES:
        return _aggregate(node, scope)
    if name in WINDOW_FUNCTIONS:
        raise BindError(f"{name}() is a window function. Follow it with OVER (...).", node)
    if name not in SCALARS:
        hint = suggestion(name, sorted({*SCALARS, *AGGREGATES}))
        raise unsupported(f"The function {name}()", node, hint)
    return _scalar(name, node.expressions, scope)


def _scalar(name: str, args: Iterable[exp.Expr | None], scope: Scope) -> Expr:
    return SCALARS.build(name, [bind(arg, scope) for arg in args if arg is not None])


@binds(exp.Extract, parts="expression")
def _extract(node: exp.Extract, scope: Scope) -> Expr:
    return SCALARS.build("date_part", [literal(node.name), bind(node.expression, scope)])


@binds(*_SHORTHANDS, parts="expression length start substr zero_based zone")
def _shorthand(node: exp.Expr, scope: Scope) -> Expr:
    name, *keys = _SHORTHANDS[type(node)]
    return _scalar(name, map(node.args.get, keys), scope)


@binds(exp.Trim, parts="expression position")
def _trim(node: exp.Trim, scope: Scope) -> Expr:
    name = _TRIMS.get(str(node.args.get("position")).upper(), "trim")
    return _scalar(name, (node.this, node.expression), scope)


@binds(exp.Filter, parts="expression")
def _filtered(node: exp.Filter, scope: Scope) -> Expr:
    return _aggregate(node.this, scope, node.expression.this)


def aggregate_call(node: exp.Expr) -> tuple[str, list[exp.Expr], bool]:
    """A call's name, its arguments, and whether it says DISTINCT."""
    name, nodes = _name_and_arguments(node)
    distinct = bool(nodes) and isinstance(nodes[0], exp.Distinct)
    if distinct:
        only(nodes[0], "expressions")
        nodes = [*nodes[0].expressions, *nodes[1:]]
    elif name == "count" and len(nodes) == 1 and isinstance(nodes[0], exp.Star):
        only(nodes[0])
        nodes = []
    return name, list(nodes), distinct


@binds(exp.WithinGroup, parts="expression")
def _aggregate(node: exp.Expr, scope: Scope, where: exp.Expr | None = None) -> Expr:
    name, nodes, distinct = aggregate_call(node)
    if name not in AGGREGATES:
        raise BindError(f"FILTER follows an aggregate, and {name}() is not one that is supported.")
    scope = replace(scope, group_keys=None)
    args = [bind(arg, scope) for arg in nodes]
    for arg in args:
        refuse_aggregates(arg, "another aggregate", node)
    condition = TRUE if where is None else bind_row_condition(where, scope, "FILTER")
    read = condition.columns.union(*(arg.columns for arg in args))
    if read and all(read.isdisjoint(field.expr.columns) for field in scope.fields):
        # SQL would make it an aggregate of the outer query.
        raise unsupported("An aggregate that reads only columns of an outer query")
    return sql_aggregate(name, args, condition, distinct=distinct)


def _name_and_arguments(node: exp.Expr) -> tuple[str, list[exp.Expr]]:
    if isinstance(node, exp.Anonymous):
        return function_name(node), node.expressions
    if not isinstance(node, exp.WithinGroup):
        raise refusal(node)
    name, fractions = _name_and_arguments(node.this)
    order = node.expression.expressions
    if name not in _PERCENTILES or len(order) != 1 or order[0].args.get("desc"):
        raise unsupported("WITHIN GROUP, but for a percentile in ascending order,")
    return _PERCENTILES[name], [order[0].this, *fractions]
