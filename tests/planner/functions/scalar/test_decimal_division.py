"""Quotients of decimals are decimals, rounded as Polars rounds them."""

from decimal import Decimal
from fractions import Fraction

import polars as pl
import pytest

import gpuframe as gf
from tests.support import assert_matches, duckdb_result

MONEY = pl.DataFrame(
    {
        "a": ["1.15", "-0.25", None, "2.00", "0.35", "-0.35", "115.00"],
        "b": ["3.000", "-2.000", "1.000", "0.007", "2.000", "-0.001", "100.000"],
        "i": [3, 2, 1, 7, 10, -10, 100],
    }
).cast({"a": pl.Decimal(18, 2), "b": pl.Decimal(10, 3)})


def test_quotients_match_polars():
    def query(lib):
        a, b, i = map(lib.col, "abi")
        constant = lib.lit(Decimal("0.35")) / 10
        quotients = [a / b, a / i, i / a, 1 / a, a / 100 * 100, a / 2.0, a / Decimal("0.3")]
        quotients += [a // b, a % i, a.sum() / lib.len(), constant]
        return lib.DataFrame(MONEY).select(x.alias(f"q{n}") for n, x in enumerate(quotients))

    assert_matches(query(gf), query(pl))


def test_a_quotient_that_fits_never_overflows_on_the_way():
    pairs = [(10**37 + 1, 3 * 10**36), (-(10**38) + 1, 10**38 - 3), (10**21, -7 * 10**18)]
    pairs += [(3 * 10**19, 2 * 10**37), (5 * 10**19, 2 * 10**37), (10**38 - 1, 10**18), (0, 1)]

    def decimals(digits):
        return gf.Series([Decimal(f"{each}e-18") for each in digits], dtype=gf.Decimal(38, 18))

    tops, bottoms = map(decimals, zip(*pairs, strict=True))
    expected = decimals(round(Fraction(top * 10**18, bottom)) for top, bottom in pairs)
    assert (tops / bottoms).to_list() == expected.to_list()
    with pytest.raises(gf.ComputeError, match="overflow"):
        decimals([10**37, 1]) / decimals([10**17, -1])


@pytest.mark.parametrize("operator", ["truediv", "floordiv", "mod"])
def test_a_zero_divisor_raises(operator):
    quotient = getattr(gf.col("a"), f"__{operator}__")(gf.col("i") - 2)
    with pytest.raises(gf.ComputeError, match="division by zero"):
        gf.DataFrame(MONEY).select(quotient)


def test_sql_divides_as_doubles():
    query = "SELECT a / b AS x, a / 100 AS y, i / 0.5 AS z FROM t"
    assert_matches(gf.sql(query, t=gf.DataFrame(MONEY)), duckdb_result(query, t=MONEY), rtol=1e-15)


def test_interpolation_rounds_once():
    prices = gf.Series([None, Decimal("0.00"), None, None, Decimal("0.08"), None])
    expected = [None, *map(Decimal, ["0.00", "0.03", "0.05", "0.08"]), None]
    assert prices.to_frame().select(gf.all().interpolate()).to_series().to_list() == expected
