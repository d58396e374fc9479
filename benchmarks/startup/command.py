"""A whole `gpuframe query` process, beside a whole Python process that uses DuckDB."""

from __future__ import annotations

from pathlib import Path

import duckdb
import pyarrow.parquet as pq

import gpuframe as gf
from benchmarks.answers import check_answer
from benchmarks.startup.processes import Launcher
from benchmarks.trial import Result, Timing

_QUERY = """
SELECT l_shipmode, count(*) AS items, sum(l_extendedprice * (1 - l_discount)) AS revenue,
    avg(l_quantity) AS quantity
FROM '{}' WHERE l_shipdate >= DATE '1995-01-01' GROUP BY l_shipmode ORDER BY l_shipmode
"""
_PEER = "import sys, duckdb; duckdb.sql(sys.argv[1]).write_parquet(sys.argv[2])"
_READ_BYTES = 1 << 24


def whole_process(name: str, launcher: Launcher, lineitem: Path) -> Result:
    """Each writes its answer to a file."""
    with lineitem.open("rb") as file:
        while file.read(_READ_BYTES):  # Both engines then find it in the page cache.
            pass
    text = _QUERY.format(str(lineitem).replace("'", "''"))
    ours, theirs = launcher.home / "ours.parquet", launcher.home / "theirs.parquet"
    peer = launcher.python("-c", _PEER, text, theirs).seconds
    seconds, imported_numba = launcher.gpuframe("query", text, "-o", ours)
    answer = gf.from_arrow(pq.read_table(ours))
    check_answer(answer, duckdb.read_parquet(str(theirs)), ["l_shipmode"])
    details = {"imported_numba": imported_numba}
    return Result(name, Timing.of_one(seconds), "DuckDB", Timing.of_one(peer), details=details)
