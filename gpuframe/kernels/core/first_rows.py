"""Gathering one row from each of many columns."""

from __future__ import annotations

from ..primitives import Block, Pointer, int8, int32, int64, pointer_to, select
from .bitmap import set_bit
from .grid import my_items
from .packed import is_present


def gather(
    block: Block,
    columns: Pointer[int64],
    count: int,
    width: int,
    out: Pointer[int8],
    out_validity: Pointer[int32],
) -> None:
    """`columns` has the addresses of each one's data and validity, and a value is `width` bytes.

    `out_validity` must be zeroed. Null values become zero.
    """
    for column in my_items(block, count):
        value = pointer_to(columns[2 * column], int8)
        is_valid = is_present(pointer_to(columns[2 * column + 1], int32), 0)
        for byte in range(width):
            out[column * width + byte] = select(is_valid, value[byte], int8(0))
        if is_valid:
            set_bit(out_validity, column)
