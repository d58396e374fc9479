"""Launching one pipeline: its memory and its retries."""

from __future__ import annotations

from collections import Counter
from functools import partial

from gpuframe.codegen.kernel import MAX_ARGUMENTS
from gpuframe.columns import Column
from gpuframe.columns.column import bitmap_bytes
from gpuframe.execution.result_compaction import MAX_OVERHEAD, SMALL_BYTES
from gpuframe.execution.run import Run, WrongGuessError, data_of, row_bits
from gpuframe.execution.stages.arguments import as_bytes
from gpuframe.execution.stages.failures import explain_failure
from gpuframe.execution.stages.tiers import TieredKernel
from gpuframe.targets.base import Buffer, Target
from gpuframe.targets.memory import out_of_memory
from planner.errors import ComputeError, OutOfMemoryError
from planner.physical.abi import HEAP_HEADER_BYTES, PROBLEM, PRODUCED, STATUS_WORDS, WARNINGS
from planner.physical.program import Compaction, Hashing, Pipeline, Size
from planner.physical.steps import Failure, WrongGuess
from planner.physical.values import Address, BufferRef, Heap

# Asking the driver what is free takes longer than a small query does.
_SURELY_FREE_BYTES = 1 << 30
# An estimate of the groups can be far too high, whereas a table that is too small fails fast.
_MAX_SLOTS_ON_A_GUESS = 1 << 22
_SPARE_SLOTS = 64
_GUESSED_BYTES_A_ROW = 32
# A result keeps its whole heap alive, so a larger one waits until a run has shown the need.
_MAX_BYTES_ON_A_GUESS = 1 << 26


