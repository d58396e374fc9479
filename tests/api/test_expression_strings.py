"""A string is SQL only where it can mean nothing else."""

import pytest

import gpuframe as gf
from tests.support import assert_matches, duckdb_result

DATA = {"a": [2, None, 1, 3], "b": [1, 1, 2, 2], "unit price": [4, 3, 2, 1], "b DESC": [1, 2, 3, 4]}

PLACES = {
    "select": lambda f, text: f.select(text),
    "with_columns": lambda f, text: f.with_columns(new=text),
    "group_by": lambda f, text: f.group_by(text).len(),
    "agg": lambda f, text: f.group_by("b").agg(text),
    "sort": lambda f, text: f.sort(text),
    "sort with an order": lambda f, text: f.sort(f"{text} DESC"),
    "top_k": lambda f, text: f.top_k(1, by=text),
    "sort_by": lambda f, text: f.select(gf.col("a").sort_by(text)),
    "over": lambda f, text: f.select(gf.len().over(text)),
    "order_by": lambda f, text: f.select(gf.col("a").cum_sum().over("b", order_by=text)),
    "join": lambda f, text: f.join(f, on=text),
    "join_where": lambda f, text: f.join_where(f, text),
    "join_asof": lambda f, text: f.join_asof(f, on="a", by=text),
    "when": lambda f, text: f.select(gf.when(text).then(1)),
    "then": lambda f, text: f.select(gf.when("a > 1").then(text)),
    "otherwise": lambda f, text: f.select(gf.when("a > 1").then(1).otherwise(text)),
    "sum_horizontal": lambda f, text: f.select(gf.sum_horizontal("a", text)),
    "is_between": lambda f, text: f.filter(gf.col("a").is_between(text, 9)),
    "unique": lambda f, text: f.unique(text),
    "ols": lambda f, text: f.ols("a", ["b", text]),
}
NOT_SQL = [
    *("2024-03-01", "2024", "1e3", "10/12", "-1", "(1)", "true", "null", "'north'", "2024q1"),
    *("a usd", "a 'usd'", "usd: a", "a, b", "a,", "all a", "a -- b", "a /* b */", "a;", "a AS"),
]


@pytest.fixture(scope="module")
def frame():
    return gf.DataFrame(DATA).lazy()


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES.keys())
def test_text_that_could_be_a_name_or_a_value_is_not_sql(frame, place):
    for text in NOT_SQL:
        with pytest.raises((gf.ColumnNotFoundError, gf.SQLError)):
            pytest.fail(f"{text!r} gave {place(frame, text)!r}")


@pytest.mark.parametrize(
    ("text", "hint"), [("2024-03-01", "gf.lit"), ("a usd", "needs AS"), ("a -- b", "ignored")]
)
def test_such_text_is_a_missing_column(frame, text, hint):
    with pytest.raises(gf.ColumnNotFoundError, match=f"select: no column named '{text}'.*{hint}"):
        frame.select(text)


def test_a_column_a_call_or_as_makes_text_sql(frame):
    lazy = frame.select("a + 1", "pi()", "1 AS one", "CAST(1 AS INT)", "b DESC", "-b -- note")
    assert lazy.columns == ["(a + 1)", "pi()", "one", "CAST(1 AS INTEGER)", "b DESC", "(-(b))"]


def test_filter_takes_a_constant_condition(frame):
    assert frame.filter("1 = 1", "true").select(gf.col("a").filter("true")).columns == ["a"]
    for text in ("null", "2024", "2024-03-01", "a > 1 b"):
        with pytest.raises(gf.GpuFrameError):
            frame.filter(text)


@pytest.mark.parametrize(
    "order", ["a DESC", "a asc", "a DESC NULLS FIRST", "a NULLS LAST", '"unit price" ASC']
)
def test_a_sort_key_takes_an_order(frame, order):
    wanted = duckdb_result(f"FROM f ORDER BY {order}", f=gf.DataFrame(DATA))
    assert_matches(frame.sort(order), wanted, ordered=True)


@pytest.mark.parametrize(
    "query",
    [
        lambda f, by, **flags: f.sort(by, **flags),
        lambda f, by, **flags: f.select(gf.col("a").sort_by(by, **flags)),
        lambda f, by, **flags: f.select(gf.col("a").cum_sum().over("b", order_by=by, **flags)),
    ],
    ids=["sort", "sort_by", "over"],
)
def test_an_order_means_what_the_flags_do(frame, query):
    written = query(frame, ["unit price DESC", "b DESC", "a + 1 ASC NULLS FIRST"])
    flags = {"descending": [True, False, False], "nulls_last": [True, False, False]}
    assert written.explain() == query(frame, ["unit price", "b DESC", "a + 1"], **flags).explain()
    query(frame, "a DESC", descending=True, nulls_last=False)
    for key, flags in [
        ("a DESC", {"descending": False}),
        ("a ASC", {"descending": True}),
        ("a NULLS FIRST", {"nulls_last": [True]}),
    ]:
        with pytest.raises(gf.InvalidOperationError, match=f"'{key}' contradicts"):
            query(frame, key, **flags)


def test_top_k_keeps_the_first_rows_of_an_order(frame):
    assert frame.top_k(2, by="a DESC").explain() == frame.top_k(2, by="a").explain()
    assert frame.top_k(2, by="a ASC").explain() == frame.bottom_k(2, by="a").explain()
    with pytest.raises(gf.InvalidOperationError, match="contradicts reverse=True"):
        frame.top_k(2, by="a DESC", reverse=True)
    with pytest.raises(gf.InvalidOperationError, match="either end"):
        frame.bottom_k(2, by="a DESC")


@pytest.mark.parametrize("key", ["a = b", "(a > 1 AND b > 1)", "a IS NULL", "a AS b"])
def test_a_join_key_is_no_condition(frame, key):
    with pytest.raises(gf.SQLError, match="A join key cannot"):
        frame.join(frame, on=key)
    with pytest.raises(gf.SQLError, match="A join key cannot"):
        frame.join_asof(frame, on="a", by=key)
