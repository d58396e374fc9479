"""Small tables that the API's tests share, in gpuframe and in Polars."""

from datetime import date, datetime
from functools import cache

import polars as pl
import pyarrow as pa

import gpuframe as gf

NAN = float("nan")

ORDERS = pa.table(
    {
        "k": [2, 1, None, 2, 3, 1, None],
        "n": pa.array([5, None, 7, 5, -2, 9, 7], pa.int32()),
        "x": [1.5, NAN, None, 1.5, -4.0, 8.25, 0.5],
        "s": ["pear", "fig", None, "pear", "café", "", "fig"],
        "b": [True, False, None, True, True, False, True],
        "d": [date(2024, 1, 31), None, *[date(1969, 12, 31)] * 5],
        "t": [datetime(2024, 3, 31, 23, 30), None, *[datetime(1969, 12, 31, 1, 2, 3)] * 5],
    }
)
RATES = pa.table(
    {
        "rate": [10, 20, 30, 40, 50],
        "k": pa.array([1, 2, 2, None, 4], pa.int32()),
        "j": [3, 2, 1, None, 9],
        "x": [1.0, 2.0, 0.0, 4.0, 5.0],
    }
)


@cache
def eager_frames(library):
    return library.from_arrow(ORDERS), library.from_arrow(RATES)


def lazy_frames(library):
    return [frame.lazy() for frame in eager_frames(library)]


def in_both(query):
    """`query(library, orders, rates)` as our LazyFrame and as Polars'."""
    return [query(library, *lazy_frames(library)) for library in (gf, pl)]
