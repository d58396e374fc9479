"""Scalar expressions and aggregates against DuckDB. Each case is one query of many columns."""

import pytest

import gpuframe as gf
from tests.planner.sql.tables import TABLES, cases, check, frames, sql
from tests.support import assert_matches, duckdb_result


def select(lines, tail="FROM w"):
    """A query of the expressions in `lines`, which semicolons and line ends separate."""
    items = [item.strip() for line in lines.strip().splitlines() for item in line.split(";")]
    return f"SELECT {', '.join(f'{item} AS c{n}' for n, item in enumerate(items))} {tail}"


ARITHMETIC = """
    i + n; -i; i / n; i // n; i % n; i / 0; m * 1.5; m - 1; m / 3; m // 2; m % 2; f * 0.5; r * 1.5
    r + n; i ** 2; i & 6; i | 1; ~i; xor(i, 5); 1e2; 0.50; -2000000000; 3000000000 + i
    round(f); round(m, 1); round(i, -1); floor(m); ceil(i); trunc(f); trunc(m); sign(f); abs(m)
    CAST(m AS INT); TRY_CAST(f AS INT); TRY_CAST(f AS DECIMAL(5, 2)); m::DECIMAL(6, 1); 2.5::INT
    TRY_CAST(n * 20 AS TINYINT); i::BOOLEAN; b::INT; '12'::INT; m::DOUBLE
"""
LOGIC = """
    i = n; i <> 3; f > 4; f = f; m >= 1.25; i < 0.5; i = '3'; r = 0.1; NOT i; b AND i > 0
    b OR NULL; i IS NULL; i IS NOT NULL; b IS TRUE; b IS NOT FALSE; i IS DISTINCT FROM 3
    i IS NOT DISTINCT FROM NULL; i IN (3, 11); i NOT IN (3, NULL); i IN (n + 2, 0); m IN (1.25, 0)
    s IN ('ab', ''); i BETWEEN -2 AND n; i NOT BETWEEN 0 AND 3; CASE WHEN b THEN i ELSE m END
    CASE i WHEN 3 THEN 'three' WHEN 0 THEN s END; CASE WHEN i <> 0 THEN n // i END; if(b, 1, 2)
    coalesce(i, n, 0); ifnull(s, 'none'); nullif(i, 3); least(i, n); greatest(f, 0, NULL); NULL
"""
MATHS = """
    sqrt(n); cbrt(i); exp(i); ln(n); log(n); log(2, n); log2(m); pow(f, 2); sin(r); acos(f); pi()
    atan2(i, n); degrees(f); radians(i); isnan(f); isinf(i / 0); isfinite(f); mod(i, 4); f % 2
"""
TEXT = """
    s LIKE 'a%'; s NOT LIKE '_b%'; s LIKE '50!%!_%' ESCAPE '!'; length(s); strlen(s); s < 'b'
    contains(s, 'b'); starts_with(s, 'ab'); suffix(s, 'c'); s ^@ 'a'; substring(s FROM 2 FOR 2)
    substr(s, 3); substring(s, i, n); substring(s, -2); substring(s, 0, 3); substring(s, 4, -2)
    left(s, 2); left(s, i); right(s, 2); right(s, i); 'it''s'; $$a'b$$; E'a\\tb'
"""
TIME = """
    extract(year FROM d); extract(dow FROM d); extract(epoch FROM ts); extract(milliseconds FROM ts)
    quarter(d); month(ts); week(d); day(d); isodow(d); isoyear(d); dayofyear(ts); hour(d); hour(ts)
    minute(ts); second(ts); date_part('microsecond', ts); decade(d); last_day(d); ts::DATE
    d + 1; 2 + d; d - i; d - DATE '2000-01-01'; d < '2020-06-01'; d >= TIMESTAMP '2020-01-31 01:00'
"""
INTERVALS = """
    d + INTERVAL 1 MONTH; d - INTERVAL '90' DAY; INTERVAL '1 year 1 month' + d; ts + '2 h'::INTERVAL
    ts - INTERVAL (i) WEEK; d + INTERVAL '1 day 01:30:00'; ts + n * INTERVAL 1 YEAR
    ts + INTERVAL '1.5' SECOND; d + -INTERVAL 1 DAY; ts - d > INTERVAL 10 HOURS + INTERVAL 5 MINUTES
    d < DATE '2020-01-01' + INTERVAL '1' MONTH; date_trunc('year', d); date_trunc('quarter', ts)
    date_trunc('month', d); date_trunc('week', ts); date_trunc('day', ts); date_trunc('hour', ts)
    date_diff('month', d, DATE '2020-02-01'); date_diff('week', d, DATE '2020-02-08')
    date_diff('day', ts, DATE '2020-02-01'); date_diff('hour', d, ts); date_diff('year', d, ts)
"""
COMMON_AGGREGATES = """
    count(*); count(i); count(1); count(NULL); sum(i); sum(m); sum(r); sum(2); avg(i); avg(m)
    min(f); max(f); min(d); max(b); bool_and(b); bool_or(b); count_if(b); max(i) - min(n)
    sum(i) FILTER (WHERE i > 99); count(*) FILTER (WHERE b); sum(n // i) FILTER (WHERE i <> 0)
"""
STATISTICS = """
    var_samp(i); var_pop(m); stddev(r); stddev_pop(n); corr(i, n); covar_pop(i, n); product(n)
    covar_samp(i, m); skewness(n); skewness(0 * n)
"""
ORDER_STATISTICS = """
    median(i); quantile_cont(n, 0.3); quantile_disc(n, 0.5); max(s); arg_max(s, i); min_by(i, n)
    percentile_cont(0.25) WITHIN GROUP (ORDER BY i); any_value(i) FILTER (WHERE n IN (1, 2))
    first(i) FILTER (WHERE n = 1); last(s) FILTER (WHERE n = 2)
"""
DISTINCT_AGGREGATES = """
    count(DISTINCT x); sum(DISTINCT x); avg(DISTINCT x) FILTER (WHERE k > 1); max(DISTINCT x)
"""


