"""The questions, as SQL that gpuframe and DuckDB run. The peer is the faster of it and Polars."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Collection

import polars as pl
import pyarrow as pa

from benchmarks.h2o.data import group_by_tables, join_tables
from benchmarks.h2o.in_polars import QUESTIONS
from benchmarks.report import Report
from benchmarks.trial import measure
from benchmarks.versus_duckdb import Contest, Speedups, total

_DEFAULT_ROWS = 10**7
_MEDIUM = "medium.id1 AS medium_id1, medium.id4 AS medium_id4"
_BIG = ", ".join(f"big.id{number} AS big_id{number}" for number in (1, 2, 4, 5, 6))

GROUP_BY = {
    "group01": "SELECT id1, sum(v1) AS v1 FROM x GROUP BY id1",
    "group02": "SELECT id1, id2, sum(v1) AS v1 FROM x GROUP BY id1, id2",
    "group03": "SELECT id3, sum(v1) AS v1, avg(v3) AS v3 FROM x GROUP BY id3",
    "group04": "SELECT id4, avg(v1) AS v1, avg(v2) AS v2, avg(v3) AS v3 FROM x GROUP BY id4",
    "group05": "SELECT id6, sum(v1) AS v1, sum(v2) AS v2, sum(v3) AS v3 FROM x GROUP BY id6",
    "group06": "SELECT id4, id5, median(v3) AS middle, stddev(v3) AS sd FROM x GROUP BY id4, id5",
    "group07": "SELECT id3, max(v1) - min(v2) AS spread FROM x GROUP BY id3",
    "group08": """SELECT id6, v3 AS largest2_v3 FROM x WHERE v3 IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC) <= 2""",
    "group09": "SELECT id2, id4, pow(corr(v1, v2), 2) AS r2 FROM x GROUP BY id2, id4",
    "group10": """SELECT id1, id2, id3, id4, id5, id6, sum(v3) AS v3, count(*) AS n
        FROM x GROUP BY id1, id2, id3, id4, id5, id6""",
}
JOIN = {
    "join01": "SELECT x.*, small.id4 AS small_id4, v2 FROM x JOIN small ON x.id1 = small.id1",
    "join02": f"""SELECT x.*, {_MEDIUM}, medium.id5 AS medium_id5, v2
        FROM x JOIN medium ON x.id2 = medium.id2""",
    "join03": f"""SELECT x.*, {_MEDIUM}, medium.id5 AS medium_id5, v2
        FROM x LEFT JOIN medium ON x.id2 = medium.id2""",
    "join04": f"""SELECT x.*, {_MEDIUM}, medium.id2 AS medium_id2, v2
        FROM x JOIN medium ON x.id5 = medium.id5""",
    "join05": f"SELECT x.*, {_BIG}, v2 FROM x JOIN big ON x.id3 = big.id3",
}

# The last item names the text keys with few enough values to suit DuckDB's ENUM.
_PARTS = [
    ("H2O group-by", GROUP_BY, group_by_tables, ("id1", "id2")),
    ("H2O join", JOIN, join_tables, ("id4", "id5")),
]


def run(options: Namespace, report: Report) -> None:
    rows = options.rows or _DEFAULT_ROWS
    for title, questions, tables, enums in _PARTS:
        if queries := {name: questions[name] for name in report.wanted(questions)}:
            _run_part(title, queries, tables(rows), enums, report)


def _run_part(
    title: str,
    queries: dict[str, str],
    tables: dict[str, pa.Table],
    enums: Collection[str],
    report: Report,
) -> None:
    contest = Contest(tables, queries, enums=enums)
    report.begin(title, rows=len(tables["x"]), polars=pl.__version__, **contest.facts)
    results = list(contest.run())
    del contest  # DuckDB's tables make room for Polars'.
    frames = {name: pl.DataFrame(table).lazy() for name, table in tables.items()}
    for result in results:
        timing = measure(QUESTIONS[result.name](frames).collect)[0]
        if result.peer and timing.median < result.peer.median:
            result.peer_name, result.peer = "Polars", timing
        report.add(result)
    report.add(total(results, Speedups(in_all=30, each=8)))
