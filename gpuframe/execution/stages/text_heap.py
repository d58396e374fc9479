"""The string heap for the text that one pipeline makes."""

from __future__ import annotations

from gpuframe.execution.run import Run
from gpuframe.targets.base import Buffer
from planner.errors import OutOfMemoryError
from planner.physical.abi import HEAP_HEADER_BYTES

_GUESSED_BYTES_A_ROW = 32
# A result keeps its whole heap alive, so a larger one waits until a run has shown the need.
_MAX_BYTES_ON_A_GUESS = 1 << 26


class TextHeap:
    """A kernel counts what it asks for even once the heap is full, so a second run has enough."""

    def __init__(self) -> None:
        self._last_need: int | None = None

    def open(self, run: Run, rows: int, at_least: int) -> Buffer:
        guess = min(_GUESSED_BYTES_A_ROW * rows, _MAX_BYTES_ON_A_GUESS)
        guess = min(guess, run.target.memory.room() // 4)
        capacity = max(at_least, guess if self._last_need is None else self._last_need)
        try:
            heap = run.target.allocate(HEAP_HEADER_BYTES + capacity)
        except OutOfMemoryError as error:
            raise OutOfMemoryError(f"The text that the query makes does not fit. {error}") from None
        run.target.fill(heap.part(0, HEAP_HEADER_BYTES), 0)
        run.heap, run.heap_capacity = heap.address, capacity
        return heap

    def shortfall(self, run: Run, heap: Buffer) -> int:
        """How large a heap to try next, or zero if this one sufficed and now belongs to the run."""
        (need,) = run.target.read_words(heap.part(0, 8))
        if need > run.heap_capacity:
            # Text made from text that did not fit was undercounted, so doubling ensures an end.
            return max(need, 2 * run.heap_capacity)
        self._last_need = need
        run.heaps.append(heap)
        return 0
