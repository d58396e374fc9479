"""Expressions and plans as short text, for `explain` and for errors."""

from __future__ import annotations

import datetime as dt
import decimal
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from planner.ir import plan as plans
from planner.ir.constants import python_value
from planner.ir.expr import (
    TRUE,
    Aggregate,
    Call,
    Case,
    Column,
    Expr,
    Filtered,
    FunctionCall,
    Literal,
    Named,
    Over,
)
from planner.ir.function import Function
from planner.ir.helper_names import stem_of
from planner.ir.predicates import Op

_MAX_CHARACTERS = 240
_MAX_LITERAL_CHARACTERS = 60
_MAX_ITEMS = 12
_MAX_DEPTH = 24

_LOOSEST_FIRST = ("or", "xor", "and", "== != < <= > >=", "+ -", "* / // %")
_PRECEDENCE = {symbol: n for n, level in enumerate(_LOOSEST_FIRST) for symbol in level.split()}


def show(expr: Expr) -> str:
    """One line of bounded length, however large or shared the expression is."""
    text = ""
    pending: list[tuple[Expr | str, int]] = [(expr, 0)]
    while pending and len(text) <= _MAX_CHARACTERS:
        part, depth = pending.pop()
        if isinstance(part, str):
            text += part
        elif depth > _MAX_DEPTH:
            text += "..."
        else:
            pending += [(inner, depth + 1) for inner in reversed(_parts(part))]
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}..."


def show_typed(expr: Expr) -> str:
    return f"{show(expr)} ({expr.dtype})"


def show_name(name: str) -> str:
    name = stem_of(name)
    return name if name.isidentifier() else f'"{repr(name)[1:-1]}"'


def _parts(expr: Expr) -> list[Expr | str]:
    match expr:
        case Column():
            return [show_name(expr.name)]
        case Literal():
            return [_show_literal(expr)]
        case Call() if symbol := Function.of(expr).infix:
            level = _PRECEDENCE[symbol]
            left = _bracketed(expr.args[0], level + (level == _PRECEDENCE["=="]))
            return [*left, f" {symbol} ", *_bracketed(expr.args[1], level + 1)]
        case Call(function=Op.CAST):
            name = "cast" if expr.options.strict else "try_cast"
            return [f"{name}(", expr.args[0], f" as {expr.dtype})"]
        case FunctionCall() if display := Function.of(expr).display:
            return _invocation(*display(expr))
        case Aggregate():
            where: list[Expr | str] = [] if expr.where == TRUE else [" filter (", expr.where, ")"]
            return [*_invocation(expr.function, expr.inputs, expr.options), *where]
        case FunctionCall():
            return _invocation(expr.function, expr.args, expr.options)
        case Case():
            parts: list[Expr | str] = ["case"]
            for condition, value in expr.branches:
                parts += [" when ", condition, " then ", value]
            return [*parts, " else ", expr.otherwise, " end"]
        case Over():
            return _windowed(expr)
        case Filtered():
            return _invocation("filter", expr.args)
    return ["row_index()"]


def _windowed(expr: Over) -> list[Expr | str]:
    parts = _bracketed(expr.operand)
    if expr.refines:
        return parts
    parts += _invocation(" over ", expr.keys)
    for index, (key, direction) in enumerate(expr.window.order):
        parts += [", " if index else " order by ", key, " descending" * direction.descending]
    return parts


def _bracketed(expr: Expr, level: int = len(_LOOSEST_FIRST)) -> list[Expr | str]:
    """In brackets if it is an operator that binds more loosely than `level`."""
    is_loose = isinstance(expr, Call) and _PRECEDENCE.get(Function.of(expr).infix, level) < level
    return ["(", expr, ")"] if is_loose else [expr]


def _invocation(
    name: str, args: Sequence[Expr], options: Sequence[object] = ()
) -> list[Expr | str]:
    items: list[Expr | str] = [*args]
    for field, option in zip_longest(getattr(options, "_fields", ()), options[:_MAX_ITEMS]):
        if option is True:
            items.append(field or "True")
        elif option is not None and option is not False and option != ():
            items.append(option if isinstance(option, Expr) else repr(option))
    parts = [part for item in items for part in (", ", item)]
    return [f"{name}(", *parts[1:], ", ...)" if len(options) > _MAX_ITEMS else ")"]


