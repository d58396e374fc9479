"""Runs the same SQL on the same tables in gpuframe and in DuckDB, which uses all the cores."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import duckdb
import pyarrow as pa

import gpuframe as gf
from benchmarks.answers import check_answer, sort_keys
from benchmarks.trial import Bar, Peer, Result, Timing, Trial, run_trial, time_once
from gpuframe.targets import current_target


class Stored(NamedTuple):
    """Columns of a Parquet file, which each engine reads for itself."""

    file: Path
    columns: list[str]


class Scanned(NamedTuple):
    """A Parquet file that each engine reads again for every query."""

    file: Path


Table: TypeAlias = pa.Table | Stored | Scanned


class Contest:
    """Both engines, loaded with `tables`.

    `queries` maps each job's name to its SQL. DuckDB stores the dictionary columns named in `enums`
    as ENUMs. With `peer_scans` it loads no stored table, and runs each query once, on the files.
    """

    def __init__(
        self,
        tables: Mapping[str, Table],
        queries: Mapping[str, str],
        *,
        enums: Collection[str] = (),
        peer_scans: bool = False,
    ) -> None:
        self._queries, self._peer_scans = queries, peer_scans
        self._database = duckdb.connect()
        self._database.execute("SET enable_progress_bar = false")
        self._serials = itertools.count()
        with ThreadPoolExecutor(1) as background:
            loading = background.submit(self._load, tables, enums)
            upload, self._frames = time_once(
                lambda: {name: _frame_of(table) for name, table in tables.items()}
            )
            loading.result()
        [(threads,)] = self._database.sql("SELECT current_setting('threads')").fetchall()
        self.facts = {
            "target": current_target().describe(),
            "peer": f"DuckDB {duckdb.__version__}, {threads} threads"
            + ", on the files" * peer_scans,
            "stored_gb": round(current_target().memory.in_use / 1e9, 2),
            "upload_s": round(upload, 1),
        }

    def run(self) -> Iterator[Result]:
        for name, text in self._queries.items():
            yield run_trial(name, partial(self._trial, text))

    def _trial(self, text: str) -> Trial:
        return Trial(
            ours=lambda: gf.sql(text, **self._frames).collect(),
            peer=Peer("DuckDB", partial(self._stored_answer, text), self._peer_scans),
            check=partial(check_answer, order_by=sort_keys(text)),
        )

    def _stored_answer(self, text: str) -> duckdb.DuckDBPyRelation:
        """Like ours, DuckDB's answer stays in its own memory until it is let go.

        Exporting it to Arrow would charge DuckDB up to fifteen times the query's own cost.
        """
        name = f"answer_{next(self._serials)}"
        self._database.execute(f"CREATE TEMP TABLE {name} AS {text}")
        answer = self._database.table(name)
        weakref.finalize(answer, self._database.execute, f"DROP TABLE {name}")
        return answer

    def _load(self, tables: Mapping[str, Table], enums: Collection[str]) -> None:
        database = self._database
        for name, table in tables.items():
            if isinstance(table, Scanned) or (isinstance(table, Stored) and self._peer_scans):
                database.read_parquet(str(table.file)).create_view(name)
                continue
            if isinstance(table, Stored):
                database.read_parquet(str(table.file)).select(*table.columns).create(name)
                continue
            columns = {column: column for column in table.column_names}
            for column in columns.keys() & enums:
                database.register("entries", pa.table({"entry": table[column].chunk(0).dictionary}))
                database.execute(f"CREATE TYPE IF NOT EXISTS {column}_type AS ENUM (FROM entries)")
                columns[column] = f"{column}::{column}_type AS {column}"
            database.register("source", table)
            database.execute(
                f"CREATE TABLE {name} AS SELECT {', '.join(columns.values())} FROM source"
            )
            database.unregister("source")


def _frame_of(table: Table) -> gf.DataFrame | gf.LazyFrame:
    if isinstance(table, Scanned):
        return gf.scan_parquet(table.file)
    if isinstance(table, Stored):
        return gf.scan_parquet(table.file).select(table.columns).collect()
    return gf.from_arrow(table)


class Speedups(NamedTuple):
    in_all: float
    each: float


def total(results: Sequence[Result], wanted: Speedups | None) -> Result:
    """The sum over the queries that gave the right answer, and any bars for its speed-ups."""
    right = [(one.ours, one.peer) for one in results if one.ours and one.peer and not one.error]
    if not right:
        return Result("total", error="No query gave the right answer.")
    ours, peer = (
        Timing(sum(one.first for one in side), sum(one.median for one in side), runs=1)
        for side in zip(*right, strict=True)
    )
    peers = {one.peer_name for one in results}
    whole = Result("total", ours, peers.pop() if len(peers) == 1 else "faster", peer)
    if len(right) < len(results):
        whole.name = f"total, {len(right)} of {len(results)}"
    elif wanted:
        whole.bars = [
            Bar(whole.speedup, "x faster", at_least=wanted.in_all),
            Bar(min(one.speedup for one in results), "x on the worst query", at_least=wanted.each),
        ]
    return whole
