"""Tiles of rows, and the status words through which a pipeline reports to the host.

Warp-striped layout: a warp takes `rows_each * WARP` consecutive rows, and its lanes interleave.
"""

from __future__ import annotations

from planner.physical.abi import PROBLEM, PRODUCED, TICKET, WARNINGS

from ..primitives import (
    BLOCK,
    WARP,
    Block,
    Pointer,
    atomic_add,
    atomic_max,
    atomic_or,
    block_count,
    block_index,
    device,
    exported,
    int32,
    int64,
    load_relaxed,
    sync,
    thread,
    uint64,
)

STALLED = (1 << 31) - 1
"""The error code of a block that timed out waiting for another."""


@device
def lane() -> int:
    return int32(thread() & (WARP - 1))


@exported
def tile_count(rows: int, rows_each: int) -> int:
    return (rows + BLOCK * rows_each - 1) // (BLOCK * rows_each)


@exported
def my_tiles(block: Block, rows: int, rows_each: int) -> range:
    """This block's tiles in a grid-stride loop, for pipelines whose tiles are independent."""
    return range(block_index(block), tile_count(rows, rows_each), block_count(block))


@exported
def next_tile(status: Pointer[int64], scratch: Pointer[int64]) -> int:
    """Take a tile by atomic ticket, so that decoupled look-back waits only on running tiles."""
    if thread() == 0:
        scratch[0] = atomic_add(status, TICKET, 1)
    sync()
    return scratch[0]


@exported
def first_row(tile: int, rows_each: int) -> int:
    return (tile * BLOCK + thread() - lane()) * rows_each + lane()


@exported
def rows_from(first: int, rows: int) -> int:
    """How many rows there are from `first` on, in 32 bits, which are cheaper to compare."""
    return int32(min(rows - first, 1 << 30))


@exported
def report(status: Pointer[int64], problem: int, warnings: int) -> None:
    # Test before the atomic: if every row fails, all threads would contend for one word.
    if problem != 0 and load_relaxed(status, PROBLEM) < problem:
        atomic_max(status, PROBLEM, problem)
    if warnings != 0 and warnings & ~load_relaxed(status, WARNINGS) != 0:
        atomic_or(status, WARNINGS, warnings)


@exported
def report_produced(status: Pointer[int64], is_last_tile: bool, count: int) -> None:
    if is_last_tile and thread() == BLOCK - 1:
        status[PRODUCED] = count


@exported
def report_failed_row(first: Pointer[uint64], row: int) -> None:
    """Atomic minimum of `row`, stored complemented so that the word can start at zero."""
    # Test before the atomic: if every row fails, all threads would contend for this word.
    if first[0] < uint64(~row):
        atomic_max(first, 0, uint64(~row))
