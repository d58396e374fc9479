"""Counter-based random row numbers: each is a pure function of a seed and a position."""

from __future__ import annotations

from ..primitives import device, exported, int64, leading_zeros, uint64
from ..string.text import hash_step

_ROUNDS = 8
_MIN_HALF_BITS = 4
"""A Feistel network on fewer bits gives biased permutations."""


@device
def _random_bits(seed: int, number: int) -> int:
    """63 random bits."""
    return int64(hash_step(hash_step(hash_step(uint64(seed)) + uint64(number))) >> uint64(1))


@exported
def random_row(position: int, count: int, seed: int) -> int:
    """Sampling with replacement: an independent draw from `range(count)` for each position."""
    return _random_bits(seed, position) % max(count, 1)


@exported
def feistel_permute(position: int, count: int, seed: int) -> int:
    """Sampling without replacement: the image of `position` in a permutation of `range(count)`.

    A Feistel network permutes a power of four, and cycle walking leads back below `count`.
    """
    half = max((65 - int64(leading_zeros(count))) >> 1, _MIN_HALF_BITS)
    mask = (int64(1) << half) - 1
    for _ in range(int64(1) << 2 * half):
        left, right = position >> half, position & mask
        for step in range(_ROUNDS):
            left, right = right, left ^ _random_bits(seed, right * _ROUNDS + step) & mask
        position = left << half | right
        if position < count:
            break
    return position
