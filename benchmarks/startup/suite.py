"""Each figure comes from a new process, with a kernel cache of its own."""

from __future__ import annotations

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gpuframe
import planner
from benchmarks.report import Report
from benchmarks.tpch.data import write_parquet
from benchmarks.trial import Bar, Result, Timing, ensure
from gpuframe.targets import current_target

_IMPORT = "import time; a = time.perf_counter(); import gpuframe; print(time.perf_counter() - a)"
_IMPORTS = 5


def run(options: Namespace, report: Report) -> None:
    if not (names := report.wanted(_JOBS)):
        return
    for package in (gpuframe, planner):  # As installing them would.
        compileall.compile_dir(package.__path__[0], quiet=2)
    cores = len(os.sched_getaffinity(0))
    report.begin("Start-up", scale=options.scale, target=current_target().describe(), cores=cores)
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            python = partial(_python, Path(scratch, "kernels"))
            try:
                results = _JOBS[name](python, options, scratch)
            except Exception as error:
                results = [Result(name, error=f"{type(error).__name__}: {error}")]
        for result in results:
            report.add(result)


def _python(cache: Path, *arguments: object) -> Any:
    """What a new process prints, as JSON."""
    variables = {"GPUFRAME_CACHE_DIR": str(cache), "GPUFRAME_TARGET": current_target().name}
    command = [sys.executable, *map(str, arguments)]
    ran = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    ensure(ran.returncode == 0, ran.stderr.strip().rpartition("\n")[2])
    return json.loads(ran.stdout)


def _timed(name: str, seconds: list[float], at_most: float) -> Result:
    median = statistics.median(seconds)
    timing = Timing(seconds[0], median, len(seconds))
    return Result(name, timing, bars=[Bar(median, " s", at_most=at_most)])


def _import(python: Callable[..., Any], *_: object) -> list[Result]:
    return [_timed("import", [python("-c", _IMPORT) for _ in range(_IMPORTS)], 0.5)]


def _new_query(python: Callable[..., Any], *_: object) -> list[Result]:
    return [_timed("new_query", python("-m", "benchmarks.startup.session", "new"), 1.5)]


def _tpch(python: Callable[..., Any], options: Namespace, scratch: str) -> list[Result]:
    folder = options.data or scratch
    write_parquet(options.scale, folder)
    command = "-m", "benchmarks.startup.session", "tpch", options.scale, folder, *options.queries
    empty, full = python(*command), python(*command)
    again = Result("tpch_full_cache", Timing(full["seconds"], full["seconds"], runs=1))
    again.bars = [
        Bar(full["compiled"], " kernels compiled", at_most=0),
        Bar(full["imported_numba"], " imports of Numba", at_most=0),
    ]
    return [_timed("tpch_empty_cache", [empty["seconds"]], 60), again]


_JOBS: dict[str, Callable[[Callable[..., Any], Namespace, str], list[Result]]] = {
    "import": _import,
    "new_query": _new_query,
    "tpch_cache": _tpch,
}
