"""Exponentially weighted windows against Polars and exact arithmetic."""

import math
from datetime import timedelta

import polars as pl
import pytest

import gpuframe as gf
from tests.planner.functions.windows.series import LENGTHS, both
from tests.support import assert_matches


@pytest.mark.parametrize("rows", LENGTHS)
@pytest.mark.parametrize(
    "rate", [{"alpha": 1}, {"com": 0.5}, {"span": 26}, {"half_life": 5000}], ids=str
)
def test_means(rows, rate):
    def expressions(lib):
        return {
            "adjusted": lib.col("x").ewm_mean(**rate),
            "recursive": lib.col("u").ewm_mean(**rate, adjust=False, min_samples=3),
        }

    assert_matches(*both(expressions, rows), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(
    ("adjust", "ignore_nulls"),
    [
        (True, False),
        (False, False),
        pytest.param(True, True, marks=pytest.mark.long),
        pytest.param(False, True, marks=pytest.mark.long),
    ],
)
@pytest.mark.parametrize("alpha", [0.001, 0.3, 0.9])
def test_within_groups(alpha, adjust, ignore_nulls):
    def expressions(lib):
        x, options = lib.col("x"), {"alpha": alpha, "adjust": adjust, "ignore_nulls": ignore_nulls}
        return {
            "mean": x.ewm_mean(**options, min_samples=2).over("key"),
            "std": x.ewm_std(**options).over("key"),
            "var": x.ewm_var(**options, bias=True).over("key"),
        }

    assert_matches(*both(expressions), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("half_life", ["1i", "300i"])
def test_mean_by_an_unsorted_integer(half_life):
    def expressions(lib):
        return {"mean": lib.col("x").ewm_mean_by("shuffled", half_life=half_life)}

    assert_matches(*both(expressions), rtol=1e-10, atol=1e-9)


@pytest.mark.long
@pytest.mark.parametrize(("by", "half_life"), [("time", timedelta(hours=30)), ("day", "36h")])
def test_mean_by_time_within_groups(by, half_life):
    def expressions(lib):
        return {"mean": lib.col("u").ewm_mean_by(by, half_life=half_life).over("key")}

    assert_matches(*both(expressions), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("odd", [math.nan, math.inf])
def test_what_is_not_finite_stays_in_the_mean(odd):
    columns = {"x": [None, 1.0, odd, None, *range(3000)]}
    theirs = pl.DataFrame(columns, strict=False)
    ours = gf.from_arrow(theirs.to_arrow()).select(gf.col("x").ewm_mean(alpha=0.5))
    assert_matches(ours, theirs.select(pl.col("x").ewm_mean(alpha=0.5)))


def test_variance_keeps_its_digits():
    assert gf.Series("x", [0.1] * 3000).ewm_var(alpha=0.01).to_list() == [None] + [0.0] * 2999
    small = gf.Series("x", [row * row % 17 / 8 for row in range(3000)])
    shifted = gf.Series("x", [1e15 + value for value in small.to_list()])
    assert_matches(shifted.ewm_var(alpha=0.01), small.ewm_var(alpha=0.01), rtol=1e-13)


x = gf.col("x")
REFUSED = {
    "exactly one of": lambda: x.ewm_mean(),
    "exactly one": lambda: x.ewm_std(com=1, span=2),
    "alpha must be": lambda: x.ewm_mean(alpha=0),
    "span must be": lambda: x.ewm_var(span=0.5),
    "com must be": lambda: x.ewm_mean(com=math.nan),
    "half_life must be above": lambda: x.ewm_mean(half_life="3d"),
    "half_life must be positive": lambda: x.ewm_mean_by("n", half_life="1mo"),
    "is String": lambda: gf.col("s").ewm_mean(alpha=0.5),
}


@pytest.mark.parametrize(("message", "window"), REFUSED.items(), ids=REFUSED.keys())
def test_refusals(message, window):
    with pytest.raises(gf.GpuFrameError, match=f"ewm_.*{message}"):
        gf.LazyFrame({"x": [1.0], "n": [1], "s": ["a"]}).select(window())
