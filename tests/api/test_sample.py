"""Rows drawn at random."""

from collections import Counter

import numpy as np
import pytest

import gpuframe as gf

ROWS = gf.Series("i", np.arange(5000))


@pytest.mark.parametrize("count", [1, 3, 256, 257, 5000])
def test_a_whole_sample_is_a_permutation(count):
    assert sorted(ROWS.head(count).sample(fraction=1, seed=1)) == list(range(count))


def test_a_seed_settles_the_rows():
    first, again, other = (ROWS.sample(200, seed=seed).to_list() for seed in (7, 7, 8))
    assert first == again != other
    assert ROWS.sample(200, seed=7, shuffle=False).to_list() == sorted(first) != first


def test_every_order_is_about_as_likely():
    three = ROWS.head(3)
    orders = Counter(tuple(three.sample(3, seed=seed)) for seed in range(300))
    assert len(orders) == 6
    assert min(orders.values()) > 25


def test_draws_with_replacement_are_even():
    counts = np.bincount(ROWS.head(10).sample(10_000, with_replacement=True, seed=0).to_numpy())
    assert len(counts) == 10
    assert abs(counts - 1000).max() < 150


@pytest.mark.parametrize("options", [{"n": 5001}, {"n": -1}, {"n": 1, "fraction": 0.5}])
def test_refusals(options):
    with pytest.raises(gf.InvalidOperationError, match="sample"):
        ROWS.sample(**options)
