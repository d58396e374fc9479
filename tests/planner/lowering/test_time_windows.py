"""Windows of time, and the expressions that go with them, against Polars."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import gpuframe as gf
from tests.execution.partitioned.support import in_parts
from tests.support import assert_matches


def readings(rows=3000):
    """On both sides of 1970, with ties, times on window edges, and a sensor of one row."""
    rng = np.random.default_rng(4)
    tick = np.sort(rng.integers(-900, 900, rows))
    sensor = np.array(["a", "b", "c", "d", "lone"])[np.minimum(rng.geometric(0.7, rows), 4) - 1]
    sensor[rows // 3] = "lone"
    return pl.DataFrame(
        {
            "tick": tick,
            "ts": pl.Series((tick * 60_000).astype("datetime64[ms]")).dt.replace_time_zone("UTC"),
            "day": tick.astype("datetime64[D]"),
            "sensor": pl.Series(sensor).scatter([5, 900], None),
            "value": pl.Series(rng.integers(0, 100, rows)).scatter(range(0, rows, 7), None),
        }
    )


READINGS = readings()
OURS = gf.from_arrow(READINGS).lazy()


def check(index, ours=OURS, with_ends=False, **options):
    def query(lib, frame):
        value = lib.col("value")
        ends = {"first": value.first(), "last": value.last()} if with_ends else {}
        return frame.group_by_dynamic(index, **options).agg(lib.len(), value.sum(), **ends)

    expected = query(pl, READINGS)
    if "group_by" in options:
        expected = expected.sort(options["group_by"], maintain_order=True)
    assert_matches(query(gf, ours), expected)


@pytest.mark.parametrize("closed", ["left", "right", "both", "none"])
def test_overlapping_windows(closed):
    for offset in ("7m", "-7m", "2h", "-2h"):
        check("ts", every="15m", period="45m", offset=offset, closed=closed, group_by="sensor")


def test_adjacent_windows():
    check("ts", every=dt.timedelta(minutes=5), group_by="sensor", with_ends=True)


def test_windows_with_gaps_on_an_integer_index():
    check("tick", every="10i", period="4i", closed="right", label="datapoint")


def test_weeks_start_on_monday():
    check("day", every="2w", label="right", include_boundaries=True)


def test_calendar_months():
    check("day", every="5mo", offset="3d")
    check("day", every="1mo", period="1q", offset="-1mo", closed="both")


@pytest.mark.long
def test_months_beside_days():
    check("day", every="10d", period="1mo", include_boundaries=True, with_ends=True)
    check("day", every="1mo", period="45d")


def test_rows_need_not_be_sorted():
    shuffled = gf.from_arrow(READINGS.sample(fraction=1, shuffle=True, seed=0))
    check("ts", shuffled, every="15m", period="45m", offset="7m", group_by="sensor")


@pytest.mark.parametrize("kind", ["ends", "sorted"])
def test_a_windows_rows_are_taken_in_time_order(kind):
    def query(lib, frame):
        value = lib.col("value")
        results = {
            "ends": [value.first(), value.drop_nulls().last()],
            "sorted": [value.last(), value.diff().max(), value],
        }[kind]
        windows = frame.group_by_dynamic("tick", every="50i")
        return windows.agg(each.alias(f"c{n}") for n, each in enumerate(results))

    shuffled = READINGS.sample(fraction=1, shuffle=True, seed=0)
    expected = query(pl, shuffled.sort("tick", maintain_order=True)).rows()
    ours = query(gf, gf.from_arrow(shuffled).lazy())
    assert ours.collect().rows() == expected
    if kind == "ends":
        assert in_parts(ours).rows() == expected


def test_all_leaves_out_the_index_and_the_keys():
    frame = OURS.select("sensor", "tick", "value")
    windows = frame.group_by_dynamic("tick", every="9i", group_by="sensor")
    assert windows.agg(gf.all().sum()).columns == ["sensor", "tick", "value"]


def test_a_null_time_raises():
    with pytest.raises(gf.ComputeError, match="needs a time in every row"):
        OURS.group_by_dynamic("value", every="5i").agg(gf.len()).collect()


@pytest.mark.parametrize(
    ("index", "options", "message"),
    [
        ("sensor", {"every": "1d"}, "not Date, Datetime or an integer"),
        ("ts", {"every": "0s"}, "not longer than zero"),
        ("ts", {"every": "1m", "period": "-1m"}, "not longer than zero"),
        ("ts", {"every": "1mo2d"}, "mixes months"),
        ("ts", {"every": "99999999999999999999d"}, "longer than the whole range"),
        ("ts", {"every": "1d", "offset": "1mo"}, "Give the offset in days"),
        ("day", {"every": "12h"}, "finer than Date"),
        ("tick", {"every": "1d"}, "Count in 'i'"),
        ("ts", {"every": "1d", "start_by": "monday"}, "start_by must be"),
    ],
)
def test_refusals(index, options, message):
    with pytest.raises(gf.GpuFrameError, match=f"group_by_dynamic: .*{message}"):
        OURS.group_by_dynamic(index, **options)


def test_truncate():
    lengths = {"ts": ["7m", "1d", "1w", "1mo"], "day": ["3d", "2w", "1q", "7y"]}

    def query(lib, frame):
        pairs = [(name, every) for name in lengths for every in lengths[name]]
        return frame.select(lib.col(n).dt.truncate(e).alias(n + e) for n, e in pairs)

    assert_matches(query(gf, OURS), query(pl, READINGS))


def test_replace_strict():
    def query(lib, frame):
        sensor = lib.col("sensor")
        return frame.select(
            every=sensor.replace_strict(["a", "b", "c", "d", "lone"], [1, -1, 0, None, 7]),
            some=sensor.replace_strict({"a": 1, None: 2}, default=lib.col("tick")),
            rest=sensor.replace_strict({"a": 1}, default=None, return_dtype=lib.Float32),
            text=lib.col("value").replace_strict({1: "one"}, default="many"),
        )

    assert_matches(query(gf, OURS), query(pl, READINGS))
    with pytest.raises(gf.ComputeError, match="no replacement"):
        OURS.select(gf.col("sensor").replace_strict({"a": 1})).collect()
    with pytest.raises(gf.InvalidOperationError, match="one new value or one for each"):
        gf.col("sensor").replace_strict(["a"], [1, 2])
    with pytest.raises(gf.InvalidOperationError, match="must differ"):
        OURS.select(gf.col("sensor").replace_strict(["a", "a"], [1, 2]))
