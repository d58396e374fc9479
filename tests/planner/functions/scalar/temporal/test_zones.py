"""Time zones, across changes of clocks."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import gpuframe as gf
from tests.planner.functions.scalar.temporal.moments import (
    MOMENTS,
    ZONES,
    assert_selects_alike,
    in_zone,
)
from tests.support import assert_matches

BERLIN = "Europe/Berlin"


@pytest.mark.parametrize("zone", ZONES)
def test_parts_are_read_on_the_zones_clocks(zone):
    def parts(lib):
        t = lib.col("t").dt
        local = t.year(), t.day(), t.weekday(), t.hour(), t.minute(), t.date()
        return [*local, t.replace_time_zone(None), t.epoch("d"), lib.col("t").cast(lib.Date)]

    assert_selects_alike(in_zone(zone), parts)


@pytest.mark.parametrize("zone", ZONES[:3])
@pytest.mark.parametrize(
    ("method", "length"),
    [
        *(("truncate", every) for every in ("1h", "2h", "1d", "1w", "1mo")),
        *(("round", every) for every in ("1h", "1d", "1mo")),
        *(("offset_by", by) for by in ("1d", "-1d", "1w1h", "-1mo")),
    ],
)
def test_steps_follow_the_zones_clocks(zone, method, length):
    assert_selects_alike(in_zone(zone), lambda lib: [getattr(lib.col("t").dt, method)(length)])


def test_a_repeated_hour_truncates_to_two_instants():
    times = gf.Series([datetime(2023, 10, 29, hour, 40, tzinfo=UTC) for hour in (0, 1)])
    hours = times.dt.convert_time_zone(BERLIN).dt.truncate("1h")
    assert hours.dt.epoch("s").to_list() == [1698537600, 1698541200]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("ambiguous", ["earliest", "latest", "null"])
def test_replace_time_zone(zone, ambiguous):
    choices = {"ambiguous": ambiguous, "non_existent": "null"}
    assert_selects_alike(MOMENTS, lambda lib: [lib.col("t").dt.replace_time_zone(zone, **choices)])


@pytest.mark.parametrize(("month", "day", "message"), [(10, 29, "twice"), (3, 26, "skip")])
def test_a_time_that_is_not_one_instant_raises(month, day, message):
    with pytest.raises(gf.ComputeError, match=message):
        gf.Series([datetime(2023, month, day, 2, 30)]).dt.replace_time_zone(BERLIN)


def test_distant_years_keep_the_first_offset_and_the_last_rule():
    times = [datetime(y, m, 28, 3, tzinfo=UTC) for y in (1700, 2499, 2501, 9000) for m in (3, 7)]
    clocks = gf.Series(times).dt.convert_time_zone(BERLIN).dt.replace_time_zone(None)
    assert clocks.to_list() == [t.astimezone(ZoneInfo(BERLIN)).replace(tzinfo=None) for t in times]


@pytest.mark.parametrize("zone", [BERLIN, "Asia/Kathmandu"])
@pytest.mark.parametrize(
    "windows", [{"every": "1d"}, {"every": "6h"}, {"every": "1d", "period": "2d"}], ids=str
)
def test_windows_of_time(zone, windows):
    frame = (
        in_zone(zone).filter(pl.col("t").dt.year() == 2023).with_columns(k=pl.col("t").dt.quarter())
    )
    ours, expected = (
        source.group_by_dynamic("t", **windows, group_by="k", include_boundaries=True).agg(
            lib.len()
        )
        for lib, source in ((gf, gf.from_arrow(frame)), (pl, frame))
    )
    assert_matches(ours, expected.sort("k", "t"))


@pytest.mark.parametrize("zone", ["Mars/Olympus", "", "../zone", 3])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(gf.InvalidOperationError, match="not a known time zone"):
        gf.LazyFrame(MOMENTS).select(gf.col("t").dt.convert_time_zone(zone))


def test_windows_that_mix_days_with_hours_are_refused_in_a_zone():
    with pytest.raises(gf.InvalidOperationError, match="differ in length"):
        gf.LazyFrame(in_zone(BERLIN)).group_by_dynamic("t", every="1h", period="1d")
