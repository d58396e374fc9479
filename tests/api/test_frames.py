"""Reshaping, summarising and choosing columns, beside Polars."""

import math
from datetime import date, datetime, timedelta

import polars as pl
import pytest

import gpuframe as gf
from tests.support import assert_matches

FRAME = pl.DataFrame(
    {
        "k": ["b", "b", "a", None, "a", "b"],
        "on": ["y", "x", "x", None, "z", "z"],
        "v1": [1, 2, 3, None, 2, 1],
        "v2": [0.5, math.nan, None, None, -2.0, 2.5],
        "flag": [True, None, False, None, True, False],
    }
)
NUMBERS = ("v1", "v2")


def horizontal(lib, frame):
    return frame.select(
        sum=lib.sum_horizontal(*NUMBERS, 1),
        strict=lib.sum_horizontal("v1", "flag", ignore_nulls=False),
        text=lib.sum_horizontal("k", "on"),
        mean=lib.mean_horizontal("^v.*$", "flag"),
        min=lib.min_horizontal(NUMBERS),
        max=lib.max_horizontal(NUMBERS),
        any=lib.any_horizontal("flag", lib.col("v1") > 2),
        all=lib.all_horizontal("flag", "v1"),
    )


def repeats(lib, frame):
    v = lib.col("v1")
    return frame.select(
        a=v.is_duplicated(),
        b=v.is_unique().over("k"),
        c=v.is_first_distinct(),
        d=v.is_last_distinct(),
    )


def tidying(lib, frame):
    v = lib.col("v1")
    return frame.select(
        lib.col("k").replace({"a": None, None: "none"}).name.to_uppercase(),
        some=v.replace([1, 3], 0),
        line=v.interpolate(),
        lines=lib.col("v2").interpolate().over("k"),
        best=lib.col("on").max_by("v2"),
        worst=lib.col("on").min_by("v1").over("k"),
        known=lib.col("v2").drop_nans().sum(),
        last=lib.col("v2").last(ignore_nulls=True).over("k"),
    )


CASES = {
    "tidying": tidying,
    "means": lambda _, f: f.mean(),
    "rows": lambda _, f: f.lazy().drop_nans().reverse().gather_every(2, 1),
    "filled": lambda _, f: f.lazy().fill_null(strategy="forward").shift(-1),
    "dropped": lambda lib, f: f.pipe(type(f).drop, lib.col(lib.Boolean), "^v.$", "on"),
    "horizontal": horizontal,
    "repeats": repeats,
    "repeated_rows": lambda _, f: f.select("k", "v1").is_unique(),
    "null_count": lambda _, f: f.null_count(),
    "count": lambda _, f: f.lazy().count(),
    "pattern": lambda lib, f: f.select(lib.col("^v\\d$", "k"), "^f.*$"),
    "no_match": lambda lib, f: f.with_columns(lib.col("^none$") + 1),
    "types": lambda lib, f: f.select(lib.col(lib.Boolean, lib.String, lib.Datetime)),
    "exclude": lambda lib, f: f.select(lib.exclude(lib.String).exclude("^.*2$", "absent")),
    "unpivot": lambda _, f: f.unpivot(NUMBERS, index="k", value_name="x"),
    "unpivot_to_text": lambda _, f: f.select("k", "v1").unpivot(),
    "unpivot_nothing": lambda _, f: f.unpivot([], index="k"),
    "pivot": lambda _, f: f.pivot("on", index="k", values="v1"),
    "pivot_sums": lambda _, f: f.drop("flag").pivot(
        "k", values=NUMBERS, aggregate_function="sum", sort_columns=True
    ),
    "pivot_counts": lambda _, f: f.lazy().pivot(
        "v1", [2, 9], index="k", values="v2", aggregate_function="len", maintain_order=True
    ),
    "pivot_on_two": lambda _, f: f.drop_nulls().pivot(["on", "flag"], index="k", values="v1"),
    "dummies": lambda _, f: f.to_dummies(["k", "flag"]),
    "fewer_dummies": lambda _, f: f["k"].to_dummies(drop_first=True, drop_nulls=True),
    "describe_series": lambda _, f: f["v1"].describe(),
}


