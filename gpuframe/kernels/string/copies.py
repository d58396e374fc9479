"""Compacting a column's strings or lists into a new heap."""

from __future__ import annotations

from planner.physical.abi import HEAP_HEADER_BYTES

from ..core.grid import my_items
from ..core.packed import is_present
from ..primitives import Block, Pointer, address_of, atomic_add, device, int32, int64, text
from .building import view_at, write_text
from .text import length_of


@device
def _size(texts: Pointer[text], validity: Pointer[int32], row: int) -> int:
    """A list's null item has a negative length."""
    return length_of(texts[row]) if is_present(validity, row) else int64(0)


def copy_texts(
    block: Block,
    texts: Pointer[text],
    validity: Pointer[int32],
    count: int,
    heap: Pointer[int64],
    capacity: int,
    out: Pointer[text],
) -> None:
    """`out` may alias `texts`. It is invalid if the heap's header ends up above `capacity`."""
    total = int64(0)
    for row in my_items(block, count):
        total += max(_size(texts, validity, row), 0)
    # One atomic per thread: one per row would contend for the header.
    offset = atomic_add(heap, 0, total) if total > 0 else int64(0)
    if offset + total <= capacity:
        start = address_of(heap) + HEAP_HEADER_BYTES
        for row in my_items(block, count):
            value, size = texts[row], _size(texts, validity, row)
            out[row] = value if size < 0 else view_at(start + offset, size)
            if size > 0:
                offset = write_text(start, offset, value)
