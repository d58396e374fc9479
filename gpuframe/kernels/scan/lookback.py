"""A one-pass scan by decoupled look-back, generic over its state and operator.

A state is a number or a nested tuple of numbers. States always combine in row order.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from ..core.tiles import STALLED, lane, report
from ..primitives import (
    BLOCK,
    WARP,
    WARP_BITS,
    Pointer,
    advance,
    backoff,
    ballot,
    device,
    exported,
    from_pieces,
    int32,
    int64,
    leading_zeros,
    load_relaxed,
    piece_count,
    pointer_to,
    popcount,
    registers,
    select,
    shuffle,
    shuffle_up,
    store_relaxed,
    sync,
    thread,
    to_pieces,
    uint32,
)
from .operators import Operator

WARPS = BLOCK // WARP
EMPTY, OWN, PREFIX = 0, 1, 2
"""What a tile has published: nothing, its own total, or the total up to its end."""
MAX_WAITS = 1 << 28

Words = Pointer[int64]
_Number = TypeVar("_Number", int, float)


@device
def warp_sum(value: _Number) -> _Number:
    """Every lane gets the very same sum, even of floats, so the warp may branch on it."""
    for step in range(WARP_BITS):
        value += shuffle(value, lane() ^ (1 << step))
    return value


@exported
def warp_min(value: int) -> int:
    least = int32(value)
    for step in range(WARP_BITS):
        least = min(least, shuffle(least, lane() ^ (1 << step)))
    return int64(least)


@exported
def count_live(alive: bool) -> int:
    """How many of the warp's lanes are live."""
    return popcount(ballot(alive))


@exported
def place_live(alive: bool, placed: int) -> tuple[int, int]:
    """This lane's position among live rows, and the count after the warp's rows."""
    live = ballot(alive)
    return placed + popcount(uint32(live & ((1 << lane()) - 1))), placed + popcount(live)


@device
def publish(states: Words, tile: int, flag: int, state: Any) -> None:
    """Every word carries the flag, so a state of any size needs no fence."""
    pieces = to_pieces(state)
    for i in range(len(pieces)):
        store_relaxed(states, tile * len(pieces) + i, flag << 32 | int64(pieces[i]))


@device
def observe(states: Words, tile: int, like: Any) -> tuple[int, Any]:
    """A state whose words disagree is being rewritten, and reads as EMPTY."""
    pieces, flag = registers(piece_count(like), uint32), OWN | PREFIX
    for i in range(piece_count(like)):
        word = load_relaxed(states, tile * piece_count(like) + i)
        pieces[i] = uint32(word)
        flag &= word >> 32
    return flag, from_pieces(like, pieces)


@device
def stash(scratch: Words, index: int, state: Any) -> None:
    pieces = to_pieces(state)
    for i in range(len(pieces)):
        pointer_to(scratch, uint32)[index * len(pieces) + i] = pieces[i]


@device
def stashed(scratch: Words, index: int, like: Any) -> Any:
    return from_pieces(like, advance(pointer_to(scratch, uint32), index * piece_count(like)))


@cache
def warp_scan(combine: Operator) -> Callable[[Any, Any], tuple[Any, Any]]:
    @device
    def scan(before: Any, state: Any) -> tuple[Any, Any]:
        """The total through this lane, and through the last. Called by a whole warp."""
        for step in range(WARP_BITS):
            lower = shuffle_up(state, 1 << step)
            state = select(lane() >= 1 << step, combine(lower, state), state)
        state = combine(before, state)
        return state, shuffle(state, WARP - 1)

    return scan


@device
def lanes_since(votes: int) -> int:
    """How far below this lane the nearest one that voted is, or else the first lane."""
    nearest = 63 - leading_zeros(int64(uint32(votes & ((2 << lane()) - 1) | 1)))
    return int32(lane() - nearest)


@cache
def restarting_warp_scan(combine: Operator) -> Callable[[Any, Any], tuple[Any, Any]]:
    """`warp_scan(restarting(combine))`, with one ballot in place of the flags' shuffles."""

    @device
    def scan(before: Any, state: Any) -> tuple[Any, Any]:
        total, restarts = state[0], ballot(state[1])
        reach = lanes_since(restarts)
        for step in range(WARP_BITS):
            lower = shuffle_up(total, 1 << step)
            total = select(reach >= 1 << step, combine(lower, total), total)
        has_restarted = uint32(restarts & ((2 << lane()) - 1)) != 0
        total = select(has_restarted, total, combine(before[0], total))
        last = shuffle(total, WARP - 1), before[1] | (restarts != 0)
        return (total, before[1] | has_restarted), last

    return scan


@cache
def tile_carry(combine: Operator) -> Callable[..., Any]:
    """The carry of a scan whose tiles combine in whatever grouping their timing gives."""
    scan = warp_scan(combine)

    @device
    def earlier_tiles(status: Words, states: Words, tile: int, nothing: Any) -> Any:
        """A tile to each lane."""
        total, at = nothing, tile - WARP + lane()
        for _ in range(MAX_WAITS):
            flag, state = observe(states, max(at, 0), nothing)
            # A prefix covers every tile before it, so those neither count nor need waiting for.
            finished = int64(ballot((flag == PREFIX) | (at < 0)))
            counts = (finished >> (lane() + 1) == 0) & (at >= 0)
            if ballot(counts & (flag == EMPTY)) != 0:
                backoff()
            else:
                total = combine(scan(nothing, select(counts, state, nothing))[1], total)
                if finished != 0:
                    return total
                at -= WARP
        report(status, STALLED, 0)
        return total

    @device
    def look_back(status: Words, states: Words, tile: int, nothing: Any, own: Any) -> Any:
        if lane() == 0:
            publish(states, tile, OWN, own)
        if WARP > 1 and tile > 0:
            backoff()  # The tiles just before began with this one, and polling would slow them.
        before = earlier_tiles(status, states, tile, nothing)
        if lane() == 0:
            publish(states, tile, PREFIX, combine(before, own))
        return before

    return carry_through(combine, look_back)


def carry_through(combine: Operator, look_back: Callable[..., Any]) -> Callable[..., Any]:
    """One whole warp calls `look_back`, to publish the tile's total and get all earlier tiles'."""

    @device
    def carry(
        status: Words, states: Words, scratch: Words, tile: int, nothing: Any, warp_total: Any
    ) -> Any:
        """The total of every warp before this one, in any tile. Called by the whole block."""
        warp = thread() >> WARP_BITS
        if lane() == 0:
            stash(scratch, warp, warp_total)
        sync()
        before_warp, tile_total = nothing, nothing
        for other in range(WARPS):
            before_warp = select(other == warp, tile_total, before_warp)
            tile_total = combine(tile_total, stashed(scratch, other, nothing))
        if warp == 0:
            before_tile = look_back(status, states, tile, nothing, tile_total)
            if lane() == 0:
                stash(scratch, WARPS, before_tile)
        sync()
        return combine(stashed(scratch, WARPS, nothing), before_warp)

    return carry
