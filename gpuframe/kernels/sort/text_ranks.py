"""MSD ranking of strings: the kernels of `gpuframe.execution.stages.sorting.rank_text`."""

from __future__ import annotations

from ..aggregate.accumulate import update_max
from ..core.grid import my_items
from ..primitives import Block, Pointer, address_of, int64, text
from ..string.text import bytes_of, length_of
from .normalized_keys import text_chunk


def find_splits(
    block: Block,
    count: int,
    texts: Pointer[text],
    ranks: Pointer[int64],
    splits: Pointer[int64],
    order: Pointer[int64],
) -> None:
    """For each tied group, `~length` of its common prefix, or zero if its strings are equal.

    `splits[count]` says whether any group differs. A null `order` means row order.
    """
    for position in my_items(block, count - 1):
        row, other = position, position + 1
        if address_of(order) != 0:
            row, other = order[position], order[position + 1]
        if ranks[row] == ranks[other]:
            left, right = texts[row], texts[other]
            shorter, offset = min(length_of(left), length_of(right)), 0
            while offset < shorter and bytes_of(left)[offset] == bytes_of(right)[offset]:
                offset += 1
            if offset < max(length_of(left), length_of(right)):
                update_max(splits, ranks[row], ~offset)
                update_max(splits, count, 1)


def read_chunks(
    block: Block,
    count: int,
    texts: Pointer[text],
    ranks: Pointer[int64],
    splits: Pointer[int64],
    chunks: Pointer[int64],
) -> None:
    for row in my_items(block, count):
        split = splits[ranks[row]]
        chunks[row] = 0 if split == 0 else text_chunk(texts[row], ~split)


def refine_ranks(
    block: Block,
    count: int,
    order: Pointer[int64],
    ranks: Pointer[int64],
    chunks: Pointer[int64],
    refined: Pointer[int64],
) -> None:
    """A row's new rank is the first sorted position that has its old rank and its chunk."""
    for position in my_items(block, count):
        row = order[position]
        first, last = ranks[row], position
        if first < last and chunks[order[last - 1]] != chunks[row]:
            first = last
        while first < last:
            middle = (first + last) >> 1
            if chunks[order[middle]] < chunks[row]:
                first = middle + 1
            else:
                last = middle
        refined[row] = first
