"""Instants on both sides of changes of clocks, and a comparison with Polars."""

from datetime import datetime, timedelta

import polars as pl

import gpuframe as gf
from tests.support import assert_matches

ZONES = ["Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"]
_NEAR_CHANGES = [
    datetime(2023, 3, 11),
    datetime(2023, 3, 25),
    datetime(2023, 4, 1),
    datetime(2023, 9, 29),
    datetime(2023, 10, 28),
    datetime(2023, 11, 4),
    datetime(2024, 2, 14),
    datetime(1969, 12, 30),
    datetime(2087, 7, 15),
]
MOMENTS = pl.DataFrame(
    {
        "t": [
            start + timedelta(minutes=20 * step, microseconds=step % 3 * 123_400)
            for start in _NEAR_CHANGES
            for step in range(220)
        ]
        + [None]
    }
)


def in_zone(zone):
    return MOMENTS.with_columns(pl.col("t").dt.convert_time_zone(zone))


def assert_selects_alike(frame, make):
    """`make` takes either library and gives a list of expressions."""
    ours, expected = (
        source.select(each.alias(f"at {i}") for i, each in enumerate(make(lib)))
        for lib, source in ((gf, gf.from_arrow(frame)), (pl, frame))
    )
    assert_matches(ours, expected, rtol=1e-15)
