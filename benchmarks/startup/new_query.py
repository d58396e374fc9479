"""How long a query of one pipeline waits for its kernel, once the compiler is loaded."""

from __future__ import annotations

from functools import partial

import duckdb
import numpy as np
import pyarrow as pa

import gpuframe as gf
from benchmarks.answers import check_answer
from benchmarks.trial import time_once

_ROWS = 100_000

# The first loads the compiler. No two share a kernel.
_ONE_PIPELINE = (
    "SELECT sum(x) AS total FROM t WHERE y < 0.5",
    "SELECT x + y AS z, n FROM t WHERE n > 7 AND x < 0.1",
    "SELECT sqrt(x) * n AS z FROM t",
    "SELECT avg(x * y) AS mean, max(n) AS most FROM t WHERE k <> 3",
    "SELECT CASE WHEN x > y THEN n ELSE -k END AS z FROM t WHERE k IN (1, 5)",
    "SELECT count(*) AS kept, min(x / y) AS least FROM t WHERE n % 3 = 0",
)


def times() -> list[float]:
    random = np.random.default_rng(0)
    floats = {name: random.random(_ROWS) for name in "xy"}
    integers = {"k": random.integers(0, 9, _ROWS), "n": random.integers(0, 10**6, _ROWS)}
    database, table = duckdb.connect(), pa.table({**floats, **integers})
    database.register("t", table)
    frames, taken = {"t": gf.from_arrow(table)}, []
    for text in _ONE_PIPELINE:
        seconds, answer = time_once(partial(_answer, text, frames))
        check_answer(answer, database.sql(text))
        taken.append(seconds)
    return taken[1:]


def _answer(text: str, frames: dict[str, gf.DataFrame]) -> gf.DataFrame:
    return gf.sql(text, **frames).collect()
