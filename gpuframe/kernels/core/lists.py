"""Lists, held like strings as an (address, byte length) view of 16-byte items.

An item is an integer, the bits of a float64, or a string view. The least int128 means null.
"""

from __future__ import annotations

from planner.physical.abi import LIST_ITEM_BYTES

from ..primitives import (
    Block,
    Pointer,
    address_of,
    exported,
    int32,
    int64,
    int128,
    pointer_to,
    text,
)
from ..string.building import view_at, write_text
from ..string.substrings import next_field
from ..string.text import byte_slice, length_of
from .bitmap import clear_bit, is_set
from .grid import my_items


@exported
def null_item() -> int128:
    return int128(1) << 127


@exported
def list_length(items: text) -> int:
    return length_of(items) // LIST_ITEM_BYTES


@exported
def item_at(items: text, index: int) -> int128:
    return pointer_to(int64(items), int128)[index]


@exported
def list_view(items: Pointer[int128], start: int, end: int) -> text:
    return view_at(address_of(items) + LIST_ITEM_BYTES * start, LIST_ITEM_BYTES * (end - start))


@exported
def list_slice(items: text, first: int, count: int) -> text:
    """A negative `first` counts from the end. Whatever falls outside the list is dropped."""
    length = list_length(items)
    if first < 0:
        first += length
    start, end = min(max(first, 0), length), min(max(first + count, 0), length)
    return byte_slice(items, LIST_ITEM_BYTES * start, LIST_ITEM_BYTES * max(start, end))


@exported
def has_null(items: text) -> bool:
    for index in range(list_length(items)):
        if item_at(items, index) == null_item():
            return True
    return False


@exported
def write_split(out: int, offset: int, value: text, separator: text) -> int:
    start = int64(length_of(value) + length_of(separator) == 0)
    while start <= length_of(value):
        end, following = next_field(value, separator, start)
        if out != 0:
            pointer_to(out + offset, int128)[0] = byte_slice(value, start, end)
        offset, start = offset + LIST_ITEM_BYTES, following
    return offset


@exported
def write_joined(out: int, offset: int, items: text, separator: text) -> int:
    """Join the non-null strings with `separator`."""
    is_first = True
    for index in range(list_length(items)):
        item = item_at(items, index)
        if item != null_item():
            if not is_first:
                offset = write_text(out, offset, separator)
            offset = write_text(out, offset, item)
            is_first = False
    return offset


@exported
def write_categories(
    out: int, offset: int, items: text, categories: text, starts: Pointer[int64]
) -> int:
    """Decode a list of Enum codes to strings. `categories` is the names, concatenated."""
    for index in range(list_length(items)):
        item = item_at(items, index)
        if out != 0:
            if item != null_item():
                item = byte_slice(categories, starts[int64(item)], starts[int64(item) + 1])
            pointer_to(out + offset, int128)[0] = item
        offset += LIST_ITEM_BYTES
    return offset


def pack_items(block: Block, count: int, items: Pointer[int128], validity: Pointer[int32]) -> None:
    """Replace the validity bitmap by null sentinels, in place."""
    for index in my_items(block, count):
        if not is_set(validity, index):
            items[index] = null_item()


def unpack_items(
    block: Block, count: int, items: Pointer[int128], validity: Pointer[int32]
) -> None:
    """The inverse of `pack_items`. `validity` must start as all ones."""
    for index in my_items(block, count):
        if items[index] == null_item():
            items[index] = int128(0)
            clear_bit(validity, index)


def view_lists(
    block: Block, count: int, offsets: Pointer[int64], items: Pointer[int128], lists: Pointer[text]
) -> None:
    for row in my_items(block, count):
        lists[row] = list_view(items, offsets[row], offsets[row + 1])
