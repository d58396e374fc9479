"""Each figure comes from a new process, with caches of its own.

Most jobs have the default tier and a cache that holds only the warm-up. `new_query` and
`tpch_cache` measure the compiler: they have tier="compiled", and start with an empty cache.
"""

from __future__ import annotations

import compileall
import os
import statistics
import tempfile
import traceback
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

import gpuframe
import planner
from benchmarks.report import Report
from benchmarks.startup import command, describe, eager, new_query, sql, tpcds
from benchmarks.startup.first_runs import FirstRuns, numba_bar
from benchmarks.startup.processes import Caches
from benchmarks.tpch.data import needed_columns, query_text, write_parquet
from benchmarks.trial import Bar, Result, Timing
from gpuframe.targets import current_target

_IMPORT = "import time; a = time.perf_counter(); import gpuframe; print(time.perf_counter() - a)"
_IMPORTS = 5
_MAX_DESCRIBED_ROWS = 10**6
_MAX_TPCDS_SCALE = 1


class _Setting(NamedTuple):
    caches: Caches
    data: Path
    scale: float
    queries: list[int]
    rows: int


def run(options: Namespace, report: Report) -> None:
    if not (names := report.wanted(_JOBS)):
        return
    for package in (gpuframe, planner):  # As installing them would.
        compileall.compile_dir(package.__path__[0], quiet=2)
    target, cores = current_target(), len(os.sched_getaffinity(0))
    rows = options.rows or (6 * 10**7 if target.name == "cuda" else 10**6)
    report.begin(
        "Start-up",
        "first ms",
        scale=options.scale,
        rows=rows,
        target=target.describe(),
        cores=cores,
    )
    # A compiler process may still be writing to a cache.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        data = options.data or Path(scratch)
        setting = _Setting(Caches(Path(scratch), data), data, options.scale, options.queries, rows)
        for name in names:
            try:
                results = _JOBS[name](name, setting)
            except Exception as error:
                reason = f"{type(error).__name__}: {error}"
                results = [Result(name, error=reason, traceback=traceback.format_exc())]
            for result in results:
                report.add(result)


def _timed(name: str, seconds: list[float], at_most: float) -> Result:
    median = statistics.median(seconds)
    timing = Timing(seconds[0], median, len(seconds))
    return Result(name, timing, bars=[Bar(median, " s", at_most=at_most)])


def _judged(
    result: Result, *, seconds: float | None = None, speedup: float | None = None
) -> Result:
    if result.ours and seconds:
        result.bars = [Bar(result.seconds, " s", at_most=seconds)]
    if result.ours and speedup:
        result.bars = [Bar(result.speedup, "x the speed", at_least=speedup)]
    return result


def _without_numba(result: Result) -> Result:
    result.bars = [*result.bars, numba_bar(result.details["imported_numba"])]
    return result


def _import(name: str, setting: _Setting) -> list[Result]:
    python = setting.caches.empty().python
    return [_timed(name, [float(python("-c", _IMPORT).last_line) for _ in range(_IMPORTS)], 0.5)]


def _warm_up(name: str, setting: _Setting) -> list[Result]:
    at_most = 30 if current_target().name == "cuda" else 300
    return [_timed(name, [setting.caches.time_warm_up()], at_most)]


def _tpch_runs(setting: _Setting) -> Callable[[], FirstRuns]:
    files = write_parquet(setting.scale, setting.data)
    texts = {f"q{number:02}": query_text(number, setting.scale) for number in setting.queries}
    return partial(sql.first_runs, files, needed_columns(files, texts.values()), texts)


def _tpch(name: str, setting: _Setting) -> list[Result]:
    runs = setting.caches.warmed_up().call(_tpch_runs(setting))
    return [_without_numba(_judged(runs.result(name), speedup=1.5))]


def _tpcds(name: str, setting: _Setting) -> list[Result]:
    if not (folder := os.environ.get(tpcds.QUERIES_VARIABLE)):
        reason = f"Set {tpcds.QUERIES_VARIABLE} to a folder with the queries, 01.sql to 99.sql."
        return [Result(name, skipped=reason)]
    texts = tpcds.query_texts(Path(folder))
    files = tpcds.write_parquet(min(setting.scale, _MAX_TPCDS_SCALE), setting.data)
    columns = {table: pq.read_schema(file).names for table, file in files.items()}
    work = partial(sql.first_runs, files, columns, texts, may_refuse=True)
    runs = setting.caches.warmed_up().call(work)
    median = runs.result(f"{name}, median of {len(runs.times)}", statistics.median)
    worst = runs.result(f"{name}, worst; {len(runs.refused)} refused", max)
    worst.details = {}
    return [_without_numba(_judged(median, seconds=0.15)), worst]


def _eager(name: str, setting: _Setting) -> list[Result]:
    runs = setting.caches.warmed_up().call(partial(eager.first_runs, setting.rows))
    return [_without_numba(_judged(runs.result(name), speedup=10))]


def _describe(columns: int, seconds: float, name: str, setting: _Setting) -> list[Result]:
    rows = min(setting.rows, _MAX_DESCRIBED_ROWS)
    runs = setting.caches.warmed_up().call(partial(describe.first_run, rows, columns))
    return [_without_numba(_judged(runs.result(name), seconds=seconds))]


def _lineitem(setting: _Setting) -> Path:
    return write_parquet(setting.scale, setting.data, ["lineitem"])["lineitem"]


def _command(name: str, setting: _Setting) -> list[Result]:
    result = command.whole_process(name, setting.caches.warmed_up(), _lineitem(setting))
    return [_without_numba(_judged(result, speedup=0.2))]


def _command_empty_cache(name: str, setting: _Setting) -> list[Result]:
    result = command.whole_process(name, setting.caches.empty(), _lineitem(setting))
    return [_judged(result, speedup=0.05)]


def _new_query(name: str, setting: _Setting) -> list[Result]:
    return [_timed(name, setting.caches.empty("compiled").call(new_query.times), 1.5)]


def _tpch_cache(_: str, setting: _Setting) -> list[Result]:
    launcher, work = setting.caches.empty("compiled"), _tpch_runs(setting)
    empty, full = launcher.call(work), launcher.call(work)
    again = full.result("tpch_full_cache")
    again.bars = [Bar(full.compilations, " kernels compiled", at_most=0)]
    return [_judged(empty.result("tpch_empty_cache"), seconds=60), _without_numba(again)]


_JOBS: dict[str, Callable[[str, _Setting], list[Result]]] = {
    "import": _import,
    "warm_up": _warm_up,
    "tpch": _tpch,
    "tpcds": _tpcds,
    "eager": _eager,
    "describe_20": partial(_describe, 20, 0.3),
    "describe_200": partial(_describe, 200, 1.5),
    "command": _command,
    "command_empty_cache": _command_empty_cache,
    "new_query": _new_query,
    "tpch_cache": _tpch_cache,
}
