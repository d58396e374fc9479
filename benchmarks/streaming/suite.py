"""Each time starts from the paths. The peer only reads the query's columns into host memory."""

from __future__ import annotations

import re
import tempfile
from argparse import Namespace
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import gpuframe as gf
from benchmarks.answers import check_answer, sort_keys
from benchmarks.report import Report
from benchmarks.tpch.data import query_text, write_parquet
from benchmarks.trial import Bar, Peer, Result, Trial, run_trial, time_once
from gpuframe.targets import current_target

_TABLES = {1: ["lineitem"], 3: ["customer", "orders", "lineitem"], 6: ["lineitem"]}
_LIMIT, _LIMIT_SCALE = 2 * 10**9, 30
"""A smaller scale gets a smaller limit in proportion, so that it streams too."""


def run(options: Namespace, report: Report) -> None:
    numbers = {f"q{number:02}": number for number in _TABLES if number in options.queries}
    if not (names := report.wanted(numbers)):
        return
    tables = sorted({table for name in names for table in _TABLES[numbers[name]]})
    limit = int(_LIMIT * min(1, options.scale / _LIMIT_SCALE))
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.data or scratch
        seconds, files = time_once(partial(write_parquet, options.scale, folder, tables))
        report.begin(
            "Streaming TPC-H (not audited results)",
            scale=options.scale,
            limit_MB=round(limit / 1e6),
            files_MB=round(sum(file.stat().st_size for file in files.values()) / 1e6),
            target=current_target().describe(),
            threads=pa.cpu_count(),
            generating_s=round(seconds, 1),
        )
        for name in names:
            own = {table: files[table] for table in _TABLES[numbers[name]]}
            text = query_text(numbers[name], options.scale)
            report.add(run_trial(name, partial(_trial, text, own, limit)))


def _trial(text: str, files: Mapping[str, Path], limit: int) -> Trial:
    target, words = current_target(), set(re.findall(r"\w+", text))
    columns = {
        file: [name for name in pq.read_schema(file).names if name in words]
        for file in files.values()
    }
    pool = import_module("cupy").get_default_memory_pool() if target.name == "cuda" else None
    if pool is not None:
        pool.free_all_blocks()
    held = target.memory.in_use  # By suites that ran earlier.
    target.memory.reset_peak()

    def ours() -> gf.DataFrame:
        with gf.config(memory_limit=held + limit):
            scans = {name: gf.scan_parquet(file) for name, file in files.items()}
            return gf.sql(text, **scans).collect()

    def read() -> list[pa.Table]:
        return [pq.read_table(file, columns=names) for file, names in columns.items()]

    def check(answer: gf.DataFrame, _read: object) -> None:
        with duckdb.connect() as database:
            database.execute("SET enable_progress_bar = false")
            for name, file in files.items():
                database.read_parquet(str(file)).create_view(name)
            # The check goes through a relation several times, so the query is run once before.
            database.execute(f"CREATE TABLE answer AS {text}")
            check_answer(answer, database.table("answer"), sort_keys(text))

    def bars(result: Result) -> Sequence[Bar]:
        sizes = {" MB at the peak": target.memory.peak}
        if pool is not None:
            sizes[" MB left in CuPy's pool"] = pool.total_bytes()
        return [
            Bar(1 / result.speedup, "x pyarrow's read", at_most=1.5),
            *(Bar((n - held) / 1e6, unit, at_most=limit / 1e6) for unit, n in sizes.items()),
        ]

    return Trial(ours, Peer("pyarrow", read), check, bars)
