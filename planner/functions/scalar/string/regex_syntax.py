"""Polars' regular expressions, which are those of Rust's regex crate, in RE2's syntax.

What RE2 would read differently is rewritten or refused. What it rejects is left to it.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from planner import arrow_compute as pc
from planner.errors import InvalidOperationError

_ESCAPE = r"\\(?:[pPxuU]\{[^}]*\}|[pP].|x\w\w|u\w{4}|U\w{8}|[0-7]{1,3}|.)"
_TOKEN = re.compile(
    rf"\\Q.*?(?:\\E|\Z)|\\b\{{\s*[a-z]|{_ESCAPE}|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]"
    r"|\{[\s,]*[0-9][\s,0-9]*\}|\(\?-u:\\[bB]\)|\(\?P?<(?P<name>\w+)>|\(\?[a-zA-Z-]*|.",
    re.DOTALL,
)
_SET_OPERATION = re.compile(r"\\.|\[:\^?\w+:\]|(\[|&&|--|~~)", re.DOTALL)
_REPETITION = re.compile(r"\{\s*([0-9]+)\s*(?:(,)\s*([0-9]*)\s*)?\}")
_REFERENCE = re.compile(r"\$\$|\$\{([^}]*)\}|\$([0-9A-Za-z_]+)|\\")

# UTS #18, Annex C: the joiners, and the enclosed letters, which are alphabetic symbols.
_WORD = (
    r"\p{L}\x{200c}\x{200d}\x{24b6}-\x{24e9}\x{1f130}-\x{1f149}\x{1f150}-\x{1f169}"
    r"\x{1f170}-\x{1f189}\p{M}\p{Nd}\p{Nl}\p{Pc}"
)
_SPACE, _NOT_OTHER = r"\s\v\x85\p{Z}", r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Z}"
# Noncharacters are never assigned, so no version of Unicode knows more about them.
_KNOWN = rf"{_NOT_OTHER}\p{{C}}\x{{fdd0}}-\x{{fdef}}\x{{fffe}}\x{{ffff}}"
_SYMBOL_BLOCKS = r"\x{2190}-\x{2bff}\x{1f000}-\x{1fbff}"
"""What Unicode adds there, such as a new emoji, is neither a letter nor a digit."""
_CLASSES = {
    r"\d": (r"\p{Nd}", False),
    r"\D": (r"\P{Nd}", False),
    r"\w": (_WORD, False),
    r"\W": (_WORD, True),
    r"\s": (_SPACE, False),
    r"\S": (_SPACE, True),
    # RE2's own category C leaves out the unassigned characters.
    **dict.fromkeys((r"\pC", r"\p{C}"), (_NOT_OTHER, True)),
    **dict.fromkeys((r"\PC", r"\P{C}"), (_NOT_OTHER, False)),
}
"""Each class's members, and whether it is their complement."""


