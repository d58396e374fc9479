import math
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from planner.lowering.aggregate import group_table
from planner.physical.steps import Tier
from tests.execution.tables import FEW_LENGTHS, LENGTHS, ROWS, both, pipelines_of
from tests.support import assert_matches

nan = math.nan


def mergeable(lib):
    x, n = lib.col("x"), lib.col("n")
    return [
        lib.len(),
        x.count().alias("count"),
        x.sum().alias("x_sum"),
        n.sum().alias("n_sum"),
        lib.col("small").mean().alias("mean"),
        lib.col("odd").min().alias("least"),
        n.max().alias("most"),
        x.std().alias("std"),
    ]


@pytest.mark.parametrize("rows", LENGTHS)
def test_whole_frame(rows):
    assert_matches(*both(lambda lib, t: t.select(mergeable(lib)), rows), rtol=1e-10)


@pytest.mark.parametrize("rows", LENGTHS)
def test_filter_then_a_few_groups(rows):
    def query(lib, t):
        return t.filter(lib.col("u") < 0.7).group_by("few").agg(mergeable(lib))

    assert_matches(*both(query, rows), ordered=False, rtol=1e-10)


KEYS = [
    ("hundreds",),
    ("flag", "city", "day"),
    ("skewed",),
    ("wide",),
    ("odd",),
    ("note",),
    ("wide", "note", "city", "x"),
]


@pytest.mark.parametrize("rows", [0, 33, 4097, ROWS])
@pytest.mark.parametrize("keys", KEYS, ids="+".join)
def test_keys_of_every_kind(rows, keys):
    rows = min(rows, 500_000) if "note" in keys else rows
    ours, theirs = both(lambda lib, t: t.group_by(*keys).agg(mergeable(lib)), rows)
    assert_matches(ours, theirs, ordered=False, rtol=1e-10)


@pytest.mark.parametrize("tier", [Tier.THREAD, Tier.BLOCK, Tier.GLOBAL])
def test_every_tier_merges_every_kind_of_accumulator(tier, monkeypatch):
    monkeypatch.setattr(
        group_table.GroupTable, "choose_tier", lambda *_: (tier, 2 if tier is Tier.GLOBAL else 3)
    )

    def query(lib, t):
        sign = lib.when(lib.col("flag")).then(-1).otherwise(1).cast(lib.Int64)
        totals = lib.col("x", "n").sum(), lib.col("small").min(), sign.product().alias("sign")
        return t.group_by("few").agg(lib.len(), *totals)

    assert_matches(*both(query, 250_001), ordered=False)


def test_a_hash_table_grows_when_the_guess_is_low(monkeypatch):
    monkeypatch.setattr("planner.lowering.window.expressions.estimate_distinct", lambda *_: 1)
    ours, theirs = both(lambda lib, t: t.group_by("wide").agg(mergeable(lib)), 250_001)
    assert_matches(ours, theirs, ordered=False, rtol=1e-10)


