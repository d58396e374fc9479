"""Ranges of times, and times with some parts set, beside Polars."""

from datetime import date, datetime

import polars as pl
import pytest

import gpuframe as gf
from tests.support import assert_matches

START, END = datetime(2024, 3, 9, 1, 30, 0, 5), date(2024, 3, 12)


def new_york(lib, interval):
    return lib.datetime_range(START, END, interval, time_zone="America/New_York", eager=True)


CASES = {
    "months": lambda lib: lib.date_range(date(2024, 1, 31), date(2025, 3, 31), "1mo", eager=True),
    "open": lambda lib: lib.date_range(date(2024, 3, 1), END, closed="none", eager=True),
    "backwards": lambda lib: lib.date_range(END, date(2020, 1, 1), eager=True),
    "days": lambda lib: new_york(lib, "1d"),
    "hours": lambda lib: new_york(lib, "7h"),
    "parts": lambda lib: new_york(lib, "7h").dt.replace(month=7, minute=0),
    "any_zone": lambda lib: new_york(lib, "7h").to_frame().select(lib.col(lib.Datetime("us", "*"))),
    "toward_zero": lambda lib: lib.DataFrame({"n": [-1500, 1500]}).select(
        length=lib.duration(microseconds="n", time_unit="ms")
    ),
}


@pytest.mark.parametrize("query", CASES.values(), ids=CASES)
def test_like_polars(query):
    assert_matches(query(gf), query(pl))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((START, END, "0d"), "positive"), ((START, END, "1h"), "whole steps"), (("a", END), "Python")],
)
def test_refusals(arguments, message):
    with pytest.raises(gf.InvalidOperationError, match=message):
        gf.date_range(*arguments, eager=True)
