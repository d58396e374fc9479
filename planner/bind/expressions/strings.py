"""Polars' string methods in terms of scalar functions. A literal pattern needs no regex."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from planner.bind.expressions.aggregates import reduction, row_wise
from planner.errors import InvalidOperationError
from planner.functions import call, case, cast, literal
from planner.functions.scalar.string.regex_syntax import Regex
from planner.functions.scalar.string.substrings import WHITESPACE
from planner.ir.display import show
from planner.ir.expr import Expr, Literal
from planner.ir.types import Null, String

_REGEX_SYNTAX = frozenset(r"\.+*?()|[]{}^$")
# Each pattern is a separate search in the generated kernel.
_MAX_PATTERNS = 64
_ZERO, _NULL = literal(0), literal(None)


def _constant(operation: str, what: str, expr: Expr) -> str:
    if not (isinstance(expr, Literal) and isinstance(expr.value, str)):
        raise InvalidOperationError(
            f"{operation}: with a regular expression the {what} must be one string, not "
            f"{show(expr)}. To match a column's text as it is, pass literal=True."
        )
    return expr.value


def _regex(operation: str, pattern: Expr, is_literal: bool) -> Regex | None:
    """None if the pattern can be matched as a literal."""
    if is_literal or _REGEX_SYNTAX.isdisjoint(text := _constant(operation, "pattern", pattern)):
        return None
    return Regex(text)


def contains(text: Expr, pattern: Expr, is_literal: bool) -> Expr:
    if (regex := _regex("str.contains", pattern, is_literal)) is None:
        return call("contains", text, pattern)
    return call("regex_contains", text, options=(regex,))


def count_matches(text: Expr, pattern: Expr, is_literal: bool) -> Expr:
    if (regex := _regex("str.count_matches", pattern, is_literal)) is None:
        return call("count_text", text, pattern)
    return call("regex_count", text, options=(regex,))


def contains_any(text: Expr, patterns: Sequence[str]) -> Expr:
    if not 0 < len(patterns) <= _MAX_PATTERNS or not all(isinstance(p, str) for p in patterns):
        raise InvalidOperationError(
            f"str.contains_any: give a list of 1 to {_MAX_PATTERNS} texts. For more, join them "
            "with | into a pattern for contains()."
        )
    return reduce(partial(call, "or"), (call("contains", text, literal(p)) for p in patterns))


def find(text: Expr, pattern: Expr, is_literal: bool) -> Expr:
    if (regex := _regex("str.find", pattern, is_literal)) is None:
        return call("len_chars", call("before_text", text, pattern))
    return call("regex_find", text, options=(regex,))


def extract(text: Expr, pattern: Expr, index: int) -> Expr:
    regex = Regex(_constant("str.extract", "pattern", pattern))
    return call("regex_extract", text, options=(regex, index))


def replace(text: Expr, pattern: Expr, value: Expr, is_literal: bool, limit: int | None) -> Expr:
    regex = _regex("str.replace", pattern, is_literal)
    if regex is None and not is_literal and "$" in str(getattr(value, "value", "")):
        regex = Regex(_constant("str.replace", "pattern", pattern))
    if regex is None or limit == 0:
        return call("replace_text", text, pattern, value, options=(limit,))
    if limit not in (1, None):
        raise InvalidOperationError(
            "str.replace: a regular expression replaces one match, or all with replace_all()."
        )
    replacement = regex.re2_replacement(_constant("str.replace", "replacement", value))
    return call("regex_replace", text, options=(regex, replacement, limit is None))


def strip(text: Expr, characters: Expr, start: bool, end: bool) -> Expr:
    """Null for `characters` means white space."""
    chosen: Expr = literal(WHITESPACE)
    if characters.dtype != Null:
        chosen = call("coalesce", characters, chosen)
    return call("strip", text, chosen, options=(start, end))


def strip_prefix(text: Expr, prefix: Expr) -> Expr:
    skipped = case([(call("starts_with", text, prefix), call("len_chars", prefix))], _ZERO)
    return _unless_null(prefix, call("str_slice", text, skipped, _NULL))


def strip_suffix(text: Expr, suffix: Expr) -> Expr:
    dropped = case([(call("ends_with", text, suffix), call("len_chars", suffix))], _ZERO)
    kept = call("sub", call("len_chars", text), dropped)
    return _unless_null(suffix, call("str_slice", text, _ZERO, kept))


def head(text: Expr, count: Expr) -> Expr:
    return _unless_null(count, call("str_slice", text, _ZERO, _kept(text, count)))


def tail(text: Expr, count: Expr) -> Expr:
    skipped = call("sub", call("len_chars", text), _kept(text, count))
    return call("str_slice", text, call("clip", skipped, _ZERO, _NULL), _NULL)


def _kept(text: Expr, count: Expr) -> Expr:
    """A negative count is how many characters to leave out."""
    rest = call("clip", call("add", call("len_chars", text), count), _ZERO, _NULL)
    return case([(call("lt", count, _ZERO), rest)], count)


def _unless_null(condition: Expr, value: Expr) -> Expr:
    return case([(call("is_not_null", condition), value)], None)


def pad(text: Expr, width: Expr, fill: str, at_start: bool) -> Expr:
    if not isinstance(fill, str) or len(fill) != 1:
        raise InvalidOperationError(f"str.pad: fill_char must be one character, not {fill!r}.")
    return call("pad", text, width, literal(fill), options=(at_start,))


def zfill(text: Expr, width: Expr) -> Expr:
    """The zeros go after a sign."""
    is_signed = call("or", *(call("starts_with", text, literal(sign)) for sign in "+-"))
    length = case([(is_signed, literal(1))], _ZERO)
    sign, digits = call("str_slice", text, _ZERO, length), call("str_slice", text, length, _NULL)
    zeros = call("repeat", literal("0"), call("sub", width, call("len_chars", text)))
    return call("concat", sign, zeros, digits)


def concatenated(*parts: Expr, separator: str, ignore_nulls: bool) -> Expr:
    between, (first, *rest) = literal(separator), (cast(part, String) for part in parts)
    if ignore_nulls:
        return call("concat_present", between, first, *rest)
    pieces = [piece for part in rest for piece in ((between, part) if separator else (part,))]
    return call("concat", first, *pieces)


def joined(text: Expr, separator: str, ignore_nulls: bool) -> Expr:
    items = reduction("implode", row_wise("str.join", lambda each: cast(each, String), text))
    return call("list_join", items, literal(separator), options=(bool(ignore_nulls),))