@pytest.mark.parametrize("keys", [1000, 100_000])
def test_keys_of_text_that_the_same_kernel_makes(keys):
    """On a GPU, a block compares its keys with bytes that other blocks have only just written."""
    rows = 5_000_000
    t = gf.from_arrow(pa.table({"n": np.arange(rows) * 7919 % keys + 10**6}))
    counts = t.group_by(key=gf.col("n").cast(gf.String)).len().to_arrow()
    assert sorted(counts["key"].to_pylist()) == [str(10**6 + key) for key in range(keys)]
    assert set(counts["len"].to_pylist()) == {rows // keys}


@pytest.mark.parametrize("rows", FEW_LENGTHS)
@pytest.mark.parametrize("key", [None, "hundreds", "wide"])
def test_aggregates_that_need_order_or_several_passes(rows, key):
    def query(lib, t):
        x = lib.col("x")
        results = {
            "first": lib.col("note").first(),
            "last": (x * 2).last(),
            "median": x.median(),
            "distinct": lib.col("city").n_unique(),
            "lowest": lib.col("n").arg_min(),
            "least_note": lib.col("note").min(),
            "most_city": lib.col("city").max(),
        }
        t = t.filter(lib.col("u") < 0.9)
        return t.group_by(key, maintain_order=True).agg(**results) if key else t.select(**results)

    assert_matches(*both(query, rows))


def test_statistics_and_filtered_aggregates(optimize):
    def query(lib, t):
        x, u, flag = lib.col("x"), lib.col("u"), lib.col("flag")
        return t.group_by(bucket=lib.col("small") // 10).agg(
            corr=lib.corr("x", "u"),
            cov=lib.cov("x", "u"),
            skew=x.skew(),
            var=u.var(ddof=0),
            any=(flag & (u < 0.001)).any(),
            all=(u > 0.001).all(),
            when_flagged=x.filter(flag).mean(),
            spread=x.max() - x.min(),
            above=(x > x.mean()).sum(),
        )

    ours, theirs = both(query, 250_001)
    assert_matches(ours.collect(optimize=optimize), theirs, ordered=False, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "method", ["nearest", "lower", "higher", "midpoint", "linear", "equiprobable"]
)
@pytest.mark.parametrize("fraction", [0.0, 0.3, 0.5, 1.0])
def test_quantiles(method, fraction):
    def query(lib, t):
        return t.group_by("hundreds").agg(lib.col("x").quantile(fraction, interpolation=method))

    assert_matches(*both(query, 4097), ordered=False, rtol=1e-12)


@pytest.mark.parametrize("rows", FEW_LENGTHS)
def test_aggregates_go_back_to_their_rows(rows):
    def query(lib, t):
        x = lib.col("x")
        t = t.filter(lib.col("u") < 0.5)
        return t.select(a=x - x.max(), b=x.sum().over("few"), c=lib.len().over("wide", "city"))

    assert_matches(*both(query, rows))


@pytest.mark.parametrize("keep", ["first", "last", "none"])
def test_unique_keeps_the_order_of_its_input(keep):
    def query(lib, t):
        return t.select("id", "note", "few").unique(["note", "few"], keep=keep, maintain_order=True)

    assert_matches(*both(query, 250_001))


@pytest.mark.parametrize("rows", FEW_LENGTHS)
def test_value_counts(rows):
    assert_matches(*both(lambda _, t: t.collect()["city"].value_counts(), rows), ordered=False)


def test_zeros_nans_and_nulls_each_form_one_group():
    keys = [0.0, -0.0, nan, -nan, None, None, 2.5]
    frame = gf.DataFrame({"k": keys, "x": [1, 2, 4, 8, 16, 32, 64]})
    expected = [(0.0, 3), (nan, 12), (None, 48), (2.5, 64)]
    assert_matches(frame.group_by("k").agg(gf.col("x").sum()), expected, ordered=False)


def test_min_and_max_skip_nan():
    frame, x = gf.DataFrame({"k": [1, 1, 2, 2], "x": [nan, nan, nan, 5]}), gf.col("x")
    result = frame.group_by("k").agg(a=x.min(), b=x.max())
    assert_matches(result, [(1, nan, nan), (2, 5.0, 5.0)], ordered=False)


def test_the_first_of_tied_extremes_wins():
    frame, x = gf.DataFrame({"k": [1, 2, 1, 1, 1], "x": [nan, nan, 5, 3, 5]}), gf.col("x")
    result = frame.group_by("k").agg(a=x.arg_min(), b=x.arg_max())
    assert_matches(result, [(1, 2, 1), (2, 0, 0)], ordered=False)
    assert gf.DataFrame({"x": ["a", "b", "b"]}).select(x.arg_max()).item() == 1


def test_groups_of_nulls_and_no_rows():
    frame, x = gf.LazyFrame({"k": ["m", "m", "m", "n"], "x": [None, 6, None, None]}), gf.col("x")
    results = {
        "len": gf.len(),
        "count": x.count(),
        "mean": x.mean(),
        "sum": x.sum(),
        "min": x.min(),
    }
    expected = [("m", 3, 1, 6.0, 6, 6), ("n", 1, 0, None, 0, None)]
    assert_matches(frame.group_by("k").agg(**results), expected, ordered=False)
    assert_matches(frame.filter(x > 50).select(**results), [(0, 0, None, 0, None)])


def test_the_correlation_of_no_pairs_is_null():
    data = {"k": [1, 1, 2], "x": [1.0, None, 3.0], "y": [None, 2.0, 4.0]}
    ours, theirs = (lib.DataFrame(data).group_by("k").agg(lib.corr("x", "y")) for lib in (gf, pl))
    assert_matches(ours, theirs, ordered=False)


def test_narrow_types_accumulate_widely():
    columns = {
        "f": pa.array([2.0**24, 1, 1], pa.float32()),
        "i": pa.array([2 * 10**9, 2 * 10**9, 5 * 10**8], pa.int32()),
        "u": pa.array([200, 100, 250], pa.uint8()),
        "b": [True, True, None],
        "v": [3e9 + 1, 3e9 + 3, 3e9 + 8],
    }
    frame = gf.from_arrow(pa.table(columns)).with_columns(k=1)
    means = gf.col("i", "u").mean().name.suffix("_mean")
    results = gf.col("f", "i", "u", "b").sum(), means, gf.col("v").var()
    expected = (16777218.0, 4500000000, 550, 2, 1.5e9, 183.33333333333334, 13.0)
    assert_matches(frame.select(*results), [expected], rtol=1e-15)
    assert_matches(frame.group_by("k").agg(*results), [(1, *expected)], rtol=1e-15)
    many_ones = gf.DataFrame({"f": [2.0**24] + [1.0] * 1000}).cast(gf.Float32)
    assert many_ones.select(gf.col("f").sum()).item() == 16778216


def test_chunks_with_different_dictionaries():
    first = pa.DictionaryArray.from_arrays([0, 1], ["oak", "elm"])
    second = pa.DictionaryArray.from_arrays([0, 1, None], ["fir", "oak"])
    frame = gf.from_arrow(pa.table({"k": pa.chunked_array([first, second]), "x": [1, 2, 4, 8, 16]}))
    expected = [("oak", 9), ("elm", 2), ("fir", 4), (None, 16)]
    assert_matches(frame.group_by("k").agg(gf.col("x").sum()), expected, ordered=False)


def test_a_sum_raises_only_if_its_total_does_not_fit():
    most, n = 2**63 - 1, gf.col("n")
    assert gf.DataFrame({"n": [most, most, -most, -7]}).select(n.sum()).item() == most - 7
    too_much = gf.DataFrame({"n": [most, most, -7]})
    with pytest.raises(gf.ComputeError, match="overflow"):
        too_much.select(n.sum())
    assert too_much.select(gf.when(n.min() > 0).then(n.sum())).item() is None
    assert too_much.select(n.mean()).item() == (2 * most - 7) / 3


def test_decimals_of_38_digits():
    most, d = Decimal(10**38 - 1), gf.col("d")
    frame = gf.DataFrame({"d": [most, most, most, most.copy_negate(), most.copy_negate()]})
    assert frame.select(d.sum(), least=d.min()).rows() == [(most, most.copy_negate())]
    assert_matches(frame.group_by("d").len(), [(most, 3), (most.copy_negate(), 2)], ordered=False)
    with pytest.raises(gf.ComputeError, match="overflow"):
        frame.head(3).select(d.sum())
    assert frame.head(3).select(d.mean()).item() == pytest.approx(1e38)


@pytest.mark.parametrize("rows", [33, 250_001])
@pytest.mark.parametrize("run", [2, 5, 100])
def test_keys_that_come_in_runs(run, rows, monkeypatch):
    """A warp merges neighbours of one group, but not across a row that a filter has dropped."""
    monkeypatch.setattr(group_table.GroupTable, "choose_tier", lambda *_: (Tier.GLOBAL, 64))

    def query(lib, t):
        kept = t.with_row_index("row").filter(lib.col("u") < 0.9)
        return kept.group_by(key=(lib.col("row") // run % 70_000).cast(lib.Int64)).agg(
            mergeable(lib)
        )

    assert_matches(*both(query, rows), ordered=False, rtol=1e-10)


def test_the_few_rows_of_a_join_are_compacted_before_their_text_is_hashed():
    def query(lib, t):
        chosen = t.filter(lib.col("small") == 7).select("id", "note")
        return t.select("id", "x").join(chosen, on="id").group_by("note").agg(lib.col("x").sum())

    ours, theirs = both(query, 250_001)
    assert_matches(ours, theirs, ordered=False)
    [grouping] = [each for each in pipelines_of(ours) if "group in" in each.description[-1]]
    assert grouping.description[0] == "materialized rows"
