"""Well-posed fits equal statsmodels'."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gpuframe as gf
from tests.planner.regression.fits import (
    assert_matches_statsmodels,
    column,
    fit_of,
    frame_of,
    random_problem,
)


@pytest.mark.parametrize("rows", [5, 31, 32, 33, 255, 257, 1023, 1024, 1025, 2047, 2049, 70_001])
@pytest.mark.parametrize("intercept", [True, False])
def test_lengths_around_a_warp_and_a_tile(rows, intercept):
    xs, y = random_problem(rows, 3, seed=rows)
    assert_matches_statsmodels(fit_of(xs, y, intercept), xs, y, intercept)


@pytest.mark.parametrize(
    ("rows", "regressors"),
    [(3_000_001, 3), (500_003, 8), (1000, 1), (3000, 10), (257, 11), (40_001, 11), (3001, 64)],
)
def test_long_and_wide_fits(rows, regressors):
    xs, y = random_problem(rows, regressors)
    assert_matches_statsmodels(fit_of(xs, y), xs, y)


def test_rows_with_a_null_or_nan_are_dropped_and_counted():
    xs, y = random_problem(50_000, 2)
    random = np.random.default_rng(1)
    null_x, nan_x, null_y, nan_y = random.random((4, len(y))) < 0.1
    null_y[:9000] = True  # Whole tiles have no row to measure from.
    table = {
        # An infinity does no harm in a row that is dropped.
        "a": pa.array(np.where(nan_y, np.inf, xs[:, 0]), mask=null_x),
        "b": np.where(nan_x, np.nan, xs[:, 1]),
        "y": pa.array(np.where(nan_y, np.nan, y), mask=null_y),
    }
    kept = ~(null_x | nan_x | null_y | nan_y)
    fit = gf.from_arrow(pa.table(table)).ols("y", ["a", "b"])
    assert_matches_statsmodels(fit, xs[kept], y[kept], dropped=np.sum(~kept))


def test_filtered_rows_are_neither_fitted_nor_counted(optimize):
    xs, y = random_problem(20_000, 2)
    kept = xs[:, 0] > np.quantile(xs[:, 0], 0.99)
    y[~kept] = np.nan
    rows = frame_of(xs, y).lazy().filter(gf.col("x0") >= xs[kept, 0].min())
    fit = rows.with_columns(z=gf.col("x1").sin()).ols("y * 2", ["z", "x0 - x1 AS gap"])
    design = np.column_stack([np.sin(xs[:, 1]), xs[:, 0] - xs[:, 1]])
    assert_matches_statsmodels(fit, design[kept], 2 * y[kept])
    terms = fit.coefficients.collect(optimize=optimize)["term"]
    assert terms.to_list() == ["intercept", "z", "gap"]


def test_integers_booleans_and_times_count_as_their_numbers():
    random = np.random.default_rng(2)
    days, count, cents = random.integers(0, 400, (3, 500))
    flag, y = random.random(500) < 0.3, random.normal(size=500).astype(np.float32)
    table = {
        "day": pa.array(days.astype(np.int32), pa.date32()),
        "wait": pa.array(count, pa.duration("ms")),
        "flag": flag,
        "price": pa.array([f"{each / 100:.2f}" for each in cents]).cast(pa.decimal128(9, 2)),
        "n": count**2,
        "y": y,
    }
    fit = gf.from_arrow(pa.table(table)).ols("y", list(table)[:-1])
    design = np.column_stack([days, count, flag, cents / 100, count**2])
    assert_matches_statsmodels(fit, design, y.astype(float))


def test_regressors_may_read_other_rows():
    xs, y = random_problem(5000, 2)
    first, second = gf.col("x0"), gf.col("x1")
    fit = frame_of(xs, y).ols("y", [first - first.mean(), second.cum_max()])
    design = np.column_stack([xs[:, 0] - xs[:, 0].mean(), np.maximum.accumulate(xs[:, 1])])
    assert_matches_statsmodels(fit, design, y)


@pytest.mark.parametrize("freedom", [1, 2, 3, 8, 9, 10, 47, 48, 1000, 200_000])
def test_p_is_students_far_into_the_tail(freedom):
    # Without an intercept, y = [t, 1, 1, ...] on x = [1, 0, 0, ...] has the statistic t.
    xs, y = np.eye(freedom + 1, 1), np.ones(freedom + 1)
    got, wanted = [], [0, 1e-3, 0.3, -0.99, 1.01, 1.7, 2.99, -3.01, 5, 12, 35, 1e5]
    for y[0] in wanted:
        got += column(fit_of(xs, y, intercept=False), "p")
    assert_allclose(got, 2 * stats.t.sf(np.abs(wanted), freedom), rtol=2e-12)
