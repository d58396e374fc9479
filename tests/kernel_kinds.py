"""A query for every kind of generated kernel, and the list of the generic ones."""

import ast
from datetime import date, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

import gpuframe as gf
from gpuframe.compiler import catalog

ROWS = 200_000

x, y, n = gf.col("x"), gf.col("y"), gf.col("n")

QUERIES = {
    "compute": lambda t: t.select(x.sqrt() + y.log(), (n * n // 7).cast(gf.Int16, strict=False)),
    "decimals": lambda t: t.select(gf.col("money") * gf.col("money") * gf.col("money") / 3),
    "dates": lambda t: t.select("year(day) AS year", "day + INTERVAL 1 MONTH AS later"),
    "zones": lambda t: t.select("strftime(day AT TIME ZONE 'Europe/Berlin', '%c') AS shown"),
    "parsing": lambda t: t.select(
        gf.col("note").str.to_datetime(time_zone="Europe/Berlin", strict=False)
    ),
    "sql_conversions": lambda t: t.select("TRY_CAST(note AS INT) AS whole", "round(x, 2) AS near"),
    "text": lambda t: t.filter("note LIKE '%1_7%'").select("substring(note, 2, 3) AS part"),
    "new_text": lambda t: t.select(
        "upper(note) || CAST(n AS VARCHAR) AS loud", "lpad(note, 9, '-')"
    ),
    "lists": lambda t: t.group_by("few").agg(n, gf.col("note").str.join("/")),
    "split": lambda t: t.select(gf.col("note").str.split(" ")).explode("note"),
    "filter": lambda t: t.filter(x > 9).select("y", "n", "note"),
    "host_work": lambda t: t.filter(x < 9).select(x.cast(gf.String)),
    "membership": lambda t: t.select(n.is_in(range(0, 900, 7)), gf.col("note").is_in(["a", "b"])),
    "sample": lambda t: t.select("n").collect().sample(5000, seed=1).lazy().select(n + 1),
    "arg_where": lambda t: t.select(gf.arg_where(x > 9)),
    "scan": lambda t: t.filter(x > 9).select(n.cum_sum(), x.cum_max(), y.cum_prod()),
    "repeated_scan": lambda t: t.select(x.cum_sum().arg_max()),
    "aggregate": lambda t: t.filter(x > 9).select(x.sum(), y.var(), n.min(), gf.len()),
    "few_groups": lambda t: t.group_by("few").agg(x.sum(), n.mean()),
    "hundreds_of_groups": lambda t: t.group_by("hundreds").agg(x.max(), y.std()),
    "dense_groups": lambda t: t.group_by("id").agg(x.sum(), n.first()),
    "hashed_groups": lambda t: t.group_by("wide").agg(gf.col("money").sum()),
    "text_groups": lambda t: t.group_by("note", "x").agg(gf.len()),
    "new_text_groups": lambda t: t.group_by("upper(note) AS loud").agg(gf.len()),
    "partitioned_groups": lambda t: t.group_by("few").agg(x.median(), n.n_unique()),
    "window": lambda t: t.select(x - x.mean().over("hundreds")),
    "grouped_scans": lambda t: t.select(
        x.cum_sum().over("few"), n.cum_max(reverse=True).over("id")
    ),
    "ranks_and_shifts": lambda t: t.select(x.rank().over("few"), n.shift(3).over("wide")),
    "udf": lambda t: t.select(gf.udf(returns=gf.Int32)(lambda n, x: n // 3 + np.floor(x))(n, x)),
    "udf_float32": lambda t: t.select(gf.udf(returns=gf.Float32)(lambda x, y: x / y)(x, y)),
    "accumulate": lambda t: t.select(n.accumulate(lambda a, b: a * b % 1009).over("few")),
    "recurrence": lambda t: t.select(
        gf.recurrence(lambda s, x: (s[0] + 1, s[1] / 2 + x), x, init=(0, 0.0)).over("few")
    ),
    "histogram": lambda t: t.group_by("few").hist("x", bin_count=16),
    "regression": lambda t: t.filter(x > 9).ols("y", ["x", "n"]).coefficients,
    "grouped_regression": lambda t: t.ols("y", "n", by="note", cov="cluster", cluster="few").stats,
    "rolling_regression": lambda t: t.select(gf.rolling_ols("y", "x", 9).fitted().over("few")),
    "dense_join": lambda t: t.select("id").join(t.select("id", "x"), on="id"),
    "hash_join": lambda t: t.select("note").join(t.select("note", "x"), on="note", how="left"),
    "expanding_join": lambda t: t.select("n").join(t.select("n", "x"), on="n", how="full"),
    "anti_join": lambda t: t.select("id").join(
        t.select("n"), left_on="id", right_on="n", how="anti"
    ),
    "asof_join": lambda t: t.select("day", "few").join_asof(
        t.select("day", "few", "x"), on="day", by="few", strategy="nearest", tolerance="3d"
    ),
    "sql_window": lambda t: t.select("last_value(x IGNORE NULLS) OVER (ORDER BY n) AS known"),
    "sort": lambda t: t.select("note", "x").sort("x", "note", descending=[True, False]),
    "rolling": lambda t: t.select(x.rolling_mean(9), y.rolling_std(9), n.rolling_max(9)),
    "rolling_by": lambda t: t.select(n.rolling_sum_by("day", "1mo")),
    "rolling_median": lambda t: t.select(x.rolling_median(5), y.rolling_median(500)),
    "ewm": lambda t: t.select(x.ewm_std(span=9, adjust=False), y.ewm_mean(span=9)),
    "top_k": lambda t: t.select("x", "n").top_k(5, by="x"),
}


def sample_frame():
    rows = range(ROWS)
    columns = {
        "id": rows,
        "few": [row % 3 for row in rows],
        "hundreds": [row % 700 for row in rows],
        "wide": [row << 40 for row in rows],
        "n": [row // 2 if row % 9 else None for row in rows],
        "x": [row / 4 if row % 7 else None for row in rows],
        "y": [1 + row % 11 / 8 for row in rows],
        "money": [Decimal(row * 1001).scaleb(-2) for row in rows],
        "day": [date(2000, 1, 1) + timedelta(row % 4000) for row in rows],
        "note": [f"note {row}" for row in rows],
    }
    return gf.from_arrow(pa.table(columns)).lazy()


KERNELS = Path(gf.__file__).with_name("kernels")


@cache
def generic_kernels():
    """How many arguments follow each generic kernel's block, counting each field of a record."""
    fields = {
        node.name: sum(isinstance(each, ast.AnnAssign) for each in node.body)
        for _, node in catalog.definitions()
        if isinstance(node, ast.ClassDef)
    }
    return {
        path: sum(fields.get(ast.unparse(each.annotation), 1) for each in node.args.args[1:])
        for path, node in catalog.generic_kernels().items()
    }
