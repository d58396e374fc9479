"""Rolling windows against Polars and exact arithmetic."""

import math
import statistics
from datetime import timedelta
from decimal import Decimal
from operator import methodcaller

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from tests.planner.functions.windows.series import LENGTHS, both
from tests.support import assert_matches, duckdb_result

NAN, INF = math.nan, math.inf
long = pytest.mark.long


def rolled(values, window, dtype=None):
    frame = gf.from_arrow(pa.table({"x": pa.array(values, dtype)}))
    return frame.select(window(gf.col("x"))).to_series().to_list()


@pytest.mark.parametrize("rows", LENGTHS)
@pytest.mark.parametrize(
    ("width", "fewest"), [(1, 0), (2, 0), (7, 3), (32, 32), (1500, 2), (9000, 8000)]
)
def test_trailing_windows(rows, width, fewest):
    def expressions(lib):
        return {
            "sum": lib.col("n").rolling_sum(width, min_samples=fewest),
            "mean": lib.col("x").rolling_mean(width, min_samples=fewest),
            "max": lib.col("odd").rolling_max(width, min_samples=fewest),
        }

    assert_matches(*both(expressions, rows), rtol=1e-14)


@pytest.mark.parametrize("rows", [1, 6145])
@pytest.mark.parametrize("width", [3, 4, 1000, 10**6])
def test_centred_windows(rows, width):
    def expressions(lib):
        return {
            "min": lib.col("odd").rolling_min(width, min_samples=2, center=True),
            "std": lib.col("u").rolling_std(width, min_samples=1, center=True, ddof=2),
        }

    assert_matches(*both(expressions, rows), rtol=1e-8)


@pytest.mark.parametrize("width", [2, 5, 3000])
def test_windows_within_groups(width):
    def expressions(lib):
        return {
            "sum": lib.col("odd").rolling_sum(width, min_samples=1).over("key"),
            "var": lib.col("x").rolling_var(width, min_samples=2).over("key"),
        }

    assert_matches(*both(expressions), rtol=1e-9, atol=1e-6)


@long
def test_a_window_of_another_ordered_function():
    def expressions(lib):
        return {"mean": lib.col("x").shift().rolling_mean(5).over("key")}

    assert_matches(*both(expressions), rtol=1e-14)


@pytest.mark.parametrize("closed", ["right", "left", "both", "none"])
@pytest.mark.parametrize("size", ["1i", "7i", "4000i"])
def test_windows_by_an_unsorted_integer(size, closed):
    def expressions(lib):
        return {
            "sum": lib.col("x").rolling_sum_by("shuffled", size, closed=closed),
            "min": lib.col("n").rolling_min_by("shuffled", size, closed=closed, min_samples=3),
        }

    assert_matches(*both(expressions))


@pytest.mark.parametrize("size", ["3d", timedelta(days=200, microseconds=1500)])
def test_windows_by_time_within_groups(size):
    def expressions(lib):
        return {"mean": lib.col("x").rolling_mean_by("time", size).over("key")}

    assert_matches(*both(expressions), rtol=1e-14)


@pytest.mark.parametrize("size", ["1mo", "1y2d"])
def test_calendar_windows_start_where_offset_by_says(size):
    """Polars' own windows never start earlier than the row before's, as a month's end needs."""

    def expressions(lib):
        total = lib.col("x").rolling_sum_by("time", size)
        return {"time": "time", "x": "x", "sum": total}

    ours = pl.from_arrow(both(expressions)[0].to_arrow()).sort("time")
    times, totals = ours["time"], np.append(0, ours["x"].fill_null(0).cum_sum())
    starts = times.search_sorted(times.dt.offset_by(f"-{size}"), side="right")
    ends = times.search_sorted(times, side="right")
    assert ours["sum"].to_list() == (totals[ends] - totals[starts]).tolist()


