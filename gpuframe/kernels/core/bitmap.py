"""Bitmaps of int32 words, in Arrow's bit order."""

from __future__ import annotations

from ..primitives import Pointer, atomic_and, atomic_or, device, exported, int32


@exported
def bit_of(word: int, index: int) -> bool:
    """Bit `index` of a bitmap, given the word that holds it."""
    return word & int32(1 << (index & 31)) != 0


@device
def is_set(bitmap: Pointer[int32], index: int) -> bool:
    return bit_of(bitmap[index >> 5], index)


@exported
def clear_bit(bitmap: Pointer[int32], index: int) -> None:
    atomic_and(bitmap, index >> 5, ~(1 << (index & 31)))


@exported
def set_bit(bitmap: Pointer[int32], index: int) -> bool:
    """Atomic test-and-set: returns whether the bit was already set."""
    return bit_of(atomic_or(bitmap, index >> 5, 1 << (index & 31)), index)


@exported
def ensure_bit(bitmap: Pointer[int32], index: int) -> None:
    """Test before setting, which skips the atomic when many rows share a bit."""
    if not is_set(bitmap, index):
        set_bit(bitmap, index)
