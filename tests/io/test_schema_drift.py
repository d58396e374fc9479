"""Folders whose files differ in their columns and types."""

import io
import os
import pickle
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import permutations

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.io.parquet import footer, reader
from planner.optimizer.scan_pruning import scan_hints

NOON, END = datetime(2024, 1, 1, 12), datetime(9999, 12, 31)


def ordered(*texts):
    return pa.DictionaryArray.from_arrays(pa.array(range(len(texts)), "int8"), texts, ordered=True)


def decimals(text, precision, scale):
    return pa.array([Decimal(text)], pa.decimal128(precision, scale))


def times(value, unit, zone=None):
    return pa.array([value], pa.timestamp(unit, zone))


# A file's column, or None if it lacks it, and the unified type if kernels know it.
COMBINED = {
    "untyped nulls": ([pa.array(["late", None]), pa.nulls(1)], gf.String),
    "nulls typed as floats": ([pa.array(["late"]), pa.nulls(2, pa.float64())], gf.String),
    "no rows": ([pa.array([True]), pa.array([], pa.string())], gf.Boolean),
    "added or dropped": ([pa.array([0.75]), None], gf.Float64),
    "added dictionary": ([pa.array(["a"]).dictionary_encode(), None], gf.String),
    "added list": ([pa.array([[1, 2]]), None], gf.List(gf.Int64)),
    "added enum": ([ordered("low", "high"), None], gf.Enum(["low", "high"])),
    "integers": ([pa.array([7, 2**40]), pa.array([9], "int32"), pa.nulls(1)], gf.Int64),
    "signs": ([pa.array([-1], "int8"), pa.array([2**32 - 1], "uint32")], gf.Int64),
    "widest signs": ([pa.array([-1]), pa.array([2**64 - 1], "uint64")], gf.Decimal(20, 0)),
    "floats": ([pa.array([0.1]), pa.array([0.5], "float32")], gf.Float64),
    "integers and floats": ([pa.array([3]), pa.array([0.5], "float32")], gf.Float64),
    "decimals": ([decimals("123.4", 4, 1), decimals("0.125", 3, 3)], gf.Decimal(6, 3)),
    "integers and decimals": ([pa.array([5], "int8"), decimals("0.25", 3, 2)], gf.Decimal(5, 2)),
    "units": ([times(NOON, "ms"), times(datetime(2025, 1, 1), "ns")], gf.Datetime("ns")),
    "dates and times": ([pa.array([date(2023, 5, 6)]), times(NOON, "us")], gf.Datetime("us")),
    "durations": (
        [pa.array([timedelta(days=n)], pa.duration(unit)) for n, unit in enumerate(["ms", "us"])],
        gf.Duration("us"),
    ),
    "dictionary and plain": (
        [pa.array(["a"]).cast(pa.dictionary("int8", "string")), pa.array(map(str, range(300)))],
        gf.String,
    ),
    "coded integers": ([pa.array([1]).dictionary_encode(), pa.array([2], "int8")], gf.Int64),
    "new category": ([ordered("z", "m"), ordered("z", "m", "a")], gf.Enum(["z", "m", "a"])),
    "lists": ([pa.array([[]]), pa.array([[1]], pa.list_(pa.int8())), pa.array([[2**40]])], None),
    "bytes": ([pa.array([b"a"]), pa.array([b"b"], pa.large_binary())], None),
}
REFUSED = {
    "text and numbers": (pa.array(["a"]), pa.array([7])),
    "zoneless and UTC": (times(NOON, "us"), times(NOON, "us", "UTC")),
    "two zones": (times(NOON, "us", "Asia/Tokyo"), times(NOON.replace(tzinfo=UTC), "us", "UTC")),
    "decimals and floats": (decimals("0.1", 2, 1), pa.array([0.1])),
    "too many digits": (decimals("1", 38, 0), decimals("0.1", 2, 1)),
    "an integer that a float would round": (pa.array([2**53 + 1]), pa.array([0.5])),
    "a time beyond the finer unit": (times(END, "us"), times(NOON, "ns")),
    "a date beyond the unit": (pa.array([END.date()]), times(NOON, "ns")),
    "opposite orders": (ordered("a", "b"), ordered("b", "a")),
    "lists": (pa.array([["a"]]), pa.array([[1]])),
}


@pytest.fixture(params=["parquet", "ipc"])
def kind(request):
    return request.param


@pytest.fixture
def scan(kind):
    return getattr(gf, f"scan_{kind}")


@pytest.fixture
def write(kind, tmp_path):
    def write(name, columns):
        table, path = pa.table(columns), tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if kind == "parquet":
            pq.write_table(table, path)
        else:
            with pa.ipc.new_file(path, table.schema) as writer:
                writer.write_table(table)
        return path

    return write


