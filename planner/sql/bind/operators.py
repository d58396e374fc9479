"""Names, literals, arithmetic, CASE and CAST."""

from __future__ import annotations

from functools import partial

from sqlglot import exp

from planner.errors import SchemaError
from planner.functions import call, case, cast, literal
from planner.ir.expr import Column, Expr, walk
from planner.ir.types import Boolean, Date, Decimal, Duration, Float, Int64, Integer
from planner.sql.bind.casts import HUGEINT, converted, data_type
from planner.sql.bind.coercion import (
    as_double,
    compare,
    number,
    unified,
    with_one_float,
    with_one_zone,
)
from planner.sql.bind.dispatch import bind, bind_condition, bind_operands, binds
from planner.sql.bind.intervals import as_duration, interval_of, negated, shifted
from planner.sql.bind.scope import Scope
from planner.sql.functions.temporal import as_timestamp, days_between, refuse_local_clock
from planner.sql.parse.errors import BindError, unsupported
from planner.sql.parse.syntax import refusal, unwrapped

_FUNCTIONS: dict[type[exp.Expr], str] = {
    exp.Mul: "mul",
    exp.Div: "truediv",
    exp.Mod: "trunc_mod",
    exp.BitwiseAnd: "and",
    exp.BitwiseOr: "or",
}


@binds(exp.Column, parts="table")
def _column(node: exp.Column, scope: Scope) -> Expr:
    if not isinstance(node.this, exp.Identifier):
        raise refusal(node.this)
    return scope.resolve(node.table, node.name).expr


@binds(exp.Literal, exp.RawString, exp.ByteString, parts="is_string")
def _literal(node: exp.Expr, scope: Scope) -> Expr:
    """sqlglot reads `$$text$$` as a raw string, and `E'text'` as a byte string."""
    return number(node.name) if node.is_number else literal(node.name)


@binds(exp.Boolean, exp.Null)
def _keyword_literal(node: exp.Expr, scope: Scope) -> Expr:
    return literal(node.this)


@binds(exp.Paren)
def _parenthesized(node: exp.Paren, scope: Scope) -> Expr:
    return bind(node.this, scope)


@binds(exp.Neg)
def _negation(node: exp.Neg, scope: Scope) -> Expr:
    if isinstance(node.this, exp.Literal) and node.this.is_number:
        return number(f"-{node.this.name}")
    return call("neg", bind(node.this, scope))


@binds(exp.BitwiseNot)
def _complement(node: exp.BitwiseNot, scope: Scope) -> Expr:
    return _arithmetic("not", bind(node.this, scope))


@binds(*_FUNCTIONS, parts="expression")
def _operator(node: exp.Expr, scope: Scope) -> Expr:
    return _arithmetic(_FUNCTIONS[type(node)], *bind_operands(node, scope))


@binds(exp.IntDiv, parts="expression")
def _integer_division(node: exp.IntDiv, scope: Scope) -> Expr:
    """Only integers are truncated. HUGEINT is one, and shares its type with DECIMAL(38, 0)."""
    operands = bind_operands(node, scope)
    has_fraction = any(isinstance(x.dtype, Float) or x.dtype.scale for x in operands)
    for position, written in enumerate(map(unwrapped, (node.this, node.expression))):
        value = operands[position]
        if has_fraction or not isinstance(value.dtype, Decimal) or _is_hugeint(written, value):
            continue
        if value.dtype == HUGEINT:
            hint = "Cast it to HUGEINT to truncate, or use / to keep the fraction."
            raise unsupported("// of a DECIMAL(38, 0)", hint=hint)
        operands[position] = as_double(value)
    return _arithmetic("trunc_div", *operands)


def _is_hugeint(written: exp.Expr, value: Expr) -> bool:
    """Whether `value` is cast to HUGEINT or computed from integers, not a true DECIMAL(38, 0)."""
    if isinstance(written, exp.Cast):
        return written.to.is_type("int128")
    return value.dtype == HUGEINT and not any(
        isinstance(part.dtype, Decimal) and (isinstance(part, Column) or part.dtype.scale)
        for part in walk(value)
    )


@binds(exp.Add, exp.Sub, parts="expression")
def _sum(node: exp.Add | exp.Sub, scope: Scope) -> Expr:
    function, bound = node.key, partial(bind, scope=scope)
    orders = [(node.this, node.expression), (node.expression, node.this)]
    for start_node, step_node in orders if function == "add" else orders[:1]:
        if step := interval_of(step_node, bound):
            start, step = bound(start_node), step if function == "add" else negated(step)
            if isinstance(start.dtype, Duration):
                return call("add", start, as_duration(step))
            return shifted(start, step)
    left, right = bind_operands(node, scope)
    if function == "add" and right.dtype == Date:
        left, right = right, left
    if left.dtype != Date:
        return _arithmetic(function, left, right)
    if isinstance(right.dtype, Integer):
        days = right if function == "add" else call("neg", cast(right, Int64))
        return call("add_days", left, days)
    if function == "sub" and right.dtype == Date:
        return days_between(right, left)
    return call(function, *with_one_zone([as_timestamp(left), right]))


@binds(exp.Interval, parts="unit")
def _interval(node: exp.Expr, scope: Scope) -> Expr:
    interval = interval_of(node, partial(bind, scope=scope))
    if interval is None:
        raise BindError("Only a text literal can be cast to INTERVAL.")
    return as_duration(interval)


@binds(exp.Case, parts="ifs default")
def _case(node: exp.Case, scope: Scope) -> Expr:
    subject = None if node.this is None else bind(node.this, scope)
    tests, results = [], []
    for branch in node.args["ifs"]:
        if subject is None:
            tests.append(bind_condition(branch.this, scope))
        else:
            tests.append(compare("eq", subject, bind(branch.this, scope)))
        results.append(bind(branch.args["true"], scope))
    results.append(bind(node.args.get("default") or exp.Null(), scope))
    *chosen, otherwise = unified("CASE", results)
    return case(list(zip(tests, chosen, strict=True)), otherwise)


@binds(exp.Cast, exp.TryCast, parts="to safe")
def _cast(node: exp.Cast, scope: Scope) -> Expr:
    if node.to.is_type("interval"):
        return _interval(node, scope)
    value, dtype = bind(node.this, scope), data_type(node.to)
    if getattr(dtype, "time_zone", None):
        refuse_local_clock(value, "This cast to TIMESTAMPTZ")
    strict, is_hugeint = not node.args.get("safe"), node.to.is_type("int128")
    return converted(value, dtype, strict=strict, is_hugeint=is_hugeint)


def _arithmetic(function: str, *operands: Expr) -> Expr:
    if any(operand.dtype == Boolean for operand in operands):
        message = "Arithmetic needs numbers, not Booleans. Cast to INTEGER first."
        raise BindError(message, kind=SchemaError)
    values = with_one_zone(with_one_float(operands))
    if function == "truediv":
        # DuckDB divides decimals as doubles.
        values = [as_double(v) if isinstance(v.dtype, Decimal) else v for v in values]
    return call(function, *values)
