"""Accumulators: int64 words that start at zero and merge by one commutative operation.

The global table has a row of `width` words for each group. Each block pre-aggregates in shared
memory (`shared`), in the layout of its `Tier`, and flushes to the table once, when it ends.
"""

from __future__ import annotations

from planner.physical.abi import ADD_FLOAT, ADD_INT, COUNT, FLOAT_ONE, LARGEST, MULTIPLY_INT

from ..core.tiles import lane
from ..join.hash_table import mix
from ..primitives import (
    BLOCK,
    WARP,
    WARP_BITS,
    Pointer,
    atomic_add,
    atomic_max,
    bits_of,
    compare_and_swap,
    exported,
    float64,
    float_from,
    int32,
    int64,
    load_relaxed,
    pointer_to,
    select,
    shuffle,
    sync,
    thread,
    uint32,
    uint64,
)

# A pivot is stored XORed with this NaN, which no arithmetic produces, so zero means unset.
_NO_PIVOT = 0x7FF4_5EED_0000_0001

Operations = Pointer[int64]
"""How each of a group's `width` words merges."""


@exported
def merge(operation: int, left: int, right: int) -> int:
    if operation <= ADD_INT:
        return left + right
    if operation == ADD_FLOAT:
        return bits_of(float_from(left) + float_from(right))
    if operation == LARGEST:
        return select(uint64(left) < uint64(right), right, left)
    if operation == MULTIPLY_INT:
        return (left ^ 1) * (right ^ 1) ^ 1
    return bits_of(float_from(left ^ FLOAT_ONE) * float_from(right ^ FLOAT_ONE)) ^ FLOAT_ONE


@exported
def merge_atomically(operation: int, words: Pointer[int64], index: int, word: int) -> None:
    if operation <= ADD_INT:
        atomic_add(words, index, word)
    elif operation == ADD_FLOAT:
        atomic_add(pointer_to(words, float64), index, float_from(word))
    elif operation == LARGEST:
        # Words only grow, so even a stale read can show that most rows need no atomic.
        if uint64(words[index]) < uint64(word):
            atomic_max(pointer_to(words, uint64), index, word)
    else:
        # A lock-free compare-and-swap loop: a swap fails only because another succeeded.
        seen = compare_and_swap(words, index, 0, word)
        expected = 0
        while seen != expected:
            expected = seen
            seen = compare_and_swap(words, index, expected, merge(operation, expected, word))


@exported
def update_max(words: Pointer[int64], index: int, word: int) -> None:
    merge_atomically(LARGEST, words, index, word)


@exported
def pivot(pivots: Pointer[int64], group: int, value: float) -> float:
    """The group's shift for shifted-data moments: the first value that any thread proposes."""
    word = pivots[group]
    if word == 0:
        word = load_relaxed(pivots, group)
    if word == 0:
        word = compare_and_swap(pivots, group, 0, bits_of(value) ^ _NO_PIVOT)
    return select(word == 0, value, float_from(word ^ _NO_PIVOT))


@exported
def clear_shared(shared: Pointer[int64], count: int) -> None:
    for index in range(thread(), count, BLOCK):
        shared[index] = 0
    sync()


@exported
def flush_warp(operation: int, table: Pointer[int64], index: int, word: int) -> None:
    """Reduce `word` across the warp by butterfly shuffles, and merge it into the table."""
    for step in range(WARP_BITS):
        word = merge(operation, word, shuffle(word, lane() ^ (1 << step)))
    if lane() == 0 and word != 0:
        merge_atomically(operation, table, index, word)


@exported
def update_private(operation: int, shared: Pointer[int64], index: int, word: int) -> None:
    """For few groups, a private table per thread: no atomics, and no bank conflicts."""
    own = int32(index * BLOCK + thread())
    shared[own] = merge(operation, shared[own], word)


@exported
def flush_private(
    operations: Operations, width: int, shared: Pointer[int64], table: Pointer[int64], groups: int
) -> None:
    sync()
    for index in range(thread() >> WARP_BITS, groups * width, BLOCK // WARP):
        operation, word = operations[index % width], 0
        for owner in range(lane(), BLOCK, WARP):
            word = merge(operation, word, shared[index * BLOCK + owner])
        flush_warp(operation, table, index, word)


@exported
def update_shared(operation: int, shared: Pointer[int64], index: int, word: int) -> None:
    """For thousands of groups, a block shares one table. Only 32-bit shared adds are native."""
    halves = pointer_to(shared, uint32)
    if BLOCK == 1:
        shared[index] = merge(operation, shared[index], word)
    elif operation == COUNT:
        atomic_add(halves, int32(2 * index), word)  # No block sees 2**32 rows.
    elif operation == ADD_INT:
        low = word & 0xFFFFFFFF
        high = uint32((word >> 32) + (int64(atomic_add(halves, int32(2 * index), low)) + low >> 32))
        if high != 0:
            atomic_add(halves, int32(2 * index + 1), high)
    else:
        merge_atomically(operation, shared, int32(index), word)


@exported
def flush_shared(
    operations: Operations, width: int, shared: Pointer[int64], table: Pointer[int64], groups: int
) -> None:
    sync()
    for index in range(thread(), groups * width, BLOCK):
        if shared[index] != 0:
            merge_atomically(operations[index % width], table, index, shared[index])


@exported
def cached_entry(shared: Pointer[int64], entries: int, width: int, group: int) -> int:
    """For more groups, a direct-mapped cache with no eviction: hot groups tend to arrive first.

    Returns the group's entry, or -1 if another group owns it. The tags follow the accumulators.
    """
    entry = int32(mix(group) & (entries - 1))
    owner = shared[entries * width + entry]
    if owner == 0:
        owner = compare_and_swap(shared, entries * width + entry, 0, group + 1)
    return select((owner == 0) | (owner == group + 1), entry, -1)


@exported
def flush_cached(
    operations: Operations, width: int, shared: Pointer[int64], table: Pointer[int64], entries: int
) -> None:
    sync()
    for index in range(thread(), entries * width, BLOCK):
        if shared[index] != 0:
            group = shared[entries * width + index // width] - 1
            column = index % width
            merge_atomically(operations[column], table, group * width + column, shared[index])
