"""Runs the jobs of every module of this package that has a table `JOBS`.

A job takes the core suite's `Bench`, and makes data of its own that is freed before the next.
"""

from __future__ import annotations

import pkgutil
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module

import polars as pl

from benchmarks import windows
from benchmarks.core.arrays import arrays_for
from benchmarks.core.bench import Bench
from benchmarks.report import Report
from benchmarks.trial import Trial, run_trial
from gpuframe.targets import current_target


def run(options: Namespace, report: Report) -> None:
    jobs = _jobs()
    if not (names := report.wanted(jobs)):
        return
    target = current_target()
    rows = options.rows or (10**8 if target.name == "cuda" else 10**7)
    report.begin(
        "Windows",
        rows=rows,
        target=target.describe(),
        polars=f"{pl.__version__} on {pl.thread_pool_size()} threads",
    )
    bench = Bench(arrays_for(target.name), rows, copy_bandwidth=1)
    for name in names:
        report.add(run_trial(name, partial(jobs[name], bench)))
        bench.arrays.release()


def _jobs() -> dict[str, Callable[[Bench], Trial]]:
    names = (module.name for module in pkgutil.iter_modules(windows.__path__))
    modules = (import_module(f"{windows.__name__}.{name}") for name in names)
    return {name: job for module in modules for name, job in getattr(module, "JOBS", {}).items()}
