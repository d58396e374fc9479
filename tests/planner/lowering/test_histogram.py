import math

import numpy as np
import pytest

import gpuframe as gf
from tests.execution.tables import FEW_LENGTHS, ROWS, frames
from tests.support import assert_matches

EDGES = {
    "even": np.linspace(-1000, 1000, 257),
    "even_and_many": np.linspace(-1000, 1000, 4097),
    "uneven": [-1000.0, -3.0, -2.875, 0.0, 0.125, 500.0, 1000.0],
}


def series(rows, name):
    return (frame.select(name).collect()[name] for frame in frames(rows))


@pytest.mark.parametrize("rows", [*FEW_LENGTHS, ROWS])
@pytest.mark.parametrize("edges", EDGES.values(), ids=EDGES.keys())
def test_given_edges(rows, edges):
    ours, theirs = series(rows, "x")
    assert_matches(ours.hist(bins=edges), theirs.hist(bins=list(edges), include_category=False))


@pytest.mark.parametrize("rows", [*FEW_LENGTHS, ROWS])
@pytest.mark.parametrize("column", ["u", "small"])
def test_even_bins_over_the_data(rows, column):
    ours, theirs = series(rows, column)
    assert_matches(ours.hist(bin_count=50), theirs.hist(bin_count=50, include_category=False))


def test_groups_share_their_edges():
    ours, theirs = frames(250_001)
    edges = theirs.collect()["x"].hist(bin_count=20)["breakpoint"].to_list()
    expected = [
        (city, edge, count)
        for (city,), part in theirs.collect().group_by("city")
        for edge, count in part["x"].hist(bins=[-1000.0, *edges], include_category=False).rows()
    ]
    assert_matches(ours.group_by("city").hist("x", bin_count=20), expected, ordered=False)


def test_the_last_edge_is_the_maximum():
    assert gf.Series("x", [0.1, 0.3, 1.0]).hist(bin_count=3)["count"].to_list() == [2, 0, 1]


def test_bins_are_closed_above_and_the_first_on_both_sides():
    counts = gf.Series("x", [0, 2, 2, 4, 6]).hist(bins=[0, 2, 4, 6])["count"]
    assert counts.to_list() == [3, 1, 1]


def test_values_outside_the_edges_warn():
    with pytest.warns(gf.GpuFrameWarning, match="outside the bins"):
        counts = gf.Series("x", [1.0, 9.0, math.nan, None]).hist(bins=[0, 2, 4])["count"]
    assert counts.to_list() == [1, 0]


@pytest.mark.parametrize(
    "options",
    [
        {"bins": [1]},
        {"bins": [2, 1]},
        {"bins": [0, math.nan]},
        {"bin_count": 0},
        {"bins": ["a", "b"]},
    ],
)
def test_bad_bins_are_refused(options):
    with pytest.raises(gf.InvalidOperationError, match="hist"):
        gf.Series("x", [1.0]).hist(**options)
