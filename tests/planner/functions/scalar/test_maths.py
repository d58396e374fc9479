import math

import pyarrow as pa

from tests.planner.functions.oracles import (
    assert_like_duckdb,
    assert_like_polars,
    combinations,
    compute,
    decimals,
)

FLOATS = [0.0, -0.0, 0.3, -1.0, 2.5, 27.0, 1e-9, 800.0, math.inf, -math.inf, math.nan]
NAMES = "sqrt cbrt exp log log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh"
HALVES = [0.5, -0.5, 1.5, 2.5, -2.5, 2.675, 0.49999999999999994, -0.2, 2.0**52 + 1, 1e308]


def test_elementary_functions():
    table = combinations(x=(pa.float64(), FLOATS), y=(pa.float64(), [-1.0, 0.0, 0.5, 3.0]))
    texts = [f"x.{name}()" for name in NAMES.split()]
    assert_like_polars(table, *texts, "x.log(2)", "arctan2(x, y)", "x**y", "x**2", rtol=1e-14)


def test_other_types_of_number():
    table = combinations(
        f=(pa.float32(), [0.1, -2.0, math.inf, math.nan]),
        n=(pa.int16(), [0, 27]),
        p=decimals(9, 2, "2.25"),
    )
    assert_like_polars(
        table,
        *("f.sqrt()", "f**2", "n**f", "n**0.5", "n.cbrt()", "p.sqrt()", "p.sign()"),
        *("f.is_nan()", "f.is_finite()", "f.is_infinite()", "n.is_nan()", "n.is_finite()"),
        rtol=2e-7,
    )


def test_rounding():
    table = combinations(
        x=(pa.float64(), [*HALVES, math.inf, math.nan]),
        p=decimals(6, 3, "1.25", "1.35", "-1.25", "-0.001", "999.999"),
    )
    methods = ["floor()", "ceil()", "round()", "round(1)", "round(2)", "round(5)"]
    methods += [f"round({digits}, 'half_away_from_zero')" for digits in (0, 1)]
    assert_like_polars(table, *(f"{name}.{method}" for name in "xp" for method in methods))


def test_rounding_keeps_the_sign_of_zero():
    (row,) = compute(pa.table({"x": [-0.2]}), "x.ceil()", "x.round()").rows()
    assert [repr(value) for value in row] == ["-0.0", "-0.0"]


def test_rounding_to_tens():
    table = combinations(n=(pa.int32(), [1250, -1250, 1249]), x=(pa.float64(), [1250.0, -49.9]))
    assert_like_duckdb(table, "round(n, -2)", "round(x, -2)", "round(n, 1)")
