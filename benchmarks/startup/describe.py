"""The first `describe()` of a frame of mixed types, beside Polars'."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pyarrow as pa

import gpuframe as gf
from benchmarks.startup.first_runs import FirstRuns, Step, run_once
from benchmarks.trial import ensure
from benchmarks.workloads.suite import check_rows

_WORDS = [f"item {number}" for number in range(1000)]
_MEAN_ROW = 2
_KINDS: list[Callable[[np.random.Generator, int], object]] = [
    lambda random, rows: random.normal(100, 15, rows),
    lambda random, rows: random.integers(0, 10 ** random.integers(2, 12), rows),
    lambda random, rows: pa.array(_WORDS).take(random.integers(0, len(_WORDS), rows)),
    lambda random, rows: pa.array(random.lognormal(3, 1, rows), mask=random.random(rows) < 0.1),
    lambda random, rows: random.random(rows) < 0.3,
    lambda random, rows: pa.array(random.integers(0, 99, rows), mask=random.random(rows) < 0.1),
    lambda random, rows: random.integers(15_000, 20_000, rows).astype("datetime64[D]"),
    lambda random, rows: random.random(rows, np.float32),
    lambda random, rows: random.integers(-1000, 10**6, rows, np.int32),
    lambda random, rows: random.integers(16 * 10**11, 17 * 10**11, rows).astype("datetime64[ms]"),
]


def first_run(rows: int, columns: int) -> FirstRuns:
    random = np.random.default_rng(0)
    table = pa.table({f"c{at}": _KINDS[at % len(_KINDS)](random, rows) for at in range(columns)})
    step = Step(gf.from_arrow(table).describe, pl.DataFrame(table).describe, _check)
    return run_once({"describe": step}, "Polars")


def _check(answer: gf.DataFrame, expected: pl.DataFrame) -> None:
    """Polars takes the mean of times in floats, so it may be off in its last digit."""
    for name in expected.columns[1:]:
        if isinstance(theirs := expected[name][_MEAN_ROW], str):
            ours = answer[name].to_list()[_MEAN_ROW]
            gap = datetime.fromisoformat(str(ours)) - datetime.fromisoformat(theirs)
            ensure(abs(gap) <= timedelta(milliseconds=1), f"{name}'s mean is {ours}, not {theirs}")
            expected[_MEAN_ROW, name] = ours
    check_rows(answer, expected)
