"""Reading Parquet, and leaving in the file what a query does not need."""

import io
import math
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe import col
from gpuframe.columns.arrow import upload
from gpuframe.execution.query import Query
from gpuframe.io.parquet import reader
from tests.support import assert_matches

NESTED = pa.table(
    {"a": [{"b": 1}, None, {"b": 3}], "a.b": ["x", "y", None], "c": [[1.5], None, []]}
)
PAIRS = pa.table(
    {
        "n": [1, 2, 3, None, None, None],
        "u": pa.array([1, 2, 2**31, 2**32 - 1, 7, 7], pa.uint32()),
        "x": [6.5, 6.5, 6.5, math.nan, -0.0, 1.0],
        "small": pa.array([0.1, 0.1, 0.7, 0.7, 1.0, 2.0], pa.float32()),
        "cost": list(map(Decimal, ["-1.50", "0.25", "0.30", "2.00", "9.00", "9.99"])),
        "name": ["a", "b", "c", "z", "é", "ü"],
        "flag": [True, True, False, False, True, None],
        "day": [date(2024, 1, day) for day in range(1, 7)],
        "at": pa.array([datetime(2024, 1, day, 12) for day in range(1, 7)], pa.timestamp("s")),
    }
)


def written(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def rows_loaded(query):
    [table] = Query(query._plan).load()[1].values()
    return table.rows


@pytest.fixture(scope="module", params=[False, True], ids=["decimal_bytes", "decimal_integers"])
def pairs(request):
    """Three row groups of two rows."""
    return gf.scan_parquet(written(PAIRS, row_group_size=2, store_decimal_as_integer=request.param))


def test_columns_and_rows():
    content = written(NESTED, row_group_size=2)
    assert gf.read_parquet(content).to_arrow() == NESTED
    assert gf.read_parquet(content, columns=["c", "a.b"]).to_arrow() == NESTED.select(["c", "a.b"])
    assert gf.read_parquet(content, columns=[]).shape == (3, 0)
    assert gf.read_parquet(content, n_rows=1).to_arrow() == NESTED[:1]
    assert gf.read_parquet(written(NESTED[:0])).to_arrow() == NESTED[:0]
    with pytest.raises(gf.ColumnNotFoundError, match="read_parquet: no column named 'z'"):
        gf.read_parquet(content, columns=["z"])


def test_truncation():
    content = written(NESTED)
    for size in (0, 4, len(content) // 2, len(content) - 1):
        with pytest.raises(gf.FileError, match="read_parquet: cannot read .* as Parquet"):
            gf.read_parquet(content[:size])


def test_checksums_are_verified():
    content = written(pa.table({"x": ["original"]}), compression="none", write_page_checksum=True)
    with pytest.raises(gf.FileError, match="checksum"):
        gf.read_parquet(content.replace(b"original", b"0riginal"))


GROUPS_READ = [
    (col("n") == 3, 1),
    (col("n") > 3, 0),
    (col("n") >= 3, 1),
    (col("n") < 1, 0),
    (col("n") != 3, 1),
    (col("n") > 2.5, 1),
    (gf.lit(2) < col("n"), 1),
    (col("n").is_null(), 2),
    (col("n").is_not_null(), 2),
    (col("n").is_in([0, 3]), 1),
    ("n BETWEEN 2 AND 2.5", 1),
    ("n = 1 OR name = 'ü'", 2),
    ("n = 1 OR n + 1 = 4", 3),
    ("n = 1 AND n + 1 = 2", 1),
    (col("u") > 2**31, 1),
    (col("x") > 9, 3),
    (col("x") != 6.5, 3),
    (col("x") == math.nan, 3),
    (col("x") < math.nan, 3),
    (col("x") <= 0.0, 1),
    (col("x") == 6.5, 2),
    (col("small") == 0.1, 1),
    (col("small") <= 0.1, 1),
    (col("small") < 0.7, 1),
    (col("cost") < 0, 1),
    ("cost > 0.251", 2),
    (col("name") > "z", 1),
    (col("flag"), 2),
    (~col("flag"), 1),
    ("day < DATE '2024-01-02' + INTERVAL 1 DAY", 1),
    (col("at") >= date(2024, 1, 5), 1),
    (col("n") > col("n").mean(), 3),
    ((col("n") > 2) & (col("u") > col("u").min()), 3),
]


@pytest.mark.parametrize(("predicate", "groups"), GROUPS_READ, ids=lambda each: str(each)[:50])
def test_row_groups_are_skipped(pairs, predicate, groups):
    assert rows_loaded(pairs.filter(predicate)) == 2 * groups


@pytest.mark.long
@pytest.mark.parametrize("predicate", [each for each, _ in GROUPS_READ], ids=lambda e: str(e)[:50])
def test_skipping_changes_no_answer(pairs, predicate):
    assert_matches(pairs.filter(predicate), pairs.collect().filter(predicate))


def test_statistics_omit_nan():
    frame = gf.scan_parquet(written(pa.table({"x": [6.5, 6.5, math.nan, None], "i": range(4)})))
    for predicate, rows in [("x > 9", [2]), ("x != 6.5", [2]), ("x <= 7", [0, 1]), ("x < 0", [])]:
        assert frame.filter(predicate).collect()["i"].to_list() == rows


def test_a_scan_keeps_the_rows_that_any_of_its_uses_needs(pairs):
    first, last = pairs.filter("name = 'a'"), pairs.filter("name = 'ü'")
    assert rows_loaded(gf.concat([first, last])) == 4
    assert rows_loaded(gf.concat([first, pairs])) == 6
    assert rows_loaded(gf.concat([first, pairs.head(1)])) == 6
    assert rows_loaded(pairs.select(label="name").sort("label").filter("label = 'a'")) == 2
    assert rows_loaded(pairs.with_row_index().filter("name = 'ü'")) == 6
    assert rows_loaded(pairs.with_columns(total=col("u").cum_sum()).filter("name = 'ü'")) == 6
    assert rows_loaded(pairs.head(3).filter("name = 'c'")) == 3
    assert rows_loaded(pairs.select("n").slice(1, 2)) == 3
    assert rows_loaded(pairs.filter("name > 'b'").head(1)) == 4
    assert rows_loaded(pairs.tail(1)) == 6


def test_a_file_without_statistics_is_read_whole():
    frame = gf.scan_parquet(written(PAIRS, row_group_size=2, write_statistics=False))
    assert rows_loaded(frame.filter("n = 3 OR n IS NULL")) == 6


@pytest.mark.parametrize("text_type", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
def test_many_row_groups_are_uploaded_in_parts(text_type, monkeypatch):
    monkeypatch.setattr(reader, "_SPLIT_ROWS", 1)
    monkeypatch.setattr(upload, "UPLOAD_ROWS", 7000)
    rows = np.arange(30_011)
    missing = (rows % 7 == 0) & (rows > 20_000) | (rows < 10_000)
    table = pa.table(
        {
            "growing": pa.array(rows**3 + 5, mask=missing),
            "x": pa.array(rows / 2, mask=missing),
            "flag": rows % 3 == 0,
            "few": pa.array([f"k{(n // 4001 + n % 3) % 9}" for n in rows], text_type, mask=missing),
            "many": pa.array([f"text number {n}" for n in rows], text_type),
            "list": pa.array([[n] for n in range(len(rows))]),
        }
    )
    content = written(table.slice(0, 30_006), row_group_size=5001)
    scan = gf.scan_parquet(content)
    assert pa.types.is_dictionary(next(scan._plan.source.batches(["few"]))["few"].type)
    frame = scan.collect()
    assert frame.to_arrow() == pq.read_table(pa.BufferReader(content))
    assert frame._table.layout("growing").bounds.low == 10_000**3 + 5


def test_an_int96_time_beyond_nanoseconds_is_not_wrapped_round():
    table = pa.table({"start": [datetime(2024, 1, 1)], "end": [datetime(9999, 12, 31)]})
    pq.write_table(table, file := io.BytesIO(), use_deprecated_int96_timestamps=True)
    assert gf.read_parquet(file.getvalue(), columns=["start"]).item() == datetime(2024, 1, 1)
    assert gf.read_parquet(file.getvalue()).rows() == [
        (datetime(2024, 1, 1), datetime(9999, 12, 31))
    ]
