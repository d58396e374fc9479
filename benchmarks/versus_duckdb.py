"""Runs the same SQL on the same tables in gpuframe and in DuckDB, in memory on all cores."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import duckdb
import pyarrow as pa

import gpuframe as gf
from benchmarks.answers import check_answer, sort_keys
from benchmarks.report import Report
from benchmarks.trial import Peer, Result, Timing, Trial, run_trial, time_once
from gpuframe.execution import precompile, prepare
from gpuframe.targets import current_target


class Contest:
    """Both engines, loaded with `tables`.

    `queries` maps each job's name to its SQL. Unless `cold`, their kernels are compiled ahead on
    all cores. DuckDB stores the dictionary columns named in `enums` as ENUMs.
    """

    def __init__(
        self,
        tables: Mapping[str, pa.Table],
        queries: Mapping[str, str],
        *,
        cold: bool,
        enums: Collection[str] = (),
    ) -> None:
        self._queries = queries
        self._database = duckdb.connect()
        self._database.execute("SET enable_progress_bar = false")
        self._serials = itertools.count()
        with ThreadPoolExecutor(1) as background:
            loading = background.submit(self._load, tables, enums)
            upload, self._frames = time_once(
                lambda: {name: gf.from_arrow(table) for name, table in tables.items()}
            )
            compiling = 0.0 if cold else time_once(self._precompile)[0]
            loading.result()
        [(threads,)] = self._database.sql("SELECT current_setting('threads')").fetchall()
        self.facts = {
            "target": current_target().describe(),
            "peer": f"DuckDB {duckdb.__version__}, {threads} threads",
            "upload_s": round(upload, 1),
            "compiling_ahead_s": round(compiling, 1),
        }

    def run(self, report: Report) -> list[Result]:
        results = []
        for name, text in self._queries.items():
            results.append(run_trial(name, partial(self._trial, text)))
            report.add(results[-1])
        return results

    def _trial(self, text: str) -> Trial:
        return Trial(
            ours=lambda: gf.sql(text, **self._frames).collect(),
            peer=Peer("DuckDB", partial(self._stored_answer, text)),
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

    def _load(self, tables: Mapping[str, pa.Table], enums: Collection[str]) -> None:
        database = self._database
        for name, table in tables.items():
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

    def _precompile(self) -> None:
        plans = []
        for text in self._queries.values():
            with suppress(Exception):  # The query's own job will report it.
                plan = gf.sql(text, **self._frames)._plan
                prepare(plan)
                plans.append(plan)
        precompile(plans)


def total(results: Sequence[Result]) -> Result:
    """The sum over the queries that gave the right answer."""
    right = [(one.ours, one.peer) for one in results if one.ours and one.peer and not one.error]
    if not right:
        return Result("total", error="No query gave the right answer.")
    ours, peer = (
        Timing(sum(each.first for each in side), sum(each.median for each in side), runs=1)
        for side in zip(*right, strict=True)
    )
    name = "total" if len(right) == len(results) else f"total, {len(right)} of {len(results)}"
    return Result(name, ours, "DuckDB", peer)
