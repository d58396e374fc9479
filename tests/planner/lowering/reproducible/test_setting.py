"""Where the setting reaches, and what it refuses."""

import math

import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.execution.cluster.workers import ClusterWorkers
from tests.execution.partitioned.support import limited, scan_of
from tests.planner.lowering.reproducible.support import QUICK, rows_of, x


def test_the_setting_is_checked():
    with pytest.raises(gf.InvalidOperationError, match="reproducible must be True or False"):
        gf.config(reproducible="yes")


@pytest.mark.parametrize("name", ["aggregates", "cumulative", "regression"])
def test_each_mode_has_its_own_program(name):
    lazy = QUICK[name](gf.from_arrow(rows_of(100)).lazy())
    texts = []
    for mode in (False, True, False, True):
        with gf.config(reproducible=mode):
            texts.append(lazy.explain(kernels=True))
    assert texts[0] != texts[1]
    assert texts[:2] == texts[2:]


def test_integer_queries_run_as_they_do_by_default():
    lazy = gf.from_arrow(rows_of(100)).lazy().group_by("few").agg(gf.col("many").cum_sum().max())
    with gf.config(reproducible=False):
        expected = lazy.explain(kernels=True)
    assert lazy.explain(kernels=True) == expected


def test_a_sink_runs_its_query_at_once(tmp_path):
    table = rows_of(50_000)
    query = QUICK["aggregates"](scan_of(table, tmp_path))
    with limited(600_000):
        query.sink_parquet(tmp_path / "result.parquet")
    total = pq.read_table(tmp_path / "result.parquet")["x"].to_pylist()
    assert total == [math.fsum(table["x"].drop_null().to_pylist())]


def test_a_query_that_needs_batches_is_refused(tmp_path):
    query = scan_of(rows_of(50_000), tmp_path).select(x.sum())
    for run in (query.collect, lambda: query.sink_csv(tmp_path / "result.csv")):
        with limited(200_000), pytest.raises(gf.OutOfMemoryError, match="reproducible=True"):
            run()


def test_a_cluster_is_refused_before_it_is_reached():
    with pytest.raises(gf.InvalidOperationError, match="reproducible=True.*cluster"):
        ClusterWorkers(client=None)
