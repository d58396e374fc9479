"""Runs of neighbouring lanes whose rows have one group. A whole warp calls these together.

Sorted keys and hot keys both come in runs, and would otherwise queue on one word.
"""

from __future__ import annotations

from ..core.tiles import lane
from ..primitives import ballot, device, int32, int64, popcount, select, shuffle_up
from ..scan.lookback import lanes_since
from .accumulate import merge

_MIN_REPEATS = 4
"""Fewer in a warp cost less as atomics than as shuffles."""


@device
def place_in_run(alive: bool, group: int) -> tuple[int, bool]:
    """How many lanes of this one's run are below it, and whether it is the run's last."""
    own = select(alive, int64(group), int64(-1))
    repeats = int64(ballot((shuffle_up(own, 1) == own) & alive & (lane() > 0)))
    if popcount(repeats) < _MIN_REPEATS:
        return int32(0), alive
    return lanes_since(~repeats), alive & (repeats >> lane() & 2 == 0)


@device
def run_total(operation: int, reach: int, word: int) -> int:
    """This lane's word, merged with those of the `reach` lanes below it."""
    total, distance = int64(word), int32(1)
    while ballot(reach >= distance) != 0:
        lower = shuffle_up(total, distance)
        total = select(reach >= distance, merge(operation, lower, total), total)
        distance = int32(2 * distance)
    return total
