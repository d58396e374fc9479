"""Each ordered function against Polars, on a whole frame and within groups."""

import math
from datetime import date
from decimal import Decimal

import polars as pl
import pytest

import gpuframe as gf
from tests.planner.functions.windows.groups import LENGTHS, ROWS, both, selected
from tests.support import assert_matches

long = pytest.mark.long
NAN = math.nan

FAMILIES = {
    "cumulatives": lambda p: [
        p.col("n").cum_sum(),
        p.col("odd").cum_max(),
        p.col("x").cum_count(),
        p.col("x").cum_sum(reverse=True),
    ],
    "shifts": lambda p: [
        p.col("x").shift(),
        p.col("x").shift(-40, fill_value=0.5),
        p.col("x").diff(3),
        p.col("x").pct_change(-1),
    ],
    "fills": lambda p: [p.col("n").forward_fill(2), p.col("n").backward_fill()],
    "runs": lambda p: [p.col("odd").rle_id(), p.int_range(p.len())],
}
RARER_FAMILIES = {
    "more_cumulatives": lambda p: [
        p.col("odd").cum_min(reverse=True),
        p.col("x").sign().cum_prod(reverse=True),
        p.col("n").cum_count(reverse=True),
        (p.col("x") > 99).cum_max(),
    ],
    "text": lambda p: [
        p.col("city").shift(2, fill_value="none"),
        p.col("note").shift(-1),
        p.col("note").forward_fill(),
        p.col("city").backward_fill(1),
        p.col("city").rle_id(),
    ],
    "strategies": lambda p: [
        p.col("t").shift(0),
        *(p.col("x").fill_null(strategy=each) for each in ("min", "max", "zero", "one")),
    ],
    "ranges": lambda p: [p.int_range(1, p.len() + 1), p.int_range(2 * p.len(), 0, -2)],
}


@pytest.mark.parametrize(
    "family",
    [
        *(pytest.param(family, id=name) for name, family in FAMILIES.items()),
        *(pytest.param(family, id=name, marks=long) for name, family in RARER_FAMILIES.items()),
    ],
)
@pytest.mark.parametrize("key", [None, "few", pytest.param("skewed", marks=long)])
def test_family(family, key):
    def expressions(p):
        return [each.over(key) if key else each for each in family(p)]

    for rows in LENGTHS if key != "skewed" else [ROWS]:
        assert_matches(*selected(expressions, rows))


@pytest.mark.parametrize("key", [pytest.param(None, marks=long), "skewed"])
@pytest.mark.parametrize("descending", [pytest.param(False, marks=long), True])
def test_every_rank_method(key, descending):
    def expressions(p):
        methods = "average", "min", "max", "dense", "ordinal"
        ranks = [p.col("odd").rank(method, descending=descending) for method in methods]
        return [each.over(key) if key else each for each in ranks]

    assert_matches(*selected(expressions))


@long
def test_rank_of_text():
    assert_matches(
        *selected(lambda p: [p.col(c).rank("min").over("few") for c in ("city", "note")])
    )


@long
def test_after_a_filter():
    def query(p, frame):
        x = p.col("x")
        return frame.filter(p.col("t") > 30).select(
            a=x.shift(), b=x.cum_sum(reverse=True), c=x.cum_sum().over("few")
        )

    assert_matches(*both(query))


@long
def test_a_filtered_column_is_ordered_among_the_kept_rows():
    def query(p, frame):
        kept = p.col("x").filter(p.col("t") > 30)
        return frame.select(a=kept.diff(), b=kept.rank("min"), c=kept.cum_sum(reverse=True))

    assert_matches(*both(query))


@long
def test_result_types():
    data = {
        "byte": pl.Series([200, 1, None], dtype=pl.UInt8),
        "single": pl.Series([2, 0, 3], dtype=pl.Float32),
        "day": [date(2020, 1, 5), date(1969, 12, 1), None],
        "money": [Decimal("1.25"), None, Decimal("-3.50")],
        "n": [1, None, 4],
    }

    def query(p, frame):
        return frame.select(
            p.col("byte", "day").diff(),
            p.col("single").pct_change(),
            p.col("money").forward_fill(),
            mean=p.col("n").fill_null(strategy="mean"),
            widened=p.col("n").shift(fill_value=0.5),
            first=p.col("n").shift(fill_value=p.col("n").max()),
            gone=p.col("n").shift(-(2**62)),
        )

    theirs = pl.DataFrame(data)
    assert_matches(query(gf, gf.from_arrow(theirs.to_arrow())), query(pl, theirs))


def test_cumulative_extremes_skip_nan():
    frame = gf.DataFrame({"k": [1] * 5, "x": [NAN, 2, NAN, 6, 1]})
    x = gf.col("x")
    result = frame.select(high=x.cum_max().over("k"), low=x.cum_min().over("k"))
    assert_matches(result, [(NAN, NAN), (2, 2), (2, 2), (6, 2), (6, 1)])


x = gf.col("x")
REFUSED = {
    "shift: n must be an integer": lambda: x.shift(1.5),
    "shift: fill_value must be a single value": lambda: x.shift(fill_value=x),
    r"shift: sum\(x\) is a single value": lambda: x.sum().shift(),
    "diff: .* is Boolean": lambda: (x > 1).diff(),
    "pct_change: s is String": lambda: gf.col("s").pct_change(),
    "forward_fill: limit must be 0 or more": lambda: x.forward_fill(-1),
    "fill_null: give a value or a strategy": lambda: x.fill_null(1, "min"),
    "fill_null: strategy must be one of": lambda: x.fill_null(strategy="up"),
    "fill_null: limit needs": lambda: x.fill_null(strategy="min", limit=1),
    "fill_null: s is String, which has no one": lambda: gf.col("s").fill_null(strategy="one"),
    "rank: method must be one of": lambda: x.rank("random"),
    "sort_by: give at least one key": lambda: x.sort_by([]),
    "get: the index must be a single value": lambda: x.get(x),
    "get: the index must be an integer": lambda: x.get(0.5),
    "int_range: give a step other than 0": lambda: gf.int_range(0, gf.len(), 0),
    "descending must be a Boolean": lambda: x.shift().over(order_by="s", descending=[]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused_when_built(message):
    with pytest.raises(gf.GpuFrameError, match=message):
        gf.LazyFrame({"x": [1], "s": ["a"]}).select(REFUSED[message]())
