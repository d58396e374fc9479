"""A packrat recognizer for a parsing expression grammar. It builds no tree.

A rule is `name = pattern`, and goes on over indented lines. In a pattern, a lower-case word is
another rule, and an upper-case word or a quoted sign is that symbol. `a | b` takes the first that
matches; `?`, `*` and `+` repeat; `!a` holds where `a` does not match; `(a)` groups; and `{a}` also
records the span that it matched.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

_RULE = re.compile(r"^(\w+) =(.*(?:\n .*)*)", re.MULTILINE)
_ELEMENT = re.compile(r'"[^"]+"|\w+|\S')
_FAILED = -1
_END = ""


@dataclass
class Recognition:
    symbols: Sequence[str]
    """They finish with `_END`, which nothing matches."""
    is_complete: bool = False
    furthest: int = 0
    """The furthest position matched, which is where a syntax error is reported."""
    spans: set[tuple[int, int]] = field(default_factory=set)
    ends: dict[tuple[str, int], int] = field(default_factory=dict)
    """The packrat memo table: the result of each rule at each position."""


_Matcher = Callable[[Recognition, int], int]
"""From a position to the one after the match, or to `_FAILED`."""


class Grammar:
    def __init__(self, rules: str, classes: Mapping[str, Callable[[str], bool]]) -> None:
        """`classes` are rules that match any one symbol that passes a test."""
        self._classes = classes
        self._literals: dict[_Matcher, str] = {}
        self._rules = {
            name: self._choice(_ELEMENT.findall(pattern)[::-1])
            for name, pattern in _RULE.findall(rules)
        }

    def recognize(self, rule: str, symbols: Sequence[str]) -> Recognition:
        run = Recognition([*symbols, _END])
        run.is_complete = self._rules[rule](run, 0) == len(symbols)
        return run

    def _choice(self, stack: list[str]) -> _Matcher:
        """Consume elements up to the bracket that closes this pattern."""
        options: list[list[_Matcher]] = [[]]
        while stack and (element := stack.pop()) not in ")}":
            if element == "|":
                options.append([])
            elif element in "?*+":
                options[-1].append(_repeated(options[-1].pop(), element))
            else:
                options[-1].append(self._primary(element, stack))
        return _first_of(options, [self._literals.get(option[0]) for option in options])

    def _primary(self, element: str, stack: list[str]) -> _Matcher:
        if element == "(":
            return self._choice(stack)
        if element == "{":
            return _recorded(self._choice(stack))
        if element == "!":
            return _negated(self._primary(stack.pop(), stack))
        if element in self._classes:
            return _symbol(self._classes[element])
        if element.islower():
            return self._memoized(element)
        literal = element.strip('"')
        self._literals[matcher := _symbol(literal.__eq__)] = literal
        return matcher

    def _memoized(self, rule: str) -> _Matcher:
        def match(run: Recognition, start: int) -> int:
            if (end := run.ends.get((rule, start))) is None:
                end = run.ends[rule, start] = self._rules[rule](run, start)
            return end

        return match


def _symbol(test: Callable[[str], bool]) -> _Matcher:
    def match(run: Recognition, start: int) -> int:
        if (symbol := run.symbols[start]) == _END or not test(symbol):
            return _FAILED
        run.furthest = max(run.furthest, start + 1)
        return start + 1

    return match


def _first_of(sequences: list[list[_Matcher]], firsts: list[str | None]) -> _Matcher:
    """One symbol of lookahead: a sequence that starts with a literal is tried only at that one."""
    viable: dict[str | None, list[list[_Matcher]]] = {symbol: [] for symbol in (None, *firsts)}
    for sequence, first in zip(sequences, firsts, strict=True):
        for symbol in viable if first is None else [first]:
            viable[symbol].append(sequence)
    otherwise = viable[None]

    def match(run: Recognition, start: int) -> int:
        for sequence in viable.get(run.symbols[start], otherwise):
            end = start
            for step in sequence:
                if (end := step(run, end)) == _FAILED:
                    break
            else:
                return end
        return _FAILED

    return match


def _repeated(inner: _Matcher, sign: str) -> _Matcher:
    def match(run: Recognition, start: int) -> int:
        end = start
        while (following := inner(run, end)) != _FAILED:
            end = following
            if sign == "?":
                break
        return _FAILED if sign == "+" and end == start else end

    return match


def _negated(inner: _Matcher) -> _Matcher:
    def match(run: Recognition, start: int) -> int:
        furthest = run.furthest
        end, run.furthest = inner(run, start), furthest
        return start if end == _FAILED else _FAILED

    return match


def _recorded(inner: _Matcher) -> _Matcher:
    def match(run: Recognition, start: int) -> int:
        if (end := inner(run, start)) != _FAILED:
            run.spans.add((start, end))
        return end

    return match
