"""Writing Hive folders: what other engines read, and what a rerun replaces and keeps."""

import io
import os
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from tests.execution.partitioned.support import limited, scan_of

TEXTS = [
    "",
    ".",
    "..",
    "../up",
    "a/b",
    "a%2Fb",
    "a\\b",
    "a=b",
    "é +",
    "\n",
    "NULL",
    "01",
    "1",
    None,
]
TIMES = [datetime(2024, 11, 3, 5, 30, 0, 7), datetime(2024, 11, 3, 6, 30), None]
KEYS = {
    "text": pa.array(TEXTS),
    "views": pa.array(["a", None, "b" * 20], pa.string_view()),
    "categories": pa.array(["b", "a", None]).dictionary_encode(),
    "enum": pa.DictionaryArray.from_arrays([1, 0, None], ["z", "a"], ordered=True),
    "integer": pa.array([-1, 0, None, 100], pa.int8()),
    "float": pa.array([0.1, 1.0, 1e300, -np.inf, None]),
    "float32": pa.array([0.1, 1.0], pa.float32()),
    "decimal": pa.array([Decimal("-1.50000000"), Decimal("0.00000001"), None]),
    "flag": pa.array([True, False, None]),
    "date": pa.array([date(1, 1, 1), date(2024, 2, 29), None]),
    "time": pa.array(TIMES),
    "zoned": pa.array(TIMES, pa.timestamp("us", "America/New_York")),
}


