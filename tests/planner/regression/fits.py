"""Fitting arrays, and the oracles that fits are compared with."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gpuframe as gf


def frame_of(xs, y):
    """A frame with the columns of the matrix `xs` as x0, x1, ..., and `y`, all Float64."""
    columns = {f"x{number}": x for number, x in enumerate(np.array(xs, float).T)}
    return gf.from_arrow(pa.table({**columns, "y": np.array(y, float)}))


def fit_of(xs, y, intercept=True):
    frame = frame_of(xs, y)
    return frame.ols("y", frame.columns[:-1], intercept=intercept)


def grouped_frame(xs, y, keys, **others):
    """`frame_of` with the column `k` and any others, and the names of its regressors."""
    columns = {f"x{number}": x for number, x in enumerate(np.array(xs, float).T)}
    table = pa.table({**columns, "y": np.array(y, float), "k": np.array(keys, int), **others})
    return gf.from_arrow(table), list(columns)


def by_group(fit):
    """For each value of the one key: its stats, and a list for each column of its coefficients."""
    key = fit.stats.columns[0]
    groups = {row[key]: row for row in fit.stats.rows(named=True)}
    for row in fit.coefficients.rows(named=True):
        group = groups[row.pop(key)]
        for name, value in row.items():
            group.setdefault(name, []).append(value)
    return groups


def column(fit, name):
    return fit.coefficients[name].to_list()


def stats_of(fit):
    return fit.stats.lazy().collect().rows(named=True)[0]


def with_ones(xs, intercept=True):
    xs = np.array(xs, float)
    return np.column_stack([np.ones(len(xs)), xs]) if intercept else xs


def random_problem(rows, regressors, seed=0):
    """Correlated regressors of several sizes and offsets, some of which matter to the response."""
    random = np.random.default_rng(seed)
    plain = random.normal(size=(rows, regressors)) + 0.5 * random.normal(size=(rows, 1))
    slopes = random.normal(size=regressors) * (np.arange(regressors) % 3 != 1)
    xs = (plain + random.uniform(-3, 3, regressors)) * 10.0 ** random.integers(-1, 2, regressors)
    return xs, 2 + plain @ slopes + random.normal(size=rows)


def assert_matches_statsmodels(fit, xs, y, intercept=True, dropped=0):
    model = sm.OLS(y, with_ones(xs, intercept), hasconst=intercept).fit()
    got = fit.coefficients.lazy().collect().to_dict(as_series=False)
    assert_allclose(got["estimate"] / model.bse, model.tvalues, rtol=1e-9, atol=1e-8)
    assert_allclose(got["std_error"], model.bse, rtol=1e-9)
    assert_allclose(got["t"], model.tvalues, rtol=1e-9, atol=1e-8)
    assert_allclose(got["p"], model.pvalues, rtol=1e-6, atol=1e-300)
    stats = stats_of(fit)
    counts = [stats[name] for name in ("n", "n_dropped", "rank", "df_resid", "status")]
    assert counts == [len(y), dropped, len(model.params), model.df_resid, "ok"]
    assert_allclose(
        [stats["r2"], stats["adj_r2"], stats["sigma"]],
        [model.rsquared, model.rsquared_adj, np.sqrt(model.scale)],
        rtol=1e-9,
    )


def exact_fit(design, y):
    """The pseudo-inverse's coefficients and the residual sum of squares, from exact arithmetic."""
    design, y = (np.vectorize(Fraction)(np.array(each, float)) for each in (design, y))
    gram = design.T @ design
    # The shortest solution lies in the range of the Gram matrix.
    coefficients = gram @ _any_solution(gram @ gram, design.T @ y)
    residuals = y - design @ coefficients
    return coefficients.astype(float), float(residuals @ residuals)


def _any_solution(matrix, right):
    """Gauss-Jordan on a semidefinite matrix, where a zero on the diagonal means a zero row."""
    rows = np.column_stack([matrix, right])
    for pivot in range(len(rows)):
        if rows[pivot, pivot]:
            row = rows[pivot] / rows[pivot, pivot]
            rows = rows - np.outer(rows[:, pivot], row)
            rows[pivot] = row
    return rows[:, -1]
