"""Dividing a range of items among the threads of a launch."""

from __future__ import annotations

from ..primitives import BLOCK, WARP, WARP_BITS, Block, block_count, block_index, device, thread


@device
def my_items(block: Block, count: int) -> range:
    """This thread's share of `range(count)`: a block-stride loop over one range per block.

    That suits both coalescing on a GPU and a CPU worker's cache. The ranges start at multiples of
    32, so no two blocks share a bitmap word.
    """
    span = ((count + block_count(block) - 1) // block_count(block) + 31) & ~31
    start = block_index(block) * span
    return range(start + thread(), min(start + span, count), BLOCK)


@device
def my_warp_items(block: Block, count: int) -> range:
    """A grid-stride loop in which all the lanes of a warp take the same item."""
    first = block_index(block) * (BLOCK // WARP) + (thread() >> WARP_BITS)
    return range(first, count, block_count(block) * (BLOCK // WARP))
