"""A scatter staged through shared memory, for tiles whose rows go to short runs of positions.

A GPU writes part of a 32-byte sector several times more slowly than all of it. So a block first
counting-sorts its tile by a hash of each destination run, which makes the global stores coalesce.
"""

from __future__ import annotations

from planner.physical.abi import SCATTER_BUCKET_BITS

from ..core.bitmap import clear_bit, is_set
from ..core.grid import my_items
from ..core.packed import extract, fetch, write
from ..core.tiles import lane
from ..primitives import (
    BLOCK,
    WARP,
    WARP_BITS,
    Block,
    Pointer,
    address_of,
    advance,
    atomic_add,
    block_count,
    block_index,
    block_memory,
    device,
    int32,
    int64,
    load_if,
    pointer_to,
    registers,
    sync,
    thread,
    uint32,
)
from ..scan.lookback import warp_scan
from ..scan.operators import add

BUCKETS = 1 << SCATTER_BUCKET_BITS
_RUN_BITS = 3
IN_FLIGHT = 14
_running_sum = warp_scan(add)


@device
def _bucket(target: int) -> int:
    return int32(uint32((target >> _RUN_BITS) * 0x9E3779B1) >> (32 - SCATTER_BUCKET_BITS))


@device
def _exclusive_scan(counts: Pointer[int32], warp_totals: Pointer[int32]) -> None:
    """A block-wide exclusive scan of `counts`, in place. Every thread must call it."""
    warp, own = thread() >> WARP_BITS, advance(counts, thread() * (BUCKETS // BLOCK))
    count = int64(0)
    for bucket in range(BUCKETS // BLOCK):
        count += own[bucket]
    inclusive, total = _running_sum(int64(0), count)
    if lane() == WARP - 1:
        warp_totals[warp] = total
    sync()
    start = inclusive - count
    for earlier in range(warp):
        start += warp_totals[earlier]
    for bucket in range(BUCKETS // BLOCK):
        own[bucket], start = start, start + own[bucket]
    sync()


def scatter_rows(
    block: Block,
    rows: int,
    tile_rows: int,
    targets: Pointer[int32],
    values: Pointer[int64],
    bits: int,
    validity: Pointer[int32],
    out: Pointer[int64],
    out_validity: Pointer[int32],
) -> None:
    """`out[targets[row]] = values[row]`, for 8 to 64 bits. `out_validity` starts as all ones.

    Needs shared memory of 12 bytes per row of a tile, and 4 bytes per bucket and per warp.
    """
    staged_values = block_memory(block)
    staged_targets = pointer_to(advance(staged_values, tile_rows), int32)
    cursors = advance(staged_targets, tile_rows)
    own_targets, words = registers(IN_FLIGHT, int32), registers(IN_FLIGHT, int64)
    for first in range(block_index(block) * tile_rows, rows, block_count(block) * tile_rows):
        end = min(first + tile_rows, rows)
        for bucket in range(thread(), BUCKETS, BLOCK):
            cursors[bucket] = 0
        sync()
        for row in range(first + thread(), end, IN_FLIGHT * BLOCK):
            for k in range(IN_FLIGHT):
                own_targets[k] = load_if(row + k * BLOCK < end, targets, row + k * BLOCK)
            for k in range(IN_FLIGHT):
                if row + k * BLOCK < end:
                    atomic_add(cursors, _bucket(own_targets[k]), 1)
        sync()
        _exclusive_scan(cursors, advance(cursors, BUCKETS))
        for row in range(first + thread(), end, IN_FLIGHT * BLOCK):
            for k in range(IN_FLIGHT):
                own_targets[k] = load_if(row + k * BLOCK < end, targets, row + k * BLOCK)
                words[k] = fetch(row + k * BLOCK < end, values, bits, row + k * BLOCK)
            for k in range(IN_FLIGHT):
                if row + k * BLOCK < end:
                    index = atomic_add(cursors, _bucket(own_targets[k]), 1)
                    staged_values[index] = extract(words[k], bits, row + k * BLOCK)
                    staged_targets[index] = own_targets[k]
        sync()
        for index in range(thread(), end - first, BLOCK):
            write(out, bits, staged_targets[index], staged_values[index], 0)
    if address_of(validity) != 0:
        for row in my_items(block, rows):
            if not is_set(validity, row):
                clear_bit(out_validity, targets[row])
