"""Random queries on random tables give Polars' and DuckDB's answers, however they are planned."""

import pytest

from tests.differential.shapes import check_shape

SHAPES = 500
# A filter, a sort, a join, groups and expressions in few kernels. Choose again if the rules change.
QUICK = (6, 47)


@pytest.mark.parametrize(
    "seed", [pytest.param(x, marks=() if x in QUICK else pytest.mark.long) for x in range(SHAPES)]
)
def test_shape(seed):
    check_shape(seed)
