"""Subqueries against DuckDB, on tables with nulls, repeats and keys that match nothing."""

import pytest

import gpuframe as gf
from tests.planner.sql.tables import cases, check, sql


def where(condition):
    return f"SELECT * FROM t WHERE {condition}"


def value(*expressions):
    return f"SELECT k, x, {', '.join(f'{e} AS c{n}' for n, e in enumerate(expressions))} FROM t"


@cases(
    {
        "exists": where("EXISTS (SELECT * FROM u WHERE u.k = t.k)"),
        "in": where("x IN (SELECT y FROM u)"),
        "not_in_a_null": where("x NOT IN (SELECT y FROM u)"),
        "not_in": where("x NOT IN (SELECT y FROM u WHERE y > 9)"),
        "not_in_nothing": where("x NOT IN (SELECT y FROM u WHERE y > 99)"),
    },
    {
        "not_exists": where("NOT EXISTS (SELECT 1 FROM u WHERE u.k = t.k AND y <> x) AND x > 5"),
        "exists_without_a_key": where("EXISTS (SELECT 1 FROM u WHERE y > x + 10 LIMIT 1)"),
        "exists_uncorrelated": where("EXISTS (FROM u) AND NOT EXISTS (FROM v WHERE z > 99)"),
        "exists_of_an_aggregate": where("EXISTS (SELECT max(y) FROM u WHERE u.k = t.k)"),
        "exists_with_having": where(
            "EXISTS (SELECT count(*) FROM u WHERE u.k = t.k HAVING count(*) = 0)"
        ),
        "exists_after_an_offset": where("EXISTS (SELECT 1 FROM u WHERE u.k = t.k OFFSET 1)"),
        "exists_of_a_set_operation": where("EXISTS ((SELECT x) INTERSECT (SELECT y FROM u))"),
        "correlated_in": where("x IN (SELECT y FROM u WHERE u.k = t.k)"),
        "correlated_not_in": where("x NOT IN (SELECT y FROM u WHERE u.k = t.k)"),
        "not_in_by_inequality": where("x NOT IN (SELECT y FROM u WHERE u.k > t.k)"),
        "in_groups": where("k IN (SELECT k FROM u GROUP BY k HAVING sum(y) > x)"),
        "in_on_two_columns": where("(k, x) IN (SELECT k, y FROM u)"),
        "in_values": where("k IN (VALUES (1), (3))"),
        "constant_in": where("7 IN (SELECT y FROM u WHERE u.k = t.k)"),
        "under_or": where("x = 30 OR EXISTS (FROM u WHERE u.k = t.k) AND k NOT IN (SELECT 1)"),
        "greater_than_all": where("x >= ALL (SELECT y FROM u WHERE u.k = t.k)"),
        "scalar_comparison": where("x > (SELECT avg(y) FROM u)"),
        "equal_to_a_minimum": where("x = (SELECT min(y) FROM u WHERE u.k = t.k)"),
        "count_of_nothing": where("(SELECT count(*) FROM u WHERE u.k = t.k) = 0"),
        "two_levels_out": where(
            "EXISTS (FROM u WHERE u.k = t.k AND NOT EXISTS (FROM v WHERE v.k = u.k AND z = x))"
        ),
        "scalar_two_levels_out": where(
            "EXISTS (FROM u WHERE y > (SELECT max(z) FROM v WHERE v.k = t.k) + 5)"
        ),
        "scalar_reads_both_levels": where(
            "EXISTS (FROM u WHERE (SELECT count(*) FROM v WHERE z > y AND v.k < t.k) = 1)"
        ),
    },
)
def test_conditions(text, optimize):
    check(text, optimize)


