"""Regular expressions, as host calls to RE2: on a column's distinct values, if those are few."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from planner import arrow_compute as pc
from planner.errors import ComputeError, InvalidOperationError
from planner.functions.registry import CallContext, ScalarFunction, Typed
from planner.functions.scalar.string.regex_syntax import Regex, groups_of
from planner.functions.scalar.string.substrings import as_text
from planner.ir.expr import Call, Expr
from planner.ir.machine import INT64
from planner.ir.types import Boolean, DataType, Int64, String
from planner.physical.operand import Operand

_REPLACEMENT_PIECE = re.compile(r"\\([0-9])|\\\\|([^\\]+)")


class MatchOptions(NamedTuple):
    pattern: Regex | str
    """SQL's is a string, since it is in RE2's syntax already."""


class ExtractOptions(NamedTuple):
    pattern: Regex | str
    group: int


class RegexReplaceOptions(NamedTuple):
    pattern: Regex | str
    replacement: str
    is_global: bool


def _with_numbered_groups(pattern: str) -> str:
    """Arrow extracts named groups, and wants every group named. `g0` is the whole match."""
    for number, group in reversed(list(enumerate(groups_of(pattern), 1))):
        pattern = f"{pattern[: group.start()]}(?P<g{number}>{pattern[group.end() :]}"
    return f"(?P<g0>{pattern})"


def _matches(pattern: str, texts: Any) -> Any:
    return pc.match_substring_regex(texts, pattern)


def _count(pattern: str, texts: Any) -> Any:
    """Arrow's own count starts afresh after each match, so that `^a` is in "aaa" three times."""
    marked, emptied = (pc.replace_substring_regex(texts, pattern, new) for new in ("x", ""))
    return pc.subtract(pc.binary_length(marked), pc.binary_length(emptied)).cast(INT64)


def _extract(pattern: str, index: int, texts: Any) -> Any:
    if not 0 <= index <= (count := len(groups_of(pattern))):
        raise InvalidOperationError(
            f"The pattern has {count} groups, so there is no group {index}. "
            "Put the wanted part in parentheses, or ask for group 0."
        )
    pattern = _with_numbered_groups(pattern)
    # Only the span tells a group that took no part from one that matched nothing.
    took_part = pc.struct_field(pc.extract_regex_span(texts, pattern), index).is_valid()
    return pc.if_else(took_part, pc.struct_field(pc.extract_regex(texts, pattern), index), None)


def _find(pattern: str, texts: Any) -> Any:
    before = _extract(rf"\A(\C*?)(?:{pattern})", 1, texts)
    return pc.utf8_length(before).cast(INT64)


def _replace(pattern: str, replacement: str, is_global: bool, texts: Any) -> Any:
    if is_global:
        return pc.replace_substring_regex(texts, pattern, replacement)
    # Arrow's limited replacement matches a second time without the neighbours, which `\B` needs.
    pc.replace_substring_regex(texts[:1], pattern, replacement)  # Checks the replacement.
    anchored = rf"\A(?P<before>\C*?){_with_numbered_groups(pattern)}(?P<after>\C*)"
    part = partial(pc.struct_field, pc.extract_regex(texts, anchored))
    text = partial(pc.cast, target_type=part("before").type)
    pieces = (
        part(f"g{number}") if number else text(plain or "\\")
        for number, plain in _REPLACEMENT_PIECE.findall(replacement)
    )
    replaced = pc.binary_join_element_wise(part("before"), *pieces, part("after"), text(""))
    return pc.coalesce(replaced, texts)


def _holding(pattern: str, texts: Any) -> Any:
    return texts.filter(_matches(pattern, texts))


def _require_known_characters(regex: Regex, texts: Any) -> None:
    """Polars may know a character that is too recent for RE2's tables."""
    if not (unknown := regex.re2_unknown_characters):
        return
    if len(texts := _holding(unknown, texts)):
        character = _extract(unknown, 0, texts[:1])[0].as_py()
        raise ComputeError(
            f"the class and the case of U+{ord(character):04X} in {texts[0].as_py()[:80]!r} are "
            "not known. List the wanted characters, as in [0-9A-Za-z], or first replace that "
            "one, with literal=True."
        )


