"""Launching the kernels that sum groups' moments and scores, by atomics or in a fixed order."""

from __future__ import annotations

from gpuframe.execution.run import Run, data_of
from gpuframe.regression.solver import addresses_of, groups_of
from gpuframe.targets.base import Buffer
from planner.physical.device import kernels
from planner.regression.abi import triangle
from planner.regression.physical import FitGroups

_groups, _robust = kernels.regression.groups, kernels.regression.robust
_moments, _scores = kernels.regression.reproducible_moments, kernels.regression.reproducible_scores

_MAX_STAGED_ROWS = 256
_MIN_CHUNK_ROWS = 256
# Enough to fill a GPU. One thread adds up a group's chunks, so there should be no more.
_MAX_BLOCKS, _MAX_THREADS = 1024, 1 << 16


class GroupedSums:
    """The sums of the groups from `first` to `end`: see `kernels/regression/groups.py`."""

    def __init__(self, stage: FitGroups, run: Run, first: int, end: int) -> None:
        self._target, self._model, self._group_count = run.target, stage.model, end - first
        ends, order = run.columns[stage.ends], run.columns[stage.order]

        def start(group: int) -> int:
            return run.target.read_words(data_of(ends).part(8 * group - 8, 8))[0] if group else 0

        fitted = start(ends.length)
        self._row_count = (fitted if end == ends.length else start(end)) - start(first)
        self._dropped = data_of(run.columns[stage.dropped])
        self._clusters = data_of(run.columns[stage.clusters]) if stage.clusters else None
        count = stage.model.size - 1
        weights = stage.variables[count:] or (None,)
        columns = addresses_of(run, [*weights, *stage.variables[:count]])
        listed = data_of(order).part(8 * (order.length - fitted), 8 * fitted)
        self._groups = groups_of(stage.model, first, end, data_of(ends))
        self._inputs = *self._groups, listed, columns, self._clusters
        stride = 2 * stage.model.size + 1
        # Leaving room for several blocks on a processor lets some gather while others multiply.
        room = run.target.profile.block_words // 2 // stride
        self._staged = max(min(room, _MAX_STAGED_ROWS), 1)
        self._block_words = self._staged * stride

    def equations(self) -> Buffer:
        """A table of the groups' normal equations."""
        target, words = self._target, self._group_count * self._model.equation_words
        table = target.allocate(8 * words + 8)
        args = table, *self._inputs
        for rescales in (False, True):
            target.fill(table, 0)
            if rescales:
                target.run(_groups.find_largest, self._row_count, *args)
            target.run(_groups.begin, self._group_count * self._model.size, *args, self._dropped)
            self._sum_moments(table)
            if target.read_words(table.part(8 * words, 8)) == [0]:
                break
        return table

    def scores(self, matrices: Buffer | None) -> Buffer:
        """The score sums of `kernels/regression/robust.py`."""
        target, size = self._target, self._model.size
        chunks = _ceil_div(self._row_count, _MIN_CHUNK_ROWS)
        sums = target.filled(8 * self._group_count * size)
        split = target.filled(16 * chunks * size), target.filled(8 * chunks)
        args = matrices, sums, *self._inputs, _MIN_CHUNK_ROWS, *split
        target.run(_robust.sum_scores, chunks * target.profile.items_per_thread, *args)
        if self._clusters:
            target.run(_robust.finish_split_clusters, chunks, matrices, sums, size, chunks, *split)
        return sums

    def _sum_moments(self, table: Buffer) -> None:
        args = table, *self._inputs, self._staged
        self._target.run(_groups.sum_moments, self._row_count, *args, block_words=self._block_words)


class _ReproducibleSums(GroupedSums):
    """Rows are cut into chunks whose length depends only on their number, and on the model."""

    def scores(self, matrices: Buffer | None) -> Buffer:
        target, size = self._target, self._model.size
        length = max(_ceil_div(self._row_count, _MAX_THREADS), _MIN_CHUNK_ROWS)
        chunks, count = _ceil_div(self._row_count, length), self._group_count * size
        threads = chunks * target.profile.items_per_thread
        heads = target.allocate(16 * size * chunks) if self._clusters else None
        args = matrices, *self._inputs, length, chunks, heads
        if self._clusters:
            target.run(_scores.sum_head_scores, threads, *args)
        sums = target.filled(8 * count), target.filled(8 * size * chunks)
        target.run(_scores.sum_chunk_scores, threads, *args, *sums)
        target.run(_scores.add_head_sums, count, *self._groups, length, *sums)
        return sums[0]

    def _sum_moments(self, table: Buffer) -> None:
        target, profile, moments = self._target, self._target.profile, triangle(self._model.size)
        parts = min(max(profile.block // moments, 1), self._staged)
        part_rows, shortest = self._staged // parts, self._row_count // (_MAX_BLOCKS * parts)
        length = part_rows * _ceil_div(max(shortest, _MIN_CHUNK_ROWS), part_rows)
        number = _ceil_div(self._row_count, length)
        chunks = length, number, target.filled(16 * moments * number)
        threads = _ceil_div(number, parts) * profile.block * profile.items_per_thread
        args = table, *self._inputs, *chunks, parts, part_rows
        target.run(_moments.sum_chunks, threads, *args, block_words=self._block_words)
        target.run(_moments.add_heads, self._group_count * moments, table, *self._groups, *chunks)


def grouped_sums(stage: FitGroups, run: Run, first: int, end: int) -> GroupedSums:
    return (_ReproducibleSums if stage.reproducible else GroupedSums)(stage, run, first, end)


def _ceil_div(total: int, each: int) -> int:
    return -(-total // each)
