"""How large a query may be. One that is larger is refused before any slow work starts."""

from __future__ import annotations

import sys

from planner.errors import InvalidOperationError, too_deep

MAX_SQL_CHARACTERS = 1_000_000
MAX_SQL_TOKENS = 60_000
"""Words, values and signs. So many are parsed, and found too deep, within a second."""
MAX_SQL_BRACKETS = 200
"""Parentheses and CASEs inside one another."""
MAX_EXPRESSION_LEVELS = 1_000
MAX_STEPS = 100_000

# Python's usual limit of 1,000 frames holds this many levels, whatever the caller has used.
_LEVELS_THAT_ALWAYS_FIT = 100
# Half of what an 8 MB stack holds even if every frame passes through C.
_FRAMES = 10_000


def make_room(levels: int) -> None:
    """Let the passes that recurse go this deep. Lowering the limit again could break a thread."""
    if levels > _LEVELS_THAT_ALWAYS_FIT and sys.getrecursionlimit() < _FRAMES:
        sys.setrecursionlimit(_FRAMES)


def admit_expression(operation: str, levels: int) -> None:
    if levels > MAX_EXPRESSION_LEVELS:
        raise too_deep(
            operation, f"{levels:,} levels, where {MAX_EXPRESSION_LEVELS:,} is the limit"
        )
    make_room(levels)


def admit_plan(operation: str, steps: int) -> None:
    if steps > MAX_STEPS:
        raise InvalidOperationError(
            f"{operation}: the query has {steps:,} steps, where {MAX_STEPS:,} is the limit. "
            "Compute part of it first, with collect()."
        )
    make_room(steps)
