"""Fits that plain normal equations get wrong."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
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

FOLDER = os.environ.get("GPUFRAME_TEST_DATA")

# The correct digits of the worst coefficient from Householder QR in Float64.
QR_DIGITS = {
    "Filip": 7.5,
    "Longley": 10.9,
    "NoInt1": 14.7,
    "NoInt2": 15,
    "Norris": 12.1,
    "Pontius": 12.2,
    "Wampler1": 9.3,
    "Wampler2": 13.7,
    "Wampler3": 9.1,
    "Wampler4": 7.8,
    "Wampler5": 5.9,
}


def nist_data(name):
    """The regressors, the response, whether there is an intercept, and the certified values."""
    lines = Path(FOLDER, "nist", f"{name}.dat").read_text().splitlines()
    header, data = "\n".join(lines[:60]), np.loadtxt(lines[60:])
    terms, estimates, errors = np.array(re.findall(r"(?m)^ +B(\d+) +(\S+) +(\S+)", header), float).T
    sigma, r2 = re.search(r"Standard Deviation +(\d\S+)\s+R-Squared +(\S+)", header).groups()
    xs = data[:, 1:] if data.shape[1] > 2 else data[:, 1:] ** terms[terms > 0]
    certified = {"estimate": estimates, "std_error": errors, "sigma": float(sigma), "r2": float(r2)}
    return xs, data[:, 0], bool(terms[0] == 0), certified


@pytest.mark.skipif(not FOLDER, reason="GPUFRAME_TEST_DATA is not set")
@pytest.mark.parametrize(("name", "digits"), QR_DIGITS.items())
def test_nist_regressions_come_within_a_digit_of_qr(name, digits):
    *problem, certified = nist_data(name)
    fit = fit_of(*problem)
    stats = stats_of(fit)
    assert stats["status"] == "ok"
    assert_allclose(column(fit, "estimate"), certified["estimate"], rtol=10 ** (1 - digits))
    # Where the certified residual is zero, what is left is the rounding of the data.
    close = {"rtol": 10 ** (1 - digits), "atol": 0 if certified["sigma"] else 1e-8}
    assert_allclose(column(fit, "std_error"), certified["std_error"], **close)
    assert_allclose(stats["sigma"], certified["sigma"], **close)
    assert_allclose(stats["r2"], certified["r2"], rtol=1e-10)


@pytest.mark.skipif(not FOLDER, reason="GPUFRAME_TEST_DATA is not set")
@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_nist_means_and_deviations_are_as_accurate_as_numpys(number):
    header, data = re.split(r"(?m)^-+\s*$", Path(FOLDER, "nist", f"NumAcc{number}.dat").read_text())
    certified = np.array(re.findall(r"(?m)^Sample (?:Mean|Standard).*: +(\S+)", header), float)
    values, x = np.array(data.split(), float), gf.col("x")
    (got,) = gf.DataFrame({"x": values}).select(x.mean(), std=x.std()).rows()
    numpys = abs([values.mean(), values.std(ddof=1)] - certified)
    # A GPU's warps add their sums in any order, which moves the last few bits.
    assert (abs(got - certified) <= 1.01 * numpys + 8 * np.spacing(certified)).all()


def test_a_timestamp_keeps_its_intercept():
    fit = fit_of([[1.7e15 + k * 1e9] for k in range(5)], [2, 5, 5, 9, 9])
    assert_allclose(column(fit, "estimate"), [-3059997.6, 1.8e-9], rtol=1e-14)
    assert stats_of(fit)["status"] == "ok"


X, NOISE, OTHER = np.random.default_rng(0).normal(size=(3, 1500))

HARD = {
    "a_near_perfect_fit": ([X, OTHER], 3 + X - 2 * OTHER + 1e-11 * NOISE),
    "nearly_equal_regressors": ([X, X + 1e-9 * OTHER], X + NOISE),
    "a_timestamp_that_varies_in_its_last_digits": ([1.7e15 + np.round(X), OTHER], X + NOISE),
    "a_response_far_from_zero": ([X, OTHER], 1e12 + X + NOISE),
    "an_outlier_first": ([np.r_[1e9, X[1:]], OTHER], X + NOISE),
    "an_outlier_last": ([X, OTHER], np.r_[NOISE[1:], 1e9]),
}


@pytest.mark.parametrize(("regressors", "y"), HARD.values(), ids=HARD.keys())
@pytest.mark.parametrize("intercept", [True, False])
def test_hard_fits_equal_exact_arithmetic(regressors, y, intercept):
    xs = np.column_stack(regressors)
    fit, (estimates, residual) = fit_of(xs, y, intercept), exact_fit(with_ones(xs, intercept), y)
    stats = stats_of(fit)
    assert stats["status"] == "ok"
    assert_allclose(column(fit, "estimate"), estimates, rtol=1e-9)
    assert stats["sigma"] ** 2 * stats["df_resid"] == pytest.approx(residual, rel=1e-8, abs=0)


def test_a_long_near_perfect_fit_keeps_its_residual():
    # The response is exact, and the residuals are orthogonal to both regressors and the constant.
    row = np.arange(2_000_000)
    xs = np.column_stack([row // 2, row // 2 % 7])
    fit = fit_of(xs, 5 + xs @ [3, -2] + (-1.0) ** row * 2.0**-12)
    assert_allclose(column(fit, "estimate"), [5, 3, -2], rtol=1e-14)
    assert stats_of(fit)["sigma"] == pytest.approx(2.0**-12 * (2e6 / (2e6 - 3)) ** 0.5, rel=1e-8)


@pytest.mark.parametrize(
    "powers", [(700, 0, 0), (0, -700, 0), (900, 600, 1000), (-900, -500, -1000), (380, -380, 0)]
)
def test_units_whose_squares_leave_float64_change_nothing(powers):
    xs, y = random_problem(100, 2)
    *of_xs, of_y = 2.0 ** np.array(powers)
    plain, rescaled = fit_of(xs, y), fit_of(xs * of_xs, y * of_y)
    for name in ("estimate", "std_error"):
        expected = column(plain, name) * (of_y / np.array([1, *of_xs]))
        assert_allclose(column(rescaled, name), expected, rtol=1e-11)
    assert stats_of(rescaled)["r2"] == pytest.approx(stats_of(plain)["r2"], rel=1e-12)
