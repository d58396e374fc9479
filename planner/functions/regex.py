"""Regular expressions, which RE2 runs on the host: on a column's distinct texts if those are few.

Each function's first option is a pattern in RE2's syntax.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from planner.errors import InvalidOperationError
from planner.expr import Expr
from planner.functions.registry import Site, Typed, scalar_function
from planner.functions.text import as_text
from planner.operand import Operand
from planner.types import Boolean, DataType, Int64, String

_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?P?<(?P<name>\w+)>|\(\?|.",
    re.DOTALL,
)
_UNICODE_CLASSES = {"d": r"\p{Nd}", "w": r"\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}", "s": r"\s\v\x85\p{Z}"}
_REFERENCE = re.compile(r"\$\$|\$\{(\w+)\}|\$(\w+)|\\")


def with_unicode_classes(pattern: str) -> str:
    r"""Polars' \d, \w and \s cover Unicode, and RE2's only ASCII."""

    def inside_brackets(escape: re.Match[str]) -> str:
        return _UNICODE_CLASSES.get(escape[1], r"\P{Nd}" if escape[1] == "D" else escape[0])

    def widened(token: re.Match[str]) -> str:
        text = token[0]
        if text[0] == "[":
            return re.sub(r"\\(.)", inside_brackets, text, flags=re.DOTALL)
        members = _UNICODE_CLASSES.get(text[1:].lower()) if text[0] == "\\" else None
        return f"[{'^' * text[1].isupper()}{members}]" if members else text

    return _TOKEN.sub(widened, pattern)


def re2_replacement(pattern: str, replacement: str) -> str:
    r"""Polars' `$1` and `${name}` as RE2's `\1`. A group that does not exist stands for nothing."""
    names = ["0", *(group["name"] for group in _groups(pattern))]

    def converted(reference: re.Match[str]) -> str:
        if (name := reference[1] or reference[2]) is None:
            return "$" if reference[0] == "$$" else r"\\"
        number = (
            int(name) if name.isdecimal() else names.index(name) if name in names else len(names)
        )
        if 9 < number < len(names):
            raise InvalidOperationError("str.replace: only groups 0 to 9 can be referred to.")
        return f"\\{number}" if number < len(names) else ""

    return _REFERENCE.sub(converted, replacement)


def _groups(pattern: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(pattern) if token[0] == "(" or token["name"]]


def _capturing_only(pattern: str, index: int) -> str:
    """Arrow extracts named groups, and wants every group named."""
    groups = _groups(pattern)
    for number, group in reversed(list(enumerate(groups, 1))):
        opening = "(?P<wanted>" if number == index else "(?:"
        pattern = pattern[: group.start()] + opening + pattern[group.end() :]
    if not 0 <= index <= len(groups):
        raise InvalidOperationError(
            f"extract: the pattern has {len(groups)} groups, so there is no group {index}. "
            "Put the wanted part in parentheses, or ask for group 0."
        )
    return pattern if index else f"(?P<wanted>{pattern})"


def _matches(pattern: str, texts: Any) -> Any:
    return _compute().match_substring_regex(texts, pattern)


def _count(pattern: str, texts: Any) -> Any:
    return _compute().count_substring_regex(texts, pattern).cast("int64")


def _extract(pattern: str, index: int, texts: Any) -> Any:
    pc, pattern = _compute(), _capturing_only(pattern, index)
    # Only the span tells a group that took no part from one that matched nothing.
    took_part = pc.struct_field(pc.extract_regex_span(texts, pattern), 0).is_valid()
    return pc.if_else(took_part, pc.struct_field(pc.extract_regex(texts, pattern), 0), None)


def _replace(pattern: str, replacement: str, is_global: bool, texts: Any) -> Any:
    most = None if is_global else 1
    return _compute().replace_substring_regex(texts, pattern, replacement, max_replacements=most)


def _compute() -> Any:
    import pyarrow.compute

    return pyarrow.compute


def _define(name: str, result: DataType, function: Callable[..., Any]) -> None:
    def signature(_: str, args: tuple[Expr, ...], options: tuple[Any, ...]) -> Typed:
        import pyarrow as pa

        try:
            function(*options, pa.array([""], pa.large_string()))
        except pa.ArrowInvalid as error:
            raise InvalidOperationError(
                f"{name}: {str(error)!r}. The syntax is RE2's, which has no look-around or "
                "back-references. To match text as it is, pass literal=True."
            ) from None
        return (as_text(name, args[0]),), result

    @scalar_function(name, signature, reads_codes=True)
    def lower(site: Site, text: Operand) -> Operand:
        return site.on_host(partial(function, *site.options), text, result)


_define("regex_contains", Boolean, _matches)
_define("regex_count", Int64, _count)
_define("regex_extract", String, _extract)
_define("regex_replace", String, _replace)
