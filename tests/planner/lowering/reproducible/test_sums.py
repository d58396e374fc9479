"""Sums, variances and products against exact arithmetic."""

import math
import statistics
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe import arrays
from planner.lowering.reproducible import sums
from planner.lowering.strategies import Forced, forcing
from planner.physical.steps import Tier
from tests.planner.lowering.reproducible.support import QUICK, bits_of, mixed, rows_of, x, z
from tests.support import assert_matches

INF, NAN, LARGEST = math.inf, math.nan, 1.7976931348623157e308
SUMS = [
    ([1e16, 1.0, -1e16], 1.0),
    ([0.1] * 10, 1.0),
    ([1.0, 2.0**-53, 2.0**-90], 1.0 + 2.0**-52),
    ([5e-324, 5e-324, -1.5e-323], -5e-324),
    ([1e-300, 3e-310], 1e-300 + 3e-310),
    ([LARGEST, LARGEST, -LARGEST], LARGEST),
    ([LARGEST, LARGEST], INF),
    ([INF, -LARGEST, INF], INF),
    ([-INF, 1.0], -INF),
    ([INF, -INF], NAN),
    ([INF, NAN], NAN),
    ([-NAN, 1.0], NAN),
    ([-0.0], 0.0),
    ([None], 0.0),
]


def grouped(groups):
    """With the key and the types of `QUICK["hashed_groups"]`, whose kernels it shares."""
    keys = [number << 44 for number, group in enumerate(groups) for _ in group]
    values = pa.array([value for group in groups for value in group], pa.float64())
    return gf.from_arrow(pa.table({"hashed": keys, "x": values}))


def whole(values):
    """The sum, the mean and the variance."""
    frame = gf.from_arrow(pa.table({"x": pa.array([None, *values], pa.float64())}))
    return QUICK["aggregates"](frame).rows()[0]


def test_extreme_sums():
    ours = QUICK["hashed_groups"](grouped([terms for terms, _ in SUMS]))
    assert_matches(ours["x"], [(total,) for _, total in SUMS])


def test_extreme_sums_in_an_array():
    places = [number for number, (terms, _) in enumerate(SUMS) for _ in terms]
    terms = [0.0 if term is None else term for terms, _ in SUMS for term in terms]
    arrays.scatter_add(ours := np.zeros(len(SUMS)), places, terms)
    np.testing.assert_array_equal(ours, [total for _, total in SUMS])


def test_scatter_add_equals_fsum_and_checks_its_indices():
    random = np.random.default_rng(0)
    terms, places = mixed(random, 20_000).reshape(-1, 2), random.integers(-3, 3, 10_000)
    arrays.scatter_add(ours := np.zeros((3, 2)), places, terms)
    assert ours.tolist() == [list(map(math.fsum, terms[places % 3 == n].T)) for n in range(3)]
    with pytest.raises(gf.OutOfBoundsError, match="the index 3, at position 1"):
        arrays.scatter_add(ours, [0, 3], 1.0)


@pytest.mark.parametrize("rows", [1, 31, 33, 1025, 50_000])
def test_a_sum_equals_fsum_in_any_order(rows):
    random = np.random.default_rng(rows)
    values = mixed(random, rows)
    expected = math.fsum(values), math.fsum(values) / rows
    for _ in range(3):
        assert whole(random.permutation(values))[:2] == expected


def test_no_rows():
    assert whole([]) == (0.0, None, None)


def test_the_error_is_within_the_documented_bound():
    values = [1e30, *np.random.default_rng(0).normal(size=1000) * 1e6, -1e30]
    error = Fraction(whole(values)[0]) - sum(map(Fraction, values))
    assert abs(error) <= len(values) * 2.0**-95 * 1e30


def test_the_limbs_of_very_many_rows_are_shorter(monkeypatch):
    assert [sums.limb_bits(rows) for rows in (0, 2**31 - 1, 2**31, 2**35)] == [32, 32, 31, 27]
    monkeypatch.setattr(sums, "_MAX_LIMB_BITS", 27)
    values = np.random.default_rng(0).normal(size=1000)
    assert whole(values)[0] == math.fsum(values)
    assert whole([-INF, 1.0])[0] == -INF


@pytest.mark.parametrize("shape", ["mixed", "offset", "outlier", "tiny", "constant"])
def test_a_variance_is_accurate(shape):
    random = np.random.default_rng(0)
    noise = random.normal(size=5000)
    values = {
        "mixed": mixed(random, 5000),
        "offset": 1e15 + noise,
        "outlier": np.append(1e9 + noise, 0),
        "tiny": noise * 1e-140,
        "constant": np.full(5000, 0.1),
    }[shape].tolist()
    assert whole(values)[2] == pytest.approx(statistics.variance(values), rel=2e-15, abs=0)


@pytest.mark.parametrize("values", [[INF, 1.0], [1.0, -INF], [1.0, NAN], [-NAN, 1.0]])
def test_a_variance_of_values_that_are_not_finite_is_nan(values):
    assert math.isnan(whole(values)[2])


@pytest.mark.long
def test_products():
    groups = [[1.5, None, -4.0], [None], [0.0, INF], [2.0] * 900 + [0.5] * 901]
    frame = grouped(groups)
    ours = frame.group_by("hashed").agg(x.product())
    assert_matches(ours["x"], [(-6.0,), (1.0,), (NAN,), (0.5,)])
    assert frame.head(3).select(x.product().over("hashed"))["x"].to_list() == [-6.0] * 3
    assert frame.head(0).select(x.product()).item() == 1.0


@pytest.mark.long
def test_sums_are_exact_in_every_strategy_and_order():
    table = rows_of(300_000)
    values, keys = table["y"].to_numpy(), table["few"].to_numpy()
    expected = [math.fsum(values[keys == key]) for key in range(3)]
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    results = []
    for forced in [*(Forced(fastest_tier=tier) for tier in Tier), Forced(dense_limit=0)]:
        for rows in (table, shuffled):
            with forcing(forced):
                ours = gf.from_arrow(rows).group_by("few").agg(gf.sum("y"), x.mean()).sort("few")
            assert ours["y"].to_list() == expected
            results.append(bits_of(ours))
    assert results == results[:1] * len(results)


@pytest.mark.long
@pytest.mark.parametrize(("key", "split_passes"), [("many", 2), ("hashed", 1)])
def test_sums_are_exact_a_range_of_groups_at_a_time(monkeypatch, key, split_passes):
    monkeypatch.setattr(sums, "_range_count", lambda *_: 3)
    table = rows_of(60_000).select([key, "y", "z"])
    query = gf.from_arrow(table).lazy().filter("z > 1").group_by(key).agg(gf.sum("y"), z.var())
    assert query.explain().count("keep a range of the groups") == 3 * split_passes
    groups = defaultdict(list)
    for row in table.to_pylist():
        if row["z"] > 1:
            groups[row[key]].append((row["y"], row["z"]))
    ours = query.collect().rows()
    assert len(ours) == len(groups)
    for group, total, variance in ours:
        ys, zs = zip(*groups[group], strict=True)
        assert total == math.fsum(ys)
        assert variance == (pytest.approx(statistics.variance(zs), rel=1e-14) if zs[1:] else None)
