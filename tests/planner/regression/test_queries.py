"""A fit as part of a query: what runs, what is lazy, and what is refused."""

import gc
import re
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.execution.stages.tiers import TieredKernel
from gpuframe.targets import current_target
from gpuframe.targets.cuda import PROFILE
from planner.physical.program import Pipeline
from planner.regression.physical import Solve
from tests.compiler.test_cuda_compile import H100, ptx_of
from tests.planner.regression.fits import assert_matches_statsmodels, frame_of, random_problem
from tests.programs import kernel_texts, prepare
from tests.support import assert_matches

XS, Y = random_problem(5000, 2)


@pytest.fixture(scope="module")
def frame():
    return frame_of(XS, Y)


@pytest.fixture
def passes(monkeypatch):
    """The text of each kernel that sums moments, as it is launched."""
    choose, launched = TieredKernel.choose, []

    def recording(kernel, rows):
        launched.extend([kernel.source.text] * ("regression.moments" in kernel.source.text))
        return choose(kernel, rows)

    monkeypatch.setattr(TieredKernel, "choose", recording)
    return launched


def fused_fit(frame, threshold=-100.0):
    rows = frame.lazy().filter(gf.col("x0") > threshold).with_columns(z=gf.col("x0") * gf.col("x1"))
    return rows.ols("y", ["x0", "z"])


def test_filter_compute_and_fit_are_one_kernel_that_stores_no_column(frame):
    stages = prepare(fused_fit(frame).coefficients._plan).stages
    reading, if_needed = (stage for stage in stages if isinstance(stage, Pipeline))
    solve = stages[1]
    assert isinstance(solve, Solve)
    assert reading.rows == len(Y)
    assert [(each.buffer, each.rows < 100) for each in reading.allocations] == [(solve.table, True)]
    assert not if_needed.allocations


def test_only_an_ill_conditioned_fit_reads_its_input_again(passes):
    fused_fit(frame_of(XS, Y)).coefficients.collect()
    assert len(passes) == 1
    fused_fit(frame_of(XS, XS[:, 0] + 1e-9 * Y)).coefficients.collect()
    assert len(passes) == 3


def test_new_values_and_names_have_the_same_kernel(passes):
    fused_fit(frame_of(XS, Y)).coefficients.collect()
    fused_fit(frame_of(XS[:99] * 3, Y[:99]), threshold=-7.5).stats.collect()
    assert passes[0] == passes[1]


def test_an_eager_fit_runs_once_and_a_lazy_one_when_collected(passes):
    frame = frame_of(XS, Y)
    lazy = frame.lazy().ols("y", ["x0", "x1"])
    assert isinstance(lazy.coefficients, gf.LazyFrame)
    assert isinstance(lazy.stats, gf.LazyFrame)
    assert not passes
    eager = frame.ols("y", ["x0", "x1"])
    assert (eager.coefficients.shape, eager.stats.shape, len(passes)) == ((3, 5), (1, 8), 1)
    assert_matches(lazy.coefficients, eager.coefficients.to_arrow(), rtol=1e-8)
    assert_matches(lazy.stats, eager.stats.to_arrow(), rtol=1e-12)


def test_the_schemas_are_known_without_running(frame):
    fit, real, whole = frame.lazy().ols("y", "x0"), gf.Float64, gf.Int64
    assert list(fit.coefficients.collect_schema().items()) == [
        ("term", gf.String),
        *((name, real) for name in ("estimate", "std_error", "t", "p")),
    ]
    assert list(fit.stats.collect_schema().items()) == [
        *((name, whole) for name in ("n", "n_dropped", "rank", "df_resid")),
        *((name, real) for name in ("r2", "adj_r2", "sigma")),
        ("status", gf.String),
    ]


def test_a_query_goes_on_from_a_fit(frame, optimize):
    fit = frame.lazy().ols("y", ["x0", gf.col("x1").alias("naïve 'slope'")])
    slopes = fit.coefficients.filter(gf.col("term") != "intercept").select("term")
    result = slopes.collect(optimize=optimize)
    # The result keeps its text when later fits have pushed those names out of every cache.
    for number in range(70):
        frame.ols("y", ["x0", gf.col("x1").alias(f"another name {number}")])
    gc.collect()
    assert result.rows() == [("x0",), ("naïve 'slope'",)]


