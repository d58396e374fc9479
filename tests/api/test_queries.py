"""What frames and expressions compute, against Polars."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import gpuframe as gf
from tests.api.frames import ORDERS, RATES, eager_frames, in_both, lazy_frames
from tests.support import assert_matches, duckdb_result


def numbered(*exprs):
    return [expr.alias(f"c{position}") for position, expr in enumerate(exprs)]


def operators(p, orders, _):
    k, x, b = p.col("k"), p.col("x"), p.col("b")
    return orders.select(
        numbered(
            *(7 + k, 7 - k, 7 * k, 7 / k, 7 // k, 7 % k, 2.0**x, np.float64(2) * x),
            *(k - 7, k / 7, k // -2, k % -2, x**2, -x, abs(x), k & 1, 1 | k, k ^ 1),
            *(k == 2, k != 2, k < 2, k <= 2, k > 2, k >= 2, ~b, True ^ b, p.col("s") == "fig"),
        )
    )


def compound_functions(p, orders, _):
    k, n, x, s = p.col("k"), p.col("n"), p.col("x"), p.col("s")
    return orders.select(
        numbered(
            *(n.is_between("k", 7, closed) for closed in ("both", "left", "right", "none")),
            *(k.is_in([1, None]), k.is_in([1, None], nulls_equal=True)),
            *(k.is_in({1}, nulls_equal=True), k.eq_missing(None), x.is_not_nan()),
            *(x.fill_nan(None), x.fill_nan(0), s.fill_null("k"), n.clip(0), x.log(3), x.round(1)),
            *(p.coalesce("n", "k", 0), p.when(k=1).then("x").when("b").then(-1)),
        )
    )


def text_and_time(p, orders, _):
    s, d, t = p.col("s").str, p.col("d").dt, p.col("t").dt
    return orders.select(
        numbered(
            *(s.contains("ea"), s.contains(".", literal=True), s.starts_with("f"), s.slice(-2)),
            *(d.offset_by("1mo1d"), d.offset_by("-1y2w"), t.offset_by("-1q1d90m"), t.date()),
        )
    )


def aggregates(p, orders, _):
    n, big = p.col("n"), p.col("n") > 5
    kept = n.filter(big)
    return orders.select(
        numbered(
            *(p.len(), n.len(), kept.len(), n.drop_nulls().len(), (kept * 2).mean()),
            *(kept.filter(kept < 9).max(), n.var(0), p.lit(3)),
        )
    )


def joined(how, **options):
    def query(p, orders, rates):
        order = "left_right" if p is pl else None
        return orders.select("k", "x").join(rates, "k", how, maintain_order=order, **options)

    return query


QUERIES = {
    "operators": operators,
    "compound_functions": compound_functions,
    "text_and_time": text_and_time,
    "aggregates": aggregates,
    "only_literals": lambda p, f, _: f.select(a=1, b=p.lit("z")),
    "no_columns": lambda p, f, _: f.select(),
    "aggregate_beside_column": lambda p, f, _: f.select("k", p.col("n").max()),
    "filtered_columns": lambda p, f, _: f.select(p.col("k", "s").filter("b"), one=1),
    "filtered_beside_unfiltered_aggregate": lambda p, f, _: f.select(
        p.col("k").filter("b") - p.col("k").min(), p.len()
    ),
    "cumulative_of_filtered": lambda p, f, _: f.select(p.col("k").filter("b").cum_sum()),
    "arg_where": lambda p, f, _: f.select(p.arg_where("b")),
    "over": lambda p, f, _: f.select(p.col("n").max().over("k"), p.col("x").over("k")),
    "filter": lambda p, f, _: f.select("k", "n").filter(p.col("n") > 0, k=2),
    "filter_nothing": lambda p, f, _: f.filter(),
    "drop_nulls": lambda p, f, _: f.select("k", "n", "x").drop_nulls(["k", "n"]),
    "fills": lambda p, f, _: f.fill_null(0).fill_null("z").fill_null(date.min).fill_nan(None),
    "row_index": lambda p, f, _: f.select("k").with_row_index(offset=10),
    "head": lambda p, f, _: f.head(3),
    "tail": lambda p, f, _: f.tail(3),
    "long_tail": lambda p, f, _: f.tail(30),
    "empty_tail": lambda p, f, _: f.tail(0),
    "slice_from_before_the_start": lambda p, f, _: f.slice(-9, 4),
    "gather": lambda p, f, _: f.gather([6, -7, None, 6]),
    "sort": lambda p, f, _: f.sort(
        "k", "x", descending=[True, False], nulls_last=[True, False], maintain_order=True
    ),
    "unique_rows": lambda p, f, _: f.select("k", "n").unique(maintain_order=True),
    **{
        f"unique_{keep}": lambda p, f, _, keep=keep: f.select("k", "n").unique(
            "k", keep=keep, maintain_order=True
        )
        for keep in ("first", "last", "none")
    },
    "group_by": lambda p, f, _: f.group_by("k", maintain_order=True).agg(
        p.len(), p.col("n").filter("b").max(), one=1
    ),
    "inner_join": joined("inner"),
    "join_of_nulls": joined("left", nulls_equal=True),
    "full_join": joined("full", coalesce=True),
    "anti_join": joined("anti"),
    "concat": lambda p, f, r: p.concat([f.select("k", "s"), r], how="diagonal_relaxed"),
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES.keys())
def test_query(query):
    ours, theirs = in_both(query)
    result = ours.collect()
    assert result.schema == ours.collect_schema()
    assert_matches(result, theirs, rtol=1e-14)


@pytest.mark.parametrize("method", ["top_k", "bottom_k"])
def test_extreme_rows_come_in_order_with_nulls_last(method):
    ours, theirs = in_both(lambda p, orders, _: orders.select("x"))
    expected = theirs.sort("x", descending=method == "top_k", nulls_last=True)
    assert_matches(getattr(ours, method)(7, by="x"), expected)
    assert_matches(getattr(ours, method)(2, by="x"), expected.head(2))


def test_a_join_condition_reads_the_joined_names():
    orders, rates = lazy_frames(gf)
    ours = orders.join(rates, "k", "left", condition="x < x_right").select("n", "rate")
    sql = "SELECT n, rate FROM o LEFT JOIN r ON o.k = r.k AND o.x < r.x"
    assert_matches(ours, duckdb_result(sql, o=ORDERS, r=RATES), ordered=False)


def test_join_where():
    ours, theirs = in_both(
        lambda p, f, r: f.join_where(r, p.col("k") > p.col("k_right")).select("n", "rate")
    )
    assert_matches(ours, theirs, ordered=False)


def test_validate_names_the_side_that_repeats():
    orders, rates = lazy_frames(gf)
    with pytest.raises(gf.ComputeError, match="the right frame repeats a value of k"):
        orders.select("k", "x").join(rates, "k", validate="m:1").collect()


def test_a_dropped_row_cannot_make_a_selected_expression_raise(optimize):
    _, rates = lazy_frames(gf)
    rate = gf.col("rate")
    small = (rate.filter(rate < 20) * 10).cast(gf.Int8)
    assert_matches(rates.select(small).collect(optimize=optimize), [(100,)])


def test_a_dataframe_counts_a_negative_n_from_the_other_end():
    ours, theirs = (eager_frames(library)[0] for library in (gf, pl))
    assert_matches(ours.head(-2), theirs.head(-2))
    assert_matches(ours.tail(-2), theirs.tail(-2))
    assert ours.head(-20).is_empty()


def test_sql_takes_frames_and_arrow_tables():
    orders, _ = lazy_frames(gf)
    sql = "SELECT k FROM o UNION ALL SELECT j FROM r"
    expected = duckdb_result(sql, o=ORDERS, r=RATES)
    assert_matches(gf.sql(sql, o=orders, r=pl.from_arrow(RATES)), expected, ordered=False)


def test_explain_shows_kernels_on_request():
    orders, _ = lazy_frames(gf)
    query = orders.select(gf.col("x") + 1)
    assert len(query.explain(kernels=True)) > len(query.explain()) > 0
