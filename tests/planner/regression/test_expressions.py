"""Predictions, residuals, and fits of rolling windows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpuframe as gf
from gpuframe.regression import solver
from planner.regression.physical import FitGroups, FitWindows
from tests.planner.regression.fits import grouped_frame, random_problem, with_ones
from tests.programs import prepare

ROWS = 900
XS, Y = random_problem(ROWS, 2)
KEYS = np.random.default_rng(0).choice([0, 3, 4], ROWS, p=[0.8, 0.19, 0.01])
Y[::37] = np.nan


@pytest.fixture(scope="module")
def frame():
    return grouped_frame(XS, Y, KEYS)[0]


def numbers(frame):
    return np.array(frame.lazy().collect().rows(), float)


def coefficients(xs, y, fewest=1):
    kept = ~np.isnan(y)
    if kept.sum() < fewest:
        return np.full(1 + xs.shape[1], np.nan)
    return np.linalg.pinv(with_ones(xs[kept])) @ y[kept]


def fitted(keys):
    fits = {key: coefficients(XS[keys == key], Y[keys == key]) for key in set(keys)}
    return np.sum(with_ones(XS) * [fits[key] for key in keys], axis=1)


def rolling(xs, y, keys, size, fewest):
    windows = (np.flatnonzero(keys[: row + 1] == key)[-size:] for row, key in enumerate(keys))
    return np.array([coefficients(xs[own], y[own], fewest) for own in windows])


def stages(query, kind):
    return sum(isinstance(stage, kind) for stage in prepare(query._plan).stages)


def test_residuals_and_fitted_values_share_a_fit(frame):
    fit = gf.ols("y", ["x0", "x1"])
    query = frame.lazy().select(fit.fitted().over("k"), left=fit.residuals().over("k"))
    assert query.columns == ["y", "left"]
    assert stages(query, FitGroups) == 1
    assert_allclose(numbers(query).T, [fitted(KEYS), Y - fitted(KEYS)], atol=1e-10)
    assert_allclose(numbers(frame.select(fit.fitted()))[:, 0], fitted(0 * KEYS), atol=1e-10)


def test_residuals_may_be_aggregated(frame):
    left = gf.ols("y", ["x0", "x1"]).residuals()
    for key, largest in frame.group_by("k").agg(left.max()).rows():
        assert largest == pytest.approx(np.nanmax((Y - fitted(KEYS))[key == KEYS]))


def test_predictions_take_the_fit_of_each_rows_group(frame):
    others = grouped_frame(XS, Y, np.where(KEYS == 4, 5, KEYS))[0].drop("y")
    result = frame.ols("y", ["x0", "x1"], by="k").predict(others)
    assert result.columns == [*others.columns, "prediction"]
    expected = np.where(KEYS == 4, np.nan, fitted(KEYS))
    assert_allclose(numbers(result)[:, -1], expected, atol=1e-10)
    whole = frame.lazy().ols("y", ["x0", "x1"]).predict(frame.lazy(), name="y")
    assert_allclose(numbers(whole.select("y"))[:, 0], fitted(0 * KEYS), atol=1e-10)
    with pytest.raises(gf.ColumnNotFoundError, match=r"^predict: .*x1"):
        frame.ols("y", ["x0", "x1"]).predict(frame.drop("x1"))


@pytest.mark.parametrize(
    ("size", "min_samples", "fewest"), [(5, None, 5), (70, 1, 1), (300, 10, 10), (None, None, 3)]
)
def test_rolling_and_expanding_fits_in_groups(frame, size, min_samples, fewest, monkeypatch):
    monkeypatch.setattr(solver, "_BATCH_BYTES", 100_000)
    fits = gf.rolling_ols("y", ["x0", "x1"], size, min_samples=min_samples)
    query = frame.lazy().select(fits.coefficients().over("k"), fits.residuals().over("k"))
    assert query.columns == ["intercept", "x0", "x1", "y"]
    assert stages(query, FitWindows) == 1
    expected = rolling(XS, Y, KEYS, size or ROWS, fewest)
    left = Y - np.sum(expected * with_ones(XS), axis=1)
    assert_allclose(numbers(query), np.column_stack([expected, left]), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("size", [6, 5000])
def test_rows_that_left_the_window_leave_no_trace(size):
    xs, y = random_problem(size + 4500, 1)
    xs[10], y[11], xs[-50:] = 3e100, np.inf, 0.1
    got = numbers(
        grouped_frame(xs, y, [0] * len(y))[0].select(gf.rolling_ols("y", "x0", size).coefficients())
    )
    assert np.isnan(got[11 : size + 11]).all()
    for end in (size + 12, size + 13, size + 4200, len(y)):
        assert_allclose(got[end - 1], coefficients(xs[end - size : end], y[end - size : end]), 1e-9)


@pytest.mark.parametrize(
    ("start", "step", "problem"),
    [(0, 1e200, "overflow"), (0, 1e-200, "underflow"), (1e15, 1, "varies too little")],
)
def test_a_window_that_would_lose_a_regressor_is_refused(start, step, problem):
    frame = grouped_frame([[start + k * step] for k in range(6)], [0, 2, 5, 5, 9, 9], [0] * 6)[0]
    with pytest.raises(gf.ComputeError, match=f"'x0' {problem}|'x0' overflow or {problem}"):
        frame.select(gf.rolling_ols("y", "x0", 5).coefficients())


def test_a_rolling_fit_on_timestamps_keeps_its_intercept():
    frame = grouped_frame([[1.7e15 + k * 1e9] for k in range(-1, 5)], [0, 2, 5, 5, 9, 9], [0] * 6)[
        0
    ]
    got = numbers(frame.select(gf.rolling_ols("y", "x0", 5).coefficients()))
    assert_allclose(got[-1], [-3059997.6, 1.8e-9], rtol=1e-14)


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        (gf.rolling_ols("y", "x0", 0).fitted(), "window_size=0"),
        (gf.rolling_ols("y", "x0", 3, min_samples=4).fitted(), "at least min_samples"),
        (gf.rolling_ols("y", [], 3).fitted(), "at least one regressor"),
        (gf.ols("y", 1.0).fitted(), "no regressor differs"),
    ],
)
def test_bad_arguments_are_refused(frame, expr, message):
    with pytest.raises(gf.InvalidOperationError, match=message):
        frame.lazy().select(expr)


def test_a_filter_may_come_first_and_may_leave_no_rows(frame):
    fits = gf.ols("y", ["x0", "x1"], weights="k"), gf.rolling_ols("y", ["x0", "x1"], None)
    columns = [fit.fitted().alias(f"fit{number}") for number, fit in enumerate(fits)]
    got = numbers(frame.lazy().filter(gf.col("k") > 3).select(columns))
    assert_allclose(got[:, 0], fitted(KEYS)[KEYS == 4])
    assert got[-1, 1] == pytest.approx(got[-1, 0])
    assert frame.lazy().filter(gf.col("k") > 4).select(columns).collect().height == 0


def test_a_prediction_takes_aggregates_from_the_fitted_frame(frame):
    x = gf.col("x0")
    fit = frame.lazy().ols("y", [x - x.mean(), "x1"])
    got = fit.predict(frame.lazy().head(2))
    assert got.columns == [*frame.columns, "prediction"]
    assert_allclose(numbers(got)[:, -1], fitted(0 * KEYS)[:2])
    assert "<td" in fit._repr_html_()
