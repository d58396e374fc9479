import math
import random
from decimal import Decimal

import pyarrow as pa
import pytest

import gpuframe as gf
from tests.planner.functions.oracles import assert_like_polars, combinations, compute, decimals


def casts(column, *dtypes):
    return [f"{column}.cast({dtype}, strict=False)" for dtype in dtypes]


def test_from_floats():
    edges = [127.9, 128.0, -128.9, -129.0, 2.0**63, -(2.0**63), 2.0**64, 2.0**64 - 2048, 1e300]
    table = combinations(x=(pa.float64(), [2.7, -0.5, 0.0, 0.125, math.nan, -math.inf, *edges]))
    assert_like_polars(
        table,
        *casts("x", "Int8", "UInt8", "Int32", "Int64", "UInt64", "Float32", "Boolean"),
        *casts("x", "Decimal(5, 2)", "Decimal(30, 0)"),
    )


def test_from_integers_and_booleans():
    table = combinations(
        n=(pa.int64(), [-(2**63), -129, -1, 0, 255, 2**24 + 1, 2**63 - 1]),
        u=(pa.uint64(), [0, 2**63 + 1025, 2**64 - 1]),
        b=(pa.bool_(), [True, False]),
    )
    assert_like_polars(
        table,
        *casts("n", "Int8", "UInt8", "UInt64", "Float32", "Float64", "Boolean", "Decimal(38, 30)"),
        *casts("u", "Int64", "Float64", "Decimal(20, 0)"),
        *casts("b", "Int8", "Float32"),
    )


def test_from_decimals():
    table = combinations(
        p=decimals(38, 3, "1.25", "1.35", "-1.251", "-2.5", "0", "999.96", "-1e30")
    )
    dtypes = ("Decimal(4, 1)", "Decimal(38, 0)", "Decimal(38, 10)", "Int16", "Boolean")
    assert_like_polars(table, *casts("p", *dtypes))


def test_decimals_become_the_nearest_float():
    rng = random.Random(1)

    def column(digits, scale):
        sizes = rng.choices(range(1, digits + 1), k=2000)
        numbers = [Decimal(f"{rng.randrange(1 - 10**size, 10**size)}e-{scale}") for size in sizes]
        return pa.array(numbers, pa.decimal128(38, scale))

    table = pa.table(
        {"a": column(15, 2), "b": column(38, 0), "c": column(38, 18), "d": column(38, 35)}
    )
    result = compute(table, *casts("a", "Float64"), *(f"{name} + 0.0" for name in "bcd"))
    assert result.rows() == [tuple(map(float, row.values())) for row in table.to_pylist()]


def test_between_times():
    table = combinations(
        t=(pa.timestamp("us"), [-1, -86400000001, -1500000, 10**15]),
        d=(pa.date32(), [-1, 19000]),
        gap=(pa.duration("ns"), [-1500001, 2500001]),
    )
    assert_like_polars(
        table,
        *casts("t", "Date", "Datetime('ms')", "Datetime('ns')", "Int64", "Float64"),
        *casts("d", "Datetime('ms')", "Int32"),
        *casts("gap", "Duration('ms')"),
        *casts("d.cast(Int64)", "Date", "Duration('us')"),
    )


@pytest.mark.parametrize("value", [math.nan, 128.0])
def test_a_strict_cast_raises(value):
    with pytest.raises(gf.ComputeError, match="Int8"):
        compute(pa.table({"x": [1.0, value]}), "x.cast(Int8)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s.cast(Duration('us'))", "cannot convert s"),
        ("t.cast(Duration('us'))", "cannot convert t"),
        ("lit('1.x').cast(Float64)", "cannot read '1.x' as Float64"),
    ],
)
def test_casts_that_are_refused(text, message):
    table = combinations(s=(pa.string(), []), t=(pa.timestamp("us", "Europe/Berlin"), []))
    with pytest.raises(gf.GpuFrameError, match=message):
        compute(table, text)