def with_ids(column):
    if column is None:
        return {"id": [0]}
    return {"id": pa.array(range(len(column)), pa.int64()), "v": column}


@pytest.mark.parametrize(("columns", "dtype"), COMBINED.values(), ids=COMBINED.keys())
def test_files_combine_in_any_order(scan, write, columns, dtype):
    files = [(write(str(n), with_ids(each)), each) for n, each in enumerate(columns)]
    for order in permutations(files):
        frame = scan([path for path, _ in order])
        values = [v for _, own in order for v in ([None] if own is None else own.to_pylist())]
        if dtype == gf.Datetime("us"):
            values = [pd.Timestamp(value) for value in values]
        assert dtype in (None, frame.schema["v"])
        assert frame.collect().to_arrow()["v"].to_pylist() == values
        frame.sink_ipc(streamed := io.BytesIO())
        assert pa.ipc.open_file(streamed).read_all()["v"].to_pylist() == values
        ranges = pickle.loads(pickle.dumps(frame._plan.source.ranges(["v"])))
        assert [v for each in ranges for v in each.read()["v"].to_pylist()] == values


@pytest.mark.parametrize("columns", REFUSED.values(), ids=REFUSED.keys())
def test_a_column_that_cannot_be_combined_fails_only_when_used(scan, write, columns):
    paths = [write(name, with_ids(v)) for name, v in zip(["one", "two"], columns, strict=True)]
    for order in permutations(paths):
        frame = scan(order)
        assert frame.select("id").collect().height == sum(map(len, columns))
        for run in (frame.collect, partial(frame.sink_ipc, io.BytesIO())):
            with pytest.raises(gf.FileError, match="column 'v'") as error:
                run()
            assert all(repr(str(path)) in str(error.value) for path in paths)


@pytest.mark.parametrize(
    ("case", "predicate"),
    [
        ("integers", "v = 9"),
        ("integers", "v IS NULL"),
        ("signs", "v > 5"),
        ("integers and floats", "v < 3.5"),
        ("decimals", "v > 100"),
        ("decimals", "v < 2"),
        ("integers and decimals", "v = 5"),
        ("units", "v = TIMESTAMP '2024-01-01 12:00:00'"),
        ("units", "v > TIMESTAMP '2024-06-01 00:00:00'"),
        ("dates and times", "v = TIMESTAMP '2023-05-06 00:00:00'"),
        ("added or dropped", "v IS NULL"),
        ("added or dropped", "v < 1"),
        ("nulls typed as floats", "v = 'late'"),
    ],
)
def test_statistics_prune_on_the_unified_scale(tmp_path, case, predicate):
    for number, column in enumerate(COMBINED[case][0]):
        pq.write_table(pa.table(with_ids(column)), tmp_path / f"{number}.parquet")
    files = f"read_parquet('{tmp_path}/*', union_by_name=true, filename=true)"
    expected = duckdb.sql(f"SELECT id, filename FROM {files} WHERE {predicate}").fetchall()
    query = gf.scan_parquet(tmp_path, include_file_paths="file").filter(predicate)
    assert query.select("id", "file").collect().rows() == expected != []
    if "NULL" not in predicate and case != "integers":  # Untyped nulls have no statistics.
        [(source, wanted)] = scan_hints(query._plan).items()
        assert sum(each.rows for each in source.ranges(["v"], wanted)) == len(expected)


def test_columns_are_matched_by_name_as_in_polars(scan, write):
    tables = [{"a": [1], "b": ["x"]}, {"c": [0.5], "a": [2]}, {"b": ["y"]}]
    frame = scan([write(str(number), table) for number, table in enumerate(tables)])
    expected = pl.concat(map(pl.DataFrame, tables), how="diagonal")
    assert (frame.columns, frame.collect().rows()) == (expected.columns, expected.rows())
    assert frame.select("c").collect().rows() == expected.select("c").rows()
    assert gf.sql("SELECT count(*), count(c) FROM t", t=frame).collect().rows() == [(3, 1)]


def test_struct_fields_are_matched_by_name(scan, write):
    paths = write("1", {"s": [{"a": 1, "b": "x"}]}), write("2", {"s": [{"c": 0.5, "a": 2}]})
    expected = [{"a": 1, "b": "x", "c": None}, {"a": 2, "b": None, "c": 0.5}]
    assert scan(paths).collect()["s"].to_list() == expected


def test_a_required_column_that_a_file_lacks_becomes_nullable(scan, write):
    schema = pa.schema([pa.field("a", pa.int64(), nullable=False)])
    paths = write("1", pa.table({"a": [1]}, schema)), write("2", {"b": [2]})
    assert scan(paths).collect().to_arrow() == pa.table({"a": [1, None], "b": [None, 2]})


