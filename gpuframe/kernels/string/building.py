"""Building strings in two passes: measure, then write.

A writer takes an address `out` and an offset, and returns the offset after its output. It runs
first with `out` zero, to measure, and then on the bytes that `reserve` allocated.
"""

from __future__ import annotations

from planner.physical.abi import HEAP_HEADER_BYTES

from ..core.tiles import lane
from ..primitives import (
    Pointer,
    address_of,
    atomic_add,
    device,
    exported,
    int64,
    int128,
    pointer_to,
    select,
    shuffle,
    text,
    uint8,
)
from ..scan.lookback import warp_scan
from ..scan.operators import add
from .characters import character_count, skip_characters
from .matching import find_end
from .text import byte_slice, bytes_of, length_of, text_at

_running_size = warp_scan(add)


@exported
def reserve(heap: Pointer[int64], capacity: int, size: int) -> int:
    """Warp-aggregated bump allocation of `size` bytes: the address, or zero if the heap is full.

    Every lane must call it. A warp's bytes are 16-byte aligned, as lists of 16-byte items need.
    """
    end, total = _running_size(int64(0), size)
    start = int64(0)
    if lane() == 0 and total > 0:
        start = atomic_add(heap, 0, (total + 15) & ~15)
    end += shuffle(start, 0)
    return select(end <= capacity, address_of(heap) + HEAP_HEADER_BYTES + end - size, 0)


@exported
def view_at(out: int, size: int) -> text:
    return text_at(pointer_to(out, uint8), size)


@device
def write_byte(out: int, offset: int, byte: int) -> int:
    if out != 0:
        pointer_to(out, uint8)[offset] = byte
    return offset + 1


@exported
def write_text(out: int, offset: int, value: text) -> int:
    if out != 0:
        for index in range(length_of(value)):
            pointer_to(out, uint8)[offset + index] = bytes_of(value)[index]
    return offset + length_of(value)


@exported
def write_repeated(out: int, offset: int, value: text, count: int) -> int:
    if out != 0:
        for index in range(count):
            write_text(out, offset + index * length_of(value), value)
    return offset + max(count, 0) * length_of(value)


@exported
def write_padding(out: int, offset: int, value: text, width: int, fill: text) -> int:
    """Repeat `fill` for as many characters as `value` is short of `width`."""
    lacking, each = max(width - character_count(value), 0), max(character_count(fill), 1)
    offset = write_repeated(out, offset, fill, lacking // each)
    return write_text(out, offset, byte_slice(fill, 0, skip_characters(fill, 0, lacking % each)))


@exported
def write_replaced(out: int, offset: int, value: text, old: text, new: text, limit: int) -> int:
    """Replace the first `limit` matches of `old`. An empty `old` matches at every boundary."""
    copied, start = int64(0), int64(0)
    for _ in range(min(limit, length_of(value) + 1)):
        end = find_end(value, old, start)
        if end > length_of(value):
            break
        offset = write_text(out, offset, byte_slice(value, copied, end - length_of(old)))
        offset, copied, start = write_text(out, offset, new), end, end
        if length_of(old) == 0:
            start = max(skip_characters(value, end, 1), end + 1)
    return write_text(out, offset, byte_slice(value, copied, length_of(value)))


@device
def _divmod10(number: int128) -> tuple[int128, int]:
    """`divmod(number, 10)` of a non-negative int128, by long division in 32-bit limbs."""
    if number >> 63 == 0:
        return int128(int64(number) // 10), int64(number) % 10
    quotient, remainder = int128(0), int64(0)
    for shift in range(96, -1, -32):
        part = remainder << 32 | int64(number >> shift) & 0xFFFFFFFF
        quotient, remainder = quotient << 32 | int128(part // 10), part % 10
    return quotient, remainder


@exported
def write_number(out: int, offset: int, number: int128, scale: int, min_digits: int) -> int:
    """In decimal, with `scale` digits after the point and at least `min_digits` before it."""
    if number < 0:
        offset, number = write_byte(out, offset, 45), -number
    digits, rest = 0, number
    while rest != 0:
        digits, rest = digits + 1, _divmod10(rest)[0]
    digits = max(digits, scale + min_digits)
    end = offset + digits + int64(scale > 0)
    if out != 0:
        for place in range(digits):
            number, digit = _divmod10(number)
            write_byte(out, end - 1 - place - int64(0 < scale <= place), 48 + digit)
        if scale > 0:
            write_byte(out, end - 1 - scale, 46)
    return end
