"""A stable radix partition on one digit, in three kernels: histogram, scan and rank.

A warp takes one chunk of consecutive rows, and keeps a counter per digit in shared memory. `counts`
is digit-major: `counts[digit * chunks + chunk]`.
"""

from __future__ import annotations

from typing import NamedTuple

from ..core.grid import my_items
from ..core.tiles import lane
from ..primitives import (
    WARP,
    WARP_BITS,
    Block,
    Pointer,
    advance,
    atomic_add,
    ballot,
    block_count,
    block_index,
    block_memory,
    device,
    int32,
    int64,
    load_if,
    pointer_to,
    popcount,
    registers,
    select,
    shuffle,
    sync,
    thread,
    uint32,
)
from ..scan.lookback import WARPS, warp_scan
from ..scan.operators import add

BATCH = 8
"""How many loads each lane has in flight. A chunk's length is a multiple of `BATCH * WARP`."""
RESIDENT_BLOCKS = 4
"""Occupancy at which every chunk's warp is resident at once, to hide the counters' latency."""
_running_sum = warp_scan(add)


class Digits(NamedTuple):
    """The `bits` of each key from `shift` up, in `chunks` of `chunk_rows`."""

    rows: int
    keys: Pointer[uint32]
    shift: int
    bits: int
    chunks: int
    chunk_rows: int


@device
def _my_rounds(block: Block, items: int) -> range:
    """A grid-stride loop, uniform across the block. A warp adds its index to get its item."""
    return range(block_index(block) * WARPS, items, block_count(block) * WARPS)


@device
def _my_counters(block: Block, bits: int) -> Pointer[int32]:
    return advance(pointer_to(block_memory(block), int32), (thread() >> WARP_BITS) << bits)


def count_digits(block: Block, digits: Digits, counts: Pointer[int32]) -> None:
    rows, keys, shift, bits, chunks, chunk_rows = digits
    counters, batch = _my_counters(block, bits), registers(BATCH, uint32)
    for round_start in _my_rounds(block, chunks):
        chunk = round_start + (thread() >> WARP_BITS)
        for digit in range(lane(), 1 << bits, WARP):
            counters[digit] = 0
        sync()
        for start in range(chunk * chunk_rows, min((chunk + 1) * chunk_rows, rows), BATCH * WARP):
            first = start + lane()
            for j in range(BATCH):
                batch[j] = load_if(first + j * WARP < rows, keys, first + j * WARP)
            for j in range(BATCH):
                if first + j * WARP < rows:
                    atomic_add(counters, (int64(batch[j]) >> shift) & ((1 << bits) - 1), 1)
        sync()
        if chunk < chunks:
            for digit in range(lane(), 1 << bits, WARP):
                counts[digit * chunks + chunk] = counters[digit]


def scan_digits(
    block: Block, bits: int, chunks: int, counts: Pointer[int32], totals: Pointer[int32]
) -> None:
    """An exclusive scan of each digit's counts over the chunks, with one warp per digit."""
    for round_start in _my_rounds(block, 1 << bits):
        digit = round_start + (thread() >> WARP_BITS)
        if digit < 1 << bits:
            digit_counts, total = advance(counts, digit * chunks), int64(0)
            for start in range(0, chunks, WARP):
                chunk = start + lane()
                count = int64(digit_counts[chunk]) if chunk < chunks else int64(0)
                inclusive, total = _running_sum(total, count)
                if chunk < chunks:
                    digit_counts[chunk] = inclusive - count
            if lane() == 0:
                totals[digit] = total


@device
def _multisplit(counters: Pointer[int32], digit: int, bits: int, is_row: bool) -> int:
    """Warp multisplit: lanes of one digit take consecutive positions. Every lane must call it."""
    if WARP == 1:
        position = counters[digit]
        counters[digit] = position + is_row
        return position
    peers = uint32(ballot(is_row))
    for bit in range(bits):
        is_set = digit & int32(1 << bit) != 0
        peers = uint32(peers & (ballot(is_set) ^ select(is_set, uint32(0), uint32(0xFFFFFFFF))))
    rank, position = popcount(uint32(peers & ((1 << lane()) - 1))), int32(0)
    if is_row and rank == 0:
        # The shuffle waits for the atomic, which orders this after the warp's earlier rows.
        position = atomic_add(counters, digit, popcount(peers))
    leader = popcount(uint32((int64(peers) & -int64(peers)) - 1)) & (WARP - 1)
    return int32(shuffle(position, leader) + rank)


def rank_rows(
    block: Block,
    digits: Digits,
    counts: Pointer[int32],
    totals: Pointer[int32],
    positions: Pointer[int32],
) -> None:
    rows, keys, shift, bits, chunks, chunk_rows = digits
    counters, batch = _my_counters(block, bits), registers(BATCH, uint32)
    for round_start in _my_rounds(block, chunks):
        chunk, total = round_start + (thread() >> WARP_BITS), int64(0)
        for start in range(0, 1 << bits, WARP):
            digit = start + lane()
            exists = (digit < 1 << bits) & (chunk < chunks)
            count = int64(load_if(exists, totals, digit))
            inclusive, total = _running_sum(total, count)
            if exists:
                counters[digit] = inclusive - count + counts[digit * chunks + chunk]
        sync()
        for start in range(chunk * chunk_rows, min((chunk + 1) * chunk_rows, rows), BATCH * WARP):
            first = start + lane()
            for j in range(BATCH):
                batch[j] = load_if(first + j * WARP < rows, keys, first + j * WARP)
            for j in range(BATCH):
                own = int32((int64(batch[j]) >> shift) & ((1 << bits) - 1))
                position = _multisplit(counters, own, bits, first + j * WARP < rows)
                if first + j * WARP < rows:
                    positions[first + j * WARP] = position
        sync()


def invert(block: Block, rows: int, order: Pointer[int64], positions: Pointer[int32]) -> None:
    for position in my_items(block, rows):
        positions[order[position]] = position
