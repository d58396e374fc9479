"""Expression strings: a string that names no column is read as SQL only if that is unambiguous.

Much text that was meant as a name or a value also parses as SQL, such as `2024-03-01`, `price usd`
and `null`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from planner.errors import unknown_column
from planner.ir.expr import Expr
from planner.ir.types import Boolean, Schema
from planner.sql import Role
from planner.sql.parse.errors import BindError
from planner.sql.parse.syntax import has_ignored_text, parsed_select_item, tokenize, unwrapped

_CALLS = (exp.Anonymous, exp.Extract, exp.DayOfWeek, exp.Substring, exp.StrPosition, exp.Trim)


@contextmanager
def parsed_expression(text: str, schema: Schema, operation: str, role: Role) -> Iterator[exp.Expr]:
    """Parse `text`. If it is not clearly SQL, report it as a missing column."""

    def missing(hint: str) -> Exception:
        error = unknown_column(operation, text, schema)
        return type(error)(f"{error} {hint}")

    tokens = tokenize(text)
    with parsed_select_item(tokens, text) as node:
        if isinstance(node, exp.Alias) and tokens[-2].token_type != TokenType.ALIAS:
            raise missing("In SQL here, an alias needs AS.")
        is_bare = isinstance(unwrapped(node), exp.Column)
        if has_ignored_text(text, tokens) and (is_bare or role == "sort key"):
            raise missing("As SQL, a part of it would be ignored.")
        is_condition = role == "filter" and not isinstance(unwrapped(node), exp.Null)
        has_as = any(token.token_type == TokenType.ALIAS for token in tokens)
        if not (is_condition or has_as or node.find(exp.Column, *_CALLS)):
            raise missing("For a constant, use gf.lit().")
        yield node


def check_join_key(node: exp.Expr, key: Expr) -> None:
    """Each side computes a key from its own columns, so `a = b` would not compare the sides."""
    is_condition = key.dtype == Boolean and not isinstance(unwrapped(node), exp.Column)
    if is_condition or isinstance(node, exp.Alias):
        raise BindError(
            f"A join key cannot {'be a condition' if is_condition else 'have an alias'}. Name each "
            "side's key in left_on and right_on, or pass a condition to join_where()."
        )
