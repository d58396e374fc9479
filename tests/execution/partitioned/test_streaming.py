"""Queries on files under a memory limit."""

import pickle
import re
import threading

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.io.splits import Wanted, load_reads
from gpuframe.targets import current_target
from tests.execution.partitioned.support import events, in_parts, limited, scan_of
from tests.support import assert_matches

TABLE = events(200_000)
LIMIT = TABLE.nbytes // 10
EXPECTED = pl.from_arrow(TABLE)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return scan_of(TABLE, tmp_path_factory.mktemp("streaming"), row_group_size=50_000)


def totals(lib, frame):
    x, n = lib.col("x"), lib.col("n")
    return frame.filter(lib.col("y") > -1).group_by("few").agg(n.sum(), x.std(), mean=x.mean())


def test_a_group_by_merges_its_batches(rows):
    with limited(LIMIT):
        ours = totals(gf, rows).collect()
    assert_matches(ours, totals(pl, EXPECTED), ordered=False, rtol=1e-12)


def test_later_batches_need_no_new_kernels(rows, tmp_path, compiled):
    with limited(LIMIT):
        totals(gf, scan_of(TABLE.slice(0, 40_000), tmp_path)).collect()
        loaded = len(current_target()._launchers)
        totals(gf, rows).collect()
    assert len(current_target()._launchers) == loaded


def test_a_result_that_does_not_fit_is_an_error_that_loses_nothing(rows):
    kept = gf.DataFrame({"a": [1, 2, 3]})
    with limited(LIMIT):
        with pytest.raises(gf.OutOfMemoryError, match=r"result does not fit.* needed.*sink_"):
            rows.collect()
        assert_matches(rows.slice(70_000, 5).collect(), TABLE.slice(70_000, 5))
    assert kept.rows() == [(1,), (2,), (3,)]


def test_a_result_that_would_fill_the_host_is_an_error(rows, monkeypatch):
    monkeypatch.setattr("gpuframe.execution.partitioned.available_bytes", lambda: 1000)
    with limited(LIMIT), pytest.raises(gf.OutOfMemoryError, match="on the host.* 800 free"):
        rows.head(50_000).collect()


