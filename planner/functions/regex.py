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
_OUTSIDE_CLASSES = {
    "D": r"\P{Nd}",
    "W": r"\p{No}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\p{S}\p{Z}\p{C}",
    "S": r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f",
}
"""The complements, spelled so that they can stand inside brackets."""
_SET_OPERATION = re.compile(r"\\.|\[:\^?\w+:\]|(\[|&&|--|~~)", re.DOTALL)
_REPLACEMENT_PIECE = re.compile(r"\\([0-9])|\\\\|([^\\]+)")
_REFERENCE = re.compile(r"\$\$|\$\{(\w+)\}|\$(\w+)|\\")


def with_unicode_classes(pattern: str) -> str:
    r"""Polars' \d, \w and \s cover Unicode, and RE2's only ASCII."""
    _refuse_other_meanings(pattern)

    def inside_brackets(escape: re.Match[str]) -> str:
        return (_UNICODE_CLASSES | _OUTSIDE_CLASSES).get(escape[1], escape[0])

    def widened(token: re.Match[str]) -> str:
        text = token[0]
        if text[0] == "[":
            return re.sub(r"\\(.)", inside_brackets, text, flags=re.DOTALL)
        members = _UNICODE_CLASSES.get(text[1:].lower()) if text[0] == "\\" else None
        return f"[{'^' * text[1].isupper()}{members}]" if members else text

    return _TOKEN.sub(widened, pattern)


def _refuse_other_meanings(pattern: str) -> None:
    """RE2 would accept these parts of Polars' syntax, and take them for plain characters."""
    for token in _TOKEN.finditer(pattern):
        if token[0] in (r"\<", r"\>") or pattern.startswith((r"\b{s", r"\b{e"), token.start()):
            problem = r"has a start or an end of a word. Use \b, or < and > without a backslash"
        elif token[0][0] == "[" and any(_SET_OPERATION.findall(token[0][1:])):
            problem = "nests or combines classes. Write one class, and escape [ & - and ~ in it"
        else:
            continue
        raise InvalidOperationError(f"The regular expression {pattern!r} {problem}.")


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


def _with_numbered_groups(pattern: str) -> str:
    """Arrow extracts named groups, and wants every group named. `g0` is the whole match."""
    for number, group in reversed(list(enumerate(_groups(pattern), 1))):
        pattern = f"{pattern[: group.start()]}(?P<g{number}>{pattern[group.end() :]}"
    return f"(?P<g0>{pattern})"


def _matches(pattern: str, texts: Any) -> Any:
    return _compute().match_substring_regex(texts, pattern)


def _count(pattern: str, texts: Any) -> Any:
    """Arrow's own count starts afresh after each match, so that `^a` is in "aaa" three times."""
    pc = _compute()
    marked, emptied = (pc.replace_substring_regex(texts, pattern, new) for new in ("x", ""))
    return pc.subtract(pc.binary_length(marked), pc.binary_length(emptied)).cast("int64")


def _extract(pattern: str, index: int, texts: Any) -> Any:
    if not 0 <= index <= (count := len(_groups(pattern))):
        raise InvalidOperationError(
            f"extract: the pattern has {count} groups, so there is no group {index}. "
            "Put the wanted part in parentheses, or ask for group 0."
        )
    pc, pattern = _compute(), _with_numbered_groups(pattern)
    # Only the span tells a group that took no part from one that matched nothing.
    took_part = pc.struct_field(pc.extract_regex_span(texts, pattern), index).is_valid()
    return pc.if_else(took_part, pc.struct_field(pc.extract_regex(texts, pattern), index), None)


def _replace(pattern: str, replacement: str, is_global: bool, texts: Any) -> Any:
    pc = _compute()
    if is_global:
        return pc.replace_substring_regex(texts, pattern, replacement)
    # Arrow's limited replacement matches a second time without the neighbours, which `\B` needs.
    pc.replace_substring_regex(texts[:1], pattern, replacement)  # Checks the replacement.
    whole = rf"\A(?P<before>(?s:.*?)){_with_numbered_groups(pattern)}(?P<after>(?s:.*))"
    part = partial(pc.struct_field, pc.extract_regex(texts, whole))
    text = partial(pc.cast, target_type=part("before").type)
    pieces = (
        part(f"g{number}") if number else text(plain or "\\")
        for number, plain in _REPLACEMENT_PIECE.findall(replacement)
    )
    replaced = pc.binary_join_element_wise(part("before"), *pieces, part("after"), text(""))
    return pc.coalesce(replaced, texts)


def _compute() -> Any:
    import pyarrow.compute

    return pyarrow.compute


def _define(name: str, result: DataType, function: Callable[..., Any]) -> None:
    def signature(_: str, args: tuple[Expr, ...], options: tuple[Any, ...]) -> Typed:
        import pyarrow as pa

        try:
            _matches(options[0], sample := pa.array([""], pa.large_string()))
            function(*options, sample)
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
