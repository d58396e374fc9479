"""Fits that lack rows, rank or finite values."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gpuframe as gf
from tests.planner.regression.fits import (
    column,
    exact_fit,
    fit_of,
    random_problem,
    stats_of,
    with_ones,
)


@pytest.mark.parametrize(
    ("xs", "y", "estimates", "rank"),
    [
        ([[1, 1, 0]] * 2 + [[1, 0, 1]] * 2, [2, 4, 8, 10], [4, -1, 5], 2),
        ([[1, 2], [2, 4], [3, 6]], [5, 10, 15], [1, 2], 1),
        ([[1, 0, 2], [0, 1, 2]], [9, 0], [5, -4, 2], 2),
        ([[0, 0], [0, 0]], [1, 2], [0, 0], 0),
    ],
)
def test_the_shortest_solution_without_an_intercept(xs, y, estimates, rank):
    fit = fit_of(xs, y, intercept=False)
    assert_allclose(column(fit, "estimate"), estimates, rtol=1e-15)
    assert column(fit, "std_error") == column(fit, "t") == column(fit, "p") == [None] * len(xs[0])
    stats = stats_of(fit)
    assert [stats["rank"], stats["df_resid"]] == [rank, len(y) - rank]
    assert stats["status"] == "rank_deficient"


A, B, Y = np.random.default_rng(0).integers(-50, 50, (3, 300)).astype(float)
TIME = 1.7e15 + 1e6 * A

# The regressors, and the terms that still have errors.
DEPENDENT = {
    "a_multiple": ([A, B, 2 * B], ["intercept", "x0"]),
    "a_sum": ([A, B, A + B], ["intercept"]),
    "a_shifted_copy": ([A, B, B + 273], ["x0"]),
    "dummies_for_every_level": ([A > 0, A <= 0, B], ["x2"]),
    "a_constant": ([A, B, 0 * A + 7], ["x0", "x1"]),
    "two_huge_constants": ([A, 0 * A + 1.7e18, 0 * A + 3e17], ["x0"]),
    "zeros": ([A, 0 * A, B], ["intercept", "x0", "x2"]),
    "far_apart_units": ([A * 2.0**-40, B, A * 2.0**40], ["intercept", "x1"]),
    "a_timestamp_twice": ([TIME, B, TIME * 1024], ["intercept", "x1"]),
    "a_timestamp_and_the_time_elapsed": ([TIME, B, A], ["x1"]),
    "three_of_a_kind": ([A, -A, 3 * A], ["intercept"]),
}


@pytest.mark.parametrize(("regressors", "told_apart"), DEPENDENT.values(), ids=DEPENDENT.keys())
def test_dependent_regressors_give_the_pseudo_inverses_answer(regressors, told_apart):
    xs = np.column_stack(regressors)
    fit, (estimates, residual) = fit_of(xs, Y), exact_fit(with_ones(xs), Y)
    assert_allclose(column(fit, "estimate"), estimates, rtol=1e-12, atol=1e-30)
    for name in ("std_error", "t", "p"):
        pairs = zip(column(fit, "term"), column(fit, name), strict=True)
        assert [term for term, value in pairs if value is not None] == told_apart
    stats = stats_of(fit)
    assert stats["status"] == "rank_deficient"
    assert stats["sigma"] ** 2 * stats["df_resid"] == pytest.approx(residual, rel=1e-13)


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("rows", [40, 300_000])
def test_a_dependence_is_found_through_the_rounding_of_its_values(rows, offset):
    xs, y = random_problem(rows, 2)
    xs[:, 1] += offset
    fit = fit_of(np.column_stack([xs, xs[:, 1] / 86_400]), y)
    reduced = sm.OLS(y, with_ones(xs)).fit(method="qr")
    assert stats_of(fit)["rank"] == 3
    assert column(fit, "std_error")[2:] == [None, None]
    assert_allclose(column(fit, "std_error")[:2], reduced.bse[:2], rtol=1e-5)
    shares = np.array([1, 1 / 86_400]) / (1 + 86_400.0**-2)
    estimates = [*reduced.params[:2], *reduced.params[2] * shares]
    assert_allclose(column(fit, "estimate"), estimates, rtol=1e-6)


@pytest.mark.parametrize(("rows", "regressors"), [(1, 3), (2, 3), (7, 11), (40, 64)])
def test_fewer_rows_than_terms(rows, regressors):
    xs, y = random_problem(rows, regressors)
    fit = fit_of(xs, y)
    assert_allclose(column(fit, "estimate"), np.linalg.pinv(with_ones(xs)) @ y, rtol=1e-8)
    stats = stats_of(fit)
    assert [stats[name] for name in ("rank", "df_resid", "sigma")] == [rows, 0, None]
    assert stats["status"] == "rank_deficient"


def test_an_exact_fit_has_no_errors():
    fit = fit_of([[1], [3]], [5, 9])
    assert fit.coefficients.rows() == [
        ("intercept", 3.0, None, None, None),
        ("x0", 2.0, None, None, None),
    ]
    assert fit.stats.rows() == [(2, 0, 2, 0, 1.0, None, None, "no_dof")]


def test_a_constant_response_has_no_r2():
    fit = fit_of([[1], [3], [4]], [0.1] * 3)
    assert fit.coefficients.rows() == [
        ("intercept", 0.1, 0.0, np.inf, 0.0),
        ("x0", 0.0, 0.0, None, None),
    ]
    assert fit.stats.rows() == [(3, 0, 2, 1, None, None, 0.0, "ok")]


NO_ESTIMATES = [("intercept", None, None, None, None), ("x0", None, None, None, None)]


@pytest.mark.parametrize("rows", [0, 3])
def test_no_usable_row_is_empty(rows):
    data = {"x0": [1.0, 2.0, 3.0], "y": [None] * 3}
    fit = gf.DataFrame(data).head(rows).ols("y", "x0")
    assert fit.coefficients.rows() == NO_ESTIMATES
    assert fit.stats.rows() == [(0, rows, 0, 0, None, None, None, "empty")]


@pytest.mark.parametrize(
    ("x", "y"), [([np.inf, 1, 2], [1, 2, 4]), ([1, 2, 3], [1, 2, -np.inf]), ([np.inf] * 3, [1] * 3)]
)
def test_an_infinity_is_not_finite(x, y):
    fit = fit_of(np.transpose([x]), y)
    assert fit.coefficients.rows() == NO_ESTIMATES
    assert fit.stats.rows() == [(3, 0, None, None, None, None, None, "not_finite")]
