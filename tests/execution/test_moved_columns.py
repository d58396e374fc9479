"""Columns that a query only moves keep their values and their Arrow types."""

from datetime import date, datetime

import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from tests.support import assert_matches

LEFT = pa.table({"k": [1, 2, 3, None], "items": [[1], None, [3, 4], []]})
RIGHT = pa.table({"k": [2, 3, 3, 9], "blob": pa.array([b"a", None, b"c", b"d"], pa.large_binary())})


def test_host_columns_are_padded_with_nulls():
    left, right = gf.from_arrow(LEFT), gf.from_arrow(RIGHT)
    assert left.join(right, on="k", how="full").select("items", "blob").rows() == [
        ([1], None),
        (None, b"a"),
        ([3, 4], None),
        ([3, 4], b"c"),
        ([], None),
        (None, b"d"),
    ]
    stacked = gf.concat([left, right], how="diagonal")
    assert stacked["items"].to_list() == LEFT["items"].to_pylist() + [None] * 4
    united = gf.sql("SELECT items FROM l UNION ALL SELECT NULL", l=left).collect()
    assert united["items"].to_list() == [*LEFT["items"].to_pylist(), None]


def test_a_host_column_of_nothing_but_nulls():
    nulls = gf.DataFrame({"items": [None, None]})
    stacked = gf.concat([gf.from_arrow(LEFT).select("items").head(0).lazy(), nulls.lazy()])
    assert stacked.collect().rows() == [(None,), (None,)]
    cast = nulls.cast(stacked.schema)
    assert (cast.rows(), cast.schema) == ([(None,), (None,)], stacked.schema)


def test_host_columns_can_be_tested_for_null():
    ours, theirs = gf.from_arrow(RIGHT), pl.from_arrow(RIGHT)
    assert_matches(ours.drop_nulls(), theirs.drop_nulls())
    counts = ours.select(present=gf.col("blob").count(), absent=gf.col("blob").null_count())
    assert counts.rows() == [(3, 1)]


@pytest.mark.parametrize("how", ["right", "full"])
def test_an_outer_join_keeps_a_dictionary(how):
    sizes = pa.array(["lo", "hi", "lo", None]).dictionary_encode()
    left = gf.DataFrame({"k": LEFT["k"], "size": sizes})
    result = left.join(gf.DataFrame({"k": RIGHT["k"]}), on="k", how=how).to_arrow()["size"]
    assert result.type == sizes.type
    matched = ["hi", "lo", "lo"]
    assert result.to_pylist() == [*(matched if how == "right" else ["lo", *matched, None]), None]


def test_parts_of_different_arrow_types_lose_nothing():
    noon = datetime(2024, 2, 29, 12)
    days = gf.DataFrame({"t": pa.array([date(2024, 1, 1)], pa.date64())})
    times = gf.DataFrame({"t": pa.array([noon], pa.timestamp("ms"))})
    assert gf.concat([days, times]).to_arrow()["t"].to_pylist() == [datetime(2024, 1, 1), noon]
    assert gf.concat([days, days]).to_arrow()["t"].type == pa.date64()


def test_a_query_drops_what_pandas_recorded_of_its_input():
    """pandas would convert new values to the old types, and label moved rows as before."""
    table = pa.table({"k": [2, 1]}, metadata={"pandas": "{}", "by": "us"})
    frame = gf.from_arrow(table)
    assert frame.to_arrow().schema.metadata == table.schema.metadata
    assert frame.head(1).to_arrow().schema.metadata == {b"by": b"us"}
