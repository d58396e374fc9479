"""Random queries on random tables give Polars' and DuckDB's answers, however they are planned."""

import pytest

from tests.differential.shapes import check_shape


# A filter, a join, groups and expressions in few kernels. Choose again if the rules change.
@pytest.mark.parametrize("seed", [47, 304])
def test_a_shape_around_a_warp_and_a_tile(seed, tier):
    check_shape(seed, positions=(3, 5))


@pytest.mark.long
@pytest.mark.parametrize("seed", range(500))
def test_shape(seed, tier):
    check_shape(seed)
