"""Rank sort of a few keys in one launch, where CuPy's sort takes a dozen and then synchronises."""

from __future__ import annotations

from ..core.grid import my_warp_items
from ..core.packed import read
from ..core.tiles import lane
from ..primitives import WARP, Block, Pointer, address_of, device, int64, uint64
from ..scan.lookback import warp_sum


@device
def _row_at(order: Pointer[int64], position: int) -> int:
    return order[position] if address_of(order) != 0 else position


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
    for position in my_warp_items(block, count):
        row = _row_at(earlier, position)
        key, before = uint64(read(keys, bits, row)), int64(0)
        for other in range(lane(), count, WARP):
            other_key = uint64(read(keys, bits, _row_at(earlier, other)))
            before += (other_key < key) | ((other_key == key) & (other < position))
        before = warp_sum(before)
        if lane() == 0:
            order[before] = row
