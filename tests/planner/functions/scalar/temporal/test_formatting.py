"""Times as text, and back."""

from datetime import date, datetime

import polars as pl
import pytest

import gpuframe as gf
from tests.planner.functions.scalar.temporal.moments import MOMENTS, assert_selects_alike, in_zone
from tests.support import assert_matches

WRITTEN = [
    "%Y %C %y %q %m %b %B %h %d %e %a %A %w %u %U %W %G %V %j",
    "%D|%x|%F|%v|%H %k %I %l %P %p %M %S|%R|%T|%X|%r|%c|%+|%s",
    "%f %.f %.3f %.6f %.9f %3f %6f %9f %z %:z %-d %_m %0e %%%t%n é",
    "",
    "iso",
    "iso:strict",
]
READ = ["%F %T%.f", "%d/%m/%y %I:%M %p", "%A %e %B %Y %H%M", "%a %b %d %Y", "%Y-%j", "%+", "%s"]


@pytest.mark.parametrize("format", WRITTEN)
@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kathmandu"])
def test_writing(zone, format):
    assert_selects_alike(in_zone(zone), lambda lib: [lib.col("t").dt.to_string(format)])


def test_casts_to_text():
    days = pl.Series("d", [-800_000, -719_000, 0, 3_000_000, None]).cast(pl.Date)
    frame = MOMENTS.tail(5).with_columns(days, ns=pl.col("t").dt.cast_time_unit("ns"))
    assert_matches(gf.from_arrow(frame).cast(gf.String), frame.cast(pl.String))


@pytest.mark.parametrize("format", READ)
def test_reading(format):
    # Polars cannot read a negative %s.
    recent = in_zone("Asia/Kathmandu").filter(pl.col("t").dt.year() > 1970)
    texts = recent.select(pl.col("t").dt.to_string(format))
    assert_selects_alike(texts, lambda lib: [lib.col("t").str.to_datetime(format)])


def test_text_that_does_not_fit_is_null_or_raises():
    texts = ["2024-02-29", "2024-2-9", "2023-02-29", "2024-13-01", "2024-01-00", "2024-01-01x", ""]
    frame = pl.DataFrame({"s": [*texts, "2024-01", "é", None]})
    assert_selects_alike(frame, lambda lib: [lib.col("s").str.to_date("%Y-%m-%d", strict=False)])
    with pytest.raises(gf.ComputeError, match="strict=False"):
        gf.from_arrow(frame).select(gf.col("s").str.to_date("%Y-%m-%d"))


def test_a_date_is_read_as_written_whatever_the_offset():
    frame = pl.DataFrame({"s": ["2024-03-04T00:30:00+01:00", None]})
    assert_selects_alike(frame, lambda lib: [lib.col("s").str.to_date("%FT%T%:z", strict=False)])


def test_with_no_format_the_year_comes_first():
    texts = gf.Series(["2024-03-04", "2024/03/04 05:06", "2024-03-04T05:06:07.5", "03/04/2024"])
    day = datetime(2024, 3, 4)
    times = [day, day.replace(hour=5, minute=6), datetime(2024, 3, 4, 5, 6, 7, 500_000), None]
    assert texts.str.to_datetime(strict=False).to_list() == times
    assert texts.cast(gf.Date, strict=False).to_list() == [date(2024, 3, 4), None, None, None]


@pytest.mark.parametrize("text", ["2023-10-29 02:30:00", "2023-10-29T02:30:00-03:30"])
def test_reading_in_a_zone(text):
    options = {"time_zone": "Europe/Berlin", "ambiguous": "latest"}
    frame = pl.DataFrame({"s": [text, None]})
    assert_selects_alike(frame, lambda lib: [lib.col("s").str.to_datetime(**options)])


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        (gf.col("t").dt.strftime("%Z"), "'%Z'"),
        (gf.col("t").dt.strftime("50%"), "'%'"),
        (gf.col("t").dt.strftime("%z"), "time zone"),
        (gf.col("t").dt.date().dt.strftime("%H"), "time of day"),
        (gf.lit("x").str.to_date("%Y %V"), "%V, which can be written but not read"),
        (gf.lit("x").str.to_datetime("%F %I:%M"), "%I and %p"),
        (gf.lit("x").str.to_date("%m-%d"), "no year"),
        (gf.lit("x").str.strptime(gf.Int8), "Date or Datetime"),
    ],
)
def test_refusals(expr, message):
    with pytest.raises(gf.GpuFrameError, match=message):
        gf.LazyFrame(MOMENTS).select(expr)


@pytest.mark.parametrize(
    ("format", "text", "expected"),
    [
        ("%d/%m/%Y", "15/03/21", None),
        ("%d/%m/%Y", "15/03/0021", date(21, 3, 15)),
        ("%d/%m/%-Y", "15/03/21", date(21, 3, 15)),
        (None, "21-03-04", None),
        ("%F %j", "2024-04-09 100", date(2024, 4, 9)),
        ("%F %j", "2024-03-04 100", None),
        ("%Y %j", "2023 366", None),
        ("%F %y", "1924-03-04 24", date(1924, 3, 4)),
        ("%F %y", "2024-03-04 25", None),
        ("%F %H %H", "2024-03-04 13 13", date(2024, 3, 4)),
        ("%F %H %H", "2024-03-04 13 14", None),
        ("%F %T", "2016-12-31 23:59:60", date(2016, 12, 31)),
    ],
)
def test_no_part_of_a_date_is_guessed(format, text, expected):
    assert gf.Series([text]).str.to_date(format, strict=False).item() == expected


def test_sql_reads_short_years_and_no_leap_seconds_as_duckdb_does():
    texts = gf.DataFrame({"s": ["21-03-04 05:06:07", "2016-12-31 23:59:60"]})
    query = "SELECT try_strptime(s, '%Y-%m-%d %T') AS a, TRY_CAST(s AS TIMESTAMP) AS b FROM t"
    zoned = gf.sql("SELECT year(TRY_CAST(s AS TIMESTAMPTZ)) FROM t", t=texts)
    assert zoned.collect().rows() == [(21,), (None,)]
    assert gf.sql(query, t=texts).collect().rows() == [
        (datetime(21, 3, 4, 5, 6, 7),) * 2,
        (None, None),
    ]