@pytest.mark.parametrize("query", CASES.values(), ids=CASES)
def test_like_polars(query):
    assert_matches(query(gf, gf.from_arrow(FRAME)), query(pl, FRAME), rtol=1e-14)


@pytest.mark.filterwarnings("ignore:`cut` is deprecated")
@pytest.mark.parametrize(
    "query",
    [
        lambda lib, frame: frame.unique(maintain_order=True),
        lambda lib, frame: frame.drop_nulls(),
        lambda lib, frame: frame.shift(),
        lambda lib, frame: frame.select(lib.all()),
        lambda lib, frame: frame.select(lib.col(lib.Int64)),
    ],
)
def test_a_column_named_star_does_not_stand_for_all(query):
    data = {"*": [1, 1], "b": [1, None]}
    assert_matches(*(query(lib, lib.DataFrame(data)) for lib in (gf, pl)))


def test_a_series_from_elsewhere_is_no_column_to_pivot():
    frame = gf.DataFrame({"k": [1], "v": [2]})
    with pytest.raises(gf.InvalidOperationError, match="pivot: expected columns, not a Series"):
        frame.pivot(gf.Series("on", ["x"]), index="k")


def test_cut():
    def bins(lib):
        labelled = lib.col("v1").cut([2], labels=["low", "high"], left_closed=True)
        return lib.col("v2").cut([2.5, -2, 0.75]), labelled

    assert_matches(gf.from_arrow(FRAME).select(bins(gf)), FRAME.select(bins(pl)))


def test_describe():
    frame = FRAME.select("k", "v2", "flag").with_columns(
        day=pl.Series([date(2024, 1, day) for day in (1, 2, 3, 5, 8, 14)]),
        time=pl.Series([datetime(2024, 1, 1, hour) for hour in range(6)]),
        length=pl.Series([timedelta(hours=hour) for hour in range(6)]),
        items=pl.Series([[1], None] * 3),
    )
    assert_matches(gf.from_arrow(frame).lazy().describe(0.3), frame.describe(0.3))


def test_two_rows_for_one_cell_raise():
    with pytest.raises(gf.ComputeError, match="aggregate_function"):
        gf.from_arrow(FRAME).pivot("v1", index="k", values="v2")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda f: f.pivot("on", index="k"), "Pass on_columns"),
        (lambda f: f.pivot("on", ["x"]), "at least one of index and values"),
        (lambda f: f.pivot("on", range(2000), index="k"), "more than 1000 columns"),
        (lambda f: f.pivot("on", ["k"], index="k", values="v1"), "would be named 'k'"),
        (lambda f: f.unpivot(index="k", value_name="k"), "would be named 'k'"),
        (lambda f: f.select(gf.col("v1").cut([1, 1])), "different finite numbers"),
        (lambda f: f.select(gf.col("v1").cut([1], labels=["a"])), "2 bins"),
        (lambda f: f.select(gf.col("^($")), "not a regular expression"),
        (lambda f: f.select(gf.col("k", gf.Int64)), "either names or types"),
        (lambda f: f.select(gf.mean_horizontal("k")), "expected a number"),
        (lambda f: f.drop(gf.col("v1") + 1), "expected columns"),
        (lambda f: f.select(gf.col("v1").replace([1, 2, 3], [4, 5])), "one for each"),
        (lambda f: f.describe(50), "from 0 to 1"),
    ],
)
def test_refusals(query, message):
    with pytest.raises(gf.GpuFrameError, match=message):
        query(gf.LazyFrame(FRAME))


@pytest.mark.parametrize("key", [slice(-4, 99), slice(None, None, -2), slice(4, 2), ["v1", "k"]])
def test_indexing(key):
    assert_matches(gf.from_arrow(FRAME)[key], FRAME[key])
