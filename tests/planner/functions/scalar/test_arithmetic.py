import math
import random
from decimal import Decimal

import pyarrow as pa
import pytest

import gpuframe as gf
from tests.planner.functions.oracles import (
    assert_exact,
    assert_like_duckdb,
    assert_like_polars,
    build,
    combinations,
    compute,
    decimals,
)

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
NINES = "9" * 38
FLOATS = [0.0, -0.0, 1.0, -5.5, 0.1, 3e30, 1e-30, math.inf, -math.inf, math.nan]


def test_small_integers_follow_polars():
    table = combinations(
        a=(pa.int8(), [-11, 0, 9, 11]), b=(pa.uint8(), [0, 4, 200]), c=(pa.int32(), [-4, -1, 0, 4])
    )
    assert_like_polars(
        table,
        *("a + b", "a - c", "b * c", "a + 1000", "b + -1", "3 - a", "-a", "abs(a)", "c.sign()"),
        *("a // c", "a % c", "a / c", "b // 3", "a % -3", "a // 0", "a * 1.5", "(a > 0) + c"),
        *("a**2", "c ** (b % 7)", "a + None"),
    )


def test_floats_follow_polars():
    table = combinations(x=(pa.float64(), FLOATS), y=(pa.float32(), FLOATS), n=(pa.int16(), [-3]))
    assert_like_polars(
        table,
        *("x + y", "x - y", "x * y", "x / y", "x // y", "x % y", "y * 0.1", "y / n", "y // n"),
        *("y % 2", "-y", "abs(x)", "x.sign()", "y.sign()", "x * x + x", "y + 1"),
    )


def test_64_bit_extremes_are_exact():
    table = combinations(
        a=(pa.int64(), [INT64_MIN, -(2**32), -1, 0, 7, INT64_MAX]),
        u=(pa.uint64(), [0, 3, 2**63, 2**64 - 1]),
        d=(pa.int64(), [INT64_MIN, -2, 0, 3, INT64_MAX]),
    )
    assert_exact(
        table, "a + u", "u - a", "a // d", "a % d", "a % -1", "u // 7", "u % 10**19", "a // u"
    )


def test_decimals_are_exact():
    table = combinations(
        p=decimals(15, 2, "1.25", "-0.33", "0", "9999999999999.99"),
        q=decimals(20, 7, "0.33", "-1234567890123.4567891", "0"),
        n=(pa.int32(), [-7, 2**31 - 1]),
    )
    assert_exact(
        table,
        *("p + q", "q - p", "p * q", "p * (1 - p)", "q * n", "n - p", "p * 3", "p + D('0.005')"),
        *("p // (q + 1)", "q % (p + 1)", "-q", "abs(q)"),
    )


def test_wide_division_is_exact():
    rng = random.Random(0)

    def numbers(zero):
        drawn = [rng.randrange(-(10**size) + 1, 10**size) for size in rng.choices(range(39), k=999)]
        drawn = [each or zero for each in drawn]
        return pa.array(map(Decimal, drawn), pa.decimal128(38, 0), size=len(drawn))

    assert_exact(pa.table({"a": numbers(zero=0), "b": numbers(zero=1)}), "a // b", "a % b")


def test_a_zero_divisor_gives_null_and_no_overflow():
    assert_exact(combinations(p=(pa.int8(), [-128]), n=(pa.int8(), [0, 2])), "p // n")


def test_results_of_38_digits_fit():
    table = pa.table(
        {
            "a": pa.array([Decimal(NINES), Decimal(f"-{NINES}"), Decimal(10**19 - 1)]),
            "b": pa.array([Decimal(-1), Decimal(1), Decimal(10**19 + 1)]),
        }
    )
    assert_exact(table, "a * b", "a + b")


def test_sql_division_truncates():
    table = combinations(
        a=(pa.int64(), [-11, 0, 12, INT64_MAX]),
        b=(pa.int32(), [-4, -1, 4]),
        p=decimals(9, 2, "-7.55", "2.5"),
        x=(pa.float64(), [-7.5, 0.1, 1e300, 5e-324, math.inf]),
    )
    assert_like_duckdb(
        table, "a // b", "a % b", "p % b", "b % p", "p // b", "x // b", "x % b", "b % x", "x % 0.1"
    )


OVERFLOWS = {
    "a + a": (pa.int8(), 1, 64),
    "a - 5": (pa.uint32(), 5, 4),
    "a * a": (pa.int64(), 3037000499, 3037000500),
    "a * a * 1": (pa.uint64(), 2**32 - 1, 2**64 - 1),
    "-a": (pa.int32(), -5, -(2**31)),
    "abs(a)": (pa.int64(), -5, INT64_MIN),
    "a // -1": (pa.int64(), -5, INT64_MIN),
    "a**65": (pa.int64(), 1, 4),
    "2**a": (pa.int32(), 30, -1),
    "a + a + 0": (pa.decimal128(38, 0), Decimal(5), Decimal(NINES)),
    "a * a + 0": (pa.decimal128(38, 0), Decimal(5), Decimal(2**64)),
}


@pytest.mark.parametrize("text", OVERFLOWS)
def test_overflow_raises_only_for_a_row_that_reaches_it(text):
    type_, harmless, harmful = OVERFLOWS[text]

    def run(*reached):
        table = pa.table({"a": pa.array([harmless, harmful, None], type_), "go": reached})
        return compute(table, f"when(go).then({text})").to_series().to_list()

    assert run(True, False, True) == [eval(text, {"a": harmless}), None, None]
    with pytest.raises(gf.ComputeError):
        run(False, True, True)


def test_sql_division_by_zero_raises():
    frame = gf.DataFrame({"a": [1, None], "b": [0, 0]})
    with pytest.raises(gf.ComputeError, match="division by zero"):
        frame.select("a // b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n + s", r"expected text, not n \(Int64\)"),
        ("-u", "neg: expected a signed number"),
        ("p * p", "needs 40 decimal places"),
        ("n & (n > 1)", "cannot combine"),
        ("s.sqrt()", "sqrt: expected a number"),
    ],
)
def test_wrong_types_are_refused_when_the_query_is_built(text, message):
    table = combinations(
        n=(pa.int64(), []), u=(pa.uint8(), []), s=(pa.string(), []), p=decimals(30, 20)
    )
    with pytest.raises(gf.SchemaError, match=message):
        gf.from_arrow(table).lazy().select(build(table, text))
