"""The interpreter and the fused kernels give the same answers and the same errors."""

import warnings

import pytest

import gpuframe as gf
from gpuframe.targets import current_target
from tests.compiler.closure import columns
from tests.compiler.closure.plans import aggregates, plans_of, relations, scalars, windows
from tests.execution.test_error_values import CASES, ROWS, message_of
from tests.kernel_kinds import QUERIES, sample_frame
from tests.planner.lowering.reproducible.support import OTHERS, QUICK, bits_of, rows_of
from tests.support import assert_matches

# By default these add floats in whichever order the threads arrive.
ROUNDED = {
    *("scan", "aggregate", "few_groups", "hundreds_of_groups", "window", "grouped_scans"),
    *("regression", "grouped_regression", "rolling_regression", "rolling", "ewm"),
}
SLOW_TO_COMPILE = OTHERS.keys() - {"ewm", "rolling", "filtered_scans", "rolling_regression"}


def on_each_tier(work):
    results = []
    for tier in ("interpreted", "compiled"):
        with gf.config(tier=tier):
            results.append(work())
    return results


@pytest.fixture(scope="module")
def sample():
    return sample_frame()


@pytest.fixture(scope="module")
def mixed_rows():
    return gf.from_arrow(rows_of(60_000)).lazy()


@pytest.mark.parametrize("name", QUERIES)
def test_every_kind_of_kernel(sample, name):
    query, meter = QUERIES[name](sample), current_target().meter

    def run():
        before = meter.interpreted_launches
        return query.collect().to_arrow(), meter.interpreted_launches > before

    (interpreted, was_interpreted), (compiled, fell_back) = on_each_tier(run)
    assert was_interpreted or "from .udf." in query.explain(kernels=True)
    assert not fell_back
    tolerance = 1e-9 if name in ROUNDED else 0
    is_ordered = not any(word in name for word in ("groups", "grouped_regression", "join", "lists"))
    assert_matches(interpreted, compiled, ordered=is_ordered, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.long] * (name in SLOW_TO_COMPILE))
        for name in QUICK | OTHERS
    ],
)
def test_reproducible_results_have_the_same_bits(mixed_rows, name):
    with gf.config(reproducible=True):
        query = (QUICK | OTHERS)[name](mixed_rows)
        interpreted, compiled = on_each_tier(lambda: bits_of(query.collect()))
    assert interpreted == compiled


@pytest.mark.parametrize("name", CASES)
def test_errors_have_the_same_words(name):
    query = gf.LazyFrame(ROWS).select(CASES[name][0])
    interpreted, compiled = on_each_tier(lambda: message_of(query))
    assert interpreted == compiled


def outcome_of(plan):
    """By `repr`, which tells the zeros apart and makes NaN equal to itself."""
    try:
        with warnings.catch_warnings(action="ignore", category=gf.GpuFrameWarning):
            return repr(gf.LazyFrame._from_plan(plan).collect().to_arrow().to_pydict())
    except (gf.GpuFrameError, OverflowError) as error:
        return repr(error)


@pytest.mark.long
@pytest.mark.parametrize("name", columns.COLUMNS)
@pytest.mark.parametrize("family", [scalars, aggregates, windows, relations])
def test_every_function_on_every_type(family, name):
    with gf.config(reproducible=True):
        for plan in plans_of(family, name):
            interpreted, compiled = on_each_tier(lambda plan=plan: outcome_of(plan))
            assert interpreted == compiled, gf.LazyFrame._from_plan(plan).explain()
