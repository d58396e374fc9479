"""Fits that are merged from the sums of parts."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gpuframe as gf
from tests.execution.partitioned.support import in_parts, scan_of
from tests.planner.regression.fits import (
    exact_fit,
    frame_of,
    grouped_frame,
    random_problem,
    with_ones,
)
from tests.planner.regression.test_accuracy import FOLDER, HARD, QR_DIGITS, nist_data

pytestmark = pytest.mark.long


def coefficients(xs, y, intercept=True, **workers):
    frame = frame_of(xs, y)
    fit = frame.lazy().ols("y", frame.columns[:-1], intercept=intercept)
    return in_parts(fit.coefficients, **workers)


@pytest.mark.skipif(not FOLDER, reason="GPUFRAME_TEST_DATA is not set")
@pytest.mark.parametrize("name", ["Filip", "Longley", "NoInt1", "Wampler5"])
def test_nist_regressions_come_within_a_digit_of_qr(name):
    *problem, certified = nist_data(name)
    ours = coefficients(*problem, partition_bytes=200)
    for column in ("estimate", "std_error"):
        assert_allclose(ours[column].to_list(), certified[column], rtol=10 ** (1 - QR_DIGITS[name]))


@pytest.mark.parametrize(("regressors", "y"), HARD.values(), ids=HARD.keys())
def test_hard_fits_equal_exact_arithmetic(regressors, y):
    xs = np.column_stack(regressors)
    estimates, _ = exact_fit(with_ones(xs), y)
    assert_allclose(coefficients(xs, y)["estimate"].to_list(), estimates, rtol=1e-9)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_parts_of_different_scales(scale):
    xs, y = random_problem(1500, 2)
    xs[:700, 0] = 0
    expected, _ = exact_fit(with_ones(xs), y)
    ours = coefficients(xs * [scale, 1], y)["estimate"].to_list()
    assert_allclose(np.multiply(ours, [1, scale, 1]), expected, rtol=1e-11)


@pytest.mark.parametrize("groups", [3, 150], ids=["merged", "partitioned"])
def test_weighted_groups(groups):
    (xs, y), random = random_problem(6000, 2), np.random.default_rng(1)
    keys, weights = random.integers(0, groups, 6000), random.uniform(1, 2, 6000)
    frame, names = grouped_frame(xs, y, keys, w=weights)
    fit = frame.lazy().ols("y", names, by="k", weights="w")
    ours = pl.from_arrow(in_parts(fit.coefficients, partition_bytes=60_000).to_arrow())
    assert ours.height == 3 * groups
    for (key,), rows in ours.group_by("k"):
        own = keys == key
        theirs = sm.WLS(y[own], with_ones(xs[own]), weights[own]).fit()
        assert_allclose(rows["estimate"], theirs.params, rtol=1e-8)
        assert_allclose(rows["std_error"], theirs.bse, rtol=1e-8)


@pytest.mark.parametrize("cov", ["HC1", "cluster"])
def test_robust_errors(cov):
    xs, y = random_problem(3000, 2)
    clusters = np.random.default_rng(2).integers(0, 40, 3000)
    frame, names = grouped_frame(xs, y, clusters)
    is_clustered = cov == "cluster"
    fit = frame.lazy().ols("y", names, cov=cov, cluster="k" if is_clustered else None)
    options = {"groups": clusters} if is_clustered else None
    theirs = sm.OLS(y, with_ones(xs)).fit(cov_type=cov, cov_kwds=options, use_t=True)
    ours = in_parts(fit.coefficients, gathers=False)
    assert_allclose(ours["std_error"].to_list(), theirs.bse, rtol=1e-9)
    assert_allclose(ours["p"].to_list(), theirs.pvalues, rtol=1e-6, atol=1e-300)


def test_residuals_and_rolling_fits():
    xs, y = random_problem(2000, 2)
    rolling = gf.rolling_ols("y", ["x0", "x1"], 50).fitted()
    query = frame_of(xs, y).lazy().select(e=gf.ols("y", ["x0", "x1"]).residuals(), near=rolling)
    ours, terms = in_parts(query, gathers=False), with_ones(xs)
    assert_allclose(ours["e"].to_list(), sm.OLS(y, terms).fit().resid, atol=1e-9)
    ends = range(50, 2001)
    near = [
        terms[end - 1] @ np.linalg.lstsq(terms[end - 50 : end], y[end - 50 : end])[0]
        for end in ends
    ]
    assert_allclose(ours["near"].to_list()[49:], near, atol=1e-8)


@pytest.mark.parametrize("keys", [[], ["k"]])
def test_residuals_of_the_few_rows_that_a_filter_leaves(keys, tmp_path):
    xs, y = random_problem(20_000, 1)
    table = grouped_frame(xs, y, np.arange(len(y)) % 3)[0].to_arrow()
    left = gf.ols("y", ["x0"]).residuals()
    rows = scan_of(table, tmp_path, row_group_size=500).filter(
        gf.col("x0") > np.sort(xs[:, 0])[-30]
    )
    query = rows.select(left.over(keys) if keys else left)
    assert_allclose(in_parts(query)["y"].to_list(), query.collect()["y"].to_list(), atol=1e-9)


def test_robust_errors_of_groups_that_are_each_too_large():
    xs, y = random_problem(3000, 2)
    keys = np.arange(3000) % 2
    frame, names = grouped_frame(xs, y, keys)
    fit = frame.lazy().ols("y", names, by="k", cov="HC1")
    ours = pl.from_arrow(in_parts(fit.coefficients, max_rows=900).to_arrow())
    for key in (0, 1):
        theirs = sm.OLS(y[keys == key], with_ones(xs[keys == key])).fit(cov_type="HC1")
        assert_allclose(ours.filter(k=key)["std_error"], theirs.bse, rtol=1e-9)
