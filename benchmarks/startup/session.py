"""What the start-up suite runs in each new process. It prints its figures as JSON."""

from __future__ import annotations

import json
import sys
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa

import gpuframe as gf
from benchmarks.answers import check_answer, sort_keys
from benchmarks.tpch.data import needed_columns, query_text, write_parquet
from benchmarks.trial import time_once
from gpuframe.targets import current_target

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


def new_queries() -> list[float]:
    random = np.random.default_rng(0)
    floats = {name: random.random(_ROWS) for name in "xy"}
    integers = {"k": random.integers(0, 9, _ROWS), "n": random.integers(0, 10**6, _ROWS)}
    database, table = duckdb.connect(), pa.table({**floats, **integers})
    database.register("t", table)
    frames, times = {"t": gf.from_arrow(table)}, []
    for text in _ONE_PIPELINE:
        seconds, answer = time_once(partial(_answer, text, frames))
        check_answer(answer, database.sql(text))
        times.append(seconds)
    return times[1:]


def tpch(scale: float, folder: str, numbers: list[int]) -> dict[str, float]:
    """The time of each query's first run, summed. Loading the tables is not counted."""
    files, texts = write_parquet(scale, folder), [query_text(number, scale) for number in numbers]
    database, frames = duckdb.connect(), {}
    for name, columns in needed_columns(files, texts).items():
        frames[name] = gf.scan_parquet(files[name]).select(columns).collect()
        database.read_parquet(str(files[name])).create_view(name)
    timed = [time_once(partial(_answer, text, frames)) for text in texts]
    figures = {
        "seconds": sum(seconds for seconds, _ in timed),
        "compiled": current_target().compilations,
        "imported_numba": int("numba" in sys.modules),
    }
    for text, (_, answer) in zip(texts, timed, strict=True):
        check_answer(answer, database.sql(text), sort_keys(text))
    return figures


def _answer(text: str, frames: dict[str, gf.DataFrame]) -> gf.DataFrame:
    return gf.sql(text, **frames).collect()


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["new"]:
            print(json.dumps(new_queries()))
        case ["tpch", scale, folder, *numbers]:
            print(json.dumps(tpch(float(scale), folder, list(map(int, numbers)))))
