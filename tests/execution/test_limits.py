"""Queries at the stated limits are planned, and larger ones are refused by name."""

import cProfile
import operator
import sys
from functools import reduce

import pytest

import gpuframe as gf
from gpuframe.targets import current_target
from planner import limits
from tests.programs import kernel_texts

x, n = gf.col("x"), gf.col("n")
LEVELS, BRACKETS = limits.MAX_EXPRESSION_LEVELS, limits.MAX_SQL_BRACKETS


@pytest.fixture
def rows():
    """Each test starts from Python's usual recursion limit."""
    sys.setrecursionlimit(1000)
    return gf.LazyFrame({"x": [0.5, 2.0], "n": [1, 2**40]})


def selected(rows, text):
    return gf.sql(f"SELECT {text} AS r FROM t", t=rows)


def stacked(start, step, count):
    return reduce(step, range(count), start)


DEEP = {
    "sum": lambda t, k: t.select(sum(x * i for i in range(k))),
    "ors": lambda t, k: t.filter(reduce(operator.or_, (x == i for i in range(k)))),
    "aggregates": lambda t, k: t.group_by("n").agg(sum(x.sum() * i for i in range(k))),
    "otherwise": lambda t, k: t.select(
        stacked(x, lambda e, i: gf.when(n == i).then(0.5).otherwise(e), k)
    ),
    "sql_sum": lambda t, k: selected(t, " + ".join(["x"] * k)),
    "sql_aggregates": lambda t, k: selected(t, " + ".join(["sum(x)"] * k)),
}
BRACKETED = {
    "parentheses": lambda t, k: selected(t, "(" * k + "x" + " + 1)" * k),
    "calls": lambda t, k: selected(t, "abs(" * k + "x" + ")" * k),
    "cases": lambda t, k: selected(t, "CASE WHEN x > 1 THEN " * k + "x" + " END" * k),
    "subqueries": lambda t, k: gf.sql("SELECT x FROM (" * k + "FROM t" + ")" * k, t=t),
}


@pytest.mark.parametrize("query", DEEP.values(), ids=DEEP)
def test_levels_of_an_expression(rows, query):
    assert "def kernel" in query(rows, LEVELS - 10).explain(kernels=True)
    with pytest.raises(gf.GpuFrameError, match="nested too deeply.*1,000"):
        query(rows, LEVELS + 10)


@pytest.mark.parametrize("query", BRACKETED.values(), ids=BRACKETED)
def test_brackets_in_sql(rows, query):
    assert "Plan" in query(rows, BRACKETS).explain()
    with pytest.raises(gf.SQLError, match="200 parentheses or CASEs is the limit"):
        query(rows, BRACKETS + 1)


@pytest.mark.parametrize(
    "text",
    ["NOT " * 20_000 + "true", "- " * 20_000 + "x", "[" * 20_000, "x" + "::DOUBLE" * 5000],
    ids=["nots", "signs", "lists", "casts"],
)
def test_sql_that_nests_without_parentheses_is_refused(rows, text):
    with pytest.raises(gf.SQLError, match="nested too deeply"):
        selected(rows, text)


def test_length_of_sql(rows):
    padding = " " * (limits.MAX_SQL_CHARACTERS - len("FROM t"))
    assert gf.sql("FROM t" + padding, t=rows).collect().rows() == [(0.5, 1), (2.0, 2**40)]
    with pytest.raises(gf.SQLError, match="1,000,001 characters"):
        gf.sql("FROM t " + padding, t=rows)


def test_tokens_of_sql(rows):
    assert gf.sql(f"FROM t /* {'x, ' * 70_000} */ WHERE '{'x, ' * 70_000}' > ''", t=rows).columns
    with pytest.raises(gf.SQLError, match="300,006 words, values and signs, where 60,000"):
        selected(rows, "x+" * 150_000 + "x")


def test_steps_of_a_plan(rows, monkeypatch):
    with pytest.raises(gf.InvalidOperationError, match="concat: the query has 131,072 steps"):
        stacked(rows, lambda frame, _: gf.concat([frame, frame]), 40)
    monkeypatch.setattr(limits, "MAX_STEPS", 50)
    with pytest.raises(gf.InvalidOperationError, match="collect: the query has 51 steps"):
        stacked(rows, lambda frame, i: frame.filter(x > i), 50).collect()


def test_a_long_chain_of_ctes(rows):
    steps = "".join(f", t{i + 1} AS (SELECT x FROM t{i})" for i in range(400))
    query = gf.sql(f"WITH t0 AS (FROM t){steps} FROM t400", t=rows)
    assert query.collect().rows() == [(0.5,), (2.0,)]


def test_a_list_of_ten_thousand(rows):
    items = ", ".join(str(2**40 - 7 * i) for i in range(10_000))
    assert selected(rows, f"n IN ({items})").collect().rows() == [(False,), (True,)]


def many_columns(_, count):
    wide = gf.LazyFrame({f"c{i}": [0.5, 2.0] for i in range(count)})
    return wide.filter(gf.col("c0") > 1).select(gf.all() * 2)


LARGE = {
    "columns": (1000, many_columns),
    "list": (10_000, lambda t, k: selected(t, f"n IN {tuple(range(0, 7 * k, 7))}")),
    "case": (
        200,
        lambda t, k: selected(
            t, "CASE" + "".join(f" WHEN n = {i} THEN x * {i + 2}" for i in range(k)) + " END"
        ),
    ),
    "chain": (500, lambda t, k: stacked(t, lambda frame, i: frame.with_columns(x + i), k)),
}


@pytest.mark.long
@pytest.mark.parametrize(("size", "query"), LARGE.values(), ids=LARGE)
def test_planning_and_kernel_text_grow_linearly(rows, size, query):
    """Calls stand for the time to plan, and the kernels' length for the time to compile."""

    def costs(count):
        with cProfile.Profile() as profile:
            texts = set(kernel_texts(query(rows, count)._plan, current_target().profile))
        return sum(entry.callcount for entry in profile.getstats()), sum(map(len, texts))

    costs(size // 10)  # Imports are not planning.
    for quarter, whole in zip(costs(size // 4), costs(size), strict=True):
        assert whole < 6 * quarter


@pytest.mark.long
def test_long_expressions_run(rows):
    branches = " ".join(f"WHEN n = {i} THEN x * {i + 2}" for i in range(200))
    assert selected(rows, f"CASE {branches} END").collect().rows() == [(1.5,), (None,)]
    total = sum(range(LEVELS - 10))
    assert DEEP["sum"](rows, LEVELS - 10).collect().rows() == [(0.5 * total,), (2.0 * total,)]
    chain = stacked(rows, lambda frame, i: frame.with_columns(x + i), 500).select(x)
    assert chain.collect().rows() == [(0.5 + 124_750,), (2.0 + 124_750,)]
