"""Mistakes raise at the line that makes them, and say what to do. No query here is collected."""

import re

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe import col
from tests.api.frames import eager_frames, lazy_frames

UNKNOWN_COLUMNS = {
    "select: no column named 'X'. Did you mean 'x'?": lambda f, r: f.select(col("X")),
    "select: no column named 'rates'. Did you mean 'rate'?": lambda f, r: r.select("rates"),
    "filter: no column named 'rates'. Did you mean 'rate'?": lambda f, r: r.filter("rates > 1"),
    "filter: no column named 'z'": lambda f, r: f.filter(z=1),
    "sort: no column named 'order'": lambda f, r: f.sort("order"),
    "with_columns: no column named 'a'": lambda f, r: f.with_columns(a=1, c=col("a")),
    "group_by: no column named 'z'": lambda f, r: f.group_by("z"),
    "agg: no column named 'z'": lambda f, r: f.group_by("k").agg(gf.sum("z")),
    "join: no column named 's'": lambda f, r: f.join(r, on="s"),
    "drop: no column named 'z'": lambda f, r: f.drop("z"),
    "rename: no column named 'z'": lambda f, r: f.rename({"z": "y"}),
    "cast: no column named 'z'": lambda f, r: f.cast({"z": gf.Int8}),
    "unique: no column named 'z'": lambda f, r: f.unique("z"),
}

CLASHES = {
    "select: two output columns would be named 'x'": lambda f, r: f.select("x", col("x") + 1),
    "with_columns: two output columns": lambda f, r: f.with_columns(col("x"), x=1),
    "rename: two output columns": lambda f, r: f.rename({"k": "x"}),
    "agg: two output columns": lambda f, r: f.group_by("k").agg(gf.sum("k")),
    "with_row_index: two output columns": lambda f, r: f.with_row_index("k"),
    "hist: two output columns": lambda f, r: f.group_by(count="k").hist("x"),
    "named 'x_right'. Pass another suffix": lambda f, r: f.with_columns(x_right=1).join(r, "k"),
    "filter: the condition x is Float64, not Boolean": lambda f, r: f.filter("x"),
    "when: the condition k is Int64": lambda f, r: f.select(gf.when("k").then(1)),
    "the key k is Int64 on the left, and x is Float64": lambda f, r: f.join(
        r, left_on="k", right_on="x"
    ),
    "Pass how='diagonal'": lambda f, r: gf.concat([f, r]),
    "column 'k' is Int64 in one frame and Int32": lambda f, r: gf.concat([f, r], how="diagonal"),
    "gather: the indices must be one column of integers": lambda f, r: f.gather([True, False]),
    "dt.date: k is Int64": lambda f, r: f.select(col("k").dt.date()),
    "which cannot be compared": lambda f, r: gf.LazyFrame({"v": [[1]]}).sort("v"),
    "the columns must have one length": lambda f, r: gf.DataFrame({"a": [1], "b": [1, 2]}),
    "the values of 'a' do not fit one type": lambda f, r: gf.DataFrame({"a": [1, "z"]}),
    "the values of 'a' do not fit Int8": lambda f, r: gf.Series("a", [300], gf.Int8),
    "the schema lacks ['b']": lambda f, r: gf.DataFrame({"a": [1], "b": [1]}, {"a": int}),
}

KEPT = col("x").filter("b")

