import math
import struct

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

SYMBOLS = ("==", "!=", "<", "<=", ">", ">=")
(OTHER_NAN,) = struct.unpack("<d", struct.pack("<Q", 0xFFF8_0000_0000_0123))
FLOATS = [0.0, -0.0, 4.5, -3.0, 0.1, math.inf, -math.inf, math.nan, OTHER_NAN]


def relations(*pairs):
    return [f"{left} {symbol} {right}" for left, right in pairs for symbol in SYMBOLS]


def test_nan_equals_nan_and_is_greatest():
    table = combinations(x=(pa.float64(), FLOATS), y=(pa.float32(), FLOATS))
    assert_like_polars(
        table,
        *relations(("x", "y"), ("x", "4"), ("x", "nan")),
        *("lit(0.1) == y", "lit(0) < x", "x.eq_missing(y)", "x.ne_missing(None)"),
    )


def test_mixed_exact_types_compare_exactly():
    table = combinations(
        a=(pa.int64(), [-(2**63), -1, 1, 2**63 - 1]),
        u=(pa.uint64(), [1, 2**63 - 1, 2**63, 2**64 - 1]),
        big=decimals(38, 0, "9" * 38, "-" + "9" * 38, "0", "1"),
        fine=decimals(38, 37, "1", "9." + "9" * 37, "-1e-37", "0"),
    )
    assert_exact(table, *relations(("a", "u"), ("big", "fine")), "fine < a", "u >= fine")


def test_literals_compare_exactly_wherever_they_fall():
    table = combinations(n=(pa.int8(), [-128, 0, 2, 127]), p=decimals(5, 2, "0.05", "0.06", "-9"))
    assert_exact(
        table,
        *relations(("n", "2"), ("p", "D('0.055')")),
        *("n < 10**30", "n > -1000", "n == 383", "n >= D('1.5')", "p != 10**37", "p <= -9"),
    )


def test_a_float_beside_a_decimal_means_what_was_written():
    table = combinations(p=decimals(15, 2, "0.05", "0.07", "0.1"))
    result = compute(table, "p >= 0.07", "p == 0.1", "p <= 0.05", "p < inf", "p.is_in([0.07])")
    assert result.rows() == [
        (False, False, True, True, False),
        (True, False, False, True, True),
        (True, True, False, True, False),
        (None,) * 5,
    ]


def test_a_sql_number_beside_a_float32_is_a_float32():
    table = combinations(x=(pa.float32(), [0.1, 0.3]))
    assert_like_duckdb(table, "x = 0.1", "x IN (0.3, 2.5)", "x * 0.7")


@pytest.mark.parametrize(
    ("template", "constants"),
    [
        ("n > {}", [2, -5, 10**6, 10**18]),
        ("p == {}", [0.05, 7, 0.123456]),
        ("x <= {}", [1, 1e300]),
        ("s >= {!r}", ["a", "zzz", ""]),
        ("n.is_in(range({}))", [20, 2000]),
    ],
)
def test_a_new_constant_gives_the_same_kernel(template, constants):
    table = combinations(
        n=(pa.int64(), [1, 9]),
        p=decimals(9, 2, "0.05"),
        x=(pa.float64(), [1.5]),
        s=(pa.string(), ["a", "b"]),
    )
    frame = gf.from_arrow(table).lazy()
    texts = [
        frame.filter(build(table, template.format(c))).explain(kernels=True) for c in constants
    ]
    assert len({text[text.index("def kernel") :] for text in texts}) == 1


def test_is_in():
    table = combinations(
        n=(pa.int64(), [-5, 0, 3, 99, 2**40]), x=(pa.float64(), [-0.0, 2.5, 7.0, math.nan])
    )
    assert_like_polars(
        table,
        *("n.is_in([3, None, -5])", "n.is_in([])", "x.is_in([0.0, nan])"),
        *("n.is_in(range(-5, 100, 4))", "n.is_in(range(100, 200))"),
        *("x.is_in([k / 2 for k in range(12)])", "x.is_in([nan, *map(float, range(1, 12))])"),
    )


def test_is_in_searches_wide_numbers():
    table = combinations(p=decimals(38, 2, "1e30", "-1e30", "7", "7.01"))
    result = compute(table, "p.is_in([-(10**30), D('7.011'), *range(10)])")
    assert result.to_series().to_list() == [False, True, True, False, None]


def test_least_and_greatest_skip_nulls():
    table = combinations(
        x=(pa.float64(), [1.5, math.nan, -math.inf]),
        n=(pa.int8(), [-3, 2]),
        w=(pa.int64(), [2**40, 0]),
        s=(pa.string(), ["pear", "fig"]),
    )
    assert_like_duckdb(
        table, "least(x, n)", "greatest(x, n, w)", "least(n, w, 1)", "greatest(s, 'kiwi')"
    )


def test_clip():
    table = combinations(
        x=(pa.float64(), [-2.0, 0.5, 9.0, math.nan]),
        n=(pa.int64(), [-(2**40), 1, 50]),
        low=(pa.int64(), [0, 7]),
    )
    assert_like_polars(
        table, "x.clip(0, 1)", "x.clip(None, low)", "n.clip(-3, 3) * 2", "n.clip(low, 20)"
    )
