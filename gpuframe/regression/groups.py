"""Fitting groups, a batch of them at a time: see `kernels/regression/groups.py`."""

from __future__ import annotations

import numpy as np

from gpuframe.columns import Column
from gpuframe.execution.run import Run, data_of
from gpuframe.regression import grouped_sums as reproducible
from gpuframe.regression.solver import Solver, addresses_of
from gpuframe.targets.base import Buffer
from planner.ir.machine import INT64
from planner.physical.device import kernels
from planner.physical.program import FitGroups, MergeFits
from planner.physical.values import BufferRef
from planner.regression.model import Model

_MAX_STAGED_ROWS = 256
_PIECE_ROWS = 256
_ROWS_WORD = 1
"""Where a system counts its rows, as `kernels/regression/system.py` has it."""


def fit_groups(stage: FitGroups, run: Run) -> None:
    groups = run.columns[stage.ends].length
    if stage.systems:
        _tally_pulls(stage, stage.systems, run)
    elif (words := stage.results[0]).layout.storage == INT64:
        count = groups * stage.model.system_words
        table = _GroupedRows(stage, run).summed(0, groups) if groups else run.target.allocate(0)
        run.columns[words] = Column(run.target, words.layout, count, table.part(0, 8 * count))
    else:
        _fit(stage, groups, run)


def _fit(stage: FitGroups, groups: int, run: Run) -> None:
    solver = Solver(run, stage.model, stage.results, groups)
    if not groups:
        return
    rows, is_robust = _GroupedRows(stage, run), stage.model.cov != "classical"
    for first, end in solver.batches(groups, is_robust):
        table = rows.summed(first, end)
        matrices = solver.solve(table, first, end, precise=True, keeps_matrices=is_robust)
        del table  # The next batch takes its memory.
        if is_robust:
            tallies, ends = rows.tallies(first, end, matrices), data_of(run.columns[stage.ends])
            solver.replace_errors(first, end, matrices, tallies, ends)


def merge_fits(stage: MergeFits, run: Run) -> None:
    model, groups, target = stage.model, run.columns[stage.ends].length, run.target
    solver, ends = Solver(run, model, stage.results, groups), data_of(run.columns[stage.ends])
    for first, end in solver.batches(groups):
        table = _merged(run, model, stage.parts, ends, first, end)
        matrices = solver.solve(table, first, end, precise=True, keeps_matrices=bool(stage.tallies))
        if stage.tallies:
            tallies = target.allocate(8 * model.size)
            for number, slot in enumerate(stage.tallies):
                target.copy(data_of(run.columns[slot]).part(0, 8), tallies.part(8 * number, 8))
            solver.replace_errors(0, 1, matrices, tallies, table.part(8 * _ROWS_WORD, 8))


def _merged(run: Run, model: Model, parts: BufferRef, ends: Buffer, first: int, end: int) -> Buffer:
    table = run.target.filled(8 * (end - first) * model.system_words + 8)
    args = table, model.system_words, model.size, first, end, ends, data_of(run.columns[parts])
    run.target.run(kernels.regression.merging.merge, (end - first) * model.size**2, *args)
    return table


def _tally_pulls(stage: FitGroups, systems: BufferRef, run: Run) -> None:
    target, estimates = run.target, BufferRef(stage.results[0].layout)
    end = target.uploaded(np.array([run.columns[systems].length], np.int64).view(np.uint8))
    table = _merged(run, stage.model, systems, end, 0, 1)
    solver = Solver(run, stage.model, [estimates], 1)
    matrices = solver.solve(table, 0, 1, precise=True, keeps_matrices=True)
    tallies = _GroupedRows(stage, run).tallies(0, 1, matrices)
    for number, slot in enumerate(stage.results):
        target.copy(tallies.part(8 * number, 8), own := target.allocate(8))
        run.columns[slot] = Column(target, slot.layout, 1, own)


class _GroupedRows:
    def __init__(self, stage: FitGroups, run: Run) -> None:
        self._target, self._model = run.target, stage.model
        self._is_reproducible = stage.reproducible
        self._ends, self._dropped = (data_of(run.columns[s]) for s in (stage.ends, stage.dropped))
        self._clusters = data_of(run.columns[stage.clusters]) if stage.clusters else None
        order, fitted = run.columns[stage.order], self._start(run.columns[stage.ends].length)
        self._order = data_of(order).part(8 * (order.length - fitted), 8 * fitted)
        count = stage.model.size - 1
        weights = stage.variables[count:] or (None,)
        self._columns = addresses_of(run, [*weights, *stage.variables[:count]])

    def summed(self, first: int, end: int) -> Buffer:
        """The systems of these groups."""
        target, model = self._target, self._model
        rows, words = self._start(end) - self._start(first), (end - first) * model.system_words
        table, stride = target.allocate(8 * words + 8), 2 * model.size + 1
        # Leaving room for several blocks on a processor lets some gather while others multiply.
        staged = max(min(target.profile.block_words // 2 // stride, _MAX_STAGED_ROWS), 1)
        args = table, model.system_words, model.size, first, end, self._ends, self._order
        for rescales in (False, True):
            target.fill(table, 0)
            if rescales:
                target.run(kernels.regression.groups.find_largest, rows, *args, self._columns)
            target.run(
                kernels.regression.groups.begin,
                (end - first) * model.size,
                *(*args, self._columns, self._dropped, int(model.intercept)),
            )
            if self._is_reproducible:
                groups, listing = (first, end, self._ends), (self._order, self._columns)
                reproducible.sum_moments(target, model, table, groups, rows, listing, staged)
            else:
                target.run(
                    kernels.regression.groups.sum_moments,
                    rows,
                    *(*args, self._columns, staged),
                    block_words=staged * stride,
                )
            if target.read_words(table.part(8 * words, 8)) == [0]:
                break
        return table

    def tallies(self, first: int, end: int, matrices: Buffer | None) -> Buffer:
        """As `kernels/regression/robust.py` has them."""
        target, model, size = self._target, self._model, self._model.size
        rows = self._start(end) - self._start(first)
        if self._is_reproducible:
            groups, listing = (first, end, self._ends), (self._order, self._columns, self._clusters)
            return reproducible.tally_pulls(target, model, matrices, groups, rows, listing)
        pieces = -(-rows // _PIECE_ROWS)
        tallies = target.filled(8 * (end - first) * size)
        split = target.filled(16 * pieces * size), target.filled(8 * pieces)
        args = matrices, tallies, size, int(model.intercept), first, end, self._ends
        target.run(
            kernels.regression.robust.sum_pulls,
            pieces * target.profile.items_per_thread,
            *(*args, _PIECE_ROWS, *split, self._order, self._columns, self._clusters),
        )
        if self._clusters:
            target.run(kernels.regression.robust.sum_split_pulls, pieces, *args[:3], pieces, *split)
        return tallies

    def _start(self, group: int) -> int:
        return self._target.read_words(self._ends.part(8 * group - 8, 8))[0] if group else 0
