"""Running the stages of `planner/regression/physical.py`, a batch of fits at a time."""

from __future__ import annotations

import numpy as np

from gpuframe.columns import Column
from gpuframe.execution.run import Run, data_of
from gpuframe.execution.stages.generic import run_extension
from gpuframe.regression.grouped_sums import grouped_sums
from gpuframe.regression.solver import Solver, addresses_of, groups_of
from gpuframe.targets.base import Buffer
from planner.ir.machine import INT64
from planner.physical.device import kernels
from planner.physical.values import BufferRef
from planner.regression.abi import CHUNK_ROWS, FANOUT, ROWS, triangle
from planner.regression.model import Model
from planner.regression.physical import FitGroups, FitWindows, MergeFits, Solve

_rolling = kernels.regression.rolling


@run_extension.register
def _solve(stage: Solve, run: Run) -> None:
    if stage.unsolved is None or run.counts[stage.unsolved]:
        table, precise = data_of(run.columns[stage.table]), stage.unsolved is not None
        Solver(run, stage.model, stage.results, 1).solve(table, 0, 1, precise=precise)


@run_extension.register
def _fit_groups(stage: FitGroups, run: Run) -> None:
    groups = run.columns[stage.ends].length
    if stage.partials:
        _sum_scores(stage, stage.partials, run)
    elif (words := stage.results[0]).layout.storage == INT64:
        count = groups * stage.model.equation_words
        table = (
            grouped_sums(stage, run, 0, groups).equations() if groups else run.target.allocate(0)
        )
        run.columns[words] = Column(run.target, words.layout, count, table.part(0, 8 * count))
    else:
        _fit(stage, groups, run)


def _fit(stage: FitGroups, groups: int, run: Run) -> None:
    solver = Solver(run, stage.model, stage.results, groups)
    ends, is_robust = data_of(run.columns[stage.ends]), stage.model.cov != "classical"
    for first, end in solver.batches(groups, is_robust):
        sums = grouped_sums(stage, run, first, end)
        matrices = solver.solve(sums.equations(), first, end, keeps_matrices=is_robust)
        if is_robust:
            solver.replace_errors(first, end, matrices, sums.scores(matrices), ends)


@run_extension.register
def _merge_fits(stage: MergeFits, run: Run) -> None:
    model, groups, target = stage.model, run.columns[stage.ends].length, run.target
    solver, ends = Solver(run, model, stage.results, groups), data_of(run.columns[stage.ends])
    is_robust = bool(stage.score_sums)
    for first, end in solver.batches(groups):
        table = _merged(run, model, stage.partials, ends, first, end)
        matrices = solver.solve(table, first, end, keeps_matrices=is_robust)
        if is_robust:
            scores = target.allocate(8 * model.size)
            for number, buffer in enumerate(stage.score_sums):
                target.copy(data_of(run.columns[buffer]).part(0, 8), scores.part(8 * number, 8))
            solver.replace_errors(0, 1, matrices, scores, table.part(8 * ROWS, 8))


def _merged(run: Run, model: Model, words: BufferRef, ends: Buffer, first: int, end: int) -> Buffer:
    table = run.target.filled(8 * (end - first) * model.equation_words + 8)
    args = table, *groups_of(model, first, end, ends), data_of(run.columns[words])
    run.target.run(kernels.regression.merging.merge, (end - first) * model.size**2, *args)
    return table


def _sum_scores(stage: FitGroups, partials: BufferRef, run: Run) -> None:
    target, estimates = run.target, BufferRef(stage.results[0].layout)
    end = target.uploaded(np.array([run.columns[partials].length], np.int64).view(np.uint8))
    table = _merged(run, stage.model, partials, end, 0, 1)
    solver = Solver(run, stage.model, [estimates], 1)
    matrices = solver.solve(table, 0, 1, keeps_matrices=True)
    scores = grouped_sums(stage, run, 0, 1).scores(matrices)
    for number, buffer in enumerate(stage.results):
        target.copy(scores.part(8 * number, 8), own := target.allocate(8))
        run.columns[buffer] = Column(target, buffer.layout, 1, own)


@run_extension.register
def _fit_windows(stage: FitWindows, run: Run) -> None:
    target, model, starts = run.target, stage.model, run.columns[stage.starts]
    rows, moments = starts.length, triangle(model.size)
    solver = Solver(run, model, (stage.estimates,), rows)
    tree = target.allocate(16 * moments * (rows // (FANOUT - 1) + 1))
    args = addresses_of(run, stage.variables), tree, model.size
    below, level_start, nodes = -1, 0, rows
    while nodes := nodes // FANOUT:
        target.run(_rolling.sum_level, nodes * moments, *args, below, level_start, nodes)
        below, level_start = level_start, level_start + nodes
    for first, end in solver.batches(rows):
        table = target.filled(8 * (end - first) * model.equation_words)
        target.run(
            _rolling.sum_windows,
            -(-(end - first) // CHUNK_ROWS) * moments * target.profile.items_per_thread,
            *(*args, rows, data_of(starts), stage.min_samples),
            *(table, model.equation_words, first, end),
        )
        solver.solve(table, first, end)
        del table  # The next batch takes its memory.
