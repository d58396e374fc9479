"""Parsing with sqlglot, and checks that the binder silently ignores no part of the tree."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from planner.errors import GpuFrameError, SQLError
from planner.ir.expr import Direction
from planner.sql.parse import grammar, sizes
from planner.sql.parse.errors import BindError, unsupported
from planner.sql.parse.keywords import folded

_DUCKDB = Dialect.get_or_raise("duckdb")
_QUERY_STARTS = (
    TokenType.SELECT,
    TokenType.WITH,
    TokenType.FROM,
    TokenType.VALUES,
    TokenType.L_PAREN,
)
_CALLS_WITH_OWN_GRAMMAR = {*_DUCKDB.parser_class.FUNCTION_PARSERS, "IF"} - {
    "CAST",
    "TRY_CAST",
    "EXTRACT",
    "POSITION",
    "SUBSTRING",
    "TRIM",
}
_QUANTIFIERS = {"exists": exp.Exists, "all": exp.All, "some": exp.Any}
_CROSS_WAS_WRITTEN = "cross was written"
_CLAUSE_NAMES = {
    "by_name": "BY NAME",
    "catalog": "A table name with a schema",
    "db": "A table name with a schema",
    "from_": "FROM",
    "group": "GROUP BY",
    "order": "ORDER BY",
    "pivots": "PIVOT",
    "recursive": "WITH RECURSIVE",
    "symmetric": "BETWEEN SYMMETRIC",
    "windows": "WINDOW",
}
_NODE_NAMES: dict[type[exp.Expr], str] = {
    exp.Array: "A list",
    exp.IgnoreNulls: "IGNORE NULLS in this place",
    exp.Order: "ORDER BY inside a call",
    exp.Placeholder: "A parameter",
    exp.PropertyEQ: "A named argument",
    exp.Star: "* in this place",
    exp.Tuple: "A row value in this place",
}


@contextmanager
def parsed_statement(text: str) -> Iterator[exp.Expr]:
    tokens = tokenize(text)
    if tokens[0].token_type not in _QUERY_STARTS:
        raise unsupported(f"The statement {tokens[0].text!r}", tokens[0].start, "Write a SELECT.")
    with _checked(tokens, "query") as tokens:
        yield _parse(tokens, text)


@contextmanager
def parsed_select_item(tokens: list[Token], text: str) -> Iterator[exp.Expr]:
    """One expression, which may have an alias."""
    if tokens[0].token_type == TokenType.SELECT:
        raise BindError("Expected an expression, not a query. Run queries with gf.sql().", 0)
    with _checked(tokens, "item") as tokens:
        select = _parse([Token(TokenType.SELECT, "SELECT"), *tokens], text)
        if not isinstance(select, exp.Select) or len(select.expressions) != 1:
            raise BindError("Expected one expression. Pass each as a string of its own.", 0)
        only(select, "expressions")
        yield select.expressions[0]


@contextmanager
def _checked(tokens: list[Token], start: grammar.Start) -> Iterator[list[Token]]:
    """Check the grammar, but raise its error last: the binder's often names the missing feature."""
    sizes.admit_tokens(tokens)
    try:
        tokens, syntax_error = grammar.grouped(tokens, start), None
    except BindError as problem:
        syntax_error = problem
    try:
        yield tokens
    except Exception as error:
        # Invalid syntax may parse to any tree, so a missing column or a crash there is noise.
        is_about_syntax = isinstance(error, BindError) and error.kind is SQLError
        is_real = is_about_syntax or isinstance(error, GpuFrameError | RecursionError)
        if syntax_error is None or is_real:
            raise
    if syntax_error is not None:
        raise syntax_error from None


def only(node: exp.Expr, *understood: str) -> None:
    """Raise `unsupported` if `node` has any argument other than those named."""
    for key, part in node.args.items():
        if key not in understood and part:
            first = part[0] if isinstance(part, list) else part
            name = _CLAUSE_NAMES.get(key, key.replace("_", " ").strip().upper())
            raise unsupported(name, first if isinstance(first, exp.Expr) else node)