REFUSALS = {
    "over: give at least one key": lambda f, r: f.select(gf.len().over([])),
    "group_by: give at least one key": lambda f, r: f.group_by(),
    "with_columns: filter(x, b) has fewer rows": lambda f, r: f.with_columns(KEPT),
    "sort: filter(x, b) has fewer rows": lambda f, r: f.sort(KEPT),
    "select: filter(x, b) and k may differ in length": lambda f, r: f.select(KEPT, "k"),
    "add: filter(x, b) and k may differ in length": lambda f, r: f.select(KEPT + col("k")),
    "sum: 1 is a single value": lambda f, r: f.select(gf.lit(1).sum()),
    "different numbers of columns": lambda f, r: f.select(col("k", "x") + col("k", "n", "x")),
    "stands for 2 columns, where one is needed": lambda f, r: f.filter(col("k", "x") > 0),
    "array of Booleans is not a condition": lambda f, r: f.filter(np.ones(7, bool)),
    "The truth value of Expr objects": lambda f, r: 0 < col("x") < 1,
    "has no value. Add then()": lambda f, r: f.select(gf.when("b")),
    "when: give at least one condition": lambda f, r: gf.when(),
    "is_in: expected a list": lambda f, r: col("s").is_in("fig"),
    "offset_by: by='3 days' is not a duration": lambda f, r: f.select(
        col("d").dt.offset_by("3 days")
    ),
    "has units below a day": lambda f, r: f.select(col("d").dt.offset_by("1h")),
    "closed must be one of 'both'": lambda f, r: f.select(col("x").is_between(0, 1, "open")),
    "quantile: give a number from 0 to 1": lambda f, r: col("x").quantile(50),
    "cast: Int64 is not a gpuframe type": lambda f, r: col("x").cast(pl.Int64),
    "alias: a column name must be a string": lambda f, r: col("x").alias(1),
    "head: n must be 0 or more": lambda f, r: f.head(-1),
    "slice: offset must be an integer": lambda f, r: f.slice(1.5),
    "one for each of the 2 keys": lambda f, r: f.sort("k", "x", descending=[True]),
    "keep must be one of": lambda f, r: f.unique(keep="all"),
    "how must be one of": lambda f, r: f.join(r, "k", "outer"),
    "join: give on, or left_on and right_on.": lambda f, r: f.join(r),
    "but not both": lambda f, r: f.join(r, "k", left_on="k"),
    "left_on has 1 keys and right_on has 0": lambda f, r: f.join(r, left_on="k"),
    "a cross join takes no keys": lambda f, r: f.join(r, "k", "cross"),
    "needs keys to check": lambda f, r: f.join(r, how="cross", validate="1:1"),
    "join: max(k) reads other rows": lambda f, r: f.join(r, gf.max("k")),
    "Convert it with gf.from_arrow()": lambda f, r: f.join(pl.LazyFrame({"k": [1]}), "k"),
    "sql: expected the query's text, not LazyFrame": lambda f, r: gf.sql(f),
    "select: the query is nested too deeply": lambda f, r: f.select(sum([col("x")] * 5000)),
    "concat: give a list of one or more frames": lambda f, r: gf.concat([]),
    "from_arrow: a list does not export Arrow": lambda f, r: gf.from_arrow([1]),
    "use gf.Series(name, values)": lambda f, r: gf.from_arrow(pa.array([1])),
    "'a' must be a list or an array": lambda f, r: gf.DataFrame({"a": "text"}),
    "A LazyFrame has no values to index": lambda f, r: f["x"],
    "the Series 'a' has 2 rows": lambda f, r: f.with_columns(gf.Series("a", [1, 2])),
    "has no rows to line up with": lambda f, r: f.head(2).with_columns(gf.Series("a", [1, 2])),
}

ERRORS = {
    gf.ColumnNotFoundError: UNKNOWN_COLUMNS,
    gf.SchemaError: CLASHES,
    gf.InvalidOperationError: REFUSALS,
}


@pytest.mark.parametrize(
    ("error", "message"), [(error, message) for error in ERRORS for message in ERRORS[error]]
)
def test_mistake(error, message):
    with pytest.raises(error, match=re.escape(message)):
        ERRORS[error][message](*lazy_frames(gf))


def test_bad_sql_is_an_sql_error():
    orders, _ = lazy_frames(gf)
    with pytest.raises(gf.SQLError):
        orders.filter("x > > 1")


def test_indexing_a_frame():
    orders, _ = eager_frames(gf)
    with pytest.raises(gf.ColumnNotFoundError, match="Did you mean 'x'"):
        orders["X"]
    with pytest.raises(gf.InvalidOperationError, match="takes a column's name"):
        orders[0]
    with pytest.raises(gf.InvalidOperationError, match="give both a row and a column"):
        orders.item()
    with pytest.raises(gf.InvalidOperationError, match="index 7 is outside the 7 rows"):
        orders.item(7, "x")


def test_a_long_query_is_planned_or_refused_clearly():
    wide = gf.LazyFrame({f"c{number}": [0.5] for number in range(1500)})
    assert "Plan" in wide.drop_nulls().explain()
    stacked = deep = narrow = wide.select("c0")
    for _ in range(500):
        stacked, deep = gf.concat([stacked, narrow]), deep.sort("c0").tail(5)
    assert "Plan" in stacked.explain()
    assert "Plan" in deep.explain(optimize=False)
    for _ in range(5000):
        deep = deep.sort("c0").tail(5)
    with pytest.raises(gf.InvalidOperationError, match="nested too deeply"):
        deep.explain(optimize=False)