@dataclass(frozen=True, repr=False)
class Regex:
    """A pattern in Polars' syntax."""

    pattern: str

    def __repr__(self) -> str:
        return f"regex({self.pattern!r})"

    @cached_property
    def tokens(self) -> list[str]:
        return [token[0] for token in _TOKEN.finditer(self.pattern)]

    @cached_property
    def re2(self) -> str:
        r"""RE2's \b and \B know only ASCII, so the caller must check the text."""
        return "".join(map(self._translated, self.tokens))

    @cached_property
    def re2_without_boundaries(self) -> str:
        """It matches wherever the pattern does, whatever a word is."""
        return "".join(
            "(?:)" if token in (r"\b", r"\B", r"(?-u:\B)") else self._translated(token)
            for token in self.tokens
        )

    @cached_property
    def re2_misread_boundaries(self) -> str:
        r"""Finds a word character outside ASCII that a \b or \B could touch. Empty if none can."""
        tokens, places = ["", *self.tokens, "", ""], []
        for index, token in enumerate(tokens):
            if token in (r"\b", r"\B"):
                other = rf"[^\x00-\x7f{_complement(_WORD)}]"
                before, _, after, then = tokens[index - 1 : index + 3]
                if _is_plain(after) and not then.startswith(("*", "?", "{")):
                    places.append(f"{other}(?i:{after})")
                else:
                    places.append(f"(?i:{before}){other}" if _is_plain(before) else other)
        # The Kelvin sign and the long s match ASCII letters when case is ignored.
        return "|".join(dict.fromkeys([*places, r"[\x{212a}\x{17f}]"])) if places else ""

    @cached_property
    def re2_unknown_characters(self) -> str:
        """Finds a character that the pattern would look up in vain. Empty if it looks up none."""
        escapes = {each[:2] for each in re.findall(_ESCAPE, self.pattern, re.DOTALL)}
        if escapes & {r"\p", r"\P"}:
            return f"[^{_KNOWN}]"
        folds_case = any(re.match(r"\(\?[a-zA-Z]*i", token) for token in self.tokens)
        if folds_case or escapes & {r"\w", r"\W", r"\d", r"\D", r"\b", r"\B"}:
            return f"[^{_KNOWN}{_SYMBOL_BLOCKS}]"
        return ""

    def re2_replacement(self, replacement: str) -> str:
        r"""`$1` and `${name}` as `\1`. A group that does not exist stands for nothing."""
        names = [None, *(group["name"] for group in groups_of(self.pattern))]

        def converted(reference: re.Match[str]) -> str:
            if reference.lastindex is None:
                return "$" if reference[0] == "$$" else r"\\"
            name = reference[reference.lastindex]
            if re.fullmatch(r"\+?[0-9]+", name):
                number = int(name)
            else:
                number = names.index(name) if name in names else len(names)
            if 9 < number < len(names):
                raise InvalidOperationError(
                    "str.replace: only groups 0 to 9 can be referred to. Write the groups that "
                    "are not needed as (?:...)."
                )
            return f"\\{number}" if number < len(names) else ""

        return _REFERENCE.sub(converted, replacement)

    def _translated(self, token: str) -> str:
        if problem := _problem_with(token):
            raise InvalidOperationError(f"The regular expression {self.pattern!r} {problem}.")
        if token in _CLASSES:
            members, is_complement = _CLASSES[token]
            return f"[{'^' * is_complement}{members}]"
        if token[0] == "[":
            # In Rust a leading ] starts no range.
            token = re.sub(r"^(\[\^?)\]-", r"\1\\]\\-", token)
            return re.sub(_ESCAPE, lambda each: _in_brackets(each[0]), token, flags=re.DOTALL)
        if counts := _REPETITION.fullmatch(token):
            least, comma, most = counts.groups("")
            return f"{{{int(least)}{comma}{most and int(most)}}}"
        return token.replace("(?-u:", "(?:") if token[0] == "(" else _code_point(token)


def groups_of(pattern: str) -> list[re.Match[str]]:
    """The opening of each capturing group, in either syntax."""
    return [token for token in _TOKEN.finditer(pattern) if token[0] == "(" or token["name"]]


def _is_plain(token: str) -> bool:
    return token.isascii() and token.isalnum()


def _problem_with(token: str) -> str | None:
    if token in (r"\<", r"\>") or token.startswith(r"\b{"):
        return r"has a start or an end of a word. Use \b, or < and > without a backslash"
    if token == r"\C":
        return r"has \C, which matches one byte of a character. Use (?s:.)"
    if token[0] == "[" and any(_SET_OPERATION.findall(token[1:])):
        return "nests or combines classes. Write one class, and escape [ & - and ~ in it"
    if token[0] == "{" and len(token) > 1 and not _REPETITION.fullmatch(token):
        return f"has the repetition {token}. Write {{n}}, {{n,}} or {{n,m}}, or escape the braces"
    if re.fullmatch(r"\(\?[a-zA-Z-]*[xRu][a-zA-Z-]*", token):
        return r"sets the flag x, R or u. Use only i, m, s and U, or (?-u:\b) and (?-u:\B)"
    return None


def _code_point(escape: str) -> str:
    digits = re.fullmatch(r"\\[uU]\{?([0-9a-fA-F]+)\}?", escape)
    return rf"\x{{{digits[1]}}}" if digits else escape


def _in_brackets(escape: str) -> str:
    if escape not in _CLASSES:
        return _code_point(escape)
    members, is_complement = _CLASSES[escape]
    return _complement(members) if is_complement else members


@cache
def _complement(members: str) -> str:
    """As ranges, since RE2 cannot negate a part of a class. Its own tables supply them."""
    everything = np.r_[:0xD800, 0xE000:0x110000].astype("<u4").tobytes().decode("utf-32-le")
    others = pc.replace_substring_regex(pa.scalar(everything), f"[{members}]+", "").as_py()
    points = np.frombuffer(others.encode("utf-32-le"), "<u4")
    runs = np.split(points, np.flatnonzero(np.diff(points) != 1) + 1)
    return "".join(rf"\x{{{run[0]:x}}}-\x{{{run[-1]:x}}}" for run in runs)