class PreparedPipeline:
    def __init__(self, pipeline: Pipeline, target: Target) -> None:
        self.pipeline, self._target = pipeline, target
        self.kernel = TieredKernel(pipeline, target)
        self.source = self.kernel.source
        self._slots_that_sufficed = 0
        makes_text = any(isinstance(each, Heap) for each in self.source.parameters)
        self._text_heap = TextHeap() if makes_text else None
        capacity = pipeline.sizing and pipeline.sizing.capacity
        self._compacted = [each.buffer for each in pipeline.allocations if each.rows is capacity]
        self._compacted_row_bytes = sum(buffer.layout.storage.nbytes for buffer in self._compacted)
        self._row_bits: Counter[Size] = Counter()
        for allocation in pipeline.allocations:
            self._row_bits[allocation.rows] += row_bits(allocation)
        self._reports = bool(
            self.source.problems or self.source.warnings or self.source.state_words
        )

    @property
    def buffers(self) -> list[BufferRef]:
        read = [
            p.buffer
            for p in self.source.parameters
            if isinstance(p, Address) and p.part != "dictionary"
        ]
        return read + [allocation.buffer for allocation in self.pipeline.allocations]

    def __call__(self, run: Run) -> None:
        rows, sizing = run.size(self.pipeline.rows), self.pipeline.sizing
        if isinstance(sizing, Compaction):
            self._compact(run, rows, sizing)
        elif isinstance(sizing, Hashing):
            self._hash(run, rows, sizing)
        else:
            self._launch(run, rows)

    def _compact(self, run: Run, rows: int, sizing: Compaction) -> None:
        """Allocate for every row if memory is plentiful. Otherwise guess, and rerun on overflow."""
        capacity, row_bytes = rows, self._compacted_row_bytes
        if rows * row_bytes > _surely_free(run.target):
            capacity = min(rows, run.target.free_bytes() // 2 // row_bytes)
        while True:
            run.counts[sizing.capacity] = capacity
            produced = self._launch(run, rows)[1]
            if produced <= capacity:
                break
            capacity = produced
        run.counts[sizing.produced] = produced
        for buffer in self._compacted:
            run.columns[buffer] = _trimmed(run.columns[buffer], produced)

    def _hash(self, run: Run, rows: int, sizing: Hashing) -> None:
        roomy = 2 * rows + _SPARE_SLOTS
        capacity = self._slots_that_sufficed or roomy
        if sizing.expected is not None and not self._slots_that_sufficed:
            capacity = min(roomy, 2 * sizing.expected + _SPARE_SLOTS, _MAX_SLOTS_ON_A_GUESS)
        while True:
            run.counts[sizing.capacity] = capacity
            if not self._launch(run, rows)[0]:
                self._slots_that_sufficed = capacity
                return
            # Past `roomy` only bad luck fills a table, and any other capacity hashes differently.
            capacity = min(8 * capacity, roomy) if capacity < roomy else capacity + 1

    def _launch(self, run: Run, rows: int, heap_bytes: int = 0) -> tuple[bool, int]:
        """Whether a hash table filled up, and how many rows a compaction produced."""
        target = run.target
        for allocation in self.pipeline.allocations:
            run.columns.pop(allocation.buffer, None)  # A retry frees before it allocates.
        self._require_room(run)
        for allocation in self.pipeline.allocations:
            run.columns[allocation.buffer] = run.allocate(allocation, self.pipeline.description)
        if rows == 0:
            return False, 0
        arguments, launch = self.kernel.choose(rows)
        source = arguments.source
        tiles = -(-rows // source.tile_rows)
        status_words = STATUS_WORDS + tiles * source.state_words
        status = run.scratch(8 * status_words, True) if self._reports else None
        if self._text_heap:
            # A pipeline that adds to an earlier one's table cannot run twice, but needs no more.
            earlier = [] if self.pipeline.allocations else [each.nbytes for each in run.heaps]
            heap = self._text_heap.open(run, rows, max([heap_bytes, *earlier]))
        args = arguments.words(run)
        if len(args) > MAX_ARGUMENTS:
            more = target.uploaded(as_bytes(args[MAX_ARGUMENTS:]))
            args[MAX_ARGUMENTS:] = [more.address]
        launch(tiles, source.block_words, [rows, status.address if status else 0, *args])
        if self._text_heap and (heap_bytes := self._text_heap.shortfall(run, heap)):
            del heap
            return self._launch(run, rows, heap_bytes)
        if status is None:
            return False, 0
        words = target.read_words(status.part(0, 8 * (PRODUCED + 1)))
        if words[PROBLEM]:
            self._raise_unless_table_full(words[PROBLEM], run)
            return True, 0
        if raised := words[WARNINGS]:
            run.warnings += [text for bit, text in enumerate(source.warnings) if raised >> bit & 1]
        return False, words[PRODUCED]

    def _require_room(self, run: Run) -> None:
        """Memory that is not yet written counts as free on the host, so ask for all at once."""
        needed = 0
        for size, bits in self._row_bits.items():
            needed += run.size(size) * bits // 8
        is_large = needed > SMALL_BYTES and needed > _surely_free(run.target)
        if is_large and needed > (free := run.target.free_bytes()):
            rows = max(map(run.size, self._row_bits))
            raise run.no_room(rows, self.pipeline.description, out_of_memory(needed, free))

    def _raise_unless_table_full(self, code: int, run: Run) -> None:
        if code > len(self.source.problems):
            raise ComputeError("A kernel gave up waiting for an earlier tile. Run the query again.")
        problem = self.source.problems[code - 1]
        if isinstance(problem, Failure):
            prepare = partial(PreparedPipeline, target=self._target)
            raise ComputeError(explain_failure(problem, self.pipeline, run, prepare))
        if isinstance(problem, WrongGuess):
            raise WrongGuessError(problem.name)


def _surely_free(target: Target) -> int:
    return min(_SURELY_FREE_BYTES, target.memory.room() // 2)


def _trimmed(column: Column, rows: int) -> Column:
    """The first `rows`, copied out of their memory if they would keep much more of it alive."""
    target, room = column.target, data_of(column)
    data = room.part(0, rows * column.layout.storage.nbytes)
    validity = column.validity and column.validity.part(0, bitmap_bytes(rows))
    if room.nbytes > SMALL_BYTES and MAX_OVERHEAD * rows < column.length:
        data, validity = _copied(target, data), validity and _copied(target, validity)
    return Column(target, column.layout, rows, data, validity)


def _copied(target: Target, buffer: Buffer) -> Buffer:
    copy = target.allocate(buffer.nbytes)
    target.copy(buffer, copy)
    return copy


class TextHeap:
    """A pipeline's string heap. Its kernel counts requests past the end, so a rerun has enough."""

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
