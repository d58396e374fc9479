"""Casts, and other functions whose edges differ between DuckDB and the expression API."""

import math
from decimal import Decimal

import pyarrow as pa
import pytest

import gpuframe as gf
from tests.support import assert_matches, duckdb_result


def agree(items, tail="", **columns):
    table = pa.table(columns)
    text = f"SELECT {', '.join(f'{item} AS c{n}' for n, item in enumerate(items))} FROM f {tail}"
    wanted = duckdb_result(text, f=table)
    assert_matches(gf.sql(text, f=table), wanted, ordered=True, check_types=False)


def test_numerals():
    texts = """1_000 1_0.5 1.5_0 1_.5 1._5 1e0_1 1__0 _1 1_ 0_1 0x1F 0X1f 0x1_F 0x_1 0x1_ 0x -0x1F
        0xG 0x@ 0xFFFFFFFF 0b101 0B1_1 0b2 0o7 00x1 -0 -0.4 -0.0 -0e1 -1 1. .5 . 15e-1 1e +1 inf"""
    kinds = ["INT", "UINTEGER", "HUGEINT", "DECIMAL(9, 1)", "DOUBLE"]
    literals = ["TRY_CAST('0x1F' AS INT)", "TRY_CAST('-0.4' AS UTINYINT)"]
    agree([*(f"TRY_CAST(s AS {kind})" for kind in kinds), *literals], s=[*texts.split(), None])


def test_floats():
    floats = [2.5, -4.5, 1e-5, 1e-4, 1.5e-7, 1e15, 1e16, 1e100, -0.0, math.nan, math.inf, None]
    casts = ["x::VARCHAR", "TRY_CAST(x AS FLOAT)::VARCHAR", "TRY_CAST(x AS HUGEINT)"]
    agree(casts, x=floats)
    with pytest.raises(gf.ComputeError, match="does not fit FLOAT"):
        gf.sql("SELECT x::FLOAT FROM f", f=pa.table({"x": floats})).collect()


def test_a_float_is_rounded_by_its_exact_value():
    floats = [2.675, -2.675, 8.345, 0.125, -0.125, 0.15, 1450.0, -0.001, 1e300, math.nan, None]
    items = ["round(x, 2)", "round(x, 1)", "round(x, -2)", "TRY_CAST(x AS DECIMAL(2, 2))::VARCHAR"]
    agree(items, x=floats)


def test_a_coarser_timestamp_is_the_nearest():
    ticks = [1499, 1500, 2500, -1400, -1500, 500_000, -500_000, 999_999_600, None]
    casts = ["epoch_ms(t)", "t::TIMESTAMP_MS", "t::TIMESTAMP_S", "n::TIMESTAMP", "epoch_us(n)"]
    agree(
        [*casts, "t::VARCHAR::TIMESTAMP_MS", "'2020-01-01 23:59:59.5'::TIMESTAMP_S"],
        t=pa.array(ticks, pa.timestamp("us")),
        n=pa.array(ticks, pa.timestamp("ns")),
    )


def test_times_in_text():
    clocks = ["", " 23:00:00 UTC", "T23:00:00-05:00", "  1:2:3", "23:00", " 25:00:00", " junk"]
    texts = [*(f"2020-01-01{clock}" for clock in clocks), "20200101", "21-1-1", "2020- 1-01", None]
    agree([f"TRY_CAST(s AS {kind})" for kind in ("DATE", "TIMESTAMP", "TIMESTAMPTZ")], s=texts)


@pytest.mark.parametrize(
    "text",
    ["2020-01-01 10:00:00 Asia/Tokyo", "2020-01-01 24:00:00", "12020-01-01", "2020 01 01", "epoch"],
)
def test_a_time_that_only_duckdb_reads_is_not_taken_for_null(text):
    with pytest.raises(gf.ComputeError, match=f"{text}"):
        gf.sql("SELECT TRY_CAST(s AS DATE) FROM f", f=pa.table({"s": [text, "x"]})).collect()


def test_strptime():
    texts = ["69", "68", " 69 ", "2024-01-02\t", "\n2024-01-02", "21-01-02", "2024- 01-02"]
    texts += ["20240102", "2024 01 02", "2024\t01  02", "2024 2 Mon", None]
    formats = ["%y", "%Y-%m-%d", "%Y%m%d", "%Y %m %d", "%Y %d %a"]
    agree([f"try_strptime(s, '{format}')" for format in formats], s=texts)


def test_a_far_year_is_not_written():
    far = pa.table({"d": pa.array([0, 3_000_000], pa.date32())})
    with pytest.raises(gf.ComputeError, match="years 1 to 9999"):
        gf.sql("SELECT d::VARCHAR FROM f", f=far).collect()


@pytest.mark.parametrize(
    "item", ["t::TIMESTAMP::TIMESTAMPTZ", "date_diff('hour', TIMESTAMP '2024-01-01', t)"]
)
def test_a_local_clock_is_not_taken_for_utc(item):
    table = pa.table({"t": pa.array([0], pa.timestamp("us", "Europe/Berlin"))})
    with pytest.raises(gf.SQLError, match="AT TIME ZONE"):
        gf.sql(f"SELECT {item} FROM f", f=table)


def test_case_maps_one_character_to_one():
    texts = ["Straße", "ΟΔΟΣ", "İstanbul ǅ ﬁn", "ᾳ ŉ ᾈ", None]
    agree(["upper(s)", "lower(s)", "s ILIKE 'ΟΔΟΣ'", "s ILIKE 'i%'"], s=texts)


def test_only_integers_are_divided_without_a_fraction():
    whole = pa.array([Decimal(7), Decimal(-7)], pa.decimal128(38, 0))
    agree(["m::HUGEINT // 2", "(i::HUGEINT + 2) // 2", "m::DECIMAL(9) // 2"], m=whole, i=[7, -7])
    with pytest.raises(gf.SQLError, match="Cast it to HUGEINT"):
        gf.sql("SELECT m // 2 FROM f", f=pa.table({"m": whole}))


@pytest.mark.parametrize(
    ("over", "tail"), [("", "GROUP BY k ORDER BY k"), ("OVER (ROWS 1 PRECEDING)", "")]
)
def test_a_quantile_of_decimals_is_a_decimal(over, tail):
    money = [
        each and Decimal(each) for each in ("0.01", "0.04", "-0.01", "-0.04", "9.99", None, None)
    ]
    agree(
        [f"median(m) {over}", f"quantile_cont(wide, 0.75) {over}"],
        tail,
        k=[1, 1, 2, 2, 3, 3, 4],
        m=pa.array(money, pa.decimal128(9, 2)),
        wide=pa.array(money, pa.decimal128(30, 2)),
    )


def test_a_quantile_of_decimals_keeps_every_digit():
    base = Decimal(10**15)
    table = pa.table({"m": pa.array([base, base + 1], pa.decimal128(18, 2))})
    found = gf.sql(
        "SELECT quantile_cont(m, 0.29), quantile_cont(m, 1e-5) FROM f", f=table
    ).collect()
    assert found.rows() == [(base + Decimal("0.29"), base)]


def test_quantiles_of_a_hugeint_column_keep_their_fraction():
    table = pa.table({"n": [1, 2, 5, 8]})
    query = "SELECT median(h) AS m, quantile_cont(h, 0.25) AS q FROM (SELECT n::HUGEINT h FROM t)"
    assert_matches(gf.sql(query, t=table), duckdb_result(query, t=table))