@cases(
    {
        "arithmetic": select(ARITHMETIC),
        "logic": select(LOGIC),
        "maths": select(MATHS),
        "text": select(TEXT),
        "time": select(TIME),
        "intervals": select(INTERVALS),
        "aggregates": select(COMMON_AGGREGATES),
        "aggregates_of_nothing": select(COMMON_AGGREGATES, "FROM w WHERE n > 99"),
    },
    {
        "aggregates_by_group": select(COMMON_AGGREGATES, "FROM w GROUP BY b"),
        "statistics": select(STATISTICS),
        "statistics_of_nothing": select(STATISTICS, "FROM w WHERE n > 99"),
        "statistics_by_group": select(STATISTICS, "FROM w GROUP BY b"),
        "order_statistics": select(ORDER_STATISTICS),
        "order_statistics_by_group": select(ORDER_STATISTICS, "FROM w GROUP BY b"),
        "distinct_aggregates": select(DISTINCT_AGGREGATES, "FROM t"),
        "distinct_aggregates_by_group": select(DISTINCT_AGGREGATES, "FROM t GROUP BY k"),
    },
)
def test_expressions(text):
    check(text)


def test_unnamed_columns_take_duckdbs_names():
    rows = """
        I, W.n, (f), "mixed case", "Mixed Case" + 1, -i, -1, (i + 1) * 2.50, i // n, W.I % 2, NOT b,
        i <> 1, b AND b AND b OR b, i IS NULL, i IS NOT NULL, i IN (1, 2), i NOT IN (1), true, NULL,
        i BETWEEN 1 AND 2, s LIKE 'a%', s NOT LIKE 'a%', 'it''s', CASE WHEN b THEN 1 END,
        CASE i WHEN 1 THEN 2 ELSE 3 END, ifnull(i, 1), nullif(i, 1), i::int, ROUND(f, 1),
        TRY_CAST(f AS BIGINT), DATE '2020-01-01', extract(year FROM d), year(d), ceil(f),
        CAST(m AS DECIMAL(5, 1)), if(b, 1, 2),
        substring(s FROM 1 FOR 2), (SELECT max(k) FROM t), i IS DISTINCT FROM 1
    """
    groups = "count(*), COUNT(I), max(i), count(DISTINCT s), sum(i) FILTER (WHERE i > 0), first(i)"
    for text in (f"SELECT {rows} FROM w", f"SELECT {groups} FROM w"):
        assert list(sql(text).collect_schema()) == duckdb_result(text, **TABLES).column_names


