"""The shapes of plans that speed depends on, and the cache of parsed queries."""

import gc
import weakref

import duckdb
import pytest

from planner.ir.expr import TRUE
from planner.ir.plan import Filter, GroupBy, Join, Scan, Slice, Sort, scan, walk_plan
from planner.ir.source import Source
from planner.ir.types import Int64
from planner.sql import parse_query
from planner.sql.parse.keywords import KEYWORDS
from planner.sql.translation import translate_query


def new_tables():
    return {
        "t": scan(Source({"k": Int64, "x": Int64}, "t")),
        "u": scan(Source({"k": Int64, "y": Int64}, "u")),
    }


def nodes(kind, text):
    return [node for node in walk_plan(parse_query(text, new_tables())) if isinstance(node, kind)]


JOINS = {
    "FROM t, u WHERE t.k = u.k": [("inner", 0, False)],
    "FROM t LEFT JOIN u ON u.k = t.k AND x < y": [("left", 1, True)],
    "FROM t WHERE EXISTS (FROM u WHERE u.k = t.k AND y <> x)": [("semi", 1, True)],
    "FROM t WHERE NOT EXISTS (FROM u WHERE u.k = t.k)": [("anti", 1, False)],
    "FROM t WHERE x IN (SELECT y FROM u WHERE u.k = t.k)": [("semi", 2, False)],
    "FROM t WHERE x NOT IN (SELECT y FROM u)": [("inner", 0, False), ("anti", 1, False)],
    "FROM t WHERE x < (SELECT 2 * avg(y) FROM u WHERE u.k = t.k)": [("left", 1, False)],
    "FROM t WHERE x < (SELECT avg(y) FROM u WHERE u.k < t.k)": [
        ("left", 1, False),
        ("inner", 0, True),
    ],
}
"""Each join's kind, its number of keys, and whether it has a further condition."""


@pytest.mark.parametrize(("text", "expected"), JOINS.items(), ids=list(JOINS))
def test_joins_are_keyed_and_unordered(text, expected):
    joins = nodes(Join, text)
    assert [(join.how, len(join.left_keys), join.condition != TRUE) for join in joins] == expected
    assert not any(join.ordered for join in joins)


@pytest.mark.parametrize("subquery", ["SELECT max(y) + 1 FROM u", "SELECT y FROM u"])
def test_an_uncorrelated_scalar_is_broadcast_after_the_ordinary_conditions(subquery):
    (join,) = nodes(Join, f"FROM t WHERE x > ({subquery}) AND k = 1")
    assert isinstance(join.left, Filter)
    assert isinstance(join.right, GroupBy) and not join.right.keys


def test_the_uses_of_a_cte_share_one_plan():
    (join,) = nodes(Join, "WITH c AS (SELECT k, sum(x) FROM t GROUP BY k) FROM c, c AS d")
    assert join.left.input is join.right.input


def test_a_limit_sits_on_its_sort():
    (limit,) = nodes(Slice, "SELECT k FROM t ORDER BY x + 1 LIMIT 3")
    assert isinstance(limit.input, Sort)


def test_a_long_chain_of_conditions_stays_shallow():
    assert nodes(Filter, f"FROM t WHERE {' OR '.join(f'x = {n}' for n in range(1500))}")


def test_the_cache_gives_the_plan_that_parsing_would_on_each_set_of_tables():
    text = "SELECT (SELECT sum(y) FROM u WHERE y < x + t.k) FROM t UNION SELECT 1"
    first, second = new_tables(), new_tables()
    for tables in (first, first, second, first):
        plan = parse_query(text, tables)
        assert list(walk_plan(plan)) == list(walk_plan(translate_query(text, tables)))
        assert {node for node in walk_plan(plan) if isinstance(node, Scan)} == {*tables.values()}


def test_the_cache_keeps_no_table_alive():
    tables = new_tables()
    source = weakref.ref(tables["t"].source)
    gc.disable()
    try:
        for _ in range(2):
            parse_query("FROM t JOIN u USING (k)", tables)
        del tables
        assert source() is None
    finally:
        gc.enable()


def test_the_keywords_are_duckdbs():
    rows = duckdb.sql("SELECT keyword_name FROM duckdb_keywords()").fetchall()
    assert {word for (word,) in rows} == KEYWORDS
