"""The TPC-H queries, with the tables in each engine's memory."""

from __future__ import annotations

import tempfile
from argparse import Namespace

from benchmarks.report import Report
from benchmarks.tpch.data import generate, query_text
from benchmarks.trial import Bar
from benchmarks.versus_duckdb import Contest, total


def run(options: Namespace, report: Report) -> None:
    numbers = {f"q{number:02}": number for number in options.queries}
    queries = {name: query_text(numbers[name], options.scale) for name in report.wanted(numbers)}
    if not queries:
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.data or scratch
        contest = Contest(generate(options.scale, folder), queries, cold=options.cold)
    report.begin("TPC-H (not audited results)", scale=options.scale, **contest.facts)
    results = contest.run(report)
    whole = total(results)
    if not any(result.error for result in results):
        least = min(result.speedup for result in results)
        whole.bars = [
            Bar(whole.speedup, "x faster", at_least=15),
            Bar(least, "x on the worst query", at_least=1),
        ]
    report.add(whole)