def test_a_series_may_be_an_operand(frame):
    fit = frame.ols(gf.Series("other", Y[::-1].copy()), ["x0", "x1"])
    assert_matches_statsmodels(fit, XS, Y[::-1])


def test_an_error_in_a_row_is_raised_and_the_next_fit_works():
    def fit(big):
        frame = gf.from_arrow(pa.table({"n": np.r_[np.arange(4999), big], "y": Y}))
        return frame.ols("y", gf.col("n") * gf.col("n"))

    with pytest.raises(gf.ComputeError, match="overflow"):
        fit(2**40)
    assert fit(2**31).stats["status"].to_list() == ["ok"]


def test_a_matrix_that_outgrows_block_memory_is_solved_outside_it(frame, monkeypatch):
    frame.ols("y", ["x0", "x1"])
    target = current_target()
    monkeypatch.setattr(target, "profile", replace(target.profile, block_words=10))
    assert_matches_statsmodels(frame.ols("y", ["x0", "x1"]), XS, Y)


@pytest.mark.parametrize(
    ("y", "xs", "options", "error", "message"),
    [
        ("y", [], {}, gf.InvalidOperationError, "at least one regressor"),
        ("y", [f"x + {i} AS x{i}" for i in range(65)], {}, gf.InvalidOperationError, "64.*has 65"),
        ("y", ["nme"], {}, gf.ColumnNotFoundError, "Did you mean 'name'"),
        ("y", ["name"], {}, gf.SchemaError, "name is String"),
        ("name", ["x"], {}, gf.SchemaError, "name is String"),
        ("y", ["x", gf.col("x") ** 2], {}, gf.SchemaError, "two terms would be named 'x'"),
        ("y", ["x AS intercept"], {}, gf.SchemaError, "two terms would be named 'intercept'"),
        (gf.col("x", "y"), ["x"], {}, gf.InvalidOperationError, "stands for 2 columns"),
        ("y", [gf.col("x").filter(gf.col("y") > 0)], {}, gf.InvalidOperationError, "fewer rows"),
        ("y", ["x"], {"intercept": "no"}, gf.InvalidOperationError, "intercept must be"),
        ("y", ["x"], {"cov": "HC3"}, gf.InvalidOperationError, "cov must be one of"),
        ("y", ["x"], {"cov": "cluster"}, gf.InvalidOperationError, "go together"),
        ("y", ["x"], {"cluster": "name"}, gf.InvalidOperationError, "go together"),
        ("y", ["x"], {"ridge": -1}, gf.InvalidOperationError, "ridge must be"),
        ("y", ["x"], {"ridge": 1, "cov": "HC1"}, gf.InvalidOperationError, "no standard errors"),
        ("y", ["x"], {"weights": "name"}, gf.SchemaError, "name is String"),
        ("y", ["x"], {"by": "name AS term"}, gf.SchemaError, "named 'term'"),
    ],
)
def test_bad_arguments_are_refused_as_the_query_is_built(y, xs, options, error, message):
    frame = gf.LazyFrame({"x": [1.0], "y": [2.0], "name": ["a"]})
    with pytest.raises(error, match=f"^ols: .*{message}"):
        frame.ols(y, xs, **options)


@pytest.mark.long
@pytest.mark.skipif(not find_spec("numba_cuda"), reason="numba-cuda is not installed")
@pytest.mark.parametrize("regressors", [2, 8, 9, 10, 64])
def test_moments_stay_in_an_h100s_registers(regressors):
    from gpuframe.targets.cuda.linker import assemble

    frame = frame_of(*random_problem(3, regressors)).lazy()
    first_pass, _ = kernel_texts(frame.ols("y", frame.columns[:-1]).coefficients._plan, PROFILE)
    report = assemble(ptx_of(first_pass), H100)[1]
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", report)) == {"0"}
