"""Filling the caches of kernels on all cores, before any job is timed."""

from __future__ import annotations

import multiprocessing
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import gpuframe as gf
from gpuframe.execution import precompile, prepare


def precompile_queries(queries: Iterable[Callable[[], gf.LazyFrame]]) -> None:
    """Compiles the generated kernels of the query that each function builds."""
    plans = []
    for build in queries:
        with suppress(Exception):  # The query's own job will report it.
            plan = build()._plan
            prepare(plan)
            plans.append(plan)
    precompile(plans)


def compile_ahead(
    rehearse: Callable[[str, str, int], None], target: str, names: list[str], rows: int
) -> None:
    """Fills gpuframe's and CuPy's caches on disk by running the jobs small, side by side.

    Failures are dropped here, since each job will meet its own again and report it.
    """
    processes = min(len(names), os.cpu_count() or 1)
    if processes > 1:
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(processes, spawn, _compile_alone) as pool:
            for name in names:
                pool.submit(rehearse, target, name, rows)


def _compile_alone() -> None:
    os.environ["GPUFRAME_COMPILE_PROCESSES"] = "0"