def refusal(node: exp.Expr) -> BindError:
    """The error for a kind of node that the binder does not support."""
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", type(node).__name__).upper()
    return unsupported(_NODE_NAMES.get(type(node), words), node)


def unwrapped(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def order_entries(node: exp.Expr) -> Iterator[tuple[exp.Expr, Direction]]:
    """Each key of a query's or a window's ORDER BY, as it was written, and its direction."""
    clause = node.args.get("order")
    for entry in clause.expressions if clause else ():
        yield entry.this, Direction(bool(entry.args.get("desc")), not entry.args.get("nulls_first"))


def function_name(node: exp.Anonymous) -> str:
    return folded(node.name.rstrip())


def is_cross_join(node: exp.Expr) -> bool:
    """Whether the text says CROSS. sqlglot also calls a join that lacks its ON a cross join."""
    return _CROSS_WAS_WRITTEN in (node.comments or ())


def has_ignored_text(text: str, tokens: list[Token]) -> bool:
    """Whether there is a comment, or a final semicolon."""
    ends, starts = [-1, *(t.end for t in tokens)], [*(t.start for t in tokens), len(text)]
    return any(text[end + 1 : start].strip() for end, start in zip(ends, starts, strict=True))


def tokenize(text: str) -> list[Token]:
    sizes.admit_text(text)
    try:
        tokens = _DUCKDB.tokenize(text)
        # sqlglot skips Jinja's comments. Outside quotes, breaking the opening sign adds tokens.
        if "{#" in text and len(_DUCKDB.tokenize(text.replace("{#", "{ "))) != len(tokens):
            raise unsupported("A comment in {# #}", text.index("{#"), "Use /* */.")
    except TokenError as error:
        opened = re.search(r"from \d+:(\d+)", str(error.__cause__))
        offset = int(opened[1]) if opened else max(len(text) - 1, 0)
        raise BindError("Syntax error: a quote or a comment is not closed.", offset) from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise BindError("The SQL text is empty.", 0)
    for token, following in pairwise(tokens):
        if token.token_type == TokenType.SEMICOLON:
            raise unsupported("More than one statement", following.start)
        if token.token_type == following.token_type == TokenType.COMMA:
            raise BindError("Syntax error: two commas in a row.", following.start)
    return tokens


def _parse(tokens: list[Token], text: str) -> exp.Expr:
    _annotate(tokens)
    try:
        (tree,) = _DUCKDB.parser().parse(tokens, text)
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__ from None
        detail = error.errors[0] if error.errors else {}
        place = (detail.get("line"), detail.get("col"))
        token = next((each for each in tokens if (each.line, each.col) == place), tokens[-1])
        # Only a plain "Expecting )" is worth passing on: the rest describe sqlglot's insides.
        expected = re.match(
            r"Expect(?:ed|ing) ([^<]+?)(?: but got.*)?$", detail.get("description", "")
        )
        hint = f": expected {expected[1].rstrip('.')}" if expected else ""
        raise BindError(f"Syntax error{hint}.", token.start) from None
    assert tree is not None
    sizes.admit_tree(tree)
    # sqlglot takes `EXISTS ((...) UNION (...))` for a call.
    for call in list(tree.find_all(exp.Anonymous)):
        if (kind := _QUANTIFIERS.get(function_name(call))) and len(call.expressions) == 1:
            call.replace(kind(this=call.expressions[0]))
    return tree


def _annotate(tokens: list[Token]) -> None:
    """Make sqlglot keep calls as they were written, each an `Anonymous` node.

    Left alone it renames functions and reorders their arguments, to suit other dialects. This is
    done through tokens because the compiled build of its parser cannot be subclassed.
    """
    for token in tokens:
        token.comments = []
        if token.token_type == TokenType.R_PAREN:
            token.comments.append(exp.SQLGLOT_ANONYMOUS)
        elif token.token_type == TokenType.CROSS:
            token.comments.append(_CROSS_WAS_WRITTEN)
    for token, following in pairwise(tokens):
        is_call = following.token_type == TokenType.L_PAREN
        if is_call and token.text.upper() in _CALLS_WITH_OWN_GRAMMAR:
            # These ignore the comment, but are recognised by their exact spelling.
            token.text += " "
