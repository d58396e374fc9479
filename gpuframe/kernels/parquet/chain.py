"""Dividing among a warp's lanes a chain of records, in which each gives the next one's place."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..core.tiles import lane
from ..primitives import WARP, device, int64, select, shuffle


class Stretch(NamedTuple):
    """A lane's records start at `first`, and before `stop`. Those ahead of them weigh `before`."""

    first: int
    stop: int
    before: int


def chain_divider(
    guess: Callable[[int, int], int], step: Callable[[int], tuple[int, int]]
) -> Callable[[int, int], Stretch]:
    """`guess(at, end)` finds a likely record soon after `at`. `step` gives the place after a
    record, which must be a later one, and its weight.

    The lanes walk from their guesses side by side. One that turns out to have guessed wrong walks
    again, so a guess decides only the speed.
    """

    @device
    def walk(at: int, stop: int) -> tuple[int, int]:
        total = int64(0)
        while at < stop:
            at, weight = step(at)
            total += weight
        return at, total

    @device
    def divide(at: int, end: int) -> Stretch:
        if WARP == 1:
            return Stretch(at, end, int64(0))
        first = min(guess(at + (end - at) // WARP * lane(), end), end) if lane() else at
        stop = select(lane() == WARP - 1, end, shuffle(first, lane() + 1 & WARP - 1))
        after, weight = walk(first, stop)
        total, before = int64(0), int64(0)
        for owner in range(WARP):
            if lane() == owner:
                before = total
                if first != at:
                    first = at
                    after, weight = walk(first, stop)
            at, total = shuffle((after, total + weight), owner)
        return Stretch(first, stop, before)

    return divide