@long
@pytest.mark.parametrize("closed", ["right", "left", "both", "none"])
@pytest.mark.parametrize("size", ["36h", "1w", "1mo", "1q1d"])
def test_windows_by_date(size, closed):
    def expressions(lib):
        return {"var": lib.col("u").rolling_var_by("day", size, closed=closed)}

    assert_matches(*both(expressions), rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("rows", [0, 1, 32, 33, 6145])
@pytest.mark.parametrize("width", [3, 24, 25, 2000])
def test_median(rows, width):
    def expressions(lib):
        return {"median": lib.col("x").rolling_median(width, min_samples=1, center=True)}

    assert_matches(*both(expressions, rows))


@long
@pytest.mark.parametrize("interpolation", ["nearest", "lower", "higher", "midpoint", "linear"])
@pytest.mark.parametrize("width", [6, 700])
def test_quantiles_within_groups(interpolation, width):
    def expressions(lib):
        n = lib.col("n")
        return {
            "rows": n.rolling_quantile(0.3, interpolation, width, min_samples=2).over("key"),
            "ticks": n.rolling_quantile_by(
                "tick", f"{width}i", quantile=0.9, interpolation=interpolation, closed="left"
            ).over("key"),
        }

    assert_matches(*both(expressions), rtol=1e-12, atol=1e-3)


@long
@pytest.mark.parametrize("width", [5, 101])
def test_nan_is_the_greatest_value_of_a_quantile(width):
    def expressions(lib):
        return {"high": lib.col("odd").rolling_quantile(0.9, "higher", width, min_samples=1)}

    assert_matches(*both(expressions))


@pytest.mark.parametrize(("width", "fewest"), [(5, 3), (60, 60), (5000, 3)])
def test_correlation_and_covariance(width, fewest):
    def expressions(lib):
        return {
            "corr": lib.rolling_corr("x", "u", window_size=width, min_samples=fewest),
            "cov": lib.rolling_cov("x", "u", window_size=width, min_samples=fewest, ddof=0),
        }

    assert_matches(*both(expressions), rtol=1e-7, atol=1e-9)


def test_rows_that_left_a_sum_leave_no_trace():
    def pairs(x):
        return x.rolling_sum(2)

    assert rolled([0.25, 3e20, 0.5, 0.75, 1.25, 2], pairs)[3:] == [1.25, 2, 3.25]
    sums = rolled([1, INF, 2, 3, NAN, 4, 5], pairs)
    assert repr(sums) == repr([None, INF, INF, 5.0, NAN, NAN, 9.0])


@long
@pytest.mark.parametrize("order", ["f", "f DESC NULLS FIRST"])
@pytest.mark.parametrize(
    "ends", ["0.3 PRECEDING AND 0.0 FOLLOWING", "0.1 FOLLOWING AND 0.7 FOLLOWING"]
)
def test_frames_of_floats_whose_width_rounding_changes(order, ends):
    rng, rows = np.random.default_rng(1), 5000
    keys = rng.integers(-3000, 3000, rows) / 10
    keys[:200] = rng.choice([NAN, INF, -INF, 1e300, 1.5e300], 200)
    table = pa.table({"id": range(rows), "f": pa.array(keys, mask=rng.random(rows) < 0.05)})
    query = f"SELECT sum(id) OVER (ORDER BY {order} RANGE BETWEEN {ends}) AS s FROM t ORDER BY id"
    assert_matches(gf.sql(query, t=table), duckdb_result(query, t=table), check_types=False)


@long
def test_a_window_of_no_rows():
    assert rolled([1.5, 2.5], lambda x: x.rolling_sum(0)) == [0, 0]
    assert rolled([1.5, 2.5], lambda x: x.rolling_var(0, ddof=0)) == [None, None]


@long
@pytest.mark.parametrize("distinct", [3, 5000])
def test_extremes_of_text(distinct):
    words = [f"word {row * 7919 % distinct}" if row % 5 else None for row in range(5000)]
    windows = [list(filter(None, words[max(end - 4, 0) : end])) for end in range(1, 5001)]
    for name, pick in ("rolling_min", min), ("rolling_max", max):
        ours = rolled(words, methodcaller(name, 4, min_samples=1))
        assert ours == [pick(window, default=None) for window in windows]


@long
def test_windows_after_a_filter():
    def query(lib, frame):
        x = lib.col("x")
        return (
            frame.lazy()
            .filter(x > 0)
            .select(median=x.rolling_median(100), mean=x.rolling_mean(9), ewm=x.ewm_mean(span=9))
        )

    ours, theirs = both(lambda _: {"x": "x"})
    assert_matches(query(gf, ours), query(pl, theirs), rtol=1e-12)


@long
def test_windows_inside_aggregates():
    def query(lib, frame):
        x = lib.col("x")
        high = x.filter(x > 0).rolling_mean(3, min_samples=1).max()
        return frame.group_by("key").agg(high=high, last=x.ewm_mean(span=9).last()).sort("key")

    ours, theirs = both(lambda _: {"key": "key", "x": "x"})
    assert_matches(query(gf, ours), query(pl, theirs), rtol=1e-10, atol=1e-10)


def test_variance_keeps_its_digits():
    def triples(x):
        return x.rolling_var(3)

    ending = rolled([9e7, 0.3, 2.7, 2.7, 2.7, 2.7], triples)[3:]
    assert ending == [pytest.approx(1.92, rel=1e-14), 0, 0]
    values = [1e15 + (row * row % 17) / 8 for row in range(3000)]
    exact = [statistics.variance(values[end - 3 : end]) for end in range(3, 3001)]
    assert rolled(values, triples)[2:] == pytest.approx(exact, rel=1e-14)


@long
def test_integer_and_decimal_sums_are_exact():
    def triples(x):
        return x.rolling_sum(3)

    big = 2**63 - 1
    assert rolled([big, -big, big, -big, 0], triples) == [None, None, big, -big, 0]
    with pytest.raises(gf.ComputeError, match="rolling_sum.*overflow"):
        rolled([big, -big, big, 1, big], triples)
    huge, cent = Decimal("9" * 36 + ".99"), Decimal("0.01")
    money = pa.decimal128(38, 2)
    assert rolled([huge, huge.copy_negate(), cent], triples, money) == [None, None, cent]
    with pytest.raises(gf.ComputeError, match="rolling_sum.*overflow"):
        rolled([huge, huge, huge, huge.copy_negate()], triples, money)


@pytest.mark.parametrize(
    ("dtype", "method", "expected"),
    [
        (gf.Int8, "rolling_sum", gf.Int64),
        (gf.Int8, "rolling_max", gf.Int8),
        (gf.Int8, "rolling_median", gf.Float64),
        (gf.Float32, "rolling_std", gf.Float32),
        (gf.Date, "rolling_min", gf.Date),
        (gf.Duration(), "rolling_mean", gf.Duration()),
    ],
)
def test_result_types(dtype, method, expected):
    frame = gf.LazyFrame({"x": [1, 2]}).select(gf.col("x").cast(dtype))
    assert frame.select(getattr(gf.col("x"), method)(2)).collect_schema()["x"] == expected


x = gf.col("x")
REFUSED = {
    "window_size must be 0 or more": lambda: x.rolling_sum(-1),
    "min_samples.*more than window_size": lambda: x.rolling_sum(2, min_samples=3),
    "from 0 to 1": lambda: x.rolling_quantile(2),
    "closed must be one of": lambda: x.rolling_sum_by("n", "2i", closed="open"),
    "must be positive": lambda: x.rolling_sum_by("n", "0i"),
    "Count in 'i'": lambda: x.rolling_sum_by("n", "2d"),
    "is Float64": lambda: x.rolling_sum_by("x", "2i"),
    "is String": lambda: gf.col("s").rolling_mean(2),
}


@pytest.mark.parametrize(("message", "window"), REFUSED.items(), ids=REFUSED.keys())
def test_refusals(message, window):
    with pytest.raises(gf.GpuFrameError, match=f"rolling_.*{message}"):
        gf.LazyFrame({"x": [1.0], "n": [1], "s": ["a"]}).select(window())


def test_a_covariance_of_too_few_pairs_is_nan():
    def query(lib):
        frame = lib.DataFrame({"a": [1.0, 2.0, 4.0, None, None], "b": [1.0, 5.0, 2.0, 1.0, 1.0]})
        return frame.select(lib.rolling_cov("a", "b", window_size=2, min_samples=1))

    assert_matches(query(gf), query(pl), rtol=1e-12)
