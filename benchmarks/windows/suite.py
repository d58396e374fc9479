"""Runs the jobs of every module of this package that has a table `JOBS`.

A job takes the core suite's `Bench`, and makes data of its own that is freed before the next.
"""

from __future__ import annotations

import pkgutil
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module

import polars as pl

import gpuframe as gf
from benchmarks import windows
from benchmarks.compiling import compile_ahead
from benchmarks.core.arrays import arrays_for
from benchmarks.core.bench import Bench
from benchmarks.report import Report
from benchmarks.trial import Trial, run_trial
from gpuframe.targets import current_target

# Enough rows for a million groups to be numbered and partitioned as they are at full size.
_REHEARSAL_ROWS = 1 << 23


def run(options: Namespace, report: Report) -> None:
    jobs = _jobs()
    if not (names := report.wanted(jobs)):
        return
    target, start = current_target(), time.perf_counter()
    rows = options.rows or (10**8 if target.name == "cuda" else 10**7)
    if not options.cold:
        compile_ahead(_rehearse, target.name, names, min(rows, _REHEARSAL_ROWS))
    report.begin(
        "Windows",
        rows=rows,
        target=target.describe(),
        polars=f"{pl.__version__} on {pl.thread_pool_size()} threads",
        compiling_ahead_s=round(time.perf_counter() - start, 1),
    )
    bench = Bench(arrays_for(target.name), rows, copy_bandwidth=1)
    for name in names:
        report.add(run_trial(name, partial(jobs[name], bench)))
        bench.arrays.release()


def _jobs() -> dict[str, Callable[[Bench], Trial]]:
    names = (module.name for module in pkgutil.iter_modules(windows.__path__))
    modules = (import_module(f"{windows.__name__}.{name}") for name in names)
    return {name: job for module in modules for name, job in getattr(module, "JOBS", {}).items()}


def _rehearse(target: str, name: str, rows: int) -> None:
    with gf.config(target=target):
        _jobs()[name](Bench(arrays_for(target), rows, copy_bandwidth=1)).ours()
