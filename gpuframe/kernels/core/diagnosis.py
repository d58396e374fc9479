"""Finding the first row that failed a check."""

from __future__ import annotations

from ..primitives import Pointer, atomic_max, device, uint64


@device
def note_row(first: Pointer[uint64], row: int) -> None:
    """The word starts at zero, and ends as the complement of the least row."""
    # Looking first keeps a failure in every row from queueing every thread on one word.
    if first[0] < uint64(~row):
        atomic_max(first, 0, uint64(~row))
