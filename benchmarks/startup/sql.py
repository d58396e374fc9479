"""First runs of SQL queries on tables that each engine already holds, beside DuckDB's."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import duckdb

import gpuframe as gf
from benchmarks.answers import check_ordered_answer
from benchmarks.startup.first_runs import FirstRuns, Step, run_once


def first_runs(
    files: Mapping[str, Path],
    columns: Mapping[str, list[str]],
    texts: Mapping[str, str],
    may_refuse: bool = False,
) -> FirstRuns:
    """Loading the `columns` of each table is not timed."""
    database, frames = duckdb.connect(), {}
    database.execute("SET enable_progress_bar = false")
    for table, names in columns.items():
        database.read_parquet(str(files[table])).select(*names).create(table)
        frames[table] = gf.scan_parquet(files[table]).select(names).collect()

    def ours(text: str) -> gf.DataFrame:
        return gf.sql(text, **frames).collect()

    def peer(name: str, text: str) -> str:
        """Like ours, DuckDB's answer stays in its own memory."""
        database.execute(f"CREATE TEMP TABLE answer_{name} AS {text}")
        return f"answer_{name}"

    def check(text: str, answer: gf.DataFrame, table: str) -> None:
        check_ordered_answer(answer, database.table(table), database, text)

    steps = {
        name: Step(partial(ours, text), partial(peer, name, text), partial(check, text))
        for name, text in texts.items()
    }
    return run_once(steps, "DuckDB", (gf.SQLError, gf.InvalidOperationError) if may_refuse else ())
