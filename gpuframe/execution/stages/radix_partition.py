"""One pass of a radix partition."""

from __future__ import annotations

from gpuframe.execution.run import Run, data_of
from planner.ir.machine import UINT32
from planner.physical.device import kernels
from planner.physical.program import Allocation, RadixPartition

_radix_partition = kernels.sort.radix_partition
# About as many warps as a large GPU runs at once.
_MAX_CHUNKS = 4096
_CHUNK_STEP = 1024


def radix_partition(stage: RadixPartition, run: Run) -> None:
    target, keys = run.target, run.columns[stage.keys]
    rows, shift, bits = keys.length, run.size(stage.shift), run.size(stage.bits)
    places = run.allocate(Allocation(stage.places, rows), ["partition the rows"])
    run.columns[stage.places] = places
    if rows == 0:
        return
    if bits > RadixPartition.MAX_BITS:
        order = target.argsort(data_of(keys), UINT32, rows)
        target.run(_radix_partition.invert, rows, rows, order, places.data)
        return
    chunk_rows = _CHUNK_STEP * -(-max(rows // _MAX_CHUNKS + 1, 4 << bits) // _CHUNK_STEP)
    chunks, profile = -(-rows // chunk_rows), target.profile
    counts, totals = target.allocate(4 * chunks << bits), target.allocate(4 << bits)
    a_warp, words = (
        profile.warp * profile.items_per_thread,
        profile.block // profile.warp << bits >> 1,
    )
    shared = rows, keys.data, shift, bits, chunks, chunk_rows, counts
    target.run(_radix_partition.count_digits, chunks * a_warp, *shared, block_words=words + 1)
    target.run(_radix_partition.scan_digits, a_warp << bits, bits, chunks, counts, totals)
    outputs = totals, places.data
    target.run(
        _radix_partition.rank_rows, chunks * a_warp, *shared, *outputs, block_words=words + 1
    )
