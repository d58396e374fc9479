"""How large a query may be. One that is larger is refused before any slow work starts."""

from __future__ import annotations

import sys

from planner.errors import InvalidOperationError, too_deep

MOST_SQL_CHARACTERS = 1_000_000
MOST_SQL_TOKENS = 60_000
"""Words, values and signs. So many are parsed, and found too deep, within a second."""
MOST_SQL_BRACKETS = 200
"""Parentheses and CASEs inside one another."""
MOST_EXPRESSION_LEVELS = 1_000
MOST_STEPS = 100_000

# Python's usual limit of 1,000 frames holds this many levels, whatever the caller has used.
_LEVELS_THAT_ALWAYS_FIT = 100
# Half of what an 8 MB stack holds even if every frame passes through C.
_FRAMES = 10_000


def make_room(levels: int) -> None:
    """Let the passes that recurse go this deep. Lowering the limit again could break a thread."""
    if levels > _LEVELS_THAT_ALWAYS_FIT and sys.getrecursionlimit() < _FRAMES:
        sys.setrecursionlimit(_FRAMES)


def admit_expression(operation: str, levels: int) -> None:
    if levels > MOST_EXPRESSION_LEVELS:
        raise too_deep(
            operation, f"{levels:,} levels, where {MOST_EXPRESSION_LEVELS:,} is the limit"
        )
    make_room(levels)


def admit_plan(operation: str, steps: int) -> None:
    if steps > MOST_STEPS:
        raise InvalidOperationError(
            f"{operation}: the query has {steps:,} steps, where {MOST_STEPS:,} is the limit. "
            "Compute part of it first, with collect()."
        )
    make_room(steps)
