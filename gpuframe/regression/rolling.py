"""Fitting each row's window, a batch of rows at a time: see `kernels/regression/rolling.py`."""

from __future__ import annotations

from gpuframe.execution.run import Run, data_of
from gpuframe.regression.solver import Solver, addresses_of
from planner.physical.device import kernels
from planner.physical.program import FitWindows

_rolling = kernels.regression.rolling
_FANOUT, _CHUNK_ROWS = 64, 256


def fit_windows(stage: FitWindows, run: Run) -> None:
    target, model, starts = run.target, stage.model, run.columns[stage.starts]
    rows, moments = starts.length, model.size * (model.size + 1) // 2
    solver = Solver(run, model, (stage.estimates,), rows)
    tree = target.allocate(16 * moments * (rows // (_FANOUT - 1) + 1))
    args = addresses_of(run, stage.variables), tree, model.size
    below, level_start, nodes = -1, 0, rows
    while nodes := nodes // _FANOUT:
        target.run(_rolling.sum_level, nodes * moments, *args, below, level_start, nodes)
        below, level_start = level_start, level_start + nodes
    for first, end in solver.batches(rows):
        table = target.filled(8 * (end - first) * model.system_words)
        target.run(
            _rolling.sum_windows,
            -(-(end - first) // _CHUNK_ROWS) * moments * target.profile.items_per_thread,
            *(*args, rows, data_of(starts), stage.min_samples),
            *(table, model.system_words, first, end),
        )
        solver.solve(table, first, end, precise=True)
        del table  # The next batch takes its memory.
