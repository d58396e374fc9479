"""R-squared of fits whose regressors hold a constant of their own."""

import numpy as np
import pytest
import statsmodels.api as sm

import gpuframe as gf
from tests.execution.partitioned.support import in_parts
from tests.planner.regression.fits import grouped_frame

ROWS = 60
RANDOM = np.random.default_rng(0)
X, WEIGHTS = RANDOM.normal(size=ROWS), RANDOM.uniform(1, 3, ROWS)
Y = 5e4 + X + RANDOM.normal(size=ROWS)
DUMMY, SHARE, ONE = np.arange(ROWS) % 3 == 0, RANDOM.uniform(size=ROWS), np.ones(ROWS)
DESIGNS = {
    "a constant": np.c_[X, 0.1 * ONE, SHARE],
    "all dummies": np.c_[DUMMY, X, ~DUMMY],
    "shares": np.c_[SHARE / 3, X, 1 - SHARE],
    "two constants": np.c_[ONE, 2 * ONE, X],
    "nearly a constant": np.c_[1 + 1e-6 * SHARE, X, DUMMY],
    "no constant": np.c_[X, DUMMY, 0 * ONE],
}


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("how", ["plain", "reproducible", "weighted groups", "in parts"])
def test_r2_is_about_the_mean_if_the_regressors_span_a_constant(how):
    for name, design in DESIGNS.items():
        frame, xs = grouped_frame(design, Y, [0] * ROWS, w=WEIGHTS)
        options = {"by": "k", "weights": "w", "cov": "HC1"} if how == "weighted groups" else {}
        stats = frame.lazy().ols("y", xs, intercept=False, **options).stats.select("r2", "adj_r2")
        with gf.config(reproducible=how == "reproducible"):
            got = in_parts(stats, partition_bytes=800) if how == "in parts" else stats.collect()
        model = sm.WLS(Y, design, WEIGHTS if options else 1.0).fit()
        assert got.rows()[0] == pytest.approx((model.rsquared, model.rsquared_adj), 1e-8), name


def test_a_ridge_does_not_hide_the_constant():
    frame, xs = grouped_frame(DESIGNS["all dummies"], Y - 49_990, [0] * ROWS)
    fit = frame.ols("y", xs, intercept=False, ridge=0.5)
    residuals = Y - 49_990 - DESIGNS["all dummies"] @ fit.coefficients["estimate"].to_numpy()
    assert fit.stats["r2"].item() == pytest.approx(1 - np.mean(residuals**2) / Y.var())
