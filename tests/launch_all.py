"""Launches every kind of kernel once, for `make sanitize` to watch. Other tests check answers.

GPUFRAME_TIER says whether the pipelines are interpreted or compiled.
"""

import sys
from contextlib import suppress
from itertools import cycle
from unittest import mock

import numpy as np
import pyarrow as pa

import gpuframe as gf
from gpuframe import arrays
from gpuframe.compiler.warm_up import generic_job
from gpuframe.targets import current_target
from planner.lowering.aggregate.group_table import GroupTable
from tests.execution.partitioned.support import in_parts
from tests.io import parquet_samples, test_parquet_damage
from tests.kernel_kinds import QUERIES, generic_kernels, n, sample_frame, x

REPRODUCIBLE = (
    *("scan", "aggregate", "few_groups", "hundreds_of_groups", "dense_groups", "grouped_scans"),
    *("regression", "grouped_regression"),
)
IN_PARTS = ("scan", "hashed_groups", "regression", "sort")


def queries(frame):
    for query in QUERIES.values():
        query(frame).collect().to_arrow()


def reproducible_queries(frame):
    with gf.config(reproducible=True):
        for name in REPRODUCIBLE:
            QUERIES[name](frame).collect()
        frame.group_by("wide").agg(x.sum()).collect()
        arrays.scatter_add(np.zeros(50), np.arange(9000) % 50, 0.1)


def queries_in_parts(frame):
    for name in IN_PARTS:
        in_parts(QUERIES[name](frame), partition_bytes=1_000_000, gathers=False)


def rare_paths(frame):
    """Lists from Arrow, a fit whose squares overflow, and a window of more groups than expected."""
    lists = gf.from_arrow(pa.table({"x": [[1, None], None, [3]] * 99}))
    lists.select(x.list.len())
    frame.ols("y", x * 1e200, by="few").coefficients.collect()
    # Only a GPU would choose the coalesced scatter.
    with mock.patch("planner.lowering.window.partitioning._prefers_staging", return_value=True):
        frame.select(n.cum_min().over("hundreds")).collect()
    with mock.patch.object(GroupTable, "likely_slots", 1):
        frame.select(n.cum_sum().over("wide")).collect()


def failures_and_small_results(frame):
    with suppress(gf.ComputeError):
        frame.select(gf.col("note").cast(gf.Int32)).collect()
    with suppress(gf.ComputeError):
        frame.select("n").join(frame.select("n"), on="n", validate="m:1").collect()
    frame.select("note", words=gf.col("note").str.split(" ")).collect().head(5).to_arrow()
    frame.select(x, n, "note").collect().describe()


def array_functions(_):
    matrix = np.random.default_rng(0).normal(size=(700, 5))
    arrays.findall(matrix > 0)
    arrays.scatter_add(np.zeros(50), np.arange(9000) % 50, 0.1)
    arrays.lstsq(matrix[:, 1:], matrix[:, 0])
    arrays.pinv(matrix)
    for axis in (0, 1):
        arrays.cumsum(matrix, axis)


def parquet_files(_):
    """Each encoding and codec, and then damaged files, where a bad address is likeliest."""
    table = parquet_samples.sample_table(3000)
    codecs = cycle(["snappy", "lz4", "zstd", "none"])
    for encoding in ("dictionary", "overflowing", *parquet_samples.ENCODINGS):
        for version in ("1.0", "2.0"):
            options = {"data_page_version": version, "write_page_checksum": True}
            gf.read_parquet(
                parquet_samples.written(table, encoding, compression=next(codecs), **options)
            )
        next(codecs)  # So that each codec meets both versions.
    test_parquet_damage.check(range(300))
    with parquet_samples.as_for_large_files():
        test_parquet_damage.check(range(60), test_parquet_damage.mutated_long_page)
        test_parquet_damage.check(range(300), test_parquet_damage.mutated_zstd)


def main():
    target = current_target()
    if target.name == "cuda":
        import cupy

        cupy.cuda.set_allocator(None)  # To memcheck, a pool is one buffer with no edges inside.
    frame = sample_frame()
    others = rare_paths, failures_and_small_results, array_functions, parquet_files
    for work in (queries, reproducible_queries, queries_in_parts, *others):
        work(frame)
        counts = target.meter.interpreted_launches, target.meter.compiled_launches
        print("{}: {} interpreted, {} compiled so far".format(work.__name__, *counts), flush=True)
    if missed := [name for name in generic_kernels() if generic_job(name) not in target._launchers]:
        sys.exit(f"Nothing launched {', '.join(missed)}.")


if __name__ == "__main__":
    main()
