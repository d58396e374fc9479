"""Runs every family's queries beside Polars, both on data that is already in memory."""

from __future__ import annotations

import statistics
import time
import traceback
import warnings
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import numpy as np
import polars as pl
import pyarrow as pa

import gpuframe as gf
from benchmarks.report import Report
from benchmarks.trial import Bar, Result, Timing, ensure, measure, time_once
from benchmarks.workloads import Frames, Query, clicks, flights, ml, panel, ticks
from benchmarks.workloads.growth import grown
from gpuframe.targets import current_target

JOBS: dict[str, tuple[ModuleType, Query]] = {
    f"{family.__name__.rpartition('.')[2]}_{query.__name__}": (family, query)
    for family in (flights, ticks, panel, clicks, ml)
    for query in family.QUERIES
}

_SPEEDUP = 10
_REPEATED_BELOW_SECONDS = 0.5
_MAX_ROWS_COMPARED = 200_000
# Polars updates a rolling sum in place, so its rounding errors grow with the rows.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-6, 1e-8


def run(options: Namespace, report: Report) -> None:
    if not (names := report.wanted(JOBS)):
        return
    target, start, copies = current_target(), time.perf_counter(), max(round(options.scale), 1)
    with ThreadPoolExecutor() as background:
        tables = _tables(names, copies)
        loading = {name: background.submit(_in_polars, table) for name, table in tables.items()}
        ours = _uploaded(tables)
        theirs = {name: frame.result() for name, frame in loading.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`cut` is deprecated")
        report.begin(
            "Workloads",
            scale=copies,
            target=target.describe(),
            polars=f"{pl.__version__} on {pl.thread_pool_size()} threads",
            loading_s=round(time.perf_counter() - start, 1),
        )
        for name in names:
            report.add(_result(name, ours, theirs))
    _summarize(report.results[-len(names) :], report)


def _tables(names: Sequence[str], copies: int) -> dict[str, pa.Table]:
    makers = dict.fromkeys(JOBS[name][0].tables for name in names)
    return {name: grown(name, table, copies) for make in makers for name, table in make().items()}


def _uploaded(tables: dict[str, pa.Table]) -> Frames:
    return {name: gf.from_arrow(table).lazy() for name, table in tables.items()}


def _in_polars(table: pa.Table) -> pl.LazyFrame:
    return pl.DataFrame(table).rechunk().lazy()


def _result(name: str, ours: Frames, theirs: Frames) -> Result:
    query, result = JOBS[name][1], Result(name, peer_name="Polars")
    try:
        result.ours, answer = measure(lambda: query(gf, ours).collect())
        first, expected = time_once(lambda: query(pl, theirs).collect())
        is_quick = first < _REPEATED_BELOW_SECONDS
        second = time_once(lambda: query(pl, theirs).collect())[0] if is_quick else first
        result.peer = Timing(first, min(first, second), runs=1)
        result.bars = [Bar(result.speedup, "x faster", at_least=1)]
        check_rows(answer, expected)
    except Exception as error:
        result.error = f"{type(error).__name__}: {error}"
        result.traceback = traceback.format_exc()
    return result


def check_rows(answer: gf.DataFrame, expected: pl.DataFrame) -> None:
    """Compares every column's count of nulls, and rows spread evenly from the first to the last."""
    ensure(answer.shape == expected.shape, f"the shape is {answer.shape}, not {expected.shape}")
    ensure(answer.columns == expected.columns, f"the columns are {answer.columns}")
    rows = np.linspace(0, len(answer) - 1, min(len(answer), _MAX_ROWS_COMPARED)).astype("int64")
    for name in answer.columns:
        column = answer[name].to_arrow()
        ensure(column.null_count == expected[name].null_count(), f"{name} has other nulls")
        wanted = expected[name].gather(rows)
        got = pl.Series(column.take(rows)).cast(wanted.dtype)
        agrees = got.eq_missing(wanted)
        if wanted.dtype.is_float():
            close = got.is_close(wanted, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE)
            agrees |= close.fill_null(False)
        for row in (~agrees).arg_true()[:1]:
            ensure(False, f"{name} is {got[row]!r} in row {rows[row]}, not {wanted[row]!r}")


def _summarize(results: Sequence[Result], report: Report) -> None:
    timed = [(one.ours, one.peer) for one in results if one.ours and one.peer and not one.error]
    if not timed:
        return
    ours, peer = (
        Timing(
            statistics.geometric_mean(each.first for each in side),
            statistics.geometric_mean(each.median for each in side),
            runs=1,
        )
        for side in zip(*timed, strict=True)
    )
    mean = Result(f"geometric mean of {len(timed)}", ours, "Polars", peer)
    mean.bars = [Bar(mean.speedup, "x faster", at_least=_SPEEDUP)]
    report.add(mean)
    slower = [one.name for one in results if one.peer and one.speedup < 1]
    print(f"Slower than Polars: {', '.join(slower) or 'none'}.")