def test_repeated_names_are_numbered_as_in_a_duckdb_subquery():
    text = "SELECT * FROM t, u, (SELECT 1 AS K, 2 AS k_1)"
    wanted = duckdb_result(f"SELECT * FROM ({text})", **TABLES).column_names
    assert list(sql(text).collect_schema()) == wanted


def test_expression_strings_mean_what_they_do_in_a_query():
    ours = (
        frames()["w"]
        .lazy()
        .filter("I IS NOT NULL AND d >= DATE '1970-01-01'")
        .with_columns("i // 4 AS q")
        .group_by("b")
        .agg("sum(q) FILTER (WHERE q > 99) AS total", "max(F)")
    )
    text = """
        SELECT b, sum(i // 4) FILTER (WHERE i // 4 > 99) AS total, max(F) FROM w
        WHERE i IS NOT NULL AND d >= DATE '1970-01-01' GROUP BY b
    """
    assert_matches(ours, duckdb_result(text, **TABLES), ordered=False, check_types=False)


def test_the_exact_spelling_picks_among_columns_that_differ_in_case():
    frame = gf.DataFrame({"ab": [1], "AB": [0.5]})
    schema = gf.sql("SELECT ab AS whole, AB AS part FROM f", f=frame).collect_schema()
    assert list(schema.values()) == [gf.Int64, gf.Float64]
    with pytest.raises(gf.SQLError, match="'Ab' is ambiguous"):
        gf.sql("SELECT Ab FROM f", f=frame)


def test_integer_division_by_zero_is_an_error():
    with pytest.raises(gf.ComputeError, match="division by zero"):
        sql("SELECT 1 // i FROM w").collect()


def test_a_text_literal_is_found_among_dates():
    check("SELECT '2020-01-01' IN (DATE '2020-01-01', '2021-01-01') AS found")


def test_string_agg_spells_timestamps_as_a_cast_does():
    check("SELECT string_agg(ts, '|') AS joined FROM w")


TEXT_LITERALS = """
    '0.125'::DECIMAL(4, 2); '-2.5'::DECIMAL(3, 0); TRY_CAST('1.5' AS INT); TRY_CAST('1e2' AS INT)
    TRY_CAST('nan' AS INT); TRY_CAST('1e99' AS INT); TRY_CAST('Yes' AS BOOLEAN); m = '1.245'
    TRY_CAST('2020/1/2' AS DATE); '2020-01-01 23:00:00-05:00'::DATE; d = '2020-01-31 10:00'
    '2020-01-01 23:00:00-05:00'::TIMESTAMP; ts = '2021-01-03 12:30:00+02:00'
    epoch('2020-01-01 23:00:00-05:00'::TIMESTAMPTZ); coalesce(d, ts, '2020-01-01 10:00')
"""


def test_text_literals_are_read_as_duckdb_reads_them():
    check(select(TEXT_LITERALS))


def test_text_literals_that_only_python_reads_are_null():
    numbers = [f"TRY_CAST('{text}' AS INT)" for text in ("1_000", "_1", "1__0", "\u0661\u0662")]
    check(select("; ".join([*numbers, "TRY_CAST('2020-01/31' AS DATE)"])))


def test_text_becomes_a_decimal_with_ties_away_from_zero():
    frame = gf.DataFrame({"s": ["0.125", "-0.125", "0.12499999999999999", "1e25", "x", None]})
    text = "SELECT TRY_CAST(s AS DECIMAL(30, 2)) AS m FROM f"
    assert_matches(gf.sql(text, f=frame), duckdb_result(text, f=frame))
