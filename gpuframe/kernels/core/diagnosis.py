"""Finding the first row that failed a check."""

from __future__ import annotations

from ..primitives import Pointer, atomic_max, device, uint64


@device
def note_row(first: Pointer[uint64], row: int) -> None:
    """Atomic minimum of `row`, stored complemented so that the word can start at zero."""
    # Test before the atomic: if every row fails, all threads would contend for this word.
    if first[0] < uint64(~row):
        atomic_max(first, 0, uint64(~row))
