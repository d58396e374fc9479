"""Loading a fragment's next batch on another thread, while this one is computed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context

from gpuframe.columns import Table
from gpuframe.io import FileRange
from gpuframe.targets.base import Target
from planner.errors import GpuFrameError

_BATCHES_IN_ROOM = 8
"""The next batch, its pages, and this batch's computation must all fit."""


class ReadAhead:
    """At most one batch that is on the target before its turn."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._ranges: Sequence[FileRange] = ()
        self._table: Table | None = None

    @property
    def nbytes(self) -> int:
        return _bytes_of(self._table) if self._table else 0

    def has_room_beside(self, batch: Table) -> bool:
        return self._target.has_room(_BATCHES_IN_ROOM * _bytes_of(batch))

    @contextmanager
    def loading(self, ranges: Sequence[FileRange], load: Callable[[], Table]) -> Iterator[None]:
        """The thread ends with the block, so that memory is accounted for in between."""

        def attempt() -> None:
            # If the query gets as far as these rows, it loads them again and meets the error.
            with suppress(GpuFrameError):
                table = load()
                self._target.synchronize()  # They are read on another stream.
                self._ranges, self._table = ranges, table

        with ThreadPoolExecutor(1, "gpuframe-reader") as reader:
            done = reader.submit(copy_context().run, attempt)
            yield
            done.result()

    def take(self, chunks: Sequence[object]) -> Table | None:
        """The batch, if it has these rows. It is not kept either way."""
        ranges, table, self._ranges, self._table = self._ranges, self._table, (), None
        return table if list(map(id, ranges)) == list(map(id, chunks)) else None


def _bytes_of(table: Table) -> int:
    buffers = (each for c in table.columns.values() for each in (c.data, c.validity, *c.heaps))
    return sum(each.nbytes for each in buffers if each)
