"""Each query gives the same bits in every run, and the answer that it gives by default."""

import numpy as np
import pytest

import gpuframe as gf
from gpuframe import arrays
from tests.planner.lowering.reproducible.support import (
    OTHERS,
    QUICK,
    bits_of,
    distinct_results,
    mixed,
    rows_of,
)
from tests.support import assert_matches

EVERY = QUICK | OTHERS


@pytest.fixture(scope="module")
def frame():
    return gf.from_arrow(rows_of(60_000)).lazy()


@pytest.fixture(scope="module")
def large_frame():
    return gf.from_arrow(rows_of(2_000_000)).lazy()


@pytest.mark.parametrize("query", QUICK.values(), ids=QUICK.keys())
def test_runs_agree(frame, query):
    assert distinct_results(lambda: bits_of(query(frame).collect()), 5) == 1


@pytest.mark.long
@pytest.mark.parametrize("query", EVERY.values(), ids=EVERY.keys())
def test_a_hundred_runs_agree(large_frame, query):
    assert distinct_results(lambda: bits_of(query(large_frame).collect()), 100) == 1


@pytest.mark.long
@pytest.mark.parametrize("name", EVERY)
def test_the_answer_is_the_default_modes(frame, name):
    ours = EVERY[name](frame).collect()
    with gf.config(reproducible=False):
        expected = EVERY[name](frame).collect()
    keys = [each for each in ours.columns if each in ("few", "hundreds", "many", "hashed")]
    if keys:
        ours, expected = ours.sort(keys), expected.sort(keys)
    if name == "scan_of_groups":  # By default the groups come in any order.
        ours, expected = ours.tail(1), expected.tail(1)
    for column, values in zip(ours.columns, expected.to_arrow().columns, strict=True):
        is_float = ours.schema[column] == gf.Float64
        rounding = 1e-12 * np.nanmax(abs(values.to_numpy())) if is_float else 0
        assert_matches(ours[column], expected[column], rtol=1e-8, atol=rounding)


def test_hashed_groups_come_in_the_order_of_their_first_rows(frame):
    groups = QUICK["hashed_groups"](frame).collect()
    assert groups["hashed"].to_list() == list(dict.fromkeys(frame.collect()["hashed"].to_list()))


@pytest.mark.parametrize(
    ("count", "runs"), [(60_000, 5), pytest.param(4_000_000, 100, marks=pytest.mark.long)]
)
def test_array_runs_agree(count, runs):
    random = np.random.default_rng(0)
    terms, places = mixed(random, count), random.integers(0, 50, count)

    def work():
        arrays.scatter_add(sums := np.zeros(50), places, terms)
        return sums.tobytes(), arrays.cumsum(terms).tobytes()

    assert distinct_results(work, runs) == 1
