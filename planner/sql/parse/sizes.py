"""Size and nesting limits (`planner.limits`), checked on the text, the tokens and the tree."""

from __future__ import annotations

import re

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from planner import limits
from planner.sql.parse.errors import BindError

_BRACKETS = {TokenType.L_PAREN: 1, TokenType.CASE: 1, TokenType.R_PAREN: -1, TokenType.END: -1}
# sqlglot descends through every rule of its grammar for each bracket.
_LEVELS_PER_BRACKET = 8
# Approximates sqlglot's tokenizer, which is many times slower. A comment is one token.
_TOKEN = re.compile(r"""'[^']*'?|"[^"]*"?|--[^\n]*|/\*.*?(?:\*/|\Z)|[\w.]+|\S""", re.DOTALL)


def admit_text(text: str) -> None:
    if len(text) > limits.MAX_SQL_CHARACTERS:
        raise _too_long(f"{len(text):,} characters", limits.MAX_SQL_CHARACTERS)
    if (tokens := len(_TOKEN.findall(text))) > limits.MAX_SQL_TOKENS:
        raise _too_long(f"{tokens:,} words, values and signs", limits.MAX_SQL_TOKENS)


def admit_tokens(tokens: list[Token]) -> None:
    depth = 0
    for token in tokens:
        if step := _BRACKETS.get(token.token_type):
            depth += step
            if depth > limits.MAX_SQL_BRACKETS:
                raise _too_deep(f"{limits.MAX_SQL_BRACKETS} parentheses or CASEs", token.start)
            limits.make_room(depth * _LEVELS_PER_BRACKET)


def admit_tree(tree: exp.Expr) -> None:
    stack = [(tree, 0)]
    while stack:
        node, depth = stack.pop()
        if depth > limits.MAX_EXPRESSION_LEVELS:
            raise _too_deep(f"{limits.MAX_EXPRESSION_LEVELS:,} levels", 0)
        limits.make_room(depth)
        stack += [(child, depth + _is_level(node, child)) for child in node.iter_expressions()]


def _is_level(parent: exp.Expr, child: exp.Expr) -> bool:
    """A chain of ANDs, or of ORs, becomes a balanced tree, so it may have any length."""
    return not (isinstance(parent, exp.And | exp.Or) and type(child) is type(parent))


def _too_long(size: str, limit: int) -> BindError:
    return BindError(
        f"The SQL has {size}, where {limit:,} is the limit. Pass long lists of values as tables.", 0
    )


def _too_deep(limit: str, place: int) -> BindError:
    return BindError(
        f"The SQL is nested too deeply: {limit} is the limit. Split it into steps.", place
    )
