"""Runs the core jobs, each on data of its own that is freed before the next."""

from __future__ import annotations

import time
from argparse import Namespace
from functools import partial

import gpuframe as gf
from benchmarks.compiling import compile_ahead
from benchmarks.core import algorithms, queries
from benchmarks.core.arrays import arrays_for
from benchmarks.core.bench import Bench, copy_bandwidth
from benchmarks.core.peers import CubAlgorithms, NumPyAlgorithms
from benchmarks.report import Report
from benchmarks.trial import run_trial
from gpuframe.targets import current_target

# Enough rows that the sums' ranges call for the same overflow checks as at full size.
_REHEARSAL_ROWS = 1 << 24


def run(options: Namespace, report: Report) -> None:
    query_names, algorithm_names = report.wanted(queries.JOBS), report.wanted(algorithms.JOBS)
    if not query_names and not algorithm_names:
        return
    target = current_target()
    on_gpu = target.name == "cuda"
    rows = options.rows or (10**9 if on_gpu else 10**7)
    peer = CubAlgorithms() if on_gpu and algorithm_names else NumPyAlgorithms()
    start = time.perf_counter()
    if not options.cold:
        compile_ahead(
            _rehearse, target.name, query_names + algorithm_names, min(rows, _REHEARSAL_ROWS)
        )
    compiling = round(time.perf_counter() - start, 1)

    arrays = arrays_for(target.name)
    bench = Bench(arrays, rows, copy_bandwidth(arrays, rows))
    report.begin(
        "Core",
        rows=rows,
        target=target.describe(),
        copy_bandwidth=f"{bench.copy_bandwidth / 1e9:.0f} GB/s",
        compiling_ahead_s=compiling,
    )
    # The queries go first, in case CUB is still building.
    jobs = {name: partial(queries.JOBS[name], bench) for name in query_names}
    jobs |= {name: partial(algorithms.JOBS[name], bench, peer) for name in algorithm_names}
    for name, prepare in jobs.items():
        arrays.release()
        report.add(run_trial(name, prepare))
    arrays.release()


def _rehearse(target: str, name: str, rows: int) -> None:
    with gf.config(target=target):
        bench = Bench(arrays_for(target), rows, copy_bandwidth=1)
        if name in queries.JOBS:
            run_trial(name, partial(queries.JOBS[name], bench))
        else:
            algorithms.JOBS[name](bench, NumPyAlgorithms()).ours()
