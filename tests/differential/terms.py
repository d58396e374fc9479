"""Random expressions as text, from a list of rules.

In a rule's text, `{int}` is an expression of that kind, `{=int}` a literal, `[[a;b]]` a choice, and
`T` one kind throughout. `$name` is left for the query to fill in.

Two things keep every answer defined. A term has a bound, and a rule that might overflow is not
applied, since we raise where Polars wraps and where DuckDB may not. And a result that depends on
rounding has the kind `rough`, on which nothing further is computed.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

MAX_ROWS = 2**20
INT64_ROOM = 2**63 - 1
DAYS_ROOM = 100_000
"""Nanoseconds reach a little further from 1970."""

NUMBERS = "int uint float single decimal"
VALUES = f"{NUMBERS} bool text date time span"
_FRACTIONS = ("float", "single", "decimal")
_ROOMS = {"int": INT64_ROOM, "uint": INT64_ROOM, "decimal": 10**17}
_ROOMS |= dict.fromkeys(["date", "time", "span"], DAYS_ROOM)
_CHOICE = re.compile(r"\[\[(?!\[)((?:(?!\[\[).)*?)\]\]", re.DOTALL)
_HOLE = re.compile(r"\{(=?)(\w+)\}")


@dataclass(frozen=True)
class Term:
    text: str
    kind: str
    size: float = 1
    """A bound on the magnitude: in days for times, and in its finest steps for a fraction."""
    room: float = INT64_ROOM
    """The size that its type is sure to hold."""


@dataclass(frozen=True)
class Rule:
    kind: str
    text: str
    growth: Callable[[list[float]], float] | None = None
    """The result's size from the operands', if it can exceed them."""
    room: float | None = None
    """By default, that of the operands of the result's kind."""
    over: str = ""
    """The kinds that `T` stands for."""


def plus(amount):
    return lambda sizes: sum(sizes) + amount


def at_most(size):
    return lambda _: size


def summed(sizes):
    return math.prod(sizes) * MAX_ROWS


class Grammar:
    def __init__(self, random, scalars, literals):
        self.random, self._scalars, self._literals = random, scalars, literals

    def term(self, leaves, kind=None, depth=2):
        """A row-by-row expression of the leaves, or None if they make none of this kind."""
        if depth and (made := self.apply(self._scalars, leaves, kind, depth - 1)):
            return made
        fitting = [leaf for leaf in leaves if kind in (leaf.kind, None)]
        return self.random.choice(fitting) if fitting else None

    def apply(self, rules, leaves, kind=None, depth=1):
        """One of the rules, on operands that are at most `depth` deep."""
        options = [
            (rule, kinds)
            for rule in rules
            if (
                kinds := [
                    each
                    for each in rule.over.split() or [""]
                    if kind in (None, each if rule.kind == "T" else rule.kind)
                ]
            )
        ]
        for _ in range(30 if options else 0):
            rule, kinds = self.random.choice(options)
            if made := self._instance(rule, self.random.choice(kinds), leaves, depth):
                return made
        return None

    def choose(self, text):
        while _CHOICE.search(text):
            text = _CHOICE.sub(lambda found: self.random.choice(found[1].split(";")), text)
        return text

    def _instance(self, rule, generic, leaves, depth):
        text, operands = self.choose(rule.text), []
        for is_literal, name in _HOLE.findall(text):
            kind = generic if name == "T" else name
            if is_literal:
                # No literal is larger than this, and each takes the type of what is beside it.
                size = 20_000 if kind in ("date", "time") else 100
                operands.append(Term(self.choose(self._literals[kind]), kind, size, 0))
            elif operand := self.term(leaves, kind, self.random.randint(0, depth)):
                operands.append(operand)
            else:
                return None
        # Mostly spare us `x < x`, which leaves the steps after a filter nothing to do.
        if (
            rule.kind == "bool"
            and len(set(operands)) < len(operands)
            and self.random.random() < 0.9
        ):
            return None
        kind = generic if rule.kind == "T" else rule.kind
        sizes = [operand.size for operand in operands]
        size = rule.growth(sizes) if rule.growth else max(sizes, default=1)
        if kind in _FRACTIONS and len(sizes) > 1:  # One may have the magnitude, another the steps.
            size = max(size, 2 * math.prod(sizes))
        rooms = [operand.room for operand in operands if operand.kind == kind]
        room = rule.room or max(rooms, default=0) or _ROOMS.get(kind, math.inf)
        if rule.growth and size > room:
            return None
        texts = (operand.text for operand in operands)
        text = _HOLE.sub(lambda _: next(texts), text)
        return Term(text, kind, 1 if kind in ("bool", "text") else size, room)
