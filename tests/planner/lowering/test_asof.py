"""As-of joins against Polars, which needs its inputs sorted."""

import datetime as dt
import decimal

import numpy as np
import polars as pl
import pytest

import gpuframe as gf
from tests.support import assert_matches


def events(seed, rows, symbols):
    """In time order, with ties, one huge symbol, and a symbol of one row."""
    rng = np.random.default_rng(seed)
    number = np.minimum(rng.geometric(0.4, rows) - 1, len(symbols) - 2)
    number[rows // 2] = len(symbols) - 1
    tick = np.sort(rng.integers(-2000, 2000, rows))
    return pl.DataFrame(
        {
            "tick": tick,
            "ts": (tick * 10**9).astype("datetime64[ns]"),
            "level": tick / 8,
            "symbol": np.array(symbols)[number],
            "account": number * 10**15,
            "venue": pl.Series(rng.integers(0, 3, rows)).scatter([3, rows - 1], None),
            "row": np.arange(rows),
        }
    )


TRADES = events(1, 3000, ["b", "a", "untraded", "d", "c", "e", "f", "zz"])
QUOTES = events(2, 5000, ["b", "c", "a", "d", "e", "f", "g", "h", "i", "zz"])


def check(left=TRADES, right=QUOTES, shuffled=False, **options):
    on = options.get("on") or options["right_on"]
    if shuffled:
        left, right = (f.sample(fraction=1, shuffle=True, seed=0) for f in (left, right))
    left = left.with_row_index("place").cast({"place": pl.Int64})
    expected = (
        left.sort(options.get("left_on", on))
        .join_asof(right.sort(on, maintain_order=True), check_sortedness=False, **options)
        .sort("place")
    )
    assert_matches(gf.from_arrow(left).join_asof(gf.from_arrow(right), **options), expected)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("strategy", ["backward", "forward", "nearest"])
def test_strategies(strategy, exact):
    options = {"on": "ts", "by": "symbol", "strategy": strategy, "allow_exact_matches": exact}
    for tolerance in ("0s", dt.timedelta(seconds=3), "1m30s"):
        check(tolerance=tolerance, **options)
    check(shuffled=True, tolerance="1h", **options)


@pytest.mark.parametrize("by", [None, "account", ["symbol", "venue"]])
def test_keys(by):
    check(on="tick", by=by)


def test_float_times():
    check(on="level", by="symbol", strategy="nearest", tolerance=0.25, shuffled=True)


def test_text_keys_without_a_dictionary():
    left = pl.DataFrame({"t": [5, 5, 5, 1], "k": ["x", "y", None, "z"]})
    right = pl.DataFrame({"t": [1, 2, 3, 4], "k": ["y", None, "x", "z"], "v": list("abcd")})
    check(left, right, on="t", by="k")


def test_null_times_never_match():
    left = gf.DataFrame({"t": [None, 1, 5]})
    right = gf.DataFrame({"t": [4, None, 2], "v": [1, 2, 3]})
    assert left.join_asof(right, on="t").rows() == [(None, None), (1, None), (5, 1)]


def test_times_at_the_ends_of_their_range():
    low, high = -(2**63), 2**63 - 1
    left, right = gf.DataFrame({"t": [low, -1, 0, high]}), gf.DataFrame({"u": [high, low]})
    joined = left.join_asof(right, left_on="t", right_on="u", strategy="nearest")
    assert joined["u"].to_list() == [low, low, high, high]


@pytest.mark.long
def test_wide_decimal_times():
    big = 10**25
    left, right = (
        gf.DataFrame({"t": [decimal.Decimal(f"{big + n}.5") for n in offsets], "v": [0, 1, 2]})
        for offsets in ([0, 2, 9], [8, 1, -2 * big])
    )
    joined = left.join_asof(right, on="t", strategy="forward", tolerance=1.5)
    assert joined["v_right"].to_list() == [1, None, None]


def test_empty_sides():
    left, right = gf.from_arrow(TRADES).lazy(), gf.from_arrow(QUOTES).lazy()
    assert left.head(0).join_asof(right, on="tick").collect().height == 0
    unmatched = left.join_asof(right.head(0), on="tick").collect()
    assert unmatched["row_right"].to_list() == [None] * len(TRADES)


@pytest.mark.parametrize(
    "options",
    [
        {"on": "tick", "by": "symbol", "coalesce": False, "suffix": "_quote"},
        {"left_on": "row", "right_on": "tick", "by_left": "venue", "by_right": "account"},
    ],
)
def test_names(options):
    ours = gf.from_arrow(TRADES).lazy().join_asof(gf.from_arrow(QUOTES), **options)
    assert (
        ours.columns == TRADES.lazy().join_asof(QUOTES.lazy(), **options).collect_schema().names()
    )


def test_only_filters_on_the_left_move_below_the_join():
    def query(lib, left, right):
        joined = left.lazy().join_asof(right.lazy(), on="tick").select("row", "row_right")
        return joined.filter(lib.col("row_right") % 2 == 0, lib.col("row") > 100)

    ours = query(gf, gf.from_arrow(TRADES), gf.from_arrow(QUOTES))
    assert_matches(ours, query(pl, TRADES, QUOTES))
    above, below = ours.explain().split("AsofJoin backward from tick to tick_right")
    assert "row > 100" not in above
    assert "Filter row > 100" in below


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give one column as on"),
        ({"on": "ts", "left_on": "ts"}, "but not both"),
        ({"on": "symbol"}, "not a number or a time"),
        ({"on": "ts", "by_left": "symbol"}, "by_left has 1 keys"),
        ({"left_on": "tick", "right_on": "level"}, "Cast one"),
        ({"on": "ts", "strategy": "closest"}, "strategy must be one of"),
        ({"on": "ts", "tolerance": "1mo"}, "Months differ"),
        ({"on": "ts", "tolerance": "-1s"}, "0 or more"),
        ({"on": "ts", "tolerance": "3 sec"}, "not a duration"),
        ({"on": "ts", "tolerance": "3i"}, "counts in 'i'"),
        ({"on": "ts", "tolerance": "3i1s"}, "mixes 'i'"),
        ({"on": "tick", "tolerance": "1s"}, "is a length of time"),
        ({"on": "level", "tolerance": "1s"}, "Give a number"),
        ({"on": "level", "tolerance": float("nan")}, "0 or more"),
    ],
)
def test_refusals(options, message):
    frame = gf.from_arrow(TRADES).lazy()
    with pytest.raises(gf.GpuFrameError, match=f"join_asof: .*{message}"):
        frame.join_asof(frame, **options)
