"""The TPC-H queries, with the tables in each engine's memory or else in Parquet files."""

from __future__ import annotations

import tempfile
from argparse import Namespace

from benchmarks.report import Report
from benchmarks.tpch.data import QUERIES, needed_columns, query_text, write_parquet
from benchmarks.trial import Bar
from benchmarks.versus_duckdb import Contest, Scanned, Speedups, Stored, Table, total
from gpuframe.targets import current_target

_RECORD_SCALE, _RECORD_SECONDS = 100, 0.7


def run(options: Namespace, report: Report) -> None:
    numbers = {f"q{number:02}": number for number in options.queries}
    queries = {name: query_text(numbers[name], options.scale) for name in report.wanted(numbers)}
    if not queries:
        return
    memory, results = current_target().memory, []
    with tempfile.TemporaryDirectory() as scratch:
        files = write_parquet(options.scale, options.data or scratch)
        tables: dict[str, Table] = {
            name: Scanned(files[name]) if options.from_files else Stored(files[name], columns)
            for name, columns in needed_columns(files, queries.values()).items()
        }
        contest = Contest(tables, queries, peer_scans=options.peer_from_files)
        title = "TPC-H from Parquet files" if options.from_files else "TPC-H"
        report.begin(f"{title} (not audited results)", scale=options.scale, **contest.facts)
        memory.reset_peak()
        for result in contest.run():
            results.append(result)
            report.add(result)
    both_resident = not (options.from_files or options.peer_from_files)
    whole = total(results, Speedups(in_all=40, each=10) if both_resident else None)
    is_complete = len(results) == len(QUERIES) and not any(each.error for each in results)
    if options.scale == _RECORD_SCALE and is_complete and not options.from_files:
        whole.bars = [*whole.bars, Bar(whole.seconds, " s", at_most=_RECORD_SECONDS)]
    report.add(whole)
    report.add_facts(peak_gb=round(memory.peak / 1e9, 2))
