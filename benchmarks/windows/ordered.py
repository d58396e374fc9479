"""Window functions within groups whose rows are in no particular order."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from benchmarks.core.bench import Bench
from benchmarks.trial import Trial
from benchmarks.windows.versus_polars import keyed_values, selecting


def _cum_sum(groups: int, bench: Bench) -> Trial:
    columns = keyed_values(bench, groups)
    return selecting(bench, columns, lambda p: p.col("x").cum_sum().over("k"), speedup=50)


JOBS: dict[str, Callable[[Bench], Trial]] = {
    "cum_sum_over_100": partial(_cum_sum, 100),
    "cum_sum_over_1e6": partial(_cum_sum, 10**6),
}
