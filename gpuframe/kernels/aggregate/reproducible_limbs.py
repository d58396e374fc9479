"""Adding the limbs of `aggregate/fixed_point.py` to a table in global memory."""

from __future__ import annotations

from planner.physical.abi import LIMBS

from ..core.tiles import lane
from ..primitives import WARP, Pointer, atomic_add, device, int32, int64, select, shuffle


@device
def add_limbs(table: Pointer[int64], start: int, limbs: tuple[int, int, int]) -> None:
    """Add each lane's limbs at `table[start:]`, unless `start` is negative. Warp-collective.

    Shuffles transpose the limbs so that adjacent lanes hold one row's, and their atomics coalesce.
    """
    for turn in range(LIMBS):
        item = int32(turn * WARP + lane())
        owner, limb = int32(item // LIMBS), item % LIMBS
        first, (high, middle, low) = shuffle((start, limbs), owner)
        word = select(limb == 0, high, select(limb == 1, middle, low))
        if (first >= 0) & (word != 0):
            atomic_add(table, first + limb, word)
