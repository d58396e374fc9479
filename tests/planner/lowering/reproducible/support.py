"""Rows on which any change of order shows, the queries on them, and comparing results by bits."""

from unittest import mock

import numpy as np
import pyarrow as pa

import gpuframe as gf
from gpuframe.targets import cpu

x, y, z = gf.col("x"), gf.col("y"), gf.col("z")

QUICK = {
    "aggregates": lambda t: t.select(x.sum(), mean=x.mean(), var=x.var()),
    "hashed_groups": lambda t: t.group_by("hashed").agg(x.sum()),
    "cumulative": lambda t: t.select(x.cum_sum()),
    "grouped_cumulative": lambda t: t.select(x.cum_sum().over("hashed")),
    "regression": lambda t: t.ols("y", "x").coefficients,
    "grouped_regression": lambda t: t.ols("y", "x", by="few").coefficients,
}
WIDE_REGRESSORS = [(x * number).sin().alias(f"s{number}") for number in range(1, 14)]
OTHERS = {
    "few_groups": lambda t: t.group_by("few").agg(x.sum(), y.mean(), z.std()),
    "hundreds_of_groups": lambda t: t.group_by("hundreds").agg(x.sum(), y.var()),
    "many_groups": lambda t: t.group_by("many").agg(x.sum(), y.var()),
    "text_groups": lambda t: t.group_by(gf.col("hundreds").cast(gf.String)).agg(x.mean()),
    "moments": lambda t: t.group_by("few").agg(x.skew(), r=gf.corr("x", "y"), c=gf.cov("x", "y")),
    "product": lambda t: t.select(z.product()),
    "grouped_product": lambda t: t.group_by("hashed").agg(z.product()),
    "window": lambda t: t.select((x - x.mean().over("hashed")) / x.std().over("hashed")),
    "sum_of_a_scan": lambda t: t.select((x.cum_sum() - y.cum_sum()).var()),
    "scan_of_groups": lambda t: t.group_by("hashed").agg(x.sum()).select(x.cum_sum()),
    "scan_of_a_join": lambda t: (
        t.select("hashed", "x")
        .join(t.group_by("hashed").agg(y.mean()), on="hashed")
        .select((x * y).cum_sum())
    ),
    "filtered_scans": lambda t: t.filter(y > 0).select(x.cum_sum(reverse=True), z.cum_prod()),
    "ewm": lambda t: t.select(x.ewm_mean(alpha=1e-5), y.ewm_var(alpha=1e-5).over("hashed")),
    "rolling": lambda t: t.select(
        x.rolling_sum(9000, min_samples=1), y.rolling_std(50).over("hashed")
    ),
    "accumulate": lambda t: t.select(x.accumulate(lambda a, b: a + b)),
    "sql": lambda t: gf.sql(
        "SELECT hashed, sum(sum(x)) OVER (ORDER BY hashed) AS run, stddev(y) FROM t GROUP BY 1", t=t
    ),
    "wide_regression": lambda t: t.ols("y", WIDE_REGRESSORS).coefficients,
    "precise_regression": lambda t: t.ols("y", ["z", (z + 1e-8 * y.sin()).alias("w")]).coefficients,
    "regression_of_a_scan": lambda t: t.ols("y", x.cum_sum(), intercept=False).coefficients,
    "hashed_regression": lambda t: t.ols("y", ["x", "z"], by="hashed", weights="z").coefficients,
    "robust_regression": lambda t: t.ols("y", "x", cov="HC1").coefficients,
    "clusters": lambda t: t.ols("y", "x", by="few", cov="cluster", cluster="hashed").coefficients,
    "residuals": lambda t: t.select(gf.ols("y", "x").residuals().over("hashed")),
    "rolling_regression": lambda t: t.select(gf.rolling_ols("y", "x", 99).fitted().over("hashed")),
}


def mixed(random, rows):
    """Both signs, over sixteen orders of magnitude."""
    return random.normal(size=rows) * 10.0 ** random.integers(-8, 9, rows)


def rows_of(count, seed=0):
    random = np.random.default_rng(seed)
    columns = {
        "x": pa.array(mixed(random, count), mask=random.random(count) < 0.05),
        "y": mixed(random, count),
        "z": 1 + random.normal(size=count) / 1000,
        "few": random.integers(0, 3, count),
        "hundreds": random.integers(0, 700, count),
        "many": random.integers(0, count // 4, count),
        "hashed": random.integers(0, 300, count) << 40,
    }
    return pa.table(columns)


def bits_of(frame):
    """Everything that a frame holds, in its order, with floats as their bits."""
    found = []
    for column in frame.to_arrow().columns:
        is_float = pa.types.is_floating(column.type)
        values = column.to_numpy().tobytes() if is_float else column.to_pylist()
        found.append((values, column.is_null().to_numpy().tobytes()))
    return found


def distinct_results(work, runs):
    """How many different results there are. On the CPU the runs have 1 to 5 threads."""
    results = []
    for run in range(runs):
        with mock.patch.object(cpu, "worker_count", return_value=1 + (run + 4) % 5):
            if (result := work()) not in results:
                results.append(result)
    return len(results)