def _show_literal(literal: Literal) -> str:
    try:
        value = python_value(literal)
    except OverflowError:
        return f"{literal.dtype}({literal.value})"
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case str():
            more = "..." if len(value) > _MAX_LITERAL_CHARACTERS else ""
            return repr(value[:_MAX_LITERAL_CHARACTERS]) + more
        case decimal.Decimal():
            return f"{value:f}"
        case dt.date():
            return f"{type(value).__name__}({value})"
        case dt.timedelta():
            return f"duration({value})"
    return repr(value)


def show_plan(plan: plans.Plan) -> str:
    """An indented tree, inputs below what reads them. A shared subplan is spelled out once."""
    lines: list[str] = []
    shared: dict[plans.Plan, int] = {}
    pending = [(plan, "")]
    while pending:
        step, indent = pending.pop()
        if step in shared:
            lines.append(f"{indent}Spool {shared[step]} (above)")
            continue
        if isinstance(step, plans.Spool):
            shared[step] = len(shared) + 1
        details = shared.get(step) or _details(step)
        lines.append(f"{indent}{type(step).__name__} {details}".rstrip())
        pending += [(source, f"{indent}  ") for source in reversed(step.inputs)]
    return "\n".join(lines)


def _details(step: plans.Plan) -> str:
    match step:
        case plans.Scan():
            return f"{repr(step.source.label)[1:-1]} {_listed(map(show_name, step.columns))}"
        case plans.Rows():
            return str(step.count)
        case plans.Project():
            return show_outputs(step.outputs)
        case plans.Filter():
            return show(step.predicate)
        case plans.GroupBy():
            order = " in order" if step.maintain_order else ""
            return f"{show_outputs(step.keys)}{order} compute {show_outputs(step.aggregates)}"
        case plans.Sort():
            limit = "" if step.limit is None else f" limit {step.limit}"
            return _listed(map(_sort_key, step.keys)) + limit
        case plans.Expand():
            return f"each row {show_name(step.times)} times"
        case plans.Slice():
            return f"offset {step.offset}" + (
                "" if step.length is None else f" length {step.length}"
            )
        case plans.Extension():
            return step.describe()
        case plans.Join():
            return _join(step)
        case plans.AsofJoin():
            return _asof_join(step)
    return ""


def _join(join: plans.Join) -> str:
    keys = _paired_keys(join)
    condition = "" if join.condition == TRUE else f" where {show(join.condition)}"
    nulls = ", nulls equal" if join.nulls_equal else ""
    return f"{join.how} on {keys}{condition}{nulls}{'' if join.ordered else ', in any order'}"


def _asof_join(join: plans.AsofJoin) -> str:
    times = f"{join.strategy} from {show(join.left_time)} to {show(join.right_time)}"
    tolerance = "" if join.tolerance is None else f" within {join.tolerance}"
    exact = "" if join.allow_exact_matches else ", never equal"
    return f"{times} by {_paired_keys(join)}{tolerance}{exact}"


def _paired_keys(join: plans.Join | plans.AsofJoin) -> str:
    pairs = zip(join.left_keys, join.right_keys, strict=True)
    return _listed(f"{show(left)} == {show(right)}" for left, right in pairs)


def _sort_key(key: plans.SortKey) -> str:
    return show(key.expr) + " descending" * key.descending + " nulls last" * key.nulls_last


def show_outputs(outputs: Named) -> str:
    return _listed(
        show(expr) if expr == Column(expr.dtype, name) else f"{show_name(name)} = {show(expr)}"
        for name, expr in outputs
    )


def _listed(items: Iterable[str]) -> str:
    shown = list(items)
    if len(shown) > _MAX_ITEMS:
        shown[_MAX_ITEMS:] = [f"and {len(shown) - _MAX_ITEMS} more"]
    return f"[{', '.join(shown)}]"
