"""Launching the kernel that solves normal equations, and making columns of its results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from gpuframe.columns import Column
from gpuframe.columns.arrow.text import upload_text
from gpuframe.columns.column import bitmap_bytes
from gpuframe.execution.run import Run, data_of
from gpuframe.targets.base import BUFFER_ALIGNMENT, Buffer, Target
from planner.physical.device import kernels
from planner.physical.program import Allocation
from planner.physical.values import BufferRef
from planner.regression import abi
from planner.regression.model import Model

_BATCH_BYTES = 1 << 29


class Solver:
    """Fills the columns of a `Regression`, or one column that has just the estimates."""

    def __init__(self, run: Run, model: Model, results: Sequence[BufferRef], fits: int) -> None:
        self._target, self._model = run.target, model
        self._matrix_words = abi.matrix_words(model.size)
        self._labels: Buffer | None = None
        self.output: tuple[Buffer, int, Buffer | None, int]
        """The fields of the kernels' `Output`."""
        rows = fits * len(model.terms)
        if len(results) == 1:
            column = run.allocate(Allocation(results[0], rows), ["estimates"])
            run.columns[results[0]], self.output = column, (data_of(column), 0, None, 0)
        else:
            labels = _labels(run.target, model.terms)
            run.heaps += labels.heaps
            self._labels, self.output = labels.data, _allocate_results(run, results, rows)

    def batches(self, fits: int, keeps_matrices: bool = False) -> Iterator[tuple[int, int]]:
        """Ranges of fits, whose normal equations take a bounded amount of memory."""
        words = self._model.equation_words + self._matrix_words * keeps_matrices
        step = max(_BATCH_BYTES // (8 * words), 1)
        return ((first, min(first + step, fits)) for first in range(0, fits, step))

    def solve(
        self,
        table: Buffer,
        first: int,
        end: int,
        *,
        precise: bool = True,
        keeps_matrices: bool = False,
    ) -> Buffer | None:
        """Solve the fits from `first` to `end`. Gives their swept matrices, if they were kept."""
        target, model, profile = self._target, self._model, self._target.profile
        fits = end - first
        # The odd stride keeps teams in different banks.
        room = profile.block_words // (self._matrix_words + 1)
        teams = max(min(profile.block // model.size, room, fits), 1)
        teams = 1 << teams.bit_length() - 1
        spare = None
        if keeps_matrices or not room:
            spare = target.allocate(8 * (fits + teams) * self._matrix_words)
        target.run(
            kernels.regression.solve.solve,
            -(-fits // teams) * profile.block * profile.items_per_thread,
            *(table, fits, model.equation_words, len(model.regressors), int(model.intercept)),
            *(model.ridge, int(precise), profile.block // teams, spare),
            *(self._labels, first * len(model.terms), *self.output),
            block_words=0 if spare else teams * (self._matrix_words + 1),
        )
        return spare

    def replace_errors(
        self, first: int, end: int, matrices: Buffer | None, score_sums: Buffer, ends: Buffer
    ) -> None:
        """With robust ones. `ends` counts the fitted rows of each group and those before it."""
        model = self._model
        self._target.run(
            kernels.regression.robust.write_errors,
            (end - first) * len(model.terms),
            *(matrices, score_sums, *groups_of(model, first, end, ends)),
            *(int(model.cov == "cluster"), *self.output),
        )


def groups_of(model: Model, first: int, end: int, ends: Buffer) -> tuple[Buffer | int, ...]:
    """The fields of the kernels' `Groups`."""
    return model.size, model.equation_words, int(model.intercept), first, end, ends


def addresses_of(run: Run, columns: Sequence[BufferRef | None]) -> Buffer:
    """A table through which one kernel can read any number of columns."""
    addresses = [data_of(run.columns[buffer]).address if buffer else 0 for buffer in columns]
    return run.target.uploaded(np.array(addresses, np.uint64).view(np.uint8))


def _allocate_results(
    run: Run, buffers: Sequence[BufferRef], rows: int
) -> tuple[Buffer, int, Buffer, int]:
    target, column_bytes, bits_bytes = run.target, _aligned(8 * rows), _aligned(bitmap_bytes(rows))
    units = [buffer.layout.storage.nbytes // 8 for buffer in buffers]
    data = target.allocate(sum(units) * column_bytes)
    bitmaps = target.filled(len(buffers) * bits_bytes, 0xFF)
    for number, buffer in enumerate(buffers):
        own = data.part(sum(units[:number]) * column_bytes, 8 * units[number] * rows)
        bitmap = bitmaps.part(number * bits_bytes, bitmap_bytes(rows))
        validity = bitmap if buffer.layout.nullable else None
        run.columns[buffer] = Column(target, buffer.layout, rows, own, validity)
    return data, column_bytes // 8, bitmaps, bits_bytes // 8


def _aligned(nbytes: int) -> int:
    return -(-nbytes // BUFFER_ALIGNMENT) * BUFFER_ALIGNMENT


@lru_cache(maxsize=64)
def _labels(target: Target, terms: tuple[str, ...]) -> Column:
    return upload_text(target, pa.chunked_array([[*abi.STATUSES, *terms]], pa.large_string()))
