"""Launching the kernel that solves least-squares systems, and making columns of its results."""

from __future__ import annotations

from functools import lru_cache

import pyarrow as pa

from gpuframe.columns import Column
from gpuframe.columns.column import bitmap_bytes
from gpuframe.columns.text import upload_text
from gpuframe.execution.run import Run, data_of
from gpuframe.targets.base import Target
from planner.lowering.program import Solve
from planner.source import STORAGE_BYTES

_STATUSES = ("empty", "not_finite", "rank_deficient", "no_dof", "ok")
_WIDEST = STORAGE_BYTES["text"]


def solve(stage: Solve, run: Run) -> None:
    is_second = stage.unsolved is not None
    if stage.unsolved is not None and not run.counts[stage.unsolved]:
        return
    target, table = run.target, run.columns[stage.table]
    systems = table.length // stage.system_words
    rows, regressors = systems * len(stage.terms), len(stage.terms) - stage.intercept
    labels = _labels(target, stage.terms)

    # The columns and their bitmaps share one buffer, so that one allocation and one fill do.
    bitmap_offset = rows * _WIDEST
    column_bytes = bitmap_offset + -(-bitmap_bytes(rows) // _WIDEST) * _WIDEST
    if not is_second:
        run.heaps += labels.heaps
        results = target.filled(len(stage.results) * column_bytes, 0xFF)
        for number, slot in enumerate(stage.results):
            layout, start = slot.layout, number * column_bytes
            data = results.part(start, rows * STORAGE_BYTES[layout.storage])
            bitmap = results.part(start + bitmap_offset, bitmap_bytes(rows))
            run.columns[slot] = Column(
                target, layout, rows, data, bitmap if layout.nullable else None
            )

    size = regressors + 2
    matrix_words = 2 * size * (size + 6)
    fits_block = matrix_words <= target.shape.block_words
    target.run(
        "regression.solve",
        systems * target.shape.block,
        data_of(table),
        systems,
        stage.system_words,
        regressors,
        int(stage.intercept),
        int(is_second),
        None if fits_block else target.allocate(8 * systems * matrix_words),
        labels.data,
        data_of(run.columns[stage.results[0]]),
        column_bytes // 8,
        bitmap_offset // 8,
        block_words=matrix_words if fits_block else 0,
    )


@lru_cache(maxsize=64)
def _labels(target: Target, terms: tuple[str, ...]) -> Column:
    return upload_text(target, pa.chunked_array([[*_STATUSES, *terms]], pa.large_string()))
