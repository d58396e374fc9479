"""Filling the caches of kernels on all cores, before any job is timed."""

from __future__ import annotations

import multiprocessing
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import gpuframe as gf
from gpuframe.execution.query import Query
from gpuframe.targets.base import Target
from planner.errors import GpuFrameError


def precompile_queries(queries: Iterable[Callable[[], gf.LazyFrame]]) -> None:
    """Compiles the kernels of the query that each function builds into the cache on disk."""
    texts: dict[Target, set[str]] = defaultdict(set)
    for build in queries:
        with suppress(Exception):  # The query's own job will report it.
            prepared = Query(build()._plan).load()[0].prepared()
            texts[prepared.target].update(prepared.kernel_texts())
    for target, wanted in texts.items():
        longest_first = sorted(wanted, key=len, reverse=True)
        with target.compiling_ahead(longest_first):
            for text in reversed(longest_first):
                with suppress(GpuFrameError):  # It will fail again at its launch.
                    target._machine_code(text)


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
