"""Sort permutations and radix partitions, built on the target's stable sort of one key word."""

from __future__ import annotations

from collections.abc import Sequence

from gpuframe.columns import Column
from gpuframe.columns.column import STORAGE_BITS
from gpuframe.columns.movement import look_up
from gpuframe.execution.run import Run, data_of
from gpuframe.targets.base import Buffer
from planner.ir.machine import INT64, UINT32
from planner.ir.source import Layout
from planner.ir.types import Int64
from planner.physical.device import kernels
from planner.physical.program import Allocation, RadixPartition

_text_ranks = kernels.sort.text_ranks
_NUMBERS = Layout(Int64, INT64, False, INT64.limits)
_radix_partition = kernels.sort.radix_partition
# About as many warps as a large GPU runs at once.
_MAX_CHUNKS = 4096
_CHUNK_STEP = 1024


def argsort(words: Sequence[Column]) -> Column:
    """An LSD sort: one stable pass for each word, the least significant first."""
    order = None
    for word in reversed(words):
        is_few = word.length <= word.target.profile.max_rank_sort_keys
        order = (_by_comparing if is_few else _by_library)(word, order)
    assert order is not None
    return order


def _by_library(word: Column, earlier: Column | None) -> Column:
    keys = word if earlier is None else look_up(word, earlier)
    moves = _numbers(keys, keys.target.argsort(data_of(keys), keys.layout.storage, keys.length))
    return moves if earlier is None else look_up(earlier, moves)


def _by_comparing(word: Column, earlier: Column | None) -> Column:
    target, count = word.target, word.length
    order, bits = target.allocate(8 * count), STORAGE_BITS[word.layout.storage]
    ties = None if earlier is None else earlier.data
    a_warp_each = count * target.profile.warp
    target.run(kernels.sort.rank_sort.sort, a_warp_each, count, word.data, bits, ties, order)
    return _numbers(word, order)


def rank_text(texts: Column) -> Column:
    """For each row, how many rows have a smaller text.

    All rows start tied. Each round sorts every tied group by the seven bytes from the first offset
    where its texts differ, so shared prefixes and long duplicates cost no rounds.
    """
    target, count = texts.target, texts.length
    ranks, order = target.filled(8 * count), None
    while count:
        splits = target.filled(8 * (count + 1))
        target.run(_text_ranks.find_splits, count, count, texts.data, ranks, splits, order)
        if target.read_words(splits.part(8 * count, 8)) == [0]:
            break
        chunks, refined = target.allocate(8 * count), target.allocate(8 * count)
        target.run(_text_ranks.read_chunks, count, count, texts.data, ranks, splits, chunks)
        words = [chunks] if order is None else [ranks, chunks]
        order = data_of(argsort([_numbers(texts, word) for word in words]))
        target.run(_text_ranks.refine_ranks, count, count, order, ranks, chunks, refined)
        ranks = refined
    return _numbers(texts, ranks)


def _numbers(like: Column, data: Buffer) -> Column:
    return Column(like.target, _NUMBERS, like.length, data)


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
    a_warp = profile.warp * profile.items_per_thread
    words = (profile.block // profile.warp << bits >> 1) + 1
    items, shared = chunks * a_warp, (rows, keys.data, shift, bits, chunks, chunk_rows, counts)
    target.run(_radix_partition.count_digits, items, *shared, block_words=words)
    target.run(_radix_partition.scan_digits, a_warp << bits, bits, chunks, counts, totals)
    target.run(_radix_partition.rank_rows, items, *shared, totals, places.data, block_words=words)
