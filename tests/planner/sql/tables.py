"""The tables that SQL tests share, and their comparison with DuckDB."""

import datetime as dt
import math
from decimal import Decimal
from functools import cache

import pyarrow as pa
import pytest

import gpuframe as gf
from tests.support import assert_matches, duckdb_result


def integers(**columns):
    return pa.table({name: pa.array(values, pa.int32()) for name, values in columns.items()})


MONEY = ["1.25", "-2.50", None, "0.00", "999.95", "-0.35"]
DAYS = ["2020-01-31", "1969-12-28", None, "2024-02-29", "2021-01-03", "1999-11-30"]
CLOCKS = ["10:11:12.5", "23:59:59.999999", None, "00:00:00", "12:30:00", "01:02:03.004005"]

TABLES = {
    # One storage for all these columns lets many queries share their kernels.
    "t": integers(k=[1, 1, 2, 3, None, 4, 5, 5, None], x=[10, 20, 20, None, 30, 5, 7, 7, None]),
    "u": integers(k=[1, 1, 2, 2, 3, None, 6, 5, 5], y=[10, 15, None, 25, 30, 30, 1, 7, 7]),
    "v": integers(k=[1, 2, 6, None, 8], z=[20, None, 1, 5, 30]),
    "w": pa.table(
        {
            "i": pa.array([-11, 11, None, 0, 3, -2], pa.int32()),
            "n": pa.array([4, -4, 2, None, 1, 9], pa.int64()),
            "f": [2.5, -3.5, None, math.nan, 0.125, 2.7],
            "r": pa.array([2.5, 0.1, None, -1, 3, 1e6], pa.float32()),
            "m": pa.array([each and Decimal(each) for each in MONEY], pa.decimal128(9, 2)),
            "b": [True, False, None, True, False, True],
            "s": ["abcde", "", None, "añb€c", "50%_x", "ab"],
            "d": [day and dt.date.fromisoformat(day) for day in DAYS],
            "ts": [
                day and dt.datetime.fromisoformat(f"{day} {clock}")
                for day, clock in zip(DAYS, CLOCKS, strict=True)
            ],
            "Mixed Case": [1, 2, 3, 4, 5, 6],
        }
    ),
}


@cache
def frames():
    return {name: gf.from_arrow(table) for name, table in TABLES.items()}


def sql(text):
    return gf.sql(text, **frames())


def check(text, optimize=True):
    """Assert DuckDB's names, values and kinds of type. A query that ends in `;` is ordered."""
    lazy = sql(text)
    ours = lazy.collect(optimize=optimize)
    assert ours.schema == lazy.collect_schema()
    got, wanted = ours.to_arrow(), duckdb_result(text, **TABLES)
    assert_matches(got, wanted, ordered=text.endswith(";"), rtol=1e-12, check_types=False)
    for field, other in zip(got.schema, wanted.schema, strict=True):
        assert _are_alike(field.type, other.type), f"{field.name}: {field.type}, not {other.type}"


def cases(quick, rest):
    """Parametrize over named queries. Each new plan shape compiles, so `rest` are marked long."""
    params = [pytest.param(text, id=name) for name, text in quick.items()]
    params += [pytest.param(text, id=name, marks=pytest.mark.long) for name, text in rest.items()]
    return pytest.mark.parametrize("text", params)


def _are_alike(ours, theirs):
    if pa.types.is_decimal(theirs):
        # Precisions differ, and DuckDB sums integers as a HUGEINT, which it exports as a decimal.
        return getattr(ours, "scale", 0) == theirs.scale and not pa.types.is_floating(ours)
    if pa.types.is_string(theirs):
        return "string" in str(ours)
    return ours == theirs or pa.types.is_null(ours)
