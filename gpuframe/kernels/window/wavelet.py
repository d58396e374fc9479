"""A wavelet matrix, for range quantiles: the k-th smallest of any range of rows in O(log rows).

It is built from each row's global rank. There is a level for each bit, from the highest, which
holds that bit of every rank in the order left by stable partitions on the higher bits. A word
covers 32 positions: their bits in its low half, and the count of earlier ones in its high half.
"""

from __future__ import annotations

from ..core.grid import my_items, my_warp_items
from ..core.tiles import lane
from ..primitives import (
    WARP,
    Block,
    Pointer,
    advance,
    ballot,
    device,
    exported,
    int32,
    int64,
    load_if,
    popcount,
    registers,
    select,
    uint32,
)
from ..scan.lookback import warp_sum

# A warp takes a chunk of positions, and has the loads for this many words in flight.
WORDS_AT_ONCE = 8
STRIDE = 32 * WORDS_AT_ONCE
LOADS = STRIDE // WARP


@device
def _strides(chunk: int, chunks: int, count: int) -> range:
    """Includes position `count`, which range ends query and so needs a word too."""
    size = (count // (chunks * STRIDE) + 1) * STRIDE
    return range(chunk * size, min((chunk + 1) * size, count + 1), STRIDE)


@device
def _zeros_among(count: int, bit: int) -> int:
    """How many of the numbers below `count` have this bit clear."""
    return (count >> (bit + 1) << bit) + min(count & ((2 << bit) - 1), 1 << bit)


@device
def _level_input(ranks: Pointer[uint32], count: int, bit: int) -> Pointer[uint32]:
    """The input of level `bit`. `ranks` is a double buffer, whose halves alternate."""
    return advance(ranks, (bit & 1) * count)


def rank_rows(
    block: Block, count: int, levels: int, order: Pointer[int64], ranks: Pointer[uint32]
) -> None:
    for rank in my_items(block, count):
        _level_input(ranks, count, levels - 1)[order[rank]] = rank


def count_ones(
    block: Block, count: int, bit: int, ranks: Pointer[uint32], chunks: int, ones: Pointer[int64]
) -> None:
    source = _level_input(ranks, count, bit)
    for chunk in my_warp_items(block, chunks):
        own = 0
        for first in _strides(chunk, chunks, count):
            for load in range(LOADS):
                index = first + load * WARP + lane()
                own += int64(load_if(index < count, source, index)) >> bit & 1
        own = warp_sum(own)
        if lane() == 0:
            ones[chunk] = own


def build_level(
    block: Block,
    count: int,
    bit: int,
    ranks: Pointer[uint32],
    chunks: int,
    ones: Pointer[int64],
    matrix: Pointer[int64],
) -> None:
    source, target = _level_input(ranks, count, bit), _level_input(ranks, count, bit - 1)
    level, zeros = advance(matrix, bit * ((count >> 5) + 1)), _zeros_among(count, bit)
    loaded = registers(LOADS, uint32)
    for chunk in my_warp_items(block, chunks):
        before = 0
        for other in range(lane(), chunk, WARP):
            before += ones[other]
        before, word = warp_sum(before), 0
        for first in _strides(chunk, chunks, count):
            for load in range(LOADS):
                index = first + load * WARP + lane()
                loaded[load] = load_if(index < count, source, index)
            for load in range(LOADS):
                index = first + load * WARP + lane()
                is_set = int64(loaded[load]) >> bit & 1 != 0
                votes = int64(ballot(is_set))
                ahead = before + popcount(votes & ((1 << lane()) - 1))
                if index < count:
                    target[select(is_set, zeros + ahead, index - ahead)] = loaded[load]
                word = select(index & 31 == 0, before << 32, word) | votes << (index & 31)
                if lane() == 0 and index <= count:
                    level[index >> 5] = word
                before += popcount(votes)


@device
def _ones_before(level: Pointer[int64], index: int) -> int:
    word = level[index >> 5]
    return int64(uint32(word >> 32)) + popcount(int32(word & ((1 << (index & 31)) - 1)))


@exported
def range_quantile(
    matrix: Pointer[int64], levels: int, count: int, start: int, end: int, rank: int
) -> int:
    """The global rank of the row whose rank within [start, end) is `rank`."""
    found = 0
    for bit in range(levels - 1, -1, -1):
        level = advance(matrix, bit * ((count >> 5) + 1))
        before, through = _ones_before(level, start), _ones_before(level, end)
        zeros, all_zeros = end - start - (through - before), _zeros_among(count, bit)
        is_set = rank >= zeros
        start = select(is_set, all_zeros + before, start - before)
        end = select(is_set, all_zeros + through, end - through)
        rank, found = select(is_set, rank - zeros, rank), found << 1 | int64(is_set)
    return found
