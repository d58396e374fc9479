"""Random queries on random tables give Polars' and DuckDB's answers, however they are planned."""

import pytest

from tests.differential.shapes import check_shape

SHAPES = 500
# A filter, a join, groups and expressions in few kernels. Choose again if the rules change.
QUICK = (47, 304)


@pytest.mark.parametrize(
    "seed", [pytest.param(x, marks=() if x in QUICK else pytest.mark.long) for x in range(SHAPES)]
)
def test_shape(seed):
    check_shape(seed)
