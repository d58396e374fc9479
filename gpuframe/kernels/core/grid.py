"""Sharing items among all the threads of a launch."""

from __future__ import annotations

from ..primitives import BLOCK, Block, block_count, block_index, device, thread


@device
def my_items(block: Block, count: int) -> range:
    """This thread's share of `range(count)`.

    Each block takes one stretch and its threads stripe it, which suits both a warp's coalescing
    and a CPU worker's cache. Stretches start at multiples of 32, so blocks share no bitmap word.
    """
    stretch = ((count + block_count(block) - 1) // block_count(block) + 31) & ~31
    start = block_index(block) * stretch
    return range(start + thread(), min(start + stretch, count), BLOCK)
