"""Warp-aggregated atomics: adjacent lanes of one group combine their words before one atomic.

Sorted and skewed keys come in runs, which would contend for one word. Every lane must call these.
"""

from __future__ import annotations

from ..core.tiles import lane
from ..primitives import ballot, exported, int32, int64, popcount, select, shuffle_up
from ..scan.lookback import lanes_since
from .accumulate import merge

_MIN_REPEATS = 4
"""With fewer repeated keys in a warp, plain atomics are cheaper than the shuffles."""


@exported
def offset_in_run(alive: bool, group: int) -> tuple[int, bool]:
    """This lane's offset within its run of equal groups, and whether it is the run's last."""
    own = select(alive, int64(group), int64(-1))
    repeats = int64(ballot((shuffle_up(own, 1) == own) & alive & (lane() > 0)))
    if popcount(repeats) < _MIN_REPEATS:
        return int32(0), alive
    return lanes_since(~repeats), alive & (repeats >> lane() & 2 == 0)


@exported
def scan_run(operation: int, offset: int, word: int) -> int:
    """A segmented inclusive scan: `word` merged with those of the `offset` lanes below."""
    total, distance = int64(word), int32(1)
    while ballot(offset >= distance) != 0:
        lower = shuffle_up(total, distance)
        total = select(offset >= distance, merge(operation, lower, total), total)
        distance = int32(2 * distance)
    return total
