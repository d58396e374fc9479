"""Text that sqlglot reads otherwise than DuckDB does."""

import itertools

import duckdb
import pytest

import gpuframe as gf
from tests.planner.sql.tables import check, sql

NOT_DUCKDB = """
    FROM t OUTER APPLY (FROM u WHERE u.k = t.k) q; FROM t LIMIT 1, 2; SELECT x DIV 2 FROM t
    FROM w WHERE s RLIKE 'a'; SELECT SAFE_CAST(x AS INT) FROM t; SELECT CONVERT(x, INT) FROM t
    SELECT x::BYTE FROM t; FROM t |> WHERE x > 1; FROM t |>; SELECT x {# note #} FROM t
    FROM t WHERE 1 < x < 3; FROM t ORDER BY x ASC DESC; SELECT , x FROM t; SELECT round(, x) FROM t
    SELECT k FROM t GROUP BY DISTINCT k; FROM t LIMIT 1 WHERE x > 1; FROM t LIMIT 1 UNION FROM t
    SELECT x DESC FROM t; SELECT x AS FROM t; SELECT CASE WHEN b 1 END FROM w; SELECT INT 5
    SELECT x BETWEEN 1 2 FROM t; SELECT x::DECIMAL(9 junk, 1) FROM t; SELECT sum(x) OVER FROM t
    SELECT sum(x) OVER (PARTITION BY ORDER BY k) FROM t; SELECT substring(s FROM 1 FOR 2 FROM w
    FROM t FETCH; FROM t *; FROM t JOIN u USING (k(1)); SELECT position('a', s) FROM w
    SELECT ts + INTERVAL '90 minutes' HOUR FROM w; SELECT ts + INTERVAL 2 m FROM w
    SELECT ts + INTERVAL '1:60:00' FROM w; SELECT string_agg(s, 'a', 'b') FROM w
"""


@pytest.mark.parametrize(
    "text", [each.strip() for line in NOT_DUCKDB.strip().splitlines() for each in line.split(";")]
)
def test_what_duckdb_refuses_is_refused(text):
    with pytest.raises(gf.SQLError):
        sql(text)


@pytest.mark.parametrize(
    "text",
    [
        "SELECT x FROM t ORDER BY +1",
        "SELECT k FROM t GROUP BY (+1)",
        "SELECT s ^@ 'a' || 'b' FROM w",
        "SELECT x IN [1, NULL] FROM t",
        "SELECT (x,) FROM t",
    ],
)
def test_what_the_tree_would_hide_is_refused(text):
    with pytest.raises(gf.SQLError, match="not supported"):
        sql(text)


def test_an_integer_is_never_read_as_a_float():
    with pytest.raises(gf.SQLError, match="at most 38 digits"):
        sql(f"SELECT {10**40 + 1}")


def test_short_numbers_and_lists_of_constants():
    check(
        """
        SELECT i * .5 AS a, i > -.5 AS b, i IN [1, -2] AS c, s NOT IN ['a'] AS d,
            i IN (1, 1 + 1, .5) AS e, .5::DECIMAL() AS f
        FROM w
        """
    )


def test_operands_are_grouped_as_in_duckdb():
    check(
        """
        SELECT ~i + 1 AS a, ~i * 2 AS b, 2 * ~i + 3 AS c, - ~i + 1 AS d, ~i & 3 AS e,
            TIMESTAMP '2020-01-01 10:00'::DATE AS f, ts + INTERVAL '1 day' m,
            ts + INTERVAL '2' HOUR h
        FROM w
        """
    )


def test_every_pair_of_operators_has_duckdbs_precedence():
    """DuckDB names a column after its tree, with parentheses, and so do we."""
    arithmetic = ["+", "-", "*", "/", "//", "%", "**", "&", "|"]
    operators = [*arithmetic, "=", "<", "IS DISTINCT FROM", "AND", "OR"]
    frame, compared = gf.DataFrame({"a": [None]}).lazy(), 0
    with duckdb.connect() as connection:
        for first, second in itertools.product(operators, operators):
            for prefix in ("", "- ", "~ ", "NOT "):
                text = f"SELECT {prefix}a {first} a {second} a FROM f"
                try:
                    (ours,) = gf.sql(text, f=frame).columns
                except gf.GpuFrameError:
                    continue
                trees = (text, f"SELECT {ours} FROM f")
                query = "SELECT json_deserialize_sql(json_serialize_sql(?))"
                wanted, got = (connection.execute(query, [each]).fetchone() for each in trees)
                assert got == wanted, text
                compared += 1
    assert compared > 400


def test_names_ignore_only_ascii_case():
    frame = gf.DataFrame({"Δ": [1], "δ": [0.5], "É": [1]})
    schema = gf.sql("WITH c AS (FROM f) SELECT δ, Δ FROM C", f=frame).collect_schema()
    assert schema == {"δ": gf.Float64, "Δ": gf.Int64}
    with pytest.raises(gf.ColumnNotFoundError):
        gf.sql("SELECT é FROM f", f=frame)
