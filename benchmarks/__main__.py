"""Times gpuframe beside its peers, and checks every answer.

A time runs from the call that builds the query until the target is idle, with the data already on
the target. "Warm" is the median of the calls after the first, with tier="compiled". Only the
startup suite times first runs. The bars are set for an H100 at the default sizes. The exit status
is 1 if a job fails or is wrong, whether or not the bars are met.
"""

from __future__ import annotations

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import gpuframe as gf
from benchmarks.report import Report
from benchmarks.tpch.data import QUERIES

SUITES = {
    "core": "filter, scan, histogram, aggregate, regression and upload, beside CUB and CuPy",
    "tpch": "the 22 TPC-H queries, beside DuckDB",
    "windows": "windows within groups, beside Polars",
    "files": "scans of Parquet and Arrow IPC, beside pyarrow; reads and writes, beside Polars",
    "streaming": "TPC-H Q1, Q3 and Q6 from Parquet under a memory limit, beside pyarrow's read",
    "regression": "least squares for a frame and for many groups, beside CuPy and a NumPy loop",
    "reproducible": "sums, variances, scans and fits with reproducible=True, beside the default",
    "workloads": "analysts' queries on flights, ticks, a panel and clicks, beside Polars",
    "h2o": "the H2O db-benchmark's group-by and join questions, beside DuckDB and Polars",
    "startup": "the warm-up, and first runs in new processes, beside DuckDB and Polars",
}


def main(arguments: list[str] | None = None) -> int:
    options = _parse(arguments)
    report = Report(options.jobs, options.json)
    if not options.cold and set(options.suites) != {"startup"}:
        gf.warm_up()  # On all cores. Each job then has only its fused kernels to link.
    # Unlike a `gf.config` block, the variable reaches every thread and child process.
    with patch.dict(os.environ, GPUFRAME_TIER="compiled"):
        for suite in options.suites:
            # Imported late: the core suite runs where DuckDB is not installed.
            import_module(f"benchmarks.{suite}.suite").run(options, report)
    if not report.results:
        print(f"No job matches {' or '.join(options.jobs)}.", file=sys.stderr)
        return 1
    return int(any(result.error for result in report.results))


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:<14}{what}" for name, what in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", default=["core"], metavar="suite", help="default: core")
    add("--jobs", nargs="+", default=["*"], metavar="NAME", help="only these, such as 'filter*'")
    add("--rows", type=_row_count, help="default: each suite's own, larger on a GPU")
    add("--scale", type=float, default=1.0, help="of TPC-H or the workloads (default: 1)")
    add("--queries", nargs="+", type=int, choices=QUERIES, default=QUERIES, metavar="1..22")
    add("--data", type=Path, metavar="FOLDER", help="keep generated files here for the next run")
    add("--from-files", action="store_true", help="read TPC-H's Parquet files in every query")
    add("--peer-from-files", action="store_true", help="only DuckDB does, to save host memory")
    add("--cold", action="store_true", help="skip the warm-up before the warm suites")
    add("--json", type=Path, metavar="FILE", help="also write the results, with any tracebacks")
    options = parser.parse_args(arguments)
    if unknown := [suite for suite in options.suites if suite not in SUITES]:
        parser.error(f"no suite is named {unknown[0]!r}; choose from {', '.join(SUITES)}")
    return options


def _row_count(text: str) -> int:
    rows = float(text)
    if not 10_000 <= rows < 2**31:
        raise argparse.ArgumentTypeError("must be at least 1e4 and below 2**31")
    return int(rows)


if __name__ == "__main__":
    sys.exit(main())
