"""Window functions against DuckDB."""

import math
import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import gpuframe as gf
from tests.planner.sql.tables import cases, check, sql
from tests.support import assert_matches, duckdb_result


def events(rows=3000):
    """One huge partition beside tiny ones and a null one. `id` is unique; other keys tie."""
    rng = np.random.default_rng(5)

    def with_nulls(values, dtype=None):
        return pa.array(values, dtype, mask=rng.random(rows) < 0.1)

    tick = rng.integers(-150, 150, rows)
    return pa.table(
        {
            "id": rng.permutation(rows),
            "k": with_nulls(np.where(rng.random(rows) < 0.7, 0, rng.integers(1, 400, rows))),
            "tick": with_nulls(tick),
            "ts": with_nulls(np.datetime64("2024-01-31", "us") + tick * np.timedelta64(12, "h")),
            "x": with_nulls(rng.integers(-50, 50, rows)),
            "f": with_nulls(np.where(rng.random(rows) < 0.002, math.nan, rng.normal(size=rows))),
            "m": with_nulls([Decimal(int(n)).scaleb(-1) for n in tick], pa.decimal128(9, 2)),
            "s": with_nulls(rng.choice(["a", "bb", "c"], rows)),
        }
    )


EVENTS = events()
FRAME = gf.from_arrow(EVENTS)

BY_ID, BY_TICK = "PARTITION BY k ORDER BY id", "PARTITION BY k ORDER BY tick"
QUICK = {
    "ranks": (BY_TICK, "rank(); dense_rank(); percent_rank(); cume_dist()"),
    "places": (BY_ID, "row_number(); ntile(7); lag(x); lead(s, 2, 'none'); lag(x, -3, id)"),
    "default_frame_takes_ties": (BY_TICK, "sum(x); count(*); max(f)"),
    "whole_partition": ("PARTITION BY k", "sum(x); avg(f); count(*) FILTER (WHERE x > 0)"),
    "rows": (f"{BY_ID} ROWS BETWEEN 3 PRECEDING AND 1 FOLLOWING", "sum(x); nth_value(x, 4)"),
    "range": (f"{BY_TICK} DESC RANGE BETWEEN 2.5 PRECEDING AND 1 PRECEDING", "count(x); min(f)"),
}
LONG = {
    "no_keys": ("", "rank(); cume_dist(); count(DISTINCT x); sum(DISTINCT x); arg_max(tick, id)"),
    "several_order_keys": ("ORDER BY s DESC NULLS FIRST, f", "rank(); avg(x); last_value(f)"),
    "running": (
        f"{BY_ID} ROWS UNBOUNDED PRECEDING",
        "sum(m); stddev(x); product(1 + x / 1000); bool_or(x > 45); count(DISTINCT s)",
    ),
    "distinct_with_ties": (BY_TICK, "sum(DISTINCT x) FILTER (WHERE s = 'a'); count(DISTINCT x)"),
    "to_the_end": (
        f"{BY_ID} ROWS BETWEEN 2 FOLLOWING AND UNBOUNDED FOLLOWING",
        "sum(x) FILTER (WHERE s <> 'a'); min(s); bool_and(x > -45); first(x); any_value(x)",
    ),
    "statistics": (
        f"{BY_ID} ROWS 9 PRECEDING",
        "median(x); quantile_disc(x, 0.3); var_pop(x); covar_samp(x, id); corr(x, id)",
    ),
    "ignoring_nulls": (
        f"{BY_ID} ROWS BETWEEN 4 PRECEDING AND 1 PRECEDING",
        "first_value(x IGNORE NULLS); last_value(s IGNORE NULLS); nth_value(x, 2 IGNORE NULLS); "
        "lag(x IGNORE NULLS); lead(x, 2, 0 IGNORE NULLS)",
    ),
    "arguments_that_vary": (BY_ID, "lag(x, tick % 3, -1); nth_value(s, x); ntile(abs(x) + 1)"),
    "groups": (f"{BY_TICK} GROUPS BETWEEN 2 PRECEDING AND 1 FOLLOWING", "sum(x); count(*)"),
    "only_ties": ("ORDER BY s RANGE BETWEEN CURRENT ROW AND CURRENT ROW", "sum(x)"),
    "interval": ("PARTITION BY k ORDER BY ts RANGE INTERVAL '1 day 6 hours' PRECEDING", "sum(x)"),
    "months": (
        "ORDER BY ts::DATE RANGE INTERVAL 1 MONTH PRECEDING",
        "sum(x); first_value(ts::DATE)",
    ),
    "decimal_key": ("ORDER BY m RANGE BETWEEN 0.15 PRECEDING AND 1 FOLLOWING", "sum(x)"),
    "float_key": ("PARTITION BY k ORDER BY f RANGE 0.25 PRECEDING", "sum(x); count(*)"),
}


@cases(QUICK, LONG)
def test_functions(text):
    window, calls = text
    outputs = (f"{call} OVER w AS c{number}" for number, call in enumerate(calls.split(";")))
    query = f"SELECT id, {', '.join(outputs)} FROM e WINDOW w AS ({window})"
    ours, expected = gf.sql(query, e=FRAME), duckdb_result(query, e=EVENTS)
    assert_matches(ours, expected, ordered=False, rtol=1e-9, atol=1e-12, check_types=False)