def test_a_key_that_only_some_files_store_comes_from_the_folder(scan, write, tmp_path):
    write("k=1/part", {"n": [10]})
    write("k=2/part", {"n": [20], "k": pa.array([2], pa.int16())})
    assert scan(tmp_path).collect().rows() == [(10, 1), (20, 2)]
    assert scan(tmp_path).filter("k = 1").collect().rows() == [(10, 1)]


def test_a_partition_that_is_ruled_out_may_differ_or_be_damaged(scan, write, tmp_path):
    write("k=1/part", {"v": [1]})
    write("k=2/part", {"v": ["a"]})
    write("k=3/part", {"v": [3]}).write_bytes(b"cut short")
    assert scan(tmp_path).filter("k = 1").collect().rows() == [(1, 1)]
    with pytest.raises(gf.FileError, match="k=3"):
        scan(tmp_path).select(gf.len()).collect()


@pytest.mark.parametrize("column", [pa.array([0.5]), pa.array(["b"])], ids=["filled", "retyped"])
def test_a_column_that_changed_since_the_scan_is_refused(scan, write, column):
    frame = scan([write("1", {"v": ["a"]}), write("2", {"v": pa.nulls(1, pa.float64())})])
    write("2", {"v": column})
    with pytest.raises(gf.FileError, match="column 'v'.* again"):
        frame.filter("v > 'a'").collect()


def test_an_index_that_pandas_stored_in_one_file(tmp_path):
    frame = pd.DataFrame({"units": [1, 2, 4, 8]})
    frame.to_parquet(tmp_path / "1.parquet")
    frame[frame.units != 4].to_parquet(tmp_path / "2.parquet")
    expected = duckdb.sql(f"FROM read_parquet('{tmp_path}/*', union_by_name=true)").fetchall()
    assert gf.read_parquet(tmp_path).rows() == expected


def write_int96(path, values, **options):
    options |= {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"t": values}), path, **options)


def test_a_far_int96_time_in_one_file_makes_the_column_microseconds(tmp_path):
    write_int96(tmp_path / "1.parquet", [NOON, None])
    write_int96(tmp_path / "2.parquet", [END])
    assert gf.read_parquet(tmp_path).rows() == duckdb.sql(f"FROM '{tmp_path}/*.parquet'").fetchall()
    write_int96(tmp_path / "3.parquet", pa.array([1], pa.timestamp("ns")))
    with pytest.raises(gf.FileError, match="3.parquet.*'t' has INT96 times with nanoseconds"):
        gf.read_parquet(tmp_path)


def test_a_far_int96_time_beyond_the_sample_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_SAMPLED_TIMES", 1)
    write_int96(tmp_path / "t", [NOON] * 2000 + [END])
    with pytest.raises(gf.FileError, match="'t' has INT96 times outside"):
        gf.read_parquet(tmp_path)


def test_feather_version_1_is_refused_as_such():
    with pytest.raises(gf.FileError, match="Feather version 1"):
        gf.read_ipc(b"FEA1" + bytes(16) + b"FEA1")


def test_a_footer_is_kept_until_its_bytes_change(tmp_path):
    pq.write_table(pa.table({"n": [1]}), path := tmp_path / "t")
    frame, before = gf.scan_parquet(path), path.stat()
    assert footer.footer_of(pa.OSFile(str(path))) is footer.footer_of(pa.OSFile(str(path)))
    pq.write_table(pa.table({"n": [2]}), path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert frame.filter("n = 2").collect().rows() == [(2,)]


def test_kept_footers_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(footer, "MAX_KEPT_BYTES", 2000)
    monkeypatch.setattr(footer, "_cache", cache := footer._Cache())
    for number in range(20):
        pq.write_table(pa.table({"n": [number]}), tmp_path / str(number))
    assert sorted(gf.read_parquet(tmp_path)["n"].to_list()) == list(range(20))
    assert 0 < sum(map(len, cache._footers)) <= 2000


@pytest.mark.parametrize(
    "columns",
    [
        [pa.array([[2**53 + 1]]), pa.array([[1]], pa.list_(pa.int8())), pa.array([[0.5]])],
        [pa.array([2**53 + 1]), pa.array([1], pa.int8()), pa.array([0.5], pa.float32())],
    ],
    ids=["lists", "numbers"],
)
def test_a_value_that_does_not_fit_names_the_file_that_widened_it(columns, tmp_path):
    for number, values in enumerate(columns):
        pq.write_table(pa.table({"a": values}), tmp_path / f"{number}.parquet")
    with pytest.raises(gf.FileError, match=r"0\.parquet.*Int64.*but.*Float.* in .*2\.parquet"):
        gf.read_parquet(tmp_path)
