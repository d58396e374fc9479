"""Clauses, joins and set operations against DuckDB. A query that ends in `;` is ordered."""

from tests.planner.sql.tables import cases, check


@cases(
    {
        "group_by_all": "SELECT k, 1 AS one, sum(x) FROM t GROUP BY ALL",
        "having_an_alias": "SELECT k, sum(x) AS x FROM t GROUP BY 1 HAVING x > 14",
        "order_by_all": "SELECT * FROM t ORDER BY ALL;",
        "top_rows_by_a_hidden_key": "SELECT k FROM t ORDER BY x DESC, 1 LIMIT 3 OFFSET 1;",
        "no_from": "SELECT 1 + 1 AS two, 'a' AS letter WHERE true",
        "values": "SELECT * FROM (VALUES (1, 'a'), (2.5, NULL)) AS pairs (n)",
        "aliases_in_later_clauses": "SELECT x + 1 AS y, y * 2 AS z FROM t WHERE z > 20",
        "star_modifiers": "SELECT * EXCLUDE (k), T.* REPLACE (-k AS k) RENAME (x AS y) FROM t",
    },
    {
        "group_by_an_expression": "SELECT (k % 2) * 10 AS m, count(*) FROM t GROUP BY k % 2",
        "group_by_an_alias": "SELECT k % 2 AS odd, max(x) FROM t GROUP BY odd",
        "group_by_prefers_the_column": "SELECT k % 2 AS k, count(*) FROM t GROUP BY k",
        "having_prefers_a_key": "SELECT -k AS k FROM t GROUP BY k HAVING k = 1",
        "group_by_a_tuple": "SELECT k, x FROM t GROUP BY (k, x)",
        "group_by_nothing": "SELECT count(*) FROM t GROUP BY ()",
        "group_by_a_constant": "SELECT 'c' AS c, count(*) FROM t WHERE x > 99 GROUP BY c",
        "group_by_all_of_no_rows": "SELECT 1 AS one, count(*) FROM t WHERE x > 99 GROUP BY ALL",
        "having_without_groups": "SELECT 1 AS one FROM t HAVING count(*) > 3",
        "having_without_aggregates": "SELECT 1 AS one FROM t HAVING true",
        "order_by_an_aggregate": "SELECT k FROM t GROUP BY k ORDER BY sum(x) DESC, k;",
        "order_by_prefers_the_alias": "SELECT -x AS x FROM t ORDER BY x;",
        "order_expression_prefers_the_column": "SELECT -x AS x FROM t ORDER BY x + 0;",
        "nulls_first": "SELECT * FROM t ORDER BY k DESC NULLS FIRST, t.x NULLS LAST;",
        "order_text_and_nan": "SELECT s, f FROM w ORDER BY b, f DESC, s;",
        "fetch": "FROM t ORDER BY ALL DESC OFFSET 2 ROWS FETCH FIRST 3 ROWS ONLY;",
        "no_limit": "SELECT * FROM t LIMIT ALL",
        "limit_zero": "SELECT * FROM t LIMIT 0",
        "distinct": "SELECT DISTINCT k, x FROM t",
        "distinct_in_order": "SELECT DISTINCT k AS a, k AS b FROM t ORDER BY k + 1 DESC;",
        "distinct_on": "SELECT DISTINCT ON (k) k, x FROM t ORDER BY x DESC, k;",
        "values_alone": "VALUES (2), (1), (3) ORDER BY 1 LIMIT 2;",
        "parenthesized": "(SELECT x FROM t ORDER BY x LIMIT 4) ORDER BY x DESC LIMIT 2;",
        "column_lists": "SELECT a, x, b FROM t AS r (a), (SELECT max(y) FROM u) AS s (b)",
        "cte_shadows_a_table": """
            WITH t (a) AS (SELECT * FROM t WHERE k > 1), s AS MATERIALIZED (SELECT a FROM t)
            SELECT * FROM (WITH t AS (SELECT a + 1 AS b FROM s) SELECT b FROM T)
        """,
    },
)
def test_clauses(text, optimize):
    check(text, optimize)


