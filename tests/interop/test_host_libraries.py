"""To and from pandas, Polars, DuckDB and NumPy."""

import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import gpuframe as gf
from tests.support import assert_matches

MIXED = pl.DataFrame(
    {
        "n": [1, None, 3],
        "x": [0.5, float("nan"), None],
        "s": ["a", None, "é"],
        "b": [True, None, False],
        "d": [date(2024, 2, 29), None, date(1969, 1, 1)],
        "t": [datetime(2024, 1, 1, tzinfo=UTC), None, None],
        "m": [Decimal("1.25"), None, Decimal("-3.00")],
    }
)


def test_polars_round_trip():
    frame = gf.from_arrow(MIXED)
    assert frame.to_polars().equals(MIXED)
    assert pl.DataFrame(frame).equals(MIXED)
    assert frame["s"].to_polars().equals(MIXED["s"], check_names=True)
    assert pl.Series(frame["n"]).equals(MIXED["n"])
    assert gf.Series("d", MIXED["d"]).to_list() == MIXED["d"].to_list()


def test_duckdb_round_trip():
    ours = gf.from_arrow(MIXED.drop("t"))  # noqa: F841  (DuckDB finds it by name)
    assert_matches(gf.from_arrow(duckdb.sql("SELECT * FROM ours")), MIXED.drop("t"))


def test_pandas_round_trip():
    original = pd.DataFrame(
        {
            "n": [1, 2, 3],
            "x": [0.5, np.nan, 2.0],
            "s": ["a", None, "c"],
            "c": pd.Categorical(["hi", "lo", "hi"], ["lo", "hi"], ordered=True),
            "t": pd.to_datetime(["2024-01-01", None, "1969-12-31"], utc=True),
        }
    )
    frame = gf.from_pandas(original)
    assert frame["x"].to_list() == [0.5, None, 2.0]
    pd.testing.assert_frame_equal(frame.to_pandas(), original)
    pd.testing.assert_series_equal(frame["x"].to_pandas(), original["x"])


def test_a_pandas_index_is_kept_only_if_asked():
    indexed = pd.DataFrame({"n": [1, 2]}, index=pd.Index([7, 3], name="id"))
    assert gf.DataFrame(indexed).columns == gf.from_pandas(indexed).columns == ["n"]
    assert gf.from_pandas(indexed, include_index=True).rows() == [(7, 1), (3, 2)]


def test_pandas_gets_a_columns_present_type():
    frame = gf.from_pandas(pd.DataFrame({"n": pd.array([1, None], "Int64")}))
    assert frame.select(gf.col("n") / 2).to_pandas()["n"][0] == 0.5
    assert frame.to_pandas(use_pyarrow_extension_array=True)["n"].tolist() == [1, pd.NA]


def test_numpy_matrices():
    matrix = np.arange(6.0).reshape(3, 2)
    assert gf.DataFrame(matrix).columns == ["column_0", "column_1"]
    frame = gf.DataFrame(matrix, schema=["a", "b"])
    assert frame.rows() == [(0, 1), (2, 3), (4, 5)]
    np.testing.assert_array_equal(frame.to_numpy(), matrix, strict=True)
    np.testing.assert_array_equal(np.asarray(frame["b"], "f4"), np.float32([1, 3, 5]), strict=True)
    assert gf.DataFrame({"n": [1], "s": ["a"]}).to_numpy().tolist() == [[1, "a"]]
    assert gf.DataFrame().to_numpy().shape == (0, 0)


def test_changing_a_numpy_array_changes_no_frame():
    values = np.arange(3.0)
    series = gf.Series("x", values)
    values[0] = np.array(series)[1] = -1
    assert series.to_list() == [0, 1, 2]


@pytest.mark.parametrize(
    ("array", "schema", "message"),
    [
        (np.zeros((2, 2)), ["a"], "has 2 columns"),
        (np.zeros((2, 2)), ["a", "a"], "different names"),
        (np.zeros((2, 2, 2)), None, "one or two dimensions"),
    ],
)
def test_a_matrix_needs_a_name_for_each_column(array, schema, message):
    with pytest.raises(gf.GpuFrameError, match=message):
        gf.DataFrame(array, schema)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(gf.InvalidOperationError, match="to_torch: .* pip install 'torch'"):
        gf.Series([1]).to_torch()