@cases(
    {"count_of_nothing": value("(SELECT count(y) + 1 FROM u WHERE u.k = t.k)")},
    {
        "uncorrelated": value(
            "(SELECT max(y) FROM u)", "(SELECT z FROM v WHERE k = 6)", "(SELECT z FROM v LIMIT 0)"
        ),
        "no_from": value("(SELECT x + 1)", "(SELECT k WHERE x > 7)"),
        "sum_of_nothing": value("(SELECT coalesce(sum(y), -x) FROM u WHERE u.k = t.k AND x > 7)"),
        "distinct_count": value("(SELECT count(DISTINCT y) FROM u WHERE u.k = t.k)"),
        "distinct_sum": value("(SELECT sum(DISTINCT y) FROM u WHERE u.k >= t.k)"),
        "having": value("(SELECT count(*) FROM u WHERE u.k = t.k HAVING count(*) <> 1)"),
        "grouped_count": value("(SELECT count(*) FROM u WHERE u.k = t.k GROUP BY u.k)"),
        "lookup": value("(SELECT z FROM v WHERE v.k = t.k)"),
        "text_lookup": value("(SELECT s FROM w WHERE n = k)"),
        "inequality": value("(SELECT count(*) FROM u WHERE y < x)"),
        "null_outer_value": value("(SELECT count(*) FROM u WHERE u.k = t.k OR t.k IS NULL)"),
        "null_safe_key": value("(SELECT max(y) FROM u WHERE u.k IS NOT DISTINCT FROM t.k)"),
        "outer_column_in_the_aggregate": value("(SELECT sum(y * x) FROM u WHERE u.k = t.k)"),
        "latest": value("(SELECT y FROM u WHERE u.k = t.k ORDER BY y DESC LIMIT 1)"),
        "second_nearest": value("(SELECT y FROM u ORDER BY abs(y - x), y LIMIT 1 OFFSET 1)"),
        "limit_within_a_limit": value(
            """(SELECT (SELECT y FROM u WHERE u.k <= v.k AND y < x ORDER BY y DESC LIMIT 1)
                FROM v WHERE v.k >= t.k ORDER BY v.k LIMIT 1)"""
        ),
        "union": value(
            """(SELECT sum(y) FROM
                (SELECT y FROM u WHERE u.k = t.k UNION SELECT x UNION ALL SELECT z FROM v))"""
        ),
        "except": value(
            "(SELECT count(*) FROM (SELECT y FROM u EXCEPT SELECT z FROM v WHERE v.k > t.k))"
        ),
        "inner_join": value("(SELECT sum(y) FROM u JOIN v ON u.k = v.k AND z <= x)"),
        "left_join": value(
            "(SELECT count(z) FROM u LEFT JOIN (FROM v WHERE z <= x) AS d ON u.k = d.k)"
        ),
        "cte": value("(WITH c AS (FROM u WHERE u.k = t.k) SELECT count(*) FROM c, c AS d)"),
        "exists": value("EXISTS (FROM u WHERE u.k = t.k)", "NOT EXISTS (FROM u WHERE y > x)"),
        "in": value(
            "x IN (SELECT y FROM u)",
            "x IN (SELECT y FROM u WHERE y > 9)",
            "x NOT IN (SELECT y FROM u WHERE u.k = t.k)",
        ),
        "any_and_all": value(
            "x > ANY (SELECT y FROM u WHERE u.k = t.k)",
            "x <= ALL (SELECT y FROM u WHERE u.k = t.k)",
            "x = ALL (SELECT y FROM u WHERE u.k = t.k)",
        ),
        "case": value("CASE WHEN k IN (SELECT k FROM v) THEN (SELECT min(y) FROM u) ELSE 0 END"),
        "subquery_as_a_probe": value("(SELECT min(y) FROM u WHERE u.k = t.k) IN (SELECT x FROM t)"),
    },
)
def test_values(text, optimize):
    check(text, optimize)


@cases(
    {},
    {
        "having": "SELECT k FROM t GROUP BY k HAVING sum(x) IN (SELECT y FROM u WHERE u.k > t.k)",
        "beside_an_aggregate": """
            SELECT k, sum(x) - (SELECT sum(y) FROM u WHERE u.k = t.k) AS gap FROM t GROUP BY k
        """,
        "inside_an_aggregate": "SELECT sum((SELECT max(y) FROM u WHERE u.k = t.k)) AS s FROM t",
        "as_a_key": "SELECT k IN (SELECT k FROM v) AS known, count(*) FROM t GROUP BY ALL",
        "order_by": "SELECT * FROM t ORDER BY (SELECT max(y) FROM u WHERE u.k = t.k), k, x;",
        "through_an_alias": "SELECT (SELECT max(y) FROM u WHERE u.k = t.k) AS m FROM t WHERE m > 9",
        "reads_an_alias": "SELECT x + 5 AS a FROM t WHERE EXISTS (FROM u WHERE y = a)",
        "in_values": "VALUES ((SELECT max(y) FROM u)), (1)",
    },
)
def test_other_places(text, optimize):
    check(text, optimize)


@cases(
    {"uncorrelated": value("(SELECT y FROM u)")},
    {"correlated": value("(SELECT y FROM u WHERE u.k = t.k)")},
)
def test_a_scalar_subquery_of_several_rows_is_an_error(text, optimize):
    with pytest.raises(gf.ComputeError, match="more than one row"):
        sql(text).collect(optimize=optimize)


@pytest.mark.long
def test_rows_that_no_outer_row_reaches_may_repeat(optimize):
    check(value("(SELECT y FROM u WHERE u.k = t.k)") + " WHERE k IN (3, 4)", optimize)
