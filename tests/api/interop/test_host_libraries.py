"""To and from pandas, Polars, DuckDB and NumPy."""

import copy
import pickle
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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


def test_row_numbers_of_pandas_are_kept_if_asked():
    indexed = pd.DataFrame({"n": [1, 2]}, index=[7, 3])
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


def test_a_null_category_stays_null():
    categories = {"s": pd.Categorical(["a", None, "b"]), "n": pd.Categorical([1, 2, None])}
    frame = gf.from_pandas(pd.DataFrame(categories))
    assert frame["s"].to_numpy().tolist() == frame.to_numpy()[:, 0].tolist() == ["a", None, "b"]
    np.testing.assert_array_equal(frame["n"].to_numpy(), [1, 2, np.nan])
    from_polars = pl.DataFrame({"s": ["a", None]}, schema={"s": pl.Categorical})
    assert gf.from_arrow(from_polars)["s"].to_numpy().tolist() == ["a", None]


@pytest.mark.parametrize("entries", [["a", None], ["a", "a"]])
def test_entries_that_pandas_refuses_as_categories(entries):
    values = gf.Series("s", pa.DictionaryArray.from_arrays([0, 1], entries)).to_pandas()
    assert pa.array(values).to_pylist() == entries


@pytest.mark.parametrize("method", ["to_numpy", "to_pandas", "to_polars"])
def test_a_type_that_the_other_library_lacks(method):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    frame = gf.from_arrow(pa.table({"u": union}))
    for source in (frame, frame["u"]):
        with pytest.raises(gf.SchemaError, match=f"{method}: .* use to_arrow"):
            getattr(source, method)()


def test_frames_and_series_pickle_and_copy():
    table = pa.table([[1, None], ["a", "é"], [[1], []]], names=["n", "a", "a"], metadata={"k": "v"})
    frame, no_columns = gf.from_arrow(table), gf.from_arrow(table.select([]))
    for again in (lambda value: pickle.loads(pickle.dumps(value)), copy.copy, copy.deepcopy):
        assert again(frame).to_arrow().equals(table, check_metadata=True)
        assert (again(frame["n"]).name, again(frame["n"]).to_list()) == ("n", [1, None])
        assert again(no_columns).shape == (2, 0)


def test_a_query_copies_but_does_not_pickle():
    query = gf.LazyFrame({"x": [1.0], "y": [2.0]})
    for value in (query, query.ols("y", "x"), gf.col("x") + 1):
        assert copy.deepcopy([value])[0] is copy.copy(value) is value
        with pytest.raises(gf.InvalidOperationError, match="cannot be pickled"):
            pickle.dumps(value)
