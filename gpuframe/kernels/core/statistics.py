"""Column statistics: minimum, maximum, non-null count and a HyperLogLog sketch."""

from __future__ import annotations

from planner.physical.abi import SKETCH_FLOAT, SKETCH_TEXT

from ..join.hash_table import mix
from ..primitives import (
    WARP,
    WARP_BITS,
    Block,
    Pointer,
    atomic_add,
    atomic_max,
    device,
    int32,
    int64,
    int128,
    leading_zeros,
    pointer_to,
    select,
    shuffle,
    thread,
    uint64,
)
from ..string.text import text_hash
from .grid import my_items
from .packed import fetch_high, is_present, read

SIGN = -(1 << 63)


def min_max_count(
    block: Block,
    values: Pointer[int64],
    encoding: int,
    validity: Pointer[int32],
    count: int,
    found: Pointer[uint64],
    refining: int,
) -> None:
    """Find the minimum, maximum and count of the non-null integers. `found` starts as zeros.

    Keys are unsigned, so signed values are biased. `found[0]` gets the least key, complemented,
    `found[1]` the greatest, and `found[4]` the count. There are no 128-bit atomics, so the key of a
    128-bit value is its high word; a second launch, with `refining`, stores the matching extreme
    low words in `found[2:4]`.
    """
    bias = select(encoding == 64, 0, SIGN)
    wide = abs(encoding) == 128
    lowest, highest = (found[0], found[1]) if refining else (uint64(0), uint64(0))
    least, greatest, present = uint64(0), uint64(0), 0
    for row in my_items(block, count):
        low = read(values, encoding, row)
        key = uint64(select(wide, fetch_high(wide, values, row), low) ^ bias)
        if not is_present(validity, row):
            continue
        if refining:
            least = max(least, select(~key == lowest, ~uint64(low), uint64(0)))
            greatest = max(greatest, select(key == highest, uint64(low), uint64(0)))
        else:
            least, greatest, present = max(least, ~key), max(greatest, key), present + 1

    lane = thread() & (WARP - 1)
    for step in range(WARP_BITS):
        other = shuffle((least, greatest, present), lane ^ (1 << step))
        least, greatest, present = max(least, other[0]), max(greatest, other[1]), present + other[2]
    if lane == 0:
        atomic_max(found, 2 * refining, least)
        atomic_max(found, 2 * refining + 1, greatest)
        atomic_add(found, 4, present)


@device
def _canonical_float(bits: int, width: int) -> int:
    """One bit pattern for both zeros, and one for every NaN."""
    magnitude = bits & ~(-1 << (width - 1))
    infinity = select(width == 32, 0x7F800000, 0x7FF0000000000000)
    return select(magnitude > infinity, -1, select(magnitude == 0, 0, bits))


def hyperloglog(
    block: Block,
    values: Pointer[int64],
    encoding: int,
    family: int,
    validity: Pointer[int32],
    count: int,
    ranks: Pointer[int32],
    index_bits: int,
) -> None:
    """Add the non-null values to the `2**index_bits` registers of a HyperLogLog."""
    for row in my_items(block, count):
        if not is_present(validity, row):
            continue
        low = read(values, encoding, row)
        if family == SKETCH_TEXT:
            hashed = text_hash(pointer_to(values, int128)[row], 0)
        elif family == SKETCH_FLOAT:
            hashed = mix(_canonical_float(low, encoding))
        else:
            hashed = mix(low ^ mix(fetch_high(abs(encoding) == 128, values, row)))
        register = hashed & ((1 << index_bits) - 1)
        rank = leading_zeros(hashed | 1 << (index_bits - 1)) + 1
        # Registers only grow, so a stale read costs an atomic at worst. Most rows need none.
        if ranks[register] < rank:
            atomic_max(ranks, register, rank)
