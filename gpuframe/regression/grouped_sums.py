"""Launching the kernels that sum groups' moments and scores, by atomics or in a fixed order."""

from __future__ import annotations

from gpuframe.execution.run import Run, data_of
from gpuframe.regression.solver import addresses_of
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
    """Each method takes the groups from `first` to `end`: see `kernels/regression/groups.py`."""

    def __init__(self, stage: FitGroups, run: Run) -> None:
        self._target, self._model = run.target, stage.model
        self._ends, self._dropped = (data_of(run.columns[s]) for s in (stage.ends, stage.dropped))
        self._clusters = data_of(run.columns[stage.clusters]) if stage.clusters else None
        order, fitted = run.columns[stage.order], self._rows(0, run.columns[stage.ends].length)
        count = stage.model.size - 1
        weights = stage.variables[count:] or (None,)
        columns = addresses_of(run, [*weights, *stage.variables[:count]])
        self._inputs = data_of(order).part(8 * (order.length - fitted), 8 * fitted), columns
        self._stride = 2 * stage.model.size + 1
        # Leaving room for several blocks on a processor lets some gather while others multiply.
        room = run.target.profile.block_words // 2 // self._stride
        self._staged = max(min(room, _MAX_STAGED_ROWS), 1)

    def equations(self, first: int, end: int) -> Buffer:
        """A table of the groups' normal equations."""
        target, model = self._target, self._model
        rows, words = self._rows(first, end), (end - first) * model.equation_words
        table = target.allocate(8 * words + 8)
        args = table, model.equation_words, model.size, first, end, self._ends
        for rescales in (False, True):
            target.fill(table, 0)
            if rescales:
                target.run(_groups.find_largest, rows, *args, *self._inputs)
            own = *self._inputs, self._dropped, int(model.intercept)
            target.run(_groups.begin, (end - first) * model.size, *args, *own)
            self._sum_moments(end - first, rows, *args)
            if target.read_words(table.part(8 * words, 8)) == [0]:
                break
        return table

    def scores(self, first: int, end: int, matrices: Buffer | None) -> Buffer:
        """The score sums of `kernels/regression/robust.py`."""
        target, size = self._target, self._model.size
        chunks = _ceil_div(self._rows(first, end), _MIN_CHUNK_ROWS)
        sums = target.filled(8 * (end - first) * size)
        split = target.filled(16 * chunks * size), target.filled(8 * chunks)
        args = matrices, sums, size, int(self._model.intercept), first, end, self._ends
        own = _MIN_CHUNK_ROWS, *split, *self._inputs, self._clusters
        target.run(_robust.sum_scores, chunks * target.profile.items_per_thread, *args, *own)
        if self._clusters:
            target.run(_robust.finish_split_clusters, chunks, *args[:3], chunks, *split)
        return sums

    def _sum_moments(self, groups: int, rows: int, *args: Buffer | int) -> None:
        own, words = (*self._inputs, self._staged), self._staged * self._stride
        self._target.run(_groups.sum_moments, rows, *args, *own, block_words=words)

    def _rows(self, first: int, end: int) -> int:
        def start(group: int) -> int:
            return self._target.read_words(self._ends.part(8 * group - 8, 8))[0] if group else 0

        return start(end) - start(first)


class _ReproducibleSums(GroupedSums):
    """Rows are cut into chunks whose length depends only on their number, and on the model."""

    def scores(self, first: int, end: int, matrices: Buffer | None) -> Buffer:
        target, size, rows = self._target, self._model.size, self._rows(first, end)
        length = max(_ceil_div(rows, _MAX_THREADS), _MIN_CHUNK_ROWS)
        chunks, count = _ceil_div(rows, length), (end - first) * size
        threads, groups = chunks * target.profile.items_per_thread, (first, end, self._ends, length)
        heads = target.allocate(16 * size * chunks) if self._clusters else None
        args = matrices, size, int(self._model.intercept), *groups, chunks
        own = *self._inputs, self._clusters, heads
        if self._clusters:
            target.run(_scores.sum_head_scores, threads, *args, *own)
        sums = target.filled(8 * count), target.filled(8 * size * chunks)
        target.run(_scores.sum_chunk_scores, threads, *args, *own, *sums)
        target.run(_scores.add_head_sums, count, size, *groups, *sums)
        return sums[0]

    def _sum_moments(self, groups: int, rows: int, *args: Buffer | int) -> None:
        target, profile, moments = self._target, self._target.profile, triangle(self._model.size)
        parts = min(max(profile.block // moments, 1), self._staged)
        part_rows, shortest = self._staged // parts, rows // (_MAX_BLOCKS * parts)
        length = part_rows * _ceil_div(max(shortest, _MIN_CHUNK_ROWS), part_rows)
        chunks = _ceil_div(rows, length)
        heads = target.filled(16 * moments * chunks)
        threads = _ceil_div(chunks, parts) * profile.block * profile.items_per_thread
        own = *self._inputs, length, chunks, parts, part_rows, heads
        target.run(
            _moments.sum_chunks, threads, *args, *own, block_words=self._staged * self._stride
        )
        target.run(_moments.add_heads, groups * moments, *args, length, heads)


def grouped_sums(stage: FitGroups, run: Run) -> GroupedSums:
    return (_ReproducibleSums if stage.reproducible else GroupedSums)(stage, run)


def _ceil_div(total: int, each: int) -> int:
    return -(-total // each)
