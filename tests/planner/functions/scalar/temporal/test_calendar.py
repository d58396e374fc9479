import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

import gpuframe as gf
from tests.planner.functions.oracles import (
    assert_like_duckdb,
    assert_like_polars,
    combinations,
    compute,
)

CALENDAR_PARTS = ("year", "iso_year", "quarter", "month", "week", "day", "weekday", "ordinal_day")
DAY = 86400 * 10**6


def test_every_day_of_four_centuries_and_far_beyond():
    days = np.concatenate([np.arange(-75000, 75000), np.arange(-9 * 10**7, 9 * 10**7, 99991)])
    table = pa.table({"d": pa.array(days.astype("int32"), pa.date32())})
    parts = [f"d.dt.{part}()" for part in CALENDAR_PARTS]
    assert_like_polars(table, *parts, "d.dt.offset_by('1mo')", "d.dt.offset_by('-13mo')")


def test_time_before_1970_rounds_down():
    table = combinations(
        t=(pa.timestamp("us"), [-1, -86400000001, -1500000, 0, 1582977599 * 10**6]),
        utc=(pa.timestamp("ns", "UTC"), [-(2**63) + 1, 2**63 - 1]),
    )
    parts = ("date", "year", "hour", "minute", "second")
    texts = [f"{name}.dt.{part}()" for name in ("t", "utc") for part in parts]
    assert_like_polars(table, *texts, "t.dt.offset_by('1y')")


def test_an_offset_finer_than_the_unit_rounds_toward_zero():
    table = combinations(t=(pa.timestamp("ms"), [0]))
    assert_like_polars(table, *(f"t.dt.offset_by('{by}')" for by in ("1500us", "-1500us", "-1ns")))


def test_arithmetic():
    table = combinations(
        d=(pa.date32(), [-1, 19000]),
        t=(pa.timestamp("us"), [-1, 10**15]),
        gap=(pa.duration("us"), [-DAY, 3600 * 10**6 + 1]),
        n=(pa.int32(), [-7, 2]),
    )
    assert_like_polars(
        table,
        *("d - date(2000, 1, 1)", "t - d", "t + gap", "gap + t", "t - gap", "d + gap", "d - gap"),
        *("d + timedelta(days=90)", "gap - timedelta(seconds=1)", "gap * n", "1.5 * gap"),
        *("gap / 7", "gap / 2.5", "gap / timedelta(hours=1)", "-gap", "abs(gap)"),
    )


def test_mixed_units_lose_nothing():
    table = combinations(s=(pa.timestamp("s"), [1]), gap=(pa.duration("ns"), [5]))
    result = compute(table, "s + gap", "gap + timedelta(seconds=1)", "s + timedelta(seconds=1)")
    columns = result.to_arrow().columns
    assert [(c.type.unit, c[0].value) for c in columns] == [("ns", 10**9 + 5)] * 2 + [("s", 2)]


def test_a_date_compares_with_any_datetime():
    table = pa.table(
        {
            "d": pa.array([1, 1, 2**31 - 1, -(2**31)], pa.date32()),
            "t": pa.array([DAY * 1000, DAY * 1000 + 1, 2**63 - 1, -(2**63)], pa.timestamp("ns")),
        }
    )
    result = compute(
        table, "d == t", "d < t", "d < datetime(1970, 1, 2, 0, 1)", "d == '1970-01-02'"
    )
    assert result.rows() == [
        (True, False, True, True),
        (False, True, True, True),
        (False, False, False, False),
        (False, True, True, False),
    ]


def test_sql_intervals():
    table = combinations(d=(pa.date32(), [dt.date(2024, 1, 31), dt.date(1969, 3, 30)]))
    assert_like_duckdb(
        table,
        *("d + 45", "CAST(d - INTERVAL 1 MONTH AS DATE)"),
        "d >= DATE '2023-12-31' + INTERVAL 1 MONTH",
    )


def test_a_step_out_of_range_raises():
    with pytest.raises(gf.ComputeError, match="does not fit"):
        compute(combinations(t=(pa.timestamp("ns"), [0])), "t.dt.offset_by('300y')")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("berlin > d", "cannot combine"),
        ("d + d", "cannot combine"),
        ("d + 1", "cannot combine"),
        ("d.dt.minute()", "expected a Datetime"),
        ("d == 'soon'", "cannot combine"),
    ],
)
def test_refusals(text, message):
    table = combinations(d=(pa.date32(), []), berlin=(pa.timestamp("us", "Europe/Berlin"), []))
    with pytest.raises(gf.GpuFrameError, match=message):
        compute(table, text)
