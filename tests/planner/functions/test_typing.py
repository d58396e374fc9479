"""Literals, common types, fallibility and folding, none of which needs a kernel."""

import datetime as dt
import decimal
import math

import numpy as np
import pytest

from planner.errors import InvalidOperationError
from planner.functions import call, cast, common_type, literal, python_value
from planner.functions.registry import ScalarFunction
from planner.ir.expr import Column, Literal
from planner.ir.types import (
    Boolean,
    Date,
    Datetime,
    Decimal,
    Duration,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    Null,
    String,
    UInt8,
    UInt16,
    UInt64,
)

D = decimal.Decimal
PRICE, SMALL, LARGE = Column(Decimal(15, 2), "price"), Column(Int8, "small"), Column(Int64, "large")
DAY, REAL = Column(Date, "day"), Column(Float64, "real")


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (None, Null),
        (True, Boolean),
        (-(2**31), Int32),
        (2**31, Int64),
        (2**63, UInt64),
        (-(10**30), Decimal(38, 0)),
        (0.1, Float64),
        ("é", String),
        (D("-1234567890123456789012345678901234.5670"), Decimal(38, 4)),
        (dt.date(1, 1, 1), Date),
        (dt.datetime(1969, 12, 31, 23, 59, 59, 1), Datetime("us")),
        (dt.datetime(2020, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=2))), Datetime("us", "UTC")),
        (dt.timedelta(-1, 5), Duration("us")),
        (np.uint8(7), UInt8),
        (np.float32(0.1), Float32),
        (np.bool_(True), Boolean),
        (np.datetime64("2020-02-29"), Date),
        (np.timedelta64(5, "ms"), Duration("ms")),
    ],
)
def test_a_literal_keeps_its_value(value, dtype):
    constant = literal(value)
    assert (constant.dtype, python_value(constant)) == (dtype, value)


@pytest.mark.parametrize(
    ("text", "dtype", "held"),
    [
        ("-12", Int8, -12),
        ("1.255", Decimal(5, 2), 126),
        ("1e3", Float32, 1000.0),
        ("TRUE", Boolean, True),
        ("1970-01-03", Date, 2),
        ("1970-01-01 00:00:01.000000007", Datetime("ns"), 10**9 + 7),
        ("1970-01-01T01:00:00+01:00", Datetime("s", "UTC"), 0),
    ],
)
def test_text_literals_are_read_at_once(text, dtype, held):
    assert cast(literal(text), dtype).value == held


@pytest.mark.parametrize("text", ["1_0", " 1", "1 ", "t", "tRUE"])
def test_a_text_literal_is_read_as_strictly_as_a_column(text):
    for dtype in (Int64, Float64, Decimal(10, 2), Boolean):
        assert cast(literal(text), dtype, strict=False).value is None


@pytest.mark.parametrize(
    "args", [([1],), (10**38,), (D("NaN"),), ("\ud800",), (300, Int8), (math.nan, Int64)]
)
def test_impossible_literals_are_refused(args):
    with pytest.raises(InvalidOperationError, match="lit: "):
        literal(*args)


@pytest.mark.parametrize(
    ("dtype", "value", "common"),
    [
        (Int8, 5, Int8),
        (UInt8, 300, UInt16),
        (UInt8, -1, Int16),
        (Float32, 0.1, Float32),
        (Int8, 0.5, Float64),
        (Decimal(4, 2), 0, Decimal(4, 2)),
        (Decimal(4, 2), 100, Decimal(5, 2)),
        (Decimal(4, 4), True, Decimal(5, 4)),
        (Datetime("ms"), dt.datetime(2020, 1, 1), Datetime("ms")),
        (Datetime("ms"), dt.datetime(2020, 1, 1, microsecond=1), Datetime("us")),
        (String, None, String),
    ],
)
def test_a_literal_takes_its_neighbours_type_when_it_fits(dtype, value, common):
    assert common_type("coalesce", [Column(dtype, "x"), literal(value)]) == common


FALLIBLE = [
    call("add", SMALL, SMALL),
    call("floordiv", LARGE, SMALL),
    call("trunc_mod", LARGE, SMALL),
    call("abs", LARGE),
    call("mul", call("mul", PRICE, PRICE), PRICE),
    cast(LARGE, UInt64),
    cast(REAL, Int64),
    cast(literal(300), Int8),
    call("truediv", PRICE, LARGE),
]
INFALLIBLE = [
    call("add", REAL, LARGE),
    call("add", cast(SMALL, Int32), SMALL),
    call("mul", PRICE, call("sub", literal(1), PRICE)),
    call("truediv", PRICE, REAL),
    call("floordiv", LARGE, literal(2)),
    call("trunc_mod", LARGE, literal(7)),
    call("mod", LARGE, SMALL),
    call("lt", Column(Decimal(38, 0), "wide"), PRICE),
    call("eq", DAY, Column(Datetime("ns"), "time")),
    call("year", DAY),
    call("round", PRICE, options=(1, "half_to_even")),
    call("str_slice", Column(String, "s"), SMALL, literal(2)),
    cast(LARGE, Decimal(38, 4)),
    cast(LARGE, Int8, strict=False),
]


def test_only_calls_that_some_input_makes_fail_are_fallible():
    assert [expr.can_raise for expr in FALLIBLE] == [True] * len(FALLIBLE)
    assert [expr.can_raise for expr in INFALLIBLE] == [False] * len(INFALLIBLE)


def fold(name, *constants):
    node = call(name, *map(literal, constants))
    value = ScalarFunction.named(name).fold(node, *(arg.value for arg in node.args))
    return python_value(Literal(node.dtype, value))


@pytest.mark.parametrize(
    ("name", "constants", "expected"),
    [
        ("sub", (D("0.06"), D("0.001")), D("0.059")),
        ("mul", (D("1.25"), D("0.33")), D("0.4125")),
        ("add", (np.float32(0.1), 0.2), float(np.float32(0.1) + np.float32(0.2))),
        ("truediv", (1, 4), 0.25),
        ("floordiv", (-11, 4), -3),
        ("trunc_div", (-11, 4), -2),
        ("sub", (dt.date(1970, 1, 2), dt.timedelta(hours=1)), dt.date(1970, 1, 1)),
        ("mul", (2, dt.timedelta(hours=1)), dt.timedelta(hours=2)),
        ("add_months", (dt.date(2024, 3, 31), -4801), dt.date(1624, 2, 29)),
        ("add_months", (dt.datetime(1969, 1, 31, 5), 1), dt.datetime(1969, 2, 28, 5)),
        ("add_days", (dt.date(2024, 2, 28), 2), dt.date(2024, 3, 1)),
        ("eq", (math.nan, math.nan), True),
        ("lt", (math.inf, math.nan), True),
        ("ge", (D("0.50"), 1), False),
        ("eq_missing", (None, 1), False),
        ("and", (None, False), False),
        ("or", (None, False), None),
        ("not", (True,), False),
        ("not", (5,), -6),
        ("coalesce", (None, 2, 3), 2),
    ],
)
def test_folding(name, constants, expected):
    assert fold(name, *constants) == expected


@pytest.mark.parametrize("args", [("add", 2**31 - 1, 1), ("trunc_div", 1, 0), ("truediv", 1, 0)])
def test_a_fold_that_would_fail_declines(args):
    with pytest.raises(ArithmeticError):
        fold(*args)