@cases(
    {
        "qualify": "SELECT k, x, count(*) OVER (PARTITION BY k) AS n FROM t "
        "QUALIFY row_number() OVER (PARTITION BY k ORDER BY x DESC) = 1",
        "over_groups": "SELECT k, sum(x) / sum(sum(x)) OVER () AS share FROM t GROUP BY k "
        "HAVING k > 1",
    },
    {
        "qualify_by_alias": "SELECT DISTINCT k, rank() OVER (ORDER BY k) AS r FROM t QUALIFY r > 2",
        "qualify_on_groups": "SELECT k, lag(k) OVER (ORDER BY k) AS p FROM t GROUP BY k "
        "QUALIFY rank() OVER (ORDER BY count(*)) > 1",
        "in_order_by": "SELECT k, x FROM t ORDER BY sum(x) OVER (PARTITION BY k), k, x;",
        "built_on_another": "SELECT k, sum(x) OVER (b ROWS 1 PRECEDING) AS s FROM t "
        "WINDOW a AS (PARTITION BY k), b AS (a ORDER BY x)",
        "filter_stays_above": "FROM (SELECT x, rank() OVER (ORDER BY x) AS r FROM t) WHERE x > 7",
        "no_rows": "SELECT ntile(2) OVER w AS n, sum(x) OVER w AS s FROM t WHERE x < 0 "
        "WINDOW w AS (PARTITION BY k ORDER BY x)",
        "constants": "SELECT count(*) OVER (PARTITION BY 1 ORDER BY 2) AS n, "
        "lag(1) OVER () AS l FROM t",
        "dropped_rows_cannot_raise": "SELECT 60 // (k - 1) AS q FROM t "
        "QUALIFY rank() OVER (ORDER BY k) > 1 AND k IN (SELECT k FROM u)",
        "holds_a_subquery": "SELECT sum(x + (SELECT max(y) FROM u)) OVER (ORDER BY k) AS s FROM t",
        "in_a_correlated_subquery": "SELECT k, (SELECT max(r) FROM (SELECT dense_rank() OVER "
        "(ORDER BY y) AS r FROM u WHERE u.k = t.k)) AS n FROM t",
    },
)
def test_queries(text):
    check(text)


def test_a_window_in_an_expression_string():
    text = "sum(x) OVER (PARTITION BY k) AS total"
    expected = duckdb_result(f"SELECT id, {text} FROM e", e=EVENTS)
    assert_matches(FRAME.select("id", text), expected, ordered=False, check_types=False)


@pytest.mark.long
def test_ntile_needs_a_tile():
    with pytest.raises(gf.ComputeError, match="1 or more tiles"):
        sql("SELECT ntile(k - 1) OVER () FROM t").collect()


REFUSED = {
    "rank() FROM t": "Follow it with OVER",
    "rnak() OVER () FROM t": "Did you mean 'rank'?",
    "rank(x) OVER () FROM t": "cannot take 1 argument",
    "lag(x, 1.5) OVER () FROM t": "must be an integer",
    "lag(x) FILTER (WHERE k > 1) OVER () FROM t": "are for aggregates",
    "sum(x IGNORE NULLS) OVER () FROM t": "IGNORE NULLS",
    "min(x ORDER BY k) OVER () FROM t": "ORDER BY inside a call",
    "sum(x) OVER nowhere FROM t": "No window is named 'nowhere'",
    "sum(x) OVER (a ORDER BY k) FROM t WINDOW a AS (ORDER BY x)": "cannot be replaced",
    "x FROM t WINDOW a AS (ORDER BY x), a AS (ORDER BY k)": "Two windows",
    "sum(rank() OVER ()) OVER () FROM t": "cannot be used in another",
    "sum(rank() OVER ()) FROM t": "cannot be used in another aggregate",
    "x FROM t WHERE rank() OVER () = 1": "cannot be used in WHERE",
    "k FROM t GROUP BY k HAVING rank() OVER () = 1": "cannot be used in HAVING",
    "sum(x) OVER () FROM t GROUP BY k": "must be in GROUP BY",
    "x FROM t QUALIFY x > 1": "QUALIFY needs a window function",
    "sum(x) OVER (ORDER BY k ROWS 1 PRECEDING EXCLUDE TIES) FROM t": "EXCLUDE",
    "sum(x) OVER (ORDER BY k ROWS k PRECEDING) FROM t": "must be a literal",
    "sum(x) OVER (ORDER BY k ROWS 0.5 PRECEDING) FROM t": "whole number",
    "sum(x) OVER (ORDER BY k ROWS -1 PRECEDING) FROM t": "offset must be",
    "sum(x) OVER (ORDER BY k ROWS UNBOUNDED FOLLOWING) FROM t": "cannot start at",
    "sum(x) OVER (ORDER BY k, x RANGE 1 PRECEDING) FROM t": "exactly one ORDER BY key",
    "sum(x) OVER (ORDER BY k RANGE INTERVAL 1 DAY PRECEDING) FROM t": "cannot measure",
    "count(DISTINCT x) OVER (ORDER BY k ROWS 1 PRECEDING) FROM t": "DISTINCT in a frame",
    "arg_max(k, x) OVER (ORDER BY k) FROM t": "arg_max() over this frame",
    "skewness(x) OVER (ORDER BY k) FROM t": "skewness() over this frame",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items())
def test_refusals(text, message):
    with pytest.raises(gf.GpuFrameError, match=re.escape(message)):
        sql(f"SELECT {text}")


def test_a_discrete_quantile_keeps_digits_that_a_float_lacks():
    check("SELECT quantile_disc(9007199254740993 + n, 0.6) AS q FROM w")


@pytest.mark.long
@pytest.mark.parametrize("over", ["", "OVER (ORDER BY n ROWS 1 PRECEDING)", "OVER (ORDER BY n)"])
def test_a_discrete_quantile_is_one_of_the_values_whatever_their_type(over):
    values = ["9007199254740993 + n", "12345678901234567890.123 + m", "s", "s || 'x'", "ts", "b"]
    calls = (f"quantile_disc({x}, 0.6) {over} AS c{i}" for i, x in enumerate(values))
    check(f"SELECT {', '.join(calls)} FROM w")
