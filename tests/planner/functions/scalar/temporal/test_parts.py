"""Parts, roundings, durations and constructors."""

from datetime import datetime

import polars as pl
import pytest

import gpuframe as gf
from tests.planner.functions.scalar.temporal.moments import MOMENTS, assert_selects_alike

NUMBERS = pl.DataFrame({"y": [2024, 1900, -5, None], "m": [2, 12, 1, 3], "d": [29, 31, 1, 4]})


@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_parts(unit):
    def parts(lib):
        t = lib.col("t").dt
        return [
            *(t.millisecond(), t.microsecond(), t.nanosecond(), t.second(fractional=True)),
            *(t.century(), t.millennium(), t.is_leap_year(), t.days_in_month()),
            *(t.epoch("ms"), t.timestamp("ns"), t.cast_time_unit("us")),
            *(t.month_start(), t.month_end(), t.round("40m")),
        ]

    assert_selects_alike(MOMENTS.cast(pl.Datetime(unit)), parts)


def test_dates():
    def parts(lib):
        t = lib.col("t").dt
        return [t.month_start(), t.month_end(), t.epoch("s"), t.round("1w"), t.round("1mo")]

    assert_selects_alike(MOMENTS.cast(pl.Date), parts)


def test_totals_of_a_duration():
    def totals(lib):
        d = (lib.col("t") - datetime(2023, 3, 26)).dt
        whole = d.total_days(), d.total_hours(), d.total_minutes(), d.total_seconds()
        fine = d.total_milliseconds(), d.total_microseconds(), d.total_nanoseconds()
        return [*whole, *fine, d.total_hours(fractional=True)]

    assert_selects_alike(MOMENTS, totals)


def test_constructors():
    assert_selects_alike(
        NUMBERS,
        lambda lib: [
            lib.date("y", "m", "d"),
            lib.datetime("y", "m", "d", "m", "d", 59, 1000, time_unit="ms"),
            lib.datetime(2023, "m", 5, 12, time_zone="America/New_York"),
            lib.duration(weeks="m", days="y", seconds=lib.col("d") / 2),
            lib.duration(hours="d", nanoseconds="y"),
            *(lib.from_epoch("y", unit) for unit in ("d", "s", "ms", "ns")),
        ],
    )


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        (gf.date(2023, "m", "d"), "not in the calendar"),
        (gf.date(2024, "d", "m"), "not in the calendar"),
        (gf.datetime(2024, 1, 1, "d"), "hours must be 0 to 23"),
    ],
)
def test_parts_that_make_no_time_raise(expr, message):
    with pytest.raises(gf.ComputeError, match=message):
        gf.from_arrow(NUMBERS).select(expr)


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        (gf.col("t").dt.total_days(), "expected a Duration"),
        (gf.col("t").dt.epoch("h"), "time_unit must be one of"),
        (gf.date("t", 1, 1), "expected an integer"),
        (gf.col("t").dt.date().dt.convert_time_zone("UTC"), "not Datetime"),
    ],
)
def test_refusals(expr, message):
    with pytest.raises(gf.GpuFrameError, match=message):
        gf.LazyFrame(MOMENTS).select(expr)