def _require_known_boundaries(regex: Regex, texts: Any) -> None:
    r"""RE2's \b and \B take each byte outside ASCII for a character that is no part of a word."""
    if not _has_boundaries(regex):
        return
    texts = _holding(regex.re2_without_boundaries, texts)
    splits_characters = _matches(rf"\A\C(?:{regex.re2})\C\z", _array("é"))[0].as_py()
    if splits_characters and len(texts):
        problem = r"\B would match inside a character of {!r}. Put a letter beside it"
    elif len(texts) and regex.re2_misread_boundaries:
        texts = _holding(regex.re2_misread_boundaries, texts)
        problem = (
            r"\b and \B are not supported beside letters outside ASCII, as in {!r}. Write "
            r"(?:^|\W) or (?:\W|$), or (?-u:\b) and (?-u:\B) for the boundaries of ASCII words"
        )
    else:
        return
    if len(texts):
        raise ComputeError(f"{problem.format(texts[0].as_py()[:80])}.")


def _has_boundaries(regex: Regex) -> bool:
    return not {r"\b", r"\B", r"(?-u:\B)"}.isdisjoint(regex.tokens)


def _works_on_bytes(pattern: str) -> bool:
    return r"\B" in pattern or r"\C" in pattern


def _can_split(call: Call) -> bool:
    """Whether RE2 could misplace a boundary, which is refused."""
    pattern = call.options.pattern
    return _has_boundaries(pattern) if isinstance(pattern, Regex) else _works_on_bytes(pattern)


def _run(function: Callable[..., Any], options: tuple[Any, ...], texts: Any) -> Any:
    pattern, *rest = options
    if isinstance(pattern, Regex):
        if _has_boundaries(pattern) or pattern.re2_unknown_characters:
            foreign = texts.filter(pc.invert(pc.string_is_ascii(texts)))
            _require_known_characters(pattern, foreign)
            _require_known_boundaries(pattern, foreign)
        return function(pattern.re2, *rest, texts)
    results = function(pattern, *rest, texts)
    if _works_on_bytes(pattern):
        try:
            results.validate(full=True)
        except pa.ArrowInvalid:
            pairs = zip(texts, results.view(pa.large_binary()).to_pylist(), strict=True)
            text = next(text.as_py() for text, result in pairs if not _is_utf8(result or b""))
            raise ComputeError(
                rf"\B or \C matched inside a character of {text[:80]!r}, so the result is not "
                r"valid UTF-8. Use . for \C, and put a letter beside \B."
            ) from None
    return results


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content


def _array(text: str) -> Any:
    return pa.array([text], pa.large_string())


def _define(
    name: str,
    result: DataType,
    function: Callable[..., Any],
    method: str,
    in_sql: str = "",
    options: Any = MatchOptions,
) -> None:
    def label(options: MatchOptions) -> str:
        return method if isinstance(options.pattern, Regex) else in_sql or method

    def signature(_: str, args: tuple[Expr, ...], options: Any) -> Typed:
        pattern, *rest = options
        remedy = "pass literal=True" if isinstance(pattern, Regex) else r"put it in \Q...\E"
        re2 = pattern.re2 if isinstance(pattern, Regex) else pattern
        try:
            _matches(re2, _array(""))
            function(re2, *rest, _array(""))
        except pa.ArrowInvalid as error:
            raise InvalidOperationError(
                f"{label(options)}: {str(error)[:200]!r}. The syntax is RE2's, "
                f"which has no look-around or back-references. To match text as it is, {remedy}."
            ) from None
        return (as_text(label(options), args[0]),), result

    @ScalarFunction(
        name,
        signature,
        options=options,
        label=lambda node: label(node.options),
        reads_codes=True,
        can_raise=_can_split,
        runs_on_host=lambda _: True,
    )
    def lower(ctx: CallContext, text: Operand) -> Operand:
        return ctx.on_host(partial(_run, function, ctx.options), text, result)


_define("regex_contains", Boolean, _matches, "str.contains", "regexp_matches")
_define("regex_count", Int64, _count, "str.count_matches")
_define("regex_find", Int64, _find, "str.find")
_define("regex_extract", String, _extract, "str.extract", "regexp_extract", ExtractOptions)
_define("regex_replace", String, _replace, "str.replace", "regexp_replace", RegexReplaceOptions)
