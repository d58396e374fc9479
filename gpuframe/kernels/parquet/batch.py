"""A batch's records, and how warps share its pages."""

from __future__ import annotations

from typing import NamedTuple

from planner.formats.abi import (
    CHUNK,
    CHUNK_BITS,
    CHUNK_WORDS,
    COLUMN,
    COLUMN_WORDS,
    DEFECT,
    HEADER_WORDS,
    PAGE_WORDS,
)

from ..core.tiles import lane
from ..primitives import Pointer, advance, atomic_add, atomic_max, device, int64, shuffle

Record = Pointer[int64]


class Batch(NamedTuple):
    header: Pointer[int64]
    chunks: Pointer[int64]
    pages: Pointer[int64]


@device
def column_of(batch: Batch, chunk: Record) -> Record:
    return advance(batch.header, HEADER_WORDS + chunk[COLUMN] * COLUMN_WORDS)


@device
def page_at(batch: Batch, number: int) -> Record:
    return advance(batch.pages, number * PAGE_WORDS)


@device
def chunk_of(batch: Batch, page: Record) -> Record:
    return advance(batch.chunks, page[CHUNK] * CHUNK_WORDS)


@device
def next_page(batch: Batch, ticket: int) -> int:
    """Pages differ much in cost, so a warp takes one when it is free. Called by a whole warp."""
    return shuffle(atomic_add(batch.header, ticket, 1) if lane() == 0 else int64(0), 0)


@device
def report(batch: Batch, chunk_number: int, defect: int) -> None:
    if defect:
        atomic_max(batch.header, DEFECT, defect << CHUNK_BITS | chunk_number)
