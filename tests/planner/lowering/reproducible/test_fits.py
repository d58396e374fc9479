"""Fits against statsmodels and exact arithmetic, with groups on either side of a stretch's end."""

import numpy as np
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gpuframe as gf
from tests.planner.lowering.reproducible.support import QUICK, rows_of
from tests.planner.regression.fits import (
    assert_matches_statsmodels,
    by_group,
    column,
    exact_fit,
    fit_of,
    grouped_frame,
    random_problem,
    stats_of,
    with_ones,
)

SIZES = [256, 3, 253, 4, 1500, 255, 257, 9000, 7]


@pytest.mark.parametrize("leading_nulls", [1, 5000])
def test_a_fit_equals_statsmodels(leading_nulls):
    xs, y = random_problem(20_000, 1)
    is_null = np.arange(len(y)) < leading_nulls
    frame = gf.from_arrow(pa.table({"x": pa.array(xs[:, 0], mask=is_null), "y": y}))
    fit = frame.ols("y", "x")
    assert_matches_statsmodels(fit, xs[~is_null], y[~is_null], dropped=leading_nulls)


def test_a_fit_of_no_usable_rows_is_empty():
    frame = gf.from_arrow(pa.table({"x": pa.nulls(3, pa.float64()), "y": [1.0, 2.0, 3.0]}))
    stats = stats_of(frame.ols("y", "x"))
    assert (stats["status"], stats["n_dropped"]) == ("empty", 3)


def test_grouped_fits_equal_statsmodels():
    table = rows_of(20_000)
    ours = QUICK["grouped_regression"](gf.from_arrow(table)).sort("few")
    xs, y, keys = (table.drop_null()[name].to_numpy() for name in ("x", "y", "few"))
    fits = [sm.OLS(y[keys == key], with_ones(xs[keys == key])).fit() for key in range(3)]
    assert_allclose(ours["estimate"].to_list(), np.ravel([f.params for f in fits]), rtol=1e-7)
    assert_allclose(ours["std_error"].to_list(), np.ravel([f.bse for f in fits]), rtol=1e-7)


@pytest.mark.long
@pytest.mark.parametrize(("regressors", "intercept"), [(3, False), (8, True), (20, True)])
def test_wider_fits_equal_statsmodels(regressors, intercept):
    xs, y = random_problem(30_000, regressors)
    assert_matches_statsmodels(fit_of(xs, y, intercept), xs, y, intercept)


@pytest.mark.long
def test_an_ill_conditioned_fit_is_accurate():
    xs = np.linspace(1, 2, 3000)[:, None] ** np.arange(1, 9)
    y = np.random.default_rng(0).normal(size=3000)
    assert_allclose(column(fit_of(xs, y), "estimate"), exact_fit(with_ones(xs), y)[0], rtol=1e-10)


@pytest.mark.long
@pytest.mark.parametrize("regressors", [1, 25])
@pytest.mark.parametrize("clusters", [None, 2, 40], ids=["HC1", "long_clusters", "short_clusters"])
def test_robust_errors_equal_statsmodels(regressors, clusters):
    random = np.random.default_rng(0)
    keys = random.permutation(np.repeat(np.arange(len(SIZES)), SIZES))
    xs, y = random_problem(len(keys), regressors)
    labels = random.integers(0, clusters or 1, len(keys)) << 40
    frame, names = grouped_frame(xs, y, keys, label=labels)
    options = {"cov": "cluster", "cluster": "label"} if clusters else {"cov": "HC1"}
    fits = by_group(frame.ols("y", names, by="k", **options))
    for key in np.flatnonzero(np.array(SIZES) > 100):
        own = keys == key
        extra = {"groups": np.unique(labels[own], return_inverse=True)[1]} if clusters else None
        model = sm.OLS(y[own], with_ones(xs[own])).fit(cov_type=options["cov"], cov_kwds=extra)
        assert_allclose(fits[key]["estimate"], model.params, rtol=1e-8)
        assert_allclose(fits[key]["std_error"], model.bse, rtol=1e-6)