@cases(
    {
        "inner": "SELECT x, y FROM t JOIN u ON t.k = u.k",
        "left_with_a_condition": "SELECT x, y FROM t LEFT JOIN u ON t.k = u.k AND x <= y",
    },
    {
        "comma": "SELECT x, y, z FROM t, u, v WHERE t.k = u.k AND v.k = u.k",
        "cross": "SELECT x, z FROM t CROSS JOIN v",
        "inequality": "SELECT x, z FROM t INNER JOIN v ON x < z",
        "right": "SELECT x, y FROM t RIGHT OUTER JOIN u ON t.k = u.k AND x > 7",
        "full": "SELECT x, y FROM t FULL JOIN u ON t.k = u.k AND y > 7",
        "semi": "SELECT * FROM t SEMI JOIN u ON t.k = u.k AND x <> y",
        "anti": "SELECT * FROM t ANTI JOIN u USING (k)",
        "using": "SELECT *, u.k AS other FROM t LEFT JOIN u USING (K)",
        "using_on_the_right": "SELECT * FROM t RIGHT JOIN u USING (k)",
        "using_twice": "SELECT * FROM t FULL JOIN u USING (k) FULL JOIN v USING (k)",
        "using_key_as_a_group": "SELECT k, count(*) FROM t FULL JOIN u USING (k) GROUP BY k",
        "natural": "SELECT * FROM t NATURAL JOIN u",
        "null_safe_key": "SELECT x, y FROM t JOIN u ON t.k IS NOT DISTINCT FROM u.k AND x = y",
        "keys_of_two_types": "SELECT x, m FROM t JOIN w ON k * 1.25 = m",
        "guarded_key": "SELECT x, y FROM t JOIN u ON x <> 20 AND 100 // (20 - x) = y",
        "comma_binds_loosely": "SELECT x, y, z FROM t, u RIGHT JOIN v ON u.k = v.k",
        "on_reads_across_a_comma": "SELECT x, y, z FROM t, u LEFT JOIN v ON t.k = v.k",
        "nested": "SELECT x, y, z FROM t LEFT JOIN (u JOIN v ON u.k = v.k) ON t.k = u.k",
        "nested_bare": "SELECT x, y, z FROM t LEFT JOIN u JOIN v ON u.k = v.k ON t.k = u.k",
        "nested_with_an_alias": "SELECT j.k, j.y FROM (t JOIN u USING (k)) AS j",
        "nested_derived": "SELECT a, y FROM ((SELECT k AS a FROM t) AS d JOIN u ON a = k)",
        "cte_twice": """
            WITH c AS (SELECT k, sum(x) AS s FROM t GROUP BY k)
            SELECT c.s, d.s AS next FROM c JOIN c AS d ON c.k + 1 = d.k
        """,
        "lateral": "SELECT x, n FROM t, LATERAL (SELECT count(*) AS n FROM u WHERE y < x) AS l",
        "left_lateral": """
            SELECT x, y FROM t
            LEFT JOIN LATERAL (SELECT y FROM u WHERE u.k = t.k ORDER BY y LIMIT 1) AS l ON true
        """,
        "subquery_in_on": """
            SELECT x, y FROM t JOIN u ON t.k = u.k AND x + y > (SELECT min(z) FROM v WHERE z > x)
        """,
        "subquery_in_left_on": """
            SELECT x, y FROM t LEFT JOIN u ON t.k = u.k AND y IN (SELECT x FROM t)
        """,
    },
)
def test_joins(text, optimize):
    check(text, optimize)


@cases(
    {"union_all": "SELECT k, x FROM t UNION ALL FROM u UNION ALL FROM v"},
    {
        "union": "SELECT k FROM t UNION SELECT k FROM u ORDER BY k DESC LIMIT 4;",
        "union_of_types": "SELECT i, NULL AS s FROM w UNION ALL SELECT m, s FROM w",
        "intersect": "FROM t INTERSECT FROM u",
        "except": "SELECT k FROM t EXCEPT SELECT k FROM v",
        "intersect_all": "SELECT k FROM t INTERSECT ALL SELECT k FROM u",
        "except_all": "SELECT k FROM t EXCEPT ALL SELECT k FROM v",
        "intersect_first": "SELECT x FROM t UNION SELECT k FROM u INTERSECT SELECT k FROM v",
        "with_a_cte": "WITH c AS (SELECT k FROM v) FROM c UNION ALL (FROM c ORDER BY k LIMIT 1)",
    },
)
def test_set_operations(text, optimize):
    check(text, optimize)
