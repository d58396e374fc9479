import math

import numpy as np
import pytest

import gpuframe as gf
from tests.execution.tables import both, frames, pipelines_of
from tests.support import assert_matches, duckdb_result

KINDS = ["inner", "left", "right", "full", "semi", "anti"]


def joined(keys, how, right_rows, **options):
    def query(lib, t):
        t = t.with_row_index("row")
        right = t.tail(right_rows).select(*keys, other="row", payload="city")
        result = t.select(*keys, "row").join(right, on=keys, how=how, **options)
        if lib is gf or how in ("semi", "anti"):
            return result
        return result.sort("row", "other", nulls_last=True)

    return query


@pytest.mark.parametrize("how", KINDS)
@pytest.mark.parametrize("key", ["id", "hundreds"], ids=["unique", "repeated"])
@pytest.mark.parametrize(("rows", "right_rows"), [(0, 0), (33, 0), (4097, 1500), (250_001, 900)])
def test_every_kind_keeps_the_left_order(how, key, rows, right_rows):
    assert_matches(*both(joined([key], how, right_rows), rows))


@pytest.mark.parametrize("nulls_equal", [False, True])
@pytest.mark.parametrize("keys", [["note"], ["odd", "city", "wide"], ["flag", "day"]], ids="+".join)
def test_keys_of_every_kind(keys, nulls_equal):
    assert_matches(*both(joined(keys, "left", 700, nulls_equal=nulls_equal), 30_001))


@pytest.mark.parametrize("how", KINDS)
@pytest.mark.parametrize("key", ["id", "hundreds"], ids=["unique", "repeated"])
def test_extra_conditions(how, key):
    t = frames(8193)[0]
    left = t.select(k=key, a="x").collect()
    right = t.filter(gf.col("u") < 0.3).select(j=key, b="small").collect()
    columns = "k, a" if how in ("semi", "anti") else "k, a, j, b"
    text = f"SELECT {columns} FROM l {how} JOIN r ON k = j AND a < b"
    expected = duckdb_result(text, l=left, r=right)
    assert_matches(gf.sql(text, l=left, r=right), expected, ordered=False)


@pytest.mark.parametrize("how", KINDS)
@pytest.mark.parametrize("right_rows", [0, 40])
def test_conditions_without_keys(how, right_rows):
    t = frames(1025)[0]
    left, right = t.select(a="x").collect(), t.head(right_rows).select(b="small").collect()
    text = f"SELECT * FROM l {how} JOIN r ON a < b"
    expected = duckdb_result(text, l=left, r=right)
    assert_matches(gf.sql(text, l=left, r=right), expected, ordered=False)


def test_cross_join():
    def query(lib, t):
        order = {} if lib is gf else {"maintain_order": "left_right"}
        return t.select("id").join(t.head(37).select("note"), how="cross", **order)

    assert_matches(*both(query, 1025))


def test_null_keys_never_match():
    left, right = gf.DataFrame({"k": [5, None, 6]}), gf.DataFrame({"k": [None, 5, None, 8]})
    heights = {how: left.join(right, on="k", how=how).height for how in KINDS}
    assert heights == {"inner": 1, "left": 3, "right": 4, "full": 6, "semi": 1, "anti": 2}
    assert left.join(right, on="k", nulls_equal=True).height == 3


def test_zeros_and_nans_match():
    left = gf.DataFrame({"k": [0.0, math.nan, None], "a": [0, 1, 2]})
    right = gf.DataFrame({"k": [-0.0, -math.nan, None], "b": [0, 1, 2]})
    assert left.join(right, on="k").select("a", "b").rows() == [(0, 0), (1, 1)]


def test_text_keys_from_different_dictionaries():
    left = gf.DataFrame({"k": ["elm", "oak", "fir", "oak"]})
    right = gf.DataFrame({"k": ["oak", "ash", "elm"], "n": [1, 2, 3]})
    assert left.join(right, on="k").rows() == [("elm", 3), ("oak", 1), ("oak", 1)]


