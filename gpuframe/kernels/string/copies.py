"""Compacting columns' strings or lists into a new heap."""

from __future__ import annotations

from planner.physical.abi import HEAP_HEADER_BYTES

from ..core.grid import my_items
from ..core.packed import is_present
from ..primitives import (
    Block,
    Pointer,
    address_of,
    atomic_add,
    device,
    int32,
    int64,
    pointer_to,
    text,
)
from .building import view_at, write_text
from .text import length_of


@device
def _text(columns: Pointer[int64], rows: int, item: int) -> tuple[text, int]:
    """A value and its size. A list's null item has a negative size."""
    column = item // rows
    row = item - column * rows
    value = pointer_to(columns[2 * column], text)[row]
    is_valid = is_present(pointer_to(columns[2 * column + 1], int32), row)
    return value, length_of(value) if is_valid else int64(0)


def copy_texts(
    block: Block,
    columns: Pointer[int64],
    rows: int,
    count: int,
    heap: Pointer[int64],
    capacity: int,
    out: Pointer[text],
) -> None:
    """`columns` has the addresses of each one's data and validity. They go end to end in `out`.

    `out` is invalid if the heap's header ends up above `capacity`.
    """
    total = int64(0)
    for item in my_items(block, count):
        total += max(_text(columns, rows, item)[1], 0)
    # One atomic per thread: one per row would contend for the header.
    offset = atomic_add(heap, 0, total) if total > 0 else int64(0)
    if offset + total <= capacity:
        start = address_of(heap) + HEAP_HEADER_BYTES
        for item in my_items(block, count):
            value, size = _text(columns, rows, item)
            out[item] = value if size < 0 else view_at(start + offset, size)
            if size > 0:
                offset = write_text(start, offset, value)
