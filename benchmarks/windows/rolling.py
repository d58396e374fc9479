"""Rolling and exponentially weighted windows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gpuframe as gf
from benchmarks.core.bench import Bench
from benchmarks.trial import Bar, Result, Trial, measure
from benchmarks.windows.versus_polars import keyed_values, selecting


def _of_values(expression: Callable[[Any], Any], **bars: Any) -> Callable[[Bench], Trial]:
    def job(bench: Bench) -> Trial:
        columns = {"x": bench.arrays.uniform(bench.rows)}
        return selecting(bench, columns, lambda p: expression(p.col("x")), **bars)

    return job


def _wide_mean(bench: Bench) -> Trial:
    columns = {"x": bench.arrays.uniform(bench.rows)}
    frame = bench.arrays.frame(columns)

    def beside_narrow(result: Result) -> list[Bar]:
        narrow, _ = measure(lambda: frame.select(gf.col("x").rolling_mean(100)))
        return [Bar(result.seconds / narrow.median, "x the time of width 100", at_most=1.5)]

    return selecting(
        bench, columns, lambda p: p.col("x").rolling_mean(100_000), more_bars=beside_narrow
    )


def _mean_by(bench: Bench) -> Trial:
    ticks = bench.arrays.whole(bench.rows, 0, 3).astype("int64").cumsum()
    columns = {"t": ticks, "x": bench.arrays.uniform(bench.rows)}
    return selecting(bench, columns, lambda p: p.col("x").rolling_mean_by("t", "1000i"))


def _grouped_ewm(bench: Bench) -> Trial:
    columns = keyed_values(bench, 1000)
    return selecting(bench, columns, lambda p: p.col("x").ewm_mean(span=20).over("k"), speedup=30)


def _wide_median(bench: Bench) -> Trial:
    # Polars would take most of the suite's time on all the rows.
    columns = {"x": bench.arrays.uniform(bench.rows // 10)}
    return selecting(bench, columns, lambda p: p.col("x").rolling_median(1000))


JOBS: dict[str, Callable[[Bench], Trial]] = {
    "rolling_mean_1000": _of_values(lambda x: x.rolling_mean(1000), speedup=50),
    "rolling_mean_100000": _wide_mean,
    "rolling_std_1000": _of_values(lambda x: x.rolling_std(1000)),
    "rolling_mean_by": _mean_by,
    "rolling_median_1000_of_a_tenth": _wide_median,
    "ewm_mean_over_1000": _grouped_ewm,
}
