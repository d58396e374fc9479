"""Whole workloads on two worker processes, in parts, beside one process and another engine."""

import polars as pl
import pyarrow.parquet as pq
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gpuframe as gf
from benchmarks.tpch.data import QUERIES, generate, query_text
from gpuframe.execution.cluster import tasks
from gpuframe.execution.cluster.workers import ClusterWorkers
from gpuframe.io.csv import blocks, source
from planner.ir.plan import Rows, Slice
from tests.execution.cluster.support import PART_BYTES, kill_after, trades
from tests.execution.partitioned.support import in_parts
from tests.support import assert_matches, duckdb_result

pytestmark = pytest.mark.long

SCALE = 0.01
TPCH_PART_BYTES = 400_000
"""Small tables are broadcast, and orders and line items are shuffled."""


@pytest.fixture(scope="module")
def tpch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch")
    tables = generate(SCALE, folder)
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet", row_group_size=5000)
    return tables, {name: gf.scan_parquet(folder / f"{name}.parquet") for name in tables}


@pytest.fixture
def table(tmp_path, parts_of):
    parts_of(PART_BYTES)
    return trades(tmp_path)


@pytest.mark.parametrize("number", QUERIES)
def test_tpch(number, client, tpch, parts_of):
    parts_of(TPCH_PART_BYTES)
    (tables, scans), text = tpch, query_text(number, SCALE)
    with gf.config(strict=True):
        # Run first, and in parts too, this compiles most kernels once for both workers.
        alone = in_parts(gf.sql(text, **scans), partition_bytes=TPCH_PART_BYTES)
        ours = gf.sql(text, **scans).collect(client=client)
    assert_matches(ours, duckdb_result(text, **tables), rtol=1e-12, check_types=False)
    assert_matches(ours, alone.to_arrow(), rtol=1e-12)


def test_a_grouped_regression(client, table):
    arrow, rows = table
    fits = rows.ols("y", ["x", "units"], by="desk").coefficients.sort("desk", "term")
    ours = fits.collect(client=client)
    assert_matches(ours, fits.collect().to_arrow(), rtol=1e-9)
    for (desk,), own in pl.from_arrow(arrow).group_by("desk"):
        theirs = sm.OLS(own["y"].to_numpy(), sm.add_constant(own["units", "x"].to_numpy())).fit()
        fit = pl.from_arrow(ours.to_arrow()).filter(desk=desk)
        assert_allclose(fit["estimate"], theirs.params, rtol=1e-8)
        assert_allclose(fit["std_error"], theirs.bse, rtol=1e-8)


def shuffled_join(lib, rows):
    other = rows.select(lib.col("id").alias("account"), lib.col("units").alias("other"))
    return rows.select("id", "account").join(other, on="account", how="left").sort("id")


QUERY_KINDS = {
    "cumulative": lambda lib, rows: rows.select("id", lib.col("units").cum_sum()),
    "grouped_window": lambda lib, rows: rows.select(lib.col("units").cum_sum().over("account")),
    "sort": lambda lib, rows: rows.select("id", "x").sort("x", descending=True),
    "top_k": lambda lib, rows: rows.select("id", "x").sort("x").head(7),
    "shuffled_join": shuffled_join,
    "sorted_groups": lambda lib, rows: rows.group_by("account").agg(lib.sum("id")).sort("account"),
}


@pytest.mark.parametrize("query", QUERY_KINDS.values(), ids=QUERY_KINDS)
def test_ordered_results(query, client, table):
    arrow, rows = table
    ours = query(gf, rows).collect(client=client)
    assert_matches(ours, query(pl, pl.from_arrow(arrow)))
    assert_matches(ours, query(gf, rows).collect().to_arrow())


@pytest.mark.parametrize("results", [1, 7, 13])
@pytest.mark.parametrize("kind", ["grouped_window", "shuffled_join", "sorted_groups"])
def test_a_worker_may_die_at_any_point(kind, results, client, table, monkeypatch):
    (arrow, rows), query = table, QUERY_KINDS[kind]
    killed = kill_after(results, client, monkeypatch)
    assert_matches(query(gf, rows).collect(client=client), query(pl, pl.from_arrow(arrow)))
    assert killed


@pytest.mark.parametrize("times", [1, 1000])
def test_a_result_that_is_not_the_reported_one_restarts_the_query(
    times, client, table, monkeypatch
):
    (arrow, rows), query, attempts = table, QUERY_KINDS["sort"], []
    outcome = ClusterWorkers._outcome

    def misreported(self, result, reported):
        part = outcome(self, result, reported)
        if self not in attempts:
            attempts.append(self)
            if len(attempts) <= times:
                part.handle[0] = part.handle[0]._replace(checksum=part.handle[0].checksum ^ 1)
        return part

    client.wait_for_workers(2, timeout=120)
    monkeypatch.setattr(ClusterWorkers, "_outcome", misreported)
    if times == 1:
        assert_matches(query(gf, rows).collect(client=client), query(pl, pl.from_arrow(arrow)))
        assert len(attempts) == 2
    else:
        with pytest.raises(gf.TargetError, match="each of 4 attempts"):
            query(gf, rows).collect(client=client)


@pytest.mark.parametrize("kind", ["ipc", "stream", "small_csv", "large_csv", "bytes"])
def test_every_kind_of_file(kind, client, table, tmp_path, monkeypatch):
    expected, path = pl.from_arrow(table[0]).select("id", "units"), tmp_path / "rows"
    write = {"ipc": expected.write_ipc, "stream": expected.write_ipc_stream}
    write.get(kind, expected.write_csv)(path)
    if kind == "large_csv":
        monkeypatch.setattr(source, "MAX_HELD_BYTES", 0)
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 20_000)
    scan = gf.scan_ipc if kind in write else gf.scan_csv
    rows = scan(path.read_bytes() if kind == "bytes" else path)
    assert_matches(
        rows.filter("units > 0").collect(client=client), expected.filter(pl.col("units") > 0)
    )
    assert rows.select(gf.len()).collect(client=client).item() == expected.height
    assert rows.head(0).collect(client=client).schema == rows.schema


def test_warnings_and_strictness_cross_the_processes(client):
    rows = gf.LazyFrame({"n": range(20_000), "riding": [b"x"] * 20_000}).filter("n > 0")
    with pytest.warns(gf.GpuFrameWarning, match="picked on the host") as caught:
        assert rows.collect(client=client).height == 19_999
    assert {each.filename for each in caught} == {__file__}
    with gf.config(strict=True), pytest.raises(gf.InvalidOperationError, match="strict: "):
        rows.collect(client=client)


def test_a_task_that_runs_out_of_memory_is_divided(client):
    side = gf.LazyFrame({"n": range(700)})
    pairs = side.join(side, how="cross").select((gf.col("n") + gf.col("n_right")).cum_sum())
    client.run(gf.config, memory_limit="1MB")
    try:
        ours = pairs.collect(client=client)
    finally:
        client.run(gf.config, memory_limit="auto")
    expected = pl.Series("n", [a + b for a in range(700) for b in range(700)]).cum_sum()
    assert_matches(ours, expected.to_frame())


def test_a_plan_of_any_depth_travels():
    plan = Rows(1)
    for _ in range(2000):
        plan = Slice(plan, 0, 1)
    assert tasks.unpickled(tasks.pickled(plan, plan)) == plan
