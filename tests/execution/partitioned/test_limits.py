"""Whole workloads within a tenth of their data, and within the same limit on ten times as much."""

from functools import cache

import polars as pl
import pyarrow.parquet as pq
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gpuframe as gf
from benchmarks.tpch.data import QUERIES, generate, query_text, write_parquet
from gpuframe.targets import current_target
from tests.execution.partitioned.support import events, limited, scan_of
from tests.planner.regression.fits import with_ones
from tests.support import assert_matches, duckdb_result

pytestmark = [pytest.mark.long, pytest.mark.parametrize("times", [1, 10])]

SCALE = 0.03
ROWS = 200_000

arrow_tables = cache(generate)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("limits")


@cache
def tpch_limit(folder):
    """A tenth of the tables as the target stores them, which is far less than Arrow's size."""
    memory = current_target().memory
    before = memory.in_use
    frames = [gf.read_parquet(file) for file in write_parquet(SCALE, folder).values()]
    assert frames
    return (memory.in_use - before) // 10


@pytest.mark.parametrize("number", QUERIES)
def test_tpch(number, times, folder):
    scale, limit = SCALE * times, tpch_limit(folder)
    scans = {name: gf.scan_parquet(file) for name, file in write_parquet(scale, folder).items()}
    text = query_text(number, scale)
    with limited(limit):
        gf.sql(text, **scans).sink_parquet(folder / "result.parquet")
    theirs = duckdb_result(text, **arrow_tables(scale, folder))
    assert_matches(pq.read_table(folder / "result.parquet"), theirs, rtol=1e-12, check_types=False)


@cache
def events_at(times, folder):
    table = events(ROWS * times)
    return table, scan_of(table, folder, f"events{times}"), table.nbytes // times // 10


WINDOWS = {
    "cumulative": lambda x: x.cum_sum(),
    "rolling": lambda x: x.rolling_mean(100, min_samples=1),
    "ewm": lambda x: x.ewm_mean(alpha=0.001),
    "many_groups": lambda x: x.cum_sum().over("many"),
    "few_groups": lambda x: x.shift().over("few"),
    "centred": lambda x: x - x.mean().over("name"),
    "rank": lambda x: x.rank("ordinal"),
}


@pytest.mark.parametrize("window", WINDOWS.values(), ids=WINDOWS.keys())
def test_windows(window, times, folder):
    table, rows, limit = events_at(times, folder)
    with limited(limit):
        rows.select("id", window(gf.col("x"))).sink_parquet(folder / "result.parquet")
    theirs = pl.from_arrow(table).select("id", window(pl.col("x")))
    assert_matches(pq.read_table(folder / "result.parquet"), theirs, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("by", "cov"), [(None, "classical"), ("few", "classical"), (None, "HC1")])
def test_regressions(by, cov, times, folder):
    table, rows, limit = events_at(times, folder)
    with limited(limit):
        ours = rows.ols("y", ["x", "n"], by=by, cov=cov).coefficients.collect()
    ours, complete = pl.from_arrow(ours.to_arrow()), pl.from_arrow(table).drop_nulls(["x", "n"])
    for key in range(3) if by else [None]:
        own, fit = (each.filter(few=key) if by else each for each in (complete, ours))
        model = sm.OLS(own["y"].to_numpy(), with_ones(own.select("x", "n").to_numpy()))
        theirs = model.fit(cov_type="nonrobust" if cov == "classical" else cov)
        assert_allclose(fit["estimate"], theirs.params, rtol=1e-7)
        assert_allclose(fit["std_error"], theirs.bse, rtol=1e-9)
