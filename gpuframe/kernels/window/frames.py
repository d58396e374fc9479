"""Window frames: searching for RANGE bounds, and selection by rank in narrow frames."""

from __future__ import annotations

from ..core.storage import Stored, Wide
from ..primitives import Pointer, exported, float64, int64, select
from ..sort.normalized_keys import float_key

# Beyond this a float quotient is too coarse to tell adjacent blocks apart.
_MAX_BLOCKS = 2.0**48


@exported
def gallop(keys: Pointer[Stored], low: int, high: int, near: int, bound: Wide) -> int:
    """Lower bound of `bound` in the ascending `keys[low:high]`.

    Galloping search from `near` costs the logarithm of the distance, not of the partition's size.
    """
    low, high, step = int64(low), int64(high), 1
    if keys[near] >= bound:
        high = near
        while high - step >= low and keys[high - step] >= bound:
            high -= step
            step <<= 1
        low = max(low, high - step + 1)
    else:
        low = near + 1
        while low + step <= high and keys[low + step - 1] < bound:
            low += step
            step <<= 1
        high = min(high, low + step - 1)
    while low < high:
        middle = (low + high) >> 1
        is_before = keys[middle] < bound
        low, high = select(is_before, middle + 1, low), select(is_before, high, middle)
    return low


@exported
def float_block(value: float, width: float) -> int:
    """A label for `floor(value / width)`. Beyond `_MAX_BLOCKS`, each value gets its own."""
    block = value / width
    truncated = float64(int64(select(abs(block) < _MAX_BLOCKS, block, 0.0)))
    label = float_key(select(truncated > block, truncated - 1.0, truncated))
    return select(abs(block) < _MAX_BLOCKS, label, ~float_key(value))


@exported
def select_by_counting(keys: Pointer[int64], start: int, end: int, rank: int) -> int:
    """The position of the key with this rank, by quadratic counting. For narrow frames."""
    for position in range(start, end):
        key, smaller, equal = keys[position], 0, 0
        for other in range(start, end):
            smaller += keys[other] < key
            equal += keys[other] == key
        if smaller <= rank < smaller + equal:
            return position
    return int64(start)
