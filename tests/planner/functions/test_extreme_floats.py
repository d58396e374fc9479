"""Statistics of floats whose sums or powers leave Float64's range, against exact arithmetic."""

import decimal
import math
from decimal import Decimal

import numpy as np
import pytest

import gpuframe as gf
from tests.execution.partitioned.support import in_parts
from tests.support import assert_matches

X, Y = gf.col("x"), gf.col("y")
GROUPS = [
    ([3e200, -3e200], [-3e200, 3e200]),
    ([0.0, 1e-200, -1e-200, 5e-200], [1e200, 2e200, 0.0, 3e200]),
    ([1.7e308, 1.6e308, -1.7e308, -1.1e308], [1.0, 2.0, 4.0, 3.0]),
    ([1e-300, 0.5, 0.25], [1e-300, 2e-300, 7e-300]),
    ([1.0, 2.0, 4.0], [3.0, 1.0, 1.5]),
]
LONG = pytest.mark.long  # Each attempt at such a query compiles several kernels.
NAMES = "mean", "var", "std", "cov", "corr", "skew"


@pytest.fixture(scope="module")
def frame():
    rows = [(k, *pair) for k, group in enumerate(GROUPS) for pair in zip(*group, strict=True)]
    return gf.DataFrame(dict(zip("kxy", map(list, zip(*rows, strict=True)), strict=True))).lazy()


def exact(xs, ys, names=NAMES, weights=None):
    with decimal.localcontext(prec=2000):
        xs, ys = [*map(Decimal, xs)], [*map(Decimal, ys)]
        weights = [*map(Decimal, weights or [1] * len(xs))]
        n = sum(weights)
        freedom = n - sum(w * w for w in weights) / n
        means = [sum(w * v for w, v in zip(weights, each, strict=True)) / n for each in (xs, ys)]

        def total(p, q):
            rows = zip(weights, xs, ys, strict=True)
            return sum(w * math.prod([x - means[0]] * p + [y - means[1]] * q) for w, x, y in rows)

        formulas = {
            "mean": lambda: means[0],
            "var": lambda: total(2, 0) / freedom,
            "std": lambda: (total(2, 0) / freedom).sqrt(),
            "cov": lambda: total(1, 1) / freedom,
            "corr": lambda: total(1, 1) / (total(2, 0) * total(0, 2)).sqrt(),
            "skew": lambda: total(3, 0) * n.sqrt() / total(2, 0).sqrt() ** 3,
            "slope": lambda: total(1, 1) / total(2, 0),
        }
        return [float(formulas[name]()) if freedom or name == "mean" else None for name in names]


@pytest.mark.parametrize(
    "how", ["at once", *(pytest.param(how, marks=LONG) for how in ("in parts", "reproducible"))]
)
def test_aggregates(frame, how):
    aggregates = X.mean(), X.var(), X.std(), gf.cov(X, Y), gf.corr(X, Y), X.skew()
    query = frame.group_by("k").agg(**dict(zip(NAMES, aggregates, strict=True)))
    with gf.config(reproducible=how == "reproducible"):
        got = in_parts(query, partition_bytes=120) if how == "in parts" else query.collect()
    for (_, *row), group in zip(sorted(got.rows()), GROUPS, strict=True):
        assert row[:-1] == pytest.approx(exact(*group)[:-1], rel=1e-12, abs=0)
        assert row[-1] == pytest.approx(exact(*group)[-1], abs=1e-12)


@LONG
def test_a_line_in_sql(frame):
    query = "SELECT k, regr_slope(y, x), regr_r2(y, x) FROM t GROUP BY k"
    lines = (exact(*group, ["slope", "corr"]) for group in GROUPS)
    expected = [(k, slope, r * r) for k, (slope, r) in enumerate(lines)]
    assert_matches(gf.sql(query, t=frame), expected, ordered=False, rtol=1e-12)


@LONG
def test_an_outlying_pivot_costs_no_digits():
    x = np.random.default_rng(0).normal(size=400_000)
    x[0] = 1e9
    got = gf.DataFrame({"x": x}).select(X.var()).item()
    assert got == pytest.approx(x.var(ddof=1), rel=1e-10)


@LONG
def test_rolling_windows(frame):
    xs, ys = (frame.collect()[name].to_list() for name in "xy")
    windows = X.rolling_mean(3), X.rolling_std(3), gf.rolling_corr(X, Y, window_size=3)
    got = frame.select(**dict(zip("abc", windows, strict=True))).collect().rows()[2:]
    for end, row in enumerate(got, 3):
        wanted = exact(xs[end - 3 : end], ys[end - 3 : end], ["mean", "std", "corr"])
        if end != 3:  # Its mean cancels altogether.
            assert row == pytest.approx(wanted, rel=1e-12, abs=0)


@pytest.mark.parametrize("run", [gf.LazyFrame.collect, pytest.param(in_parts, marks=LONG)])
def test_exponential_weights(run):
    xs = [1e-200, 3e-200, 1.7e308, 1.7e308, 1.6e308, -1e308, 1.0]
    query = gf.LazyFrame({"x": xs}).select(a=X.ewm_mean(alpha=0.5), b=X.ewm_std(alpha=0.5))
    got = run(query, partition_bytes=24) if run is in_parts else run(query)
    weights = [2.0**place for place in range(len(xs))]
    ends = range(1, len(xs) + 1)
    expected = [tuple(exact(xs[:n], xs[:n], ["mean", "std"], weights[:n])) for n in ends]
    assert_matches(got, expected, rtol=1e-12)


HUGE = 2.0**1023
SWINGS = [HUGE, HUGE, -HUGE, -HUGE, -HUGE, -HUGE, HUGE, HUGE, HUGE]


@pytest.mark.parametrize("run", [gf.LazyFrame.collect, pytest.param(in_parts, marks=LONG)])
def test_a_sum_overflows_only_if_its_total_does(run):
    groups = [SWINGS, [HUGE, HUGE], [HUGE, HUGE, -math.inf], [1e-320, 1e-320], [math.nan]]
    keys = [k for k, group in enumerate(groups) for _ in group]
    frame = gf.LazyFrame({"k": keys, "x": [x for group in groups for x in group]})
    query = frame.group_by("k").agg(X.sum())
    got = run(query, partition_bytes=32) if run is in_parts else run(query)
    sums = [total for _, total in sorted(got.rows())]
    np.testing.assert_array_equal(sums, [HUGE, math.inf, -math.inf, 2e-320, math.nan])


def test_sums_along_rows_and_across_columns():
    sums = X.cum_sum(), X.rolling_sum(4, min_samples=1), gf.sum_horizontal(X, X, -X, -X, X)
    got = gf.DataFrame({"x": SWINGS}).select(**dict(zip("abc", sums, strict=True)))
    for end, row in enumerate(got.rows(), 1):
        windows = SWINGS[:end], SWINGS[:end][-4:], SWINGS[:end][-1:]
        assert row == tuple(sum(x / HUGE for x in window) * HUGE for window in windows)


def test_values_between_the_largest_floats():
    frame = gf.DataFrame({"x": [-1.5e308, None, 1.5e308]})
    got = frame.select(a=X.interpolate(), b=X.median(), c=gf.mean_horizontal(X, X))
    assert got.rows() == [(-1.5e308, 0, -1.5e308), (0, 0, None), (1.5e308, 0, 1.5e308)]
    assert frame["x"].hist([-1.6e308, 1e308, 1.4e308, 1.6e308])["count"].to_list() == [1, 0, 1]
