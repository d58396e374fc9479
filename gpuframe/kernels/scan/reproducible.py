"""A look-back whose order of combination follows from the tile's number, and not from timing.

Tiles come in runs of `WARP`. What precedes a tile is the total of the earlier runs, taken one after
another, and then a warp's scan of the earlier tiles of its own run. A run's published prefix is
that same left fold, so it makes no difference which prefix a tile finds to start from.

A tile has two states: its own total and, if it ends a run, the run's.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from ..core.tiles import STALLED, lane, report
from ..primitives import WARP, WARP_BITS, backoff, ballot, device, int64, popcount, select, shuffle
from .lookback import (
    EMPTY,
    MAX_WAITS,
    OWN,
    PREFIX,
    Words,
    carry_through,
    observe,
    publish,
    warp_scan,
)
from .operators import Operator


@device
def _state_of_run(run: int) -> int:
    return 2 * (run * WARP + WARP - 1) + 1


@cache
def reproducible_carry(combine: Operator) -> Callable[..., Any]:
    """In place of `lookback.tile_carry`."""
    scan = warp_scan(combine)

    @device
    def earlier_in_run(status: Words, states: Words, tile: int, nothing: Any) -> Any:
        """A tile to each lane."""
        at = (tile >> WARP_BITS) * WARP + lane()
        for _ in range(MAX_WAITS):
            flag, state = observe(states, 2 * min(at, tile), nothing)
            if ballot((at < tile) & (flag == EMPTY)) == 0:
                return scan(nothing, select(at < tile, state, nothing))[1]
            backoff()
        report(status, STALLED, 0)
        return nothing

    @device
    def earlier_runs(status: Words, states: Words, run: int, nothing: Any) -> Any:
        """A run to each lane. Those before the first are finished, and hold nothing."""
        at = run - WARP + lane()
        for _ in range(MAX_WAITS):
            # A lane with no run reads a state that exists even if no run is complete.
            flag, state = observe(states, select(at >= 0, _state_of_run(at), 0), nothing)
            finished = int64(ballot((flag == PREFIX) | (at < 0)))
            follows = finished >> lane() == 0
            missing, followers = ballot(follows & (flag == EMPTY)), int64(popcount(ballot(follows)))
            if (finished != 0) & (missing == 0):
                state = select(at >= 0, state, nothing)
                total = shuffle(state, WARP - 1 - followers)
                for later in range(WARP - followers, WARP):
                    total = combine(total, shuffle(state, later))
                return total
            backoff()
        report(status, STALLED, 0)
        return nothing

    @device
    def look_back(status: Words, states: Words, tile: int, nothing: Any, own: Any) -> Any:
        run, ends_run = tile >> WARP_BITS, (lane() == 0) & (tile & (WARP - 1) == WARP - 1)
        if lane() == 0:
            publish(states, 2 * tile, OWN, own)
        within = earlier_in_run(status, states, tile, nothing)
        run_total = combine(within, own)
        if ends_run:
            publish(states, _state_of_run(run), OWN, run_total)
        before = earlier_runs(status, states, run, nothing)
        if ends_run:
            publish(states, _state_of_run(run), PREFIX, combine(before, run_total))
        return combine(before, within)

    return carry_through(combine, look_back)
