"""Analysts' queries give Polars' answers, from the same code."""

from functools import cache

import polars as pl
import pytest

import gpuframe as gf
from benchmarks.workloads import panel, ticks
from tests.support import assert_matches

CASES = {
    f"{family.__name__.rpartition('.')[2]}_{query.__name__}": (family, query)
    for family in (ticks, panel)
    for query in family.QUERIES
}
SUMS_OF_INT32 = ("volume", "volume_1m")


@cache
def frames(family):
    tables = family.tables().items()
    return {lib: {name: lib.from_arrow(t).lazy() for name, t in tables} for lib in (gf, pl)}


@pytest.mark.parametrize(("family", "query"), CASES.values(), ids=CASES)
def test_workload(family, query):
    ours, expected = (query(lib, inputs).collect() for lib, inputs in frames(family).items())
    # Polars keeps the sum of Int32 an Int32, where ours is an Int64.
    widened = {name: pl.Int64 for name in SUMS_OF_INT32 if name in expected.columns}
    assert_matches(ours, expected.cast(widened), rtol=1e-7, atol=1e-9)
