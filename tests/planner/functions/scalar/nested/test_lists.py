"""Lists against Polars."""

import gc
from datetime import date
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from tests.execution.tables import FEW_LENGTHS, both
from tests.support import assert_matches

LISTS = {
    "id": [0, 1, 2, 3, 4],
    "words": [["a", None, "é"], [], None, [""], ["b", "c"]],
    "numbers": [[1.5, None, -0.0], [], None, [2.0], [None, None]],
}


def same_rows(ours, theirs):
    ours, theirs = (frame.lazy().collect() for frame in (ours, theirs))
    assert ours.columns == theirs.columns
    assert ours.rows() == theirs.rows()


@pytest.mark.parametrize("rows", FEW_LENGTHS)
def test_agg_gathers_each_group_in_row_order(rows):
    def query(lib, t):
        groups = t.filter(lib.col("u") < 0.5).group_by("hundreds", maintain_order=True)
        return groups.agg(
            "note", lib.col("n").filter(lib.col("flag")), lib.col("city").str.join("/")
        )

    same_rows(*both(query, rows))


def test_items_of_every_type():
    columns = {
        "flag": [True, None, False],
        "big": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "real": pa.array([0.1, None, -1e30], pa.float32()),
        "money": [Decimal("-1e30"), Decimal("0.01"), None],
        "day": [date(1969, 1, 1), None, date(2030, 1, 1)],
    }
    table = pa.table(columns)
    lists = gf.from_arrow(table).select(gf.all().implode())
    assert lists.schema["real"] == gf.List(gf.Float32)
    assert lists.rows() == [tuple(column.to_pylist() for column in table.columns)]
    assert_matches(gf.from_arrow(lists.to_arrow()).explode(*columns), table)


def test_methods_on_lists_from_arrow():
    def query(lib):
        words, numbers = lib.col("words").list, lib.col("numbers").list
        return (
            lib.LazyFrame(LISTS)
            .filter(lib.col("id") != 3)
            .select(
                a=words.len(),
                b=words.get(lib.col("id") - 3, null_on_oob=True),
                c=numbers.first(),
                d=words.last(),
                e=numbers.head(2),
                f=words.tail(1),
                g=words.slice(1),
                h=words.join(", "),
                i=words.join("-", ignore_nulls=False),
            )
        )

    same_rows(query(gf), query(pl))


def test_an_index_out_of_range_raises():
    with pytest.raises(gf.ComputeError, match="null_on_oob"):
        gf.DataFrame(LISTS).select(gf.col("words").list.get(0))


def test_split():
    def query(lib):
        frame = lib.DataFrame({"s": ["a,b,,é,", "", None, ",", "abc"]})
        return frame.select(a=lib.col("s").str.split(","), b=lib.col("s").str.split(""))

    same_rows(query(gf), query(pl))


@pytest.mark.parametrize("empty_as_null", [False, True])
@pytest.mark.parametrize("keep_nulls", [False, True])
def test_explode(empty_as_null, keep_nulls, optimize):
    def query(lib):
        options = {"empty_as_null": empty_as_null, "keep_nulls": keep_nulls}
        return lib.LazyFrame(LISTS).explode("words", "numbers", **options).filter(lib.col("id") < 4)

    same_rows(query(gf).collect(optimize=optimize), query(pl))


def test_exploding_lists_of_different_lengths_raises():
    with pytest.raises(gf.ComputeError, match="different lengths"):
        gf.DataFrame({"a": [[1, 2]], "b": [[1]]}).explode("a", "b")


def test_lists_ride_through_sorts_joins_and_concat_and_outlive_their_query():
    def query(lib):
        frame = lib.DataFrame({"id": [4, 1, 9], "s": ["x y", "z", None]})
        made = frame.select("id", words=lib.col("s").str.split(" "))
        joined = lib.DataFrame({"id": [1, 2, 4]}).join(made, on="id", how="left").sort("id")
        return lib.concat([joined, lib.DataFrame(LISTS).select("id", "words")])

    ours = query(gf)
    gc.collect()
    query(gf).select(gf.col("words").list.join("overwritten"))
    same_rows(ours, query(pl))


def test_lists_are_no_keys():
    with pytest.raises(gf.SchemaError, match="cannot be compared"):
        gf.LazyFrame(LISTS).group_by("words")


def test_joining_follows_a_windows_order():
    frame = pl.DataFrame({"k": [2, 1, 2, 2, 1], "s": list("abcde"), "v": [5, 1, 3, None, 0]})

    def joined(lib):
        kept = lib.col("s").filter(lib.col("s") != "c")
        return [
            lib.col("s").str.join().over("k", order_by="v"),
            kept.implode().over("k", order_by="v", descending=True).alias("kept"),
        ]

    assert_matches(gf.from_arrow(frame).select(joined(gf)), frame.select(joined(pl)))


def test_a_groups_rows_share_its_joined_text():
    """A text for each row would take over a terabyte."""
    rows = 1_000_000
    frame = pl.DataFrame({"n": range(rows)}).with_columns(
        s=(pl.col("n") % 10).cast(pl.String), dense=pl.col("n") % 3, hashed=pl.col("n") % 3 * 7**20
    )

    def query(lib, frame):
        joined = lib.col("s").str.join("-")
        texts = {"all": joined, **{key: joined.over(key) for key in ("dense", "hashed")}}
        texts["bracketed"] = ("[" + joined + "]").over("dense")
        starts = {name: text.str.slice(lib.col("dense"), 9) for name, text in texts.items()}
        return frame.select(**starts)

    assert_matches(query(gf, gf.from_arrow(frame)), query(pl, frame))


def test_different_values_and_ends_of_groups():
    frame = pl.DataFrame({"k": [2, 1, 2, 2, 2], "s": ["b", "c", None, "a", "b"]})

    def query(lib, rows):
        s = lib.col("s")
        groups = rows.group_by("k", maintain_order=True)
        return groups.agg(s.unique().sort(), first=s.head(2), last=s.drop_nulls().tail(2))

    ours, theirs = query(gf, gf.from_arrow(frame)), query(pl, frame)
    assert_matches(ours, theirs)
    assert_matches(ours["last"].explode(), theirs["last"].explode())
