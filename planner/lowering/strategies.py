"""Overruling the statistics, so that tests reach every strategy with the same small data."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from planner.physical.steps import Tier


@dataclass(frozen=True)
class Forced:
    """None leaves a choice to the statistics. No setting may change an answer."""

    dense_limit: int | None = None
    """The most keys that are addressed directly. Zero hashes all that can differ."""
    expected_keys: int | None = None
    """What a hash table is first sized for."""
    fastest_tier: Tier | None = None
    """Groups that do not fit it take a slower one."""
    unique_keys: bool | None = None
    """The guess of whether a join's right keys are unique."""


_NOTHING = Forced()
_forced = ContextVar("forced", default=_NOTHING)


def forced() -> Forced:
    """Whatever caches a lowered program must have this in its key."""
    return _forced.get()


@contextmanager
def forcing(strategies: Forced) -> Iterator[None]:
    token = _forced.set(strategies)
    try:
        yield
    finally:
        _forced.reset(token)
