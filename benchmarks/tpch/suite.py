"""The TPC-H queries, with the tables in each engine's memory."""

from __future__ import annotations

import tempfile
from argparse import Namespace

from benchmarks.report import Report
from benchmarks.tpch.data import needed_columns, query_text, write_parquet
from benchmarks.versus_duckdb import Contest, Stored, total


def run(options: Namespace, report: Report) -> None:
    numbers = {f"q{number:02}": number for number in options.queries}
    queries = {name: query_text(numbers[name], options.scale) for name in report.wanted(numbers)}
    if not queries:
        return
    with tempfile.TemporaryDirectory() as scratch:
        files = write_parquet(options.scale, options.data or scratch)
        needed = needed_columns(files, queries.values())
        tables = {name: Stored(files[name], columns) for name, columns in needed.items()}
        contest = Contest(tables, queries, cold=options.cold)
    report.begin("TPC-H (not audited results)", scale=options.scale, **contest.facts)
    results = []
    for result in contest.run():
        results.append(result)
        report.add(result)
    report.add(total(results, in_all=40, each=10))