def test_columns_as_they_are_do_not_wait_on_the_host(rows, monkeypatch):
    monkeypatch.setattr("gpuframe.execution.partitioned.available_bytes", lambda: 1000)
    expected = TABLE.select(["y", "x"])
    with limited(expected.nbytes * 3 // 2):
        ours = rows.select("y", "x").collect()
    assert_matches(ours, expected)


def test_rows_that_no_file_holds_give_an_empty_result_of_the_right_types(rows):
    with limited(LIMIT):
        assert_matches(rows.slice(10**6).collect(), TABLE.slice(0, 0))


def test_a_carry_crosses_batches(rows):
    with limited(LIMIT):
        ours = rows.select(gf.col("y").cum_sum()).tail(3).collect()
    assert_matches(ours, EXPECTED.select(pl.col("y").cum_sum()).tail(3), rtol=1e-9)


def test_a_join_that_is_too_large_is_partitioned(rows):
    def query(lib, frame):
        others = frame.select(other="id", z="y")
        pairs = frame.select("id", "y").join(others, left_on="id", right_on="other")
        return pairs.select((lib.col("y") * lib.col("z")).sum())

    with limited(LIMIT):
        ours = query(gf, rows).collect()
    assert_matches(ours, query(pl, EXPECTED), rtol=1e-12)


def test_what_needs_all_rows_is_named(rows):
    query = rows.select(gf.col("y").sort_by("id")).head(1)
    with limited(LIMIT), pytest.raises(gf.OutOfMemoryError, match=r"sort_by.*needed and .* free"):
        query.collect()
    with pytest.raises(gf.InvalidOperationError, match=r"sort_by .* cannot be distributed"):
        in_parts(query, gathers=False, partition_bytes=LIMIT)


def test_a_scan_that_does_not_fit_can_be_explained(rows):
    with limited(LIMIT):
        assert "Streaming:" in rows.explain()
        with gf.config(reproducible=True), pytest.raises(gf.OutOfMemoryError):
            rows.explain()


def test_explain_shows_what_streams(rows):
    query = totals(gf, rows.with_columns(gf.col("x").shift())).sort("few")
    with limited(LIMIT):
        text = query.explain()
    assert "Streaming:" in text
    assert "GroupBy: partial results of each batch, merged" in text
    assert "batches overlap" in text
    assert "Streaming:" not in rows.select("y").explain()


@pytest.mark.long
def test_batches_that_differ_in_range_nulls_and_texts(tmp_path):
    count = 120_000
    row = np.arange(count)
    table = pa.table(
        {
            "n": pa.array(row**3 * np.where(row > 90_000, -1, 1), mask=row % 70_001 == 70_000),
            "text": [f"t{i // 9000 if i < 60_000 else i % 3000}" for i in range(count)],
        }
    )

    def query(lib, frame):
        n = lib.col("n")
        return frame.group_by("text").agg(n.min(), n.count().alias("count"), last=n.last())

    with limited(1_000_000):
        ours = query(gf, scan_of(table, tmp_path, row_group_size=10_000)).collect()
    assert_matches(ours, query(pl, pl.from_arrow(table)), ordered=False)


@pytest.mark.long
def test_a_join_that_multiplies_its_rows_takes_smaller_batches(tmp_path):
    left, right = pa.table({"k": np.arange(4000) % 2}), pa.table({"k": np.arange(600) % 2})
    right = right.append_column("v", pa.array(np.arange(600.0)))
    pairs = scan_of(left, tmp_path).join(gf.from_arrow(right).lazy(), on="k")
    with limited(1_000_000):
        ours = pairs.select(gf.col("v").cum_max().sum()).collect()
    theirs = pl.from_arrow(left).join(pl.from_arrow(right), on="k", maintain_order="left_right")
    assert_matches(ours, theirs.select(pl.col("v").cum_max().sum()))


def uploaded_by(run):
    meter = current_target().meter
    before = meter.uploaded_bytes
    return run(), meter.uploaded_bytes - before


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """Rows that take far less in their file than in any storage of ours, and the file's size."""
    row = np.arange(400_000)
    values = np.random.default_rng(0).integers(0, 2**40, 200)
    picks = np.random.default_rng(1).integers(0, 200, len(row))
    texts = pa.array([f"text {each}" for each in range(30)]).take(row // 50_000 + picks % 3)
    table = pa.table({"text": texts, "n": values[picks], "x": values[picks[::-1]] / 7})
    folder = tmp_path_factory.mktemp("packed")
    scan = scan_of(table, folder, row_group_size=25_000)
    return scan, pl.from_arrow(table), (folder / "rows.parquet").stat().st_size


def by_text(lib, frame):
    return frame.group_by("text").agg(lib.col("n").sum(), lib.col("x").max())


def test_only_the_files_bytes_are_uploaded(packed):
    scan, expected, size = packed
    with limited(12_000_000):
        assert "batch by batch" in by_text(gf, scan).explain()
        ours, uploaded = uploaded_by(by_text(gf, scan).collect)
    assert_matches(ours, by_text(pl, expected), ordered=False)
    assert 0.9 * size < uploaded < 1.3 * size


@pytest.mark.parametrize("max_rows", [30_000, 20_000], ids=["between", "within"])
def test_a_batch_that_does_not_fit_is_divided_between_row_groups_if_it_can_be(packed, max_rows):
    scan, expected, size = packed
    options = {"partition_bytes": 1_600_000, "max_rows": max_rows}
    ours, uploaded = uploaded_by(lambda: in_parts(by_text(gf, scan), **options))
    assert_matches(ours, by_text(pl, expected), ordered=False)
    assert (uploaded < 2 * size) == (max_rows > 25_000)


def test_columns_that_the_host_decodes_stream_beside_the_others(tmp_path):
    table = events(4000).select(["id", "y"]).append_column("l", pa.array([[1], None] * 2000))
    for day in (1, 2):
        (folder := tmp_path / f"day={day}").mkdir()
        scan_of(table, folder, row_group_size=500)

    def query(lib):
        return lib.scan_parquet(tmp_path).filter(lib.col("y") > lib.col("day"))

    assert in_parts(query(gf), partition_bytes=50_000).rows() == query(pl).collect().rows()
    with limited(100_000):
        text = query(gf).explain()
    assert "Streaming:" in text
    assert re.findall(r"decode '(\w+)' of .* on the host: (.*)", text) == [
        ("l", "nested"),
        ("day", "a partition key"),
    ]


def test_a_file_that_changes_before_a_worker_loads_it_is_an_error(tmp_path):
    source = scan_of(TABLE[:1000], tmp_path, row_group_size=100)._plan.source
    last = pickle.loads(pickle.dumps(source.ranges(["y"], max_bytes=1)[-1]))
    scan_of(TABLE[:10], tmp_path)
    wanted = Wanted(source.arrow_schema(["y"]), "rows")
    with pytest.raises(gf.FileError, match="changed while the query ran"):
        load_reads([last.by_kernels], wanted, current_target())


def test_batches_are_read_ahead_and_damage_fails_only_a_query_that_needs_the_rows(
    tmp_path, monkeypatch
):
    for number in range(5):
        scan_of(TABLE.select(["y"]).slice(1000 * number, 1000), tmp_path, str(number))
    content = (last := tmp_path / "4.parquet").read_bytes()
    last.write_bytes(content[:4] + bytes(100) + content[104:])
    threads = []

    def load(*args):
        threads.append(threading.current_thread())
        return load_reads(*args)

    monkeypatch.setattr("gpuframe.execution.partitioned.fragments.load_reads", load)
    query = gf.scan_parquet(tmp_path).filter(gf.col("y") > 0)
    expected = EXPECTED.select("y").head(4000).filter(pl.col("y") > 0)
    assert_matches(in_parts(query.head(len(expected))), expected)
    assert [each is threading.current_thread() for each in threads] == [True] * 2 + [False] * 3
    with pytest.raises(gf.FileError, match=r"4\.parquet"):
        in_parts(query)
