"""Rank sort of a few keys in one launch, where CuPy's sort takes a dozen and then synchronises."""

from __future__ import annotations

from ..core.packed import read
from ..core.tiles import lane
from ..primitives import (
    WARP,
    WARP_BITS,
    Block,
    Pointer,
    address_of,
    block_count,
    block_index,
    device,
    int64,
    thread,
    uint64,
)
from ..scan.lookback import WARPS, warp_sum


@device
def _row_at(order: Pointer[int64], place: int) -> int:
    return order[place] if address_of(order) != 0 else place


def sort(
    block: Block,
    count: int,
    keys: Pointer[int64],
    bits: int,
    earlier: Pointer[int64],
    order: Pointer[int64],
) -> None:
    """Stable argsort by unsigned keys. Ties keep the order of `earlier`, or else of the rows.

    A warp takes one row, and counts the rows that sort before it.
    """
    first = block_index(block) * WARPS + (thread() >> WARP_BITS)
    for place in range(first, count, block_count(block) * WARPS):
        row = _row_at(earlier, place)
        key, before = uint64(read(keys, bits, row)), int64(0)
        for other in range(lane(), count, WARP):
            rival = uint64(read(keys, bits, _row_at(earlier, other)))
            before += (rival < key) | ((rival == key) & (other < place))
        before = warp_sum(before)
        if lane() == 0:
            order[before] = row
