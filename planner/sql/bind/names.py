"""Default column names: DuckDB names an output that has no alias by printing its expression."""

from __future__ import annotations

import re
from collections.abc import Iterable

from sqlglot import ErrorLevel, exp

from planner.sql.parse.keywords import KEYWORDS, folded
from planner.sql.parse.syntax import function_name
from planner.urls import is_url, without_secrets

_INFIX: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.IntDiv: "//",
    exp.Mod: "%",
    exp.Pow: "**",
    exp.BitwiseAnd: "&",
    exp.BitwiseOr: "|",
    exp.EQ: "=",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
    exp.StartsWith: "^@",
}


def default_name(node: exp.Expr) -> str:
    if type(node) in _INFIX:
        return f"({default_name(node.this)} {_INFIX[type(node)]} {default_name(node.expression)})"
    match node:
        case exp.Paren():
            return default_name(node.this)
        case exp.Column():
            return ".".join(_quoted(part.name) for part in node.parts)
        case exp.Boolean():
            return str(node.this).lower()
        case exp.Neg(this=exp.Literal()):
            return f"-{default_name(node.this)}"
        case exp.Neg() | exp.BitwiseNot():
            return f"({'-' if isinstance(node, exp.Neg) else '~'}({default_name(node.this)}))"
        case exp.And() | exp.Or():
            return f"({f' {node.key.upper()} '.join(map(default_name, node.flatten(False)))})"
        case exp.Not(this=exp.Is(expression=exp.Null())):
            return f"({default_name(node.this.this)} IS NOT NULL)"
        case exp.Not():
            return f"(NOT {default_name(node.this)})"
        case exp.Is(expression=exp.Null()):
            return f"({default_name(node.this)} IS NULL)"
        case exp.Like():
            symbol = "!~~" if node.args.get("negate") else "~~"
            return f"({default_name(node.this)} {symbol} {default_name(node.expression)})"
        case exp.In() if node.expressions:
            return f"({default_name(node.this)} IN ({_listed(node.expressions)}))"
        case exp.Between():
            value, low, high = (default_name(node.args[key]) for key in ("this", "low", "high"))
            return f"({value} BETWEEN {low} AND {high})"
        case exp.Case():
            return _case_name(node)
        case exp.Cast():
            written = _as_written(node.to).replace("TEXT", "VARCHAR").replace("REAL", "FLOAT")
            keyword = "TRY_CAST" if isinstance(node, exp.TryCast) else "CAST"
            return f"{keyword}({default_name(node.this)} AS {re.sub('^INT$', 'INTEGER', written)})"
        case exp.Extract():
            return f"date_part('{node.name}', {default_name(node.expression)})"
        case exp.DayOfWeek():
            return f"date_part('dow', {default_name(node.this)})"
        case exp.Substring():
            return f'"substring"({_listed(node.iter_expressions())})'
        case exp.Distinct():
            return f"DISTINCT {_listed(node.expressions)}"
        case exp.Filter():
            return f"{default_name(node.this)} FILTER (WHERE {default_name(node.expression.this)})"
        case exp.Anonymous():
            return _call_name(node)
    return _as_written(node)


def distinct_names(names: Iterable[str]) -> list[str]:
    """`a, a, A` as `a, a_1, A_2`, which is what DuckDB makes of them in a subquery."""
    taken: dict[str, str] = {}
    repeats: dict[str, int] = {}
    for name in names:
        chosen, stem = name, folded(name)
        while folded(chosen) in taken:
            repeats[stem] = repeats.get(stem, 0) + 1
            chosen = f"{name}_{repeats[stem]}"
        taken[folded(chosen)] = chosen
    return list(taken.values())


def _call_name(node: exp.Anonymous) -> str:
    name = function_name(node)
    if name == "count" and all(arg.is_star for arg in node.expressions):
        return "count_star()"
    shown = "COALESCE" if name in ("coalesce", "ifnull") else _quoted(name)
    return f"{shown}({_listed(node.expressions)})"


def _case_name(node: exp.Case) -> str:
    text = "CASE "
    for branch in node.args["ifs"]:
        test = default_name(branch.this)
        if node.this is not None:
            test = f"({default_name(node.this)} = {test})"
        text += f" WHEN ({test}) THEN ({default_name(branch.args['true'])})"
    return f"{text} ELSE {default_name(node.args.get('default') or exp.Null())} END"


def _listed(nodes: Iterable[exp.Expr]) -> str:
    return ", ".join(map(default_name, nodes))


def _quoted(name: str) -> str:
    if re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) and folded(name) not in KEYWORDS:
        return name
    return '"' + name.replace('"', '""') + '"'


def _as_written(node: exp.Expr) -> str:
    copy = node.copy()
    for call in copy.find_all(exp.Anonymous):
        call.set("this", function_name(call))
    for table in copy.find_all(exp.Table):
        if is_url(table.name):
            table.set("this", exp.to_identifier(without_secrets(table.name), quoted=True))
    # sqlglot would log that a part, taken out of its place, is not valid DuckDB.
    quiet = ErrorLevel.IGNORE
    return copy.sql("duckdb", comments=False, normalize_functions=False, unsupported_level=quiet)
