"""Series, and the ways into and out of a DataFrame."""

import io
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import gpuframe as gf
from tests.api.frames import RATES, eager_frames
from tests.support import assert_matches

OPERATIONS = {
    "two_series": lambda f: f["k"] + f["n"],
    "reflected_keeps_the_name": lambda f: 1 - f["k"],
    "namespace": lambda f: f["s"].str.starts_with("f"),
    "filter": lambda f: f["k"].filter(f["b"]),
    "arg_true": lambda f: f["b"].arg_true(),
    "drop_nulls": lambda f: f["k"].drop_nulls(),
    "sort": lambda f: f["k"].sort(descending=True),
    "unique": lambda f: f["k"].unique(maintain_order=True),
    "gather": lambda f: f["k"].gather(np.array([4, 0])),
    "tail": lambda f: f["s"].alias("z").tail(2),
    "as_a_condition": lambda f: f.select("k", "n").filter(f["b"]),
    "as_a_new_column": lambda f: f.select("k").with_columns(f["s"], z=f["x"]),
    "as_a_key": lambda f: f.select("n").group_by(f["k"], maintain_order=True).max(),
}


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS.keys())
def test_operation(operation):
    assert_matches(*(operation(eager_frames(library)[0]) for library in (gf, pl)))


def test_reductions_and_items_are_python_values():
    orders, _ = eager_frames(gf)
    k = orders["k"]
    assert (k.max(), k.len(), k[-3], k.item(2), orders.item(0, "s")) == (3, 7, 3, None, "pear")
    assert (k.name, k.dtype, k.shape, k.target) == ("k", gf.Int64, (7,), orders.target)
    assert list(k) == k.to_arrow().to_pylist() == pl.Series(k).to_list()


def test_value_counts():
    ours, theirs = (eager_frames(library)[0]["k"] for library in (gf, pl))
    assert_matches(ours.value_counts(), theirs.value_counts(), ordered=False)
    shares = ours.value_counts(sort=True, normalize=True)
    assert shares.columns == ["k", "proportion"]
    assert_matches(shares, [(2, 2 / 7), (1, 2 / 7), (None, 2 / 7), (3, 1 / 7)])


def test_histograms():
    ours, theirs = (eager_frames(library)[1] for library in (gf, pl))
    expected = theirs["x"].hist(bin_count=2, include_category=False)
    assert_matches(ours["x"].hist(bin_count=2), expected)
    by_size = ours.group_by(small=gf.col("rate") <= 20, maintain_order=True).hist("x", [0, 2, 6])
    rows = [(True, 2.0, 2), (True, 6.0, 0), (False, 2.0, 1), (False, 6.0, 2)]
    assert_matches(by_size, rows)


def test_a_frame_from_python_values_has_polars_types():
    data = {
        "i": range(2),
        "f": np.array([0.5, np.nan], np.float32),
        "s": ["a", None],
        "m": [Decimal("1.25"), None],
        "w": [timedelta(days=1), None],
        "a": pa.chunked_array([[True], [None]]),
    }
    assert_matches(gf.DataFrame(data), pl.DataFrame(data))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([1, 1.7], lambda lib: lib.Int64),
        ([Decimal("1.7")], lambda lib: lib.Int8),
        ([None, [1.5]], lambda lib: lib.List(lib.Int64)),
        ([date(2020, 1, 2), datetime(2020, 1, 1, 12)], lambda lib: None),
        ([date(2020, 1, 2), 5], lambda lib: None),
        ([timedelta(days=1), 5], lambda lib: None),
    ],
)
def test_python_values_are_never_cut_to_fit(values, dtype):
    with pytest.raises(TypeError):
        pl.Series("a", values, dtype(pl))
    with pytest.raises(gf.SchemaError, match="do not fit"):
        gf.Series("a", iter(values), dtype(gf))


def test_whole_floats_fit_an_integer_type():
    assert gf.Series("a", iter([2.0, None, 3]), gf.Int64).to_list() == [2, None, 3]


def test_a_schema_gives_types_and_order():
    frame = gf.LazyFrame({"a": [1], "b": gf.Series([2])}, {"b": gf.Float32, "a": gf.Int8})
    assert list(frame.schema.items()) == [("b", gf.Float32), ("a", gf.Int8)]
    assert frame.collect().rows() == [(2.0, 1)]
    assert gf.DataFrame(schema={"a": str}).schema == {"a": gf.String}
    assert gf.DataFrame().shape == (0, 0)


@pytest.mark.parametrize(
    "export",
    [lambda t: t.to_batches()[0], pa.Table.to_reader, pl.from_arrow, duckdb.arrow, gf.from_arrow],
    ids=["batch", "reader", "polars", "duckdb", "gpuframe"],
)
def test_from_anything_that_exports_arrow(export):
    assert_matches(gf.from_arrow(export(RATES)), RATES)


def test_python_and_arrow_exports():
    _, rates = eager_frames(gf)
    assert rates.rows() == pl.from_arrow(RATES).rows()
    assert rates.rows(named=True) == RATES.to_pylist()
    assert rates.to_dict(as_series=False) == RATES.to_pydict()
    assert rates.to_dict()["rate"].to_numpy().tolist() == RATES["rate"].to_pylist()
    assert pa.table(rates).equals(RATES)
    assert (len(rates), rates.shape, "rate" in rates) == (5, (5, 4), True)


def test_nanoseconds_round_down_to_python_times():
    times = gf.Series("t", pa.array([-1, None], pa.timestamp("ns"))).to_list()
    assert times == [datetime(1969, 12, 31, 23, 59, 59, 999_999), None]


@pytest.mark.parametrize("kind", [pa.timestamp("ns"), pa.timestamp("ns", "CET"), pa.duration("ns")])
def test_values_from_a_column_keep_their_nanoseconds(kind):
    table = pa.table({"t": pa.array([-1, 2, 1000], kind), "k": [0, 0, 0], "v": [5, 6, 7]})
    ours, theirs = gf.from_arrow(table), pl.from_arrow(table)
    for wanted in (ours["t"][:2], theirs["t"][:2]):
        assert ours["t"].is_in(wanted).to_list() == [True, True, False]
    assert ours.pivot("t", index="k").rows() == [(0, 5, 6, 7)]
    assert ours.pivot("t", ours["t"], index="k").rows() == [(0, 5, 6, 7)]
    assert sorted(ours["t"].to_dummies().rows()) == [(0, 0, 1), (0, 1, 0), (1, 0, 0)]


def test_a_date_beyond_pythons_is_a_clear_error():
    with pytest.raises(gf.ComputeError, match=r"100000000 in column 'd'.*Use to_arrow"):
        gf.Series("d", pa.array([0, 10**8, 1], pa.date32())).to_list()


def test_files(tmp_path):
    _, rates = eager_frames(gf)
    rates.write_ipc(tmp_path / "rates.arrow", compression="zstd")
    rates.write_ipc_stream(stream := io.BytesIO())
    parquet.write_table(RATES, tmp_path / "rates.parquet")
    assert_matches(gf.read_ipc(tmp_path / "rates.arrow"), RATES)
    assert_matches(gf.read_ipc(stream.getvalue(), columns=["j"]), RATES.select(["j"]))
    assert_matches(gf.scan_ipc(tmp_path / "rates.arrow").select("x"), RATES.select(["x"]))
    assert_matches(gf.read_parquet(tmp_path / "rates.parquet"), RATES)
    assert_matches(gf.read_csv(b"a;b\n1;-\n", separator=";", null_values="-"), [(1, None)])