def contents(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def write(folder, keys, values):
    gf.DataFrame({"k": keys, "v": values}).write_parquet(folder, partition_by="k")


def rows_in(folder):
    return sorted(gf.read_parquet(folder / "**/*.parquet").select("k", "v").rows())


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_keys_read_back_in_every_engine(keys, tmp_path):
    table = pa.table({"k": pa.concat_arrays([keys, keys]), "v": range(2 * len(keys))})
    frame, folder = gf.from_arrow(table), tmp_path / "a" / "b"
    frame.write_parquet(folder, partition_by="k")
    files = [path.relative_to(folder).parts for path in tmp_path.rglob("*.parquet")]
    assert [len(parts) for parts in files] == [2] * len(keys)
    ours, expected = gf.read_parquet(folder).sort("v"), table["k"].to_pylist()
    assert (ours.schema, ours.rows()) == (frame.schema, frame.rows())
    assert pl.read_parquet(folder).sort("v").rows() == pl.from_arrow(table).rows()
    stored = pq.read_table(folder, partitioning=None).to_pydict()
    assert dict(zip(stored["v"], stored["k"], strict=True)) == dict(enumerate(expected))
    differing = duckdb.sql(
        f"SELECT count(*) FILTER (cast_to_type(a.k, b.k) IS DISTINCT FROM b.k), count(*) "
        f"FROM '{folder}/*/*.parquet' a JOIN read_parquet('{folder}/*/*.parquet', "
        "hive_partitioning = false) b USING (v)"
    )
    assert differing.fetchall() == [(0, len(table))]


def test_folders_have_polars_names(tmp_path):
    at = datetime(2024, 1, 1)
    table = pa.table({"a b": ["é x"], "f": [1.0], "t": [at], "b": [True], "n": [None], "v": [1]})
    table = table.set_column(4, "n", pa.array([None], pa.int64()))
    gf.from_arrow(table).write_parquet(tmp_path / "ours", partition_by=table.column_names[:-1])
    pl.from_arrow(table).write_parquet(tmp_path / "theirs", partition_by=table.column_names[:-1])
    assert contents(tmp_path / "ours").keys() == contents(tmp_path / "theirs").keys()


def test_zeros_and_nans_have_one_partition_each(tmp_path):
    write(tmp_path, [-0.0, np.nan, 0.0, -np.nan], range(4))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["k=0.0", "k=NaN"]
    assert gf.read_parquet(tmp_path)["v"].to_list() == [0, 2, 1, 3]


def test_values_that_no_name_can_hold_are_read_from_the_files(tmp_path):
    keys = ["a", "x" * 5000, "x" * 5001, "é" * 50, "__HIVE_DEFAULT_PARTITION__", None]
    frame = gf.DataFrame({"k": keys, "n": [7] * 6, "v": range(6)})
    for _ in range(2):
        frame.write_parquet(tmp_path, partition_by=["k", "n"])
    assert gf.read_parquet(tmp_path).sort("v").rows() == frame.rows()
    assert gf.scan_parquet(tmp_path).filter(gf.col("k") == keys[1]).collect()["v"].to_list() == [1]
    assert duckdb.sql(f"FROM '{tmp_path}/**/*.parquet' ORDER BY v").fetchall() == frame.rows()
    assert pl.read_parquet(tmp_path, hive_partitioning=False).sort("v").rows() == frame.rows()
    with pytest.raises(gf.InvalidOperationError, match="cannot hold.*include_key=True"):
        frame.lazy().sink_parquet(gf.PartitionBy(tmp_path, key="k", include_key=False))


@pytest.mark.parametrize("name", ["../up", ".k", "_k", "a=b%20", "^k$", "*"])
def test_a_keys_name_stays_within_its_folder(name, tmp_path):
    frame = gf.DataFrame({"v": [1], name: ["a"]})
    frame.lazy().sink_parquet(gf.PartitionBy(tmp_path / "d", key=name, include_key=False))
    assert len(contents(tmp_path)) == 3
    assert gf.read_parquet(tmp_path / "d").to_arrow().to_pydict() == {"v": [1], name: ["a"]}


def test_pyarrow_takes_keys_that_are_not_stored_from_the_folders(tmp_path):
    rows = gf.LazyFrame({"v": [1, 2], "k": ["a/b", "c"]})
    rows.sink_parquet(gf.PartitionBy(tmp_path, key="k", include_key=False))
    assert pq.read_table(tmp_path).to_pydict() == {"v": [1, 2], "k": ["a/b", "c"]}


@pytest.mark.parametrize("kind", ["parquet", "ipc"])
def test_a_result_beyond_the_limit_keeps_its_order_within_partitions(kind, tmp_path):
    n = np.arange(60_000)
    table = pa.table({"a": n % 3 // 2, "b": np.array(["x", "y"])[n % 2], "n": n, "x": n / 8})
    rows = scan_of(table, tmp_path)
    with limited(400_000):
        getattr(rows, f"sink_{kind}")(gf.PartitionBy(tmp_path / "out", key=["a", "b"]))
    assert len(list(tmp_path.glob(f"out/*/*/*.{kind}"))) == 4
    expected = pl.from_arrow(table).sort("a", "b", maintain_order=True)
    assert getattr(pl, f"scan_{kind}")(tmp_path / "out").collect().equals(expected)
    assert getattr(gf, f"read_{kind}")(tmp_path / "out").rows() == expected.rows()


@pytest.mark.parametrize("sink", ["sink_parquet", "sink_ipc"])
def test_a_file_holds_nothing_of_other_partitions(sink, tmp_path):
    texts = pa.array(["mine", "SECRET of another partition"])
    columns = [
        texts,
        texts.dictionary_encode(),
        texts.cast(pa.string_view()),
        [[b"a"], [b"SECRET"]],
    ]
    rows = gf.from_arrow(pa.table([[0, 1], *columns], list("kabcd"))).lazy()
    getattr(rows, sink)(gf.PartitionBy(tmp_path, key="k"), compression="uncompressed")
    assert [b"SECRET" in path.read_bytes() for path in sorted(tmp_path.glob("*/*"))] == [0, 1]


def test_a_rerun_replaces_only_its_partitions_data(tmp_path):
    write(tmp_path, ["a", "b", "b"], [1, 2, 3])
    for name in ("notes.txt", "k=b/notes.txt", "k=b/.hidden.parquet"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "k=b/00000000.parquet").chmod(0o640)
    before = contents(tmp_path)
    write(tmp_path, ["b", "c"], [4, 5])
    write(tmp_path, pa.array([], pa.string()), [])
    assert rows_in(tmp_path) == [("a", 1), ("b", 4), ("c", 5)]
    assert (tmp_path / "k=b/00000000.parquet").stat().st_mode & 0o777 == 0o640
    del before["k=b/00000000.parquet"]
    assert before.items() <= contents(tmp_path).items()


def test_a_query_may_replace_the_partitions_that_it_scans(tmp_path):
    write(tmp_path, ["a", "b"], [1, 2])
    doubled = gf.scan_parquet(tmp_path).with_columns(gf.col("v") * 2)
    doubled.sink_parquet(gf.PartitionBy(tmp_path, key="k"))
    assert rows_in(tmp_path) == [("a", 2), ("b", 4)]


@pytest.fixture
def foreign(tmp_path):
    (folder := tmp_path / "k=a b").mkdir()
    for name in ("data_0", "part-00001-c000.snappy"):
        pq.write_table(pa.table({"k": ["a b"], "v": [0]}), folder / f"{name}.parquet")
    return tmp_path


def test_another_writers_partition_is_replaced_whole(foreign):
    write(foreign, ["a b"], [1])
    assert (rows_in(foreign), len(contents(foreign))) == ([("a b", 1)], 2)


def by_duckdb(table, folder):
    duckdb.from_arrow(table).write_parquet(str(folder), partition_by=["k"])


OTHER_WRITERS = {
    "duckdb": by_duckdb,
    "polars": lambda table, folder: pl.from_arrow(table).write_parquet(folder, partition_by="k"),
    "pyarrow": lambda table, folder: pq.write_to_dataset(table, folder, ["k"]),
}


@pytest.mark.parametrize("writer", OTHER_WRITERS.values(), ids=OTHER_WRITERS)
@pytest.mark.parametrize(
    "keys", [pa.array([1.0, 1e-7, 1e20]), KEYS["time"], KEYS["zoned"]], ids=lambda k: str(k.type)
)
def test_a_rerun_finds_a_value_however_it_was_spelled(writer, keys, tmp_path):
    writer(pa.table({"k": keys, "v": [1, 2, 3]}), tmp_path)
    write(tmp_path, keys[:2], [4, 5])
    found = duckdb.sql(f"SELECT v FROM read_parquet('{tmp_path}/*/*', hive_partitioning = false)")
    assert sorted(found.fetchall()) == [(3,), (4,), (5,)]


@pytest.mark.parametrize(
    ("spelled", "key", "kept"),
    [
        ("01", [1], []),
        ("True", [True], []),
        ("NULL", pa.array([None], pa.int64()), []),
        ("01", ["1"], [0]),
        ("01", pa.array(["1"]).dictionary_encode(), [0]),
        ("01", pa.DictionaryArray.from_arrays([0], ["1"], ordered=True), [0]),
        ("NULL", pa.array([None], pa.string()), [0]),
    ],
)
def test_only_in_text_is_each_spelling_a_partition(spelled, key, kept, tmp_path):
    (folder := tmp_path / f"k={spelled}").mkdir()
    pq.write_table(pa.table({"v": [0]}), folder / "part-0.parquet")
    write(tmp_path, key, [1])
    values = [pq.ParquetFile(each).read()["v"][0].as_py() for each in tmp_path.glob("*/*")]
    assert sorted(values) == [*kept, 1]


@pytest.mark.parametrize("step", [(os, "fsync"), (Path, "replace")], ids=["writing", "renaming"])
@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_write_changes_nothing(step, failure, foreign, monkeypatch):
    def fail(*_):
        raise failure

    before = contents(foreign)
    monkeypatch.setattr(*step, fail)
    with pytest.raises((gf.FileError, KeyboardInterrupt)):
        write(foreign, ["a b", "c"], [1, 2])
    assert contents(foreign) == before


@pytest.mark.parametrize(
    ("existing", "message"),
    [
        ("k=b/mine.parquet", "Move or delete it"),
        ("k=b/20240115.parquet", "Move or delete it"),
        ("k=b/data_2024.parquet", "Move or delete it"),
        ("k=b/000000_0", "Move or delete it"),
        ("k=b/part-0.parquet.gz", "Move or delete it"),
        ("k=b/batch/part-0.parquet", "Move or delete it"),
        ("k=%61/part-0.parquet", "folders for one value"),
        ("k=b/j=1/0.parquet", "by other keys"),
        ("j=1/0.parquet", "by other keys"),
        ("k=b", "not a folder"),
        ("_delta_log/0.json", "a table with a log"),
    ],
)
def test_what_a_rerun_would_lose_or_double_is_refused(existing, message, tmp_path):
    write(tmp_path, ["a"], [1])
    (tmp_path / existing).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / existing).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(gf.FileError, match=f"write_parquet: cannot write .*{message}"):
        write(tmp_path, ["a", "b"], [2, 3])
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "keys", ["absent", [], ["k", "k"], "items", "wait", gf.col("k"), 3], ids=str
)
def test_bad_keys_are_refused(keys, tmp_path):
    frame = gf.DataFrame({"k": [1], "items": [[1]], "wait": pa.array([1], pa.duration("ms"))})
    with pytest.raises(gf.GpuFrameError, match="write_parquet: "):
        frame.write_parquet(tmp_path / "out", partition_by=keys)
    assert contents(tmp_path) == {}


def test_partitions_need_a_path_and_a_column_to_store(tmp_path):
    frame = gf.DataFrame({"k": [datetime(2024, 1, 1, tzinfo=UTC)]})
    with pytest.raises(gf.InvalidOperationError, match="need a folder's path"):
        frame.write_parquet(io.BytesIO(), partition_by="k")
    with pytest.raises(gf.InvalidOperationError, match="every column is a key"):
        frame.lazy().sink_ipc(gf.PartitionBy(tmp_path, key="k", include_key=False))
