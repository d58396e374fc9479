"""Runs the core jobs, each on data of its own that is freed before the next."""

from __future__ import annotations

from argparse import Namespace
from functools import partial

from benchmarks.core import algorithms, queries
from benchmarks.core.arrays import arrays_for
from benchmarks.core.bench import Bench, copy_bandwidth
from benchmarks.core.peers import CubAlgorithms, NumPyAlgorithms
from benchmarks.report import Report
from benchmarks.trial import run_trial
from gpuframe.targets import current_target


def run(options: Namespace, report: Report) -> None:
    query_names, algorithm_names = report.wanted(queries.JOBS), report.wanted(algorithms.JOBS)
    if not query_names and not algorithm_names:
        return
    target = current_target()
    on_gpu = target.name == "cuda"
    rows = options.rows or (10**9 if on_gpu else 10**7)
    peer = CubAlgorithms() if on_gpu and algorithm_names else NumPyAlgorithms()
    arrays = arrays_for(target.name)
    bench = Bench(arrays, rows, copy_bandwidth(arrays, rows))
    report.begin(
        "Core",
        rows=rows,
        target=target.describe(),
        copy_bandwidth=f"{bench.copy_bandwidth / 1e9:.0f} GB/s",
    )
    # The queries go first, in case CUB is still building.
    jobs = {name: partial(queries.JOBS[name], bench) for name in query_names}
    jobs |= {name: partial(algorithms.JOBS[name], bench, peer) for name in algorithm_names}
    for name, prepare in jobs.items():
        arrays.release()
        report.add(run_trial(name, prepare))
    arrays.release()