def test_one_repeat_among_many_unique_keys():
    right = gf.DataFrame({"k": [*range(5000), 17], "n": range(5001)})
    assert gf.DataFrame({"k": [17, 3]}).join(right, on="k").rows() == [(17, 17), (17, 5000), (3, 3)]


@pytest.mark.parametrize(("validate", "passes"), [("1:m", True), ("m:1", False), ("1:1", False)])
def test_validate(validate, passes):
    unique, repeated = gf.DataFrame({"k": [1, 2]}), gf.DataFrame({"k": [1, 1, 2]})
    if passes:
        assert unique.join(repeated, on="k", validate=validate).height == 3
    else:
        with pytest.raises(gf.ComputeError, match=validate):
            unique.join(repeated, on="k", validate=validate)
    if validate != "m:1":
        with pytest.raises(gf.ComputeError, match=validate):
            repeated.join(unique, on="k", validate=validate)


def test_probes_run_inside_the_consumer():
    t = frames(250_001)[0]
    dimension = t.head(1000).select("id", "few").collect().lazy()
    query = t.select("skewed", "x").join(dimension, left_on="skewed", right_on="id")
    _build, probe, _finish = pipelines_of(query.group_by("few").agg(gf.col("x").sum()))
    assert probe.rows == 250_001
    assert "inner join" in probe.description
    assert probe.description[-1].startswith("group")


def test_output_that_cannot_fit_is_refused_with_its_row_count():
    side = gf.DataFrame({"k": np.zeros(1_000_000, "int64"), "n": np.arange(1_000_000)})
    with pytest.raises(gf.OutOfMemoryError, match="1,000,000,000,000 rows"):
        side.join(side, on="k")
    assert side.join(side, on="k", how="semi").height == 1_000_000


@pytest.mark.parametrize(
    "step", [0, 1 << 32, 1 << 44], ids=["equal", "low_bits_equal", "high_bits_only"]
)
def test_colliding_keys_take_linear_time(step):
    """At a quadratic cost this would not finish."""
    rows = 500_000
    keys = np.arange(rows) * step + (np.arange(rows) == 0) * -(1 << 62)
    frame = gf.DataFrame({"k": keys})
    assert frame.group_by("k").len().height == (rows if step else 2)
    assert frame.unique("k").join(frame, on="k").height == rows


def test_texts_that_collide_in_one_table_part_in_the_next(monkeypatch):
    monkeypatch.setattr("gpuframe.columns.encoding.dictionary_limit", lambda _: 0)

    def stir(state):
        product = state * np.uint64(0x2D358DCCAA6C78A5)
        return product ^ product >> np.uint64(32)

    # Each second word undoes the first, for the capacity that a build of 300 rows starts with.
    firsts = np.array([f"{n:08}"[::-1] for n in range(200_000)], "S8").view("uint64")
    seconds = stir(stir(stir(np.array([2 * 300 + 64], "uint64")) + np.uint64(17)) ^ firsts)
    is_ascii = seconds & np.uint64(0x8080808080808080) == 0
    texts = [pair.tobytes().decode() for pair in np.stack([firsts, seconds], 1)[is_ascii][:300]]
    frame = gf.DataFrame({"k": texts})
    assert frame.join(frame, on="k", how="semi").height == 300


def test_the_head_of_a_vast_join():
    side = gf.LazyFrame({"k": np.zeros(1_000_000, "int64"), "n": np.arange(1_000_000)})
    pairs = side.join(side, on="k").select("n", "n_right")
    assert pairs.slice(999_999, 2).collect().rows() == [(0, 999_999), (1, 0)]


def test_columns_that_fit_only_one_at_a_time_are_refused(monkeypatch):
    """The host would grant each, and kill the process once they were written."""
    side = gf.DataFrame({"x": np.linspace(0, 1, 10_000)})
    monkeypatch.setattr(type(side._table.target), "free_bytes", lambda _: 10**9)
    with pytest.raises(gf.OutOfMemoryError, match="100,000,000 rows"):
        side.join(side, how="cross")
