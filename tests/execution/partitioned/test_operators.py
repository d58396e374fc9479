"""Each way that an operator splits, against Polars and DuckDB."""

import datetime as dt
import decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from tests.execution.partitioned.support import events, in_parts
from tests.support import assert_matches, duckdb_result

pytestmark = pytest.mark.long

TABLE = events(3000)
OTHER = events(2500, seed=1).select(["many", "few", "y"]).rename_columns(["many", "side", "z"])


def check(query, *tables, ordered=True, optimize=True, **workers):
    tables = tables or [TABLE]
    ours = query(gf, *(gf.from_arrow(table).lazy() for table in tables))
    theirs = query(pl, *(pl.from_arrow(table).lazy() for table in tables))
    got = in_parts(ours, optimize, **workers)
    assert_matches(got, theirs, ordered=ordered, rtol=1e-9, atol=1e-12)


def merging(lib):
    n, x, y, name = map(lib.col, ("n", "x", "y", "name"))
    exprs = [
        *(lib.len(), n.sum(), n.mean(), n.null_count(), x.min(), name.max(), (n > 40).any()),
        *(n.first(), name.last(), x.filter(y > 2.5).first(), (x + 1e6).var(), x.skew()),
        *(lib.corr(x, y), x.max() - n.count()),
    ]
    return [expr.alias(f"a{number}") for number, expr in enumerate(exprs)]


def test_aggregates_of_the_whole_frame():
    check(lambda lib, f: f.select(merging(lib)))


def test_aggregates_of_few_groups(optimize):
    check(
        lambda lib, f: f.group_by("few", maintain_order=True).agg(merging(lib)), optimize=optimize
    )


def test_many_groups_keep_their_order():
    def query(lib, frame):
        return frame.group_by("many", maintain_order=True).agg(lib.col("y").last())

    check(query)


def test_exact_totals_may_overflow_within_a_part():
    big, tenth = 2**62, decimal.Decimal("0.1")
    table = pa.table(
        {
            "n": [big] * 1000 + [-big] * 1000 + [7],
            "p": [3] * 2000 + [0],
            "d": pa.array([tenth] * 2001, pa.decimal128(10, 1)),
            "day": [dt.date(2020, 1, 1)] * 1000 + [dt.date(2020, 1, 3)] * 1000 + [None],
        }
    )
    rows = gf.from_arrow(table).lazy()
    ours = rows.select(gf.sum("n"), gf.col("p").product(), gf.sum("d"), gf.mean("day"))
    assert in_parts(ours).rows() == [(7, 0, 2001 * tenth, dt.datetime(2020, 1, 2))]
    with pytest.raises(gf.ComputeError):
        in_parts(rows.head(1500).select(gf.sum("n")))


def holistic(lib):
    n, x = lib.col("n"), lib.col("x")
    return [
        x.median(),
        n.quantile(0.9, "higher"),
        lib.col("many").n_unique(),
        x.arg_max().alias("at"),
    ]


def test_aggregates_that_partition_by_key():
    check(lambda lib, f: f.group_by("id").agg(lib.col("x").median()), ordered=False)


def test_aggregates_that_need_a_whole_frame():
    check(lambda lib, f: f.select(holistic(lib)))


def test_groups_that_are_each_too_large():
    check(lambda lib, f: f.group_by("few").agg(lib.col("x").median()), ordered=False, max_rows=700)


@pytest.mark.parametrize("keys", ["", "few,"], ids=["whole", "large_groups"])
def test_discrete_quantiles_are_values_themselves(keys):
    text = f"""
        SELECT {keys} quantile_disc(id + {2**62}, 0.3) AS exact, quantile_disc(name, 1) AS last,
            quantile_disc(x, 0) FILTER (WHERE n > 0) AS least,
            median(id::DECIMAL(12, 2)) AS money
        FROM t GROUP BY ALL
    """
    ours = in_parts(gf.sql(text, t=gf.from_arrow(TABLE)), max_rows=700)
    assert_matches(ours, duckdb_result(text, t=TABLE), ordered=False)


def test_histograms():
    rows = gf.from_arrow(TABLE).lazy()
    ours = in_parts(rows.group_by("few").hist("y", bin_count=12).sort("few", "breakpoint"))
    few, y = TABLE["few"].to_numpy(), TABLE["y"].to_numpy()
    counts = [np.histogram(y[few == key], 12, (y.min(), y.max()))[0] for key in range(3)]
    assert ours["count"].to_list() == np.concatenate(counts).tolist()


@pytest.mark.parametrize("how", ["inner", "left", "right", "full", "semi", "anti"])
@pytest.mark.parametrize("broadcast_bytes", [0, 10**6], ids=["partitioned", "broadcast"])
def test_joins(how, broadcast_bytes):
    def query(lib, left, right):
        order = {"maintain_order": "left_right"} if lib is pl else {}
        return left.select("id", "many").join(right.drop("side"), on="many", how=how, **order)

    check(query, TABLE, OTHER, ordered=how != "right", broadcast_bytes=broadcast_bytes)


def test_a_join_on_a_few_keys_that_are_each_too_large():
    def query(lib, left, right):
        order = {"maintain_order": "left_right"} if lib is pl else {}
        pairs = left.select("id", "few").join(right, left_on="few", right_on="side", **order)
        return pairs.filter(lib.col("id") == lib.col("many")).select("id", "z")

    check(query, TABLE, OTHER, broadcast_bytes=0, max_rows=900)


def test_a_join_checks_for_repeats_across_parts():
    left = gf.DataFrame({"k": [*range(3000), 0]}).lazy()
    with pytest.raises(gf.ComputeError, match="1:1"):
        in_parts(left.join(gf.DataFrame({"k": [5]}).lazy(), on="k", validate="1:1"))


@pytest.mark.parametrize("strategy", ["backward", "forward", "nearest"])
@pytest.mark.parametrize("by", [None, "few"])
def test_asof_joins(strategy, by):
    left = TABLE.select(["id", "few"]).sort_by("id")
    right = pa.table(
        {
            "id": np.sort(np.random.default_rng(2).integers(33_400, 34_300, 2500)) * 3,
            "few": OTHER["side"],
            "z": OTHER["z"],
        }
    )
    frames = [gf.from_arrow(table).lazy() for table in (left, right)]
    ours = frames[0].join_asof(frames[1], on="id", by=by, strategy=strategy)
    theirs = pl.from_arrow(left).join_asof(
        pl.from_arrow(right), on="id", by=by, strategy=strategy, check_sortedness=False
    )
    assert_matches(in_parts(ours, max_rows=1500), theirs)


def test_a_sort_is_stable():
    def query(lib, frame):
        order = {"maintain_order": True} if lib is pl else {}
        rows = frame.select("name", "few", "id")
        return rows.sort("name", "few", descending=[True, False], nulls_last=True, **order)

    check(query)


def test_a_sorts_splitters_fit_beside_few_rows():
    check(lambda lib, f: f.select("y").head(900).sort("y"), partition_bytes=600, max_rows=100)


@pytest.mark.parametrize("k", [5, 2000])
def test_top_k(k):
    check(lambda lib, f: f.select("id", "y").sort("y").head(k))


@pytest.mark.parametrize(("offset", "length"), [(0, 0), (700, 1500), (-900, 400), (-9000, 7000)])
def test_slices(offset, length):
    check(lambda lib, f: f.slice(offset, length))


def test_unique_and_row_index_and_concat():
    def query(lib, frame):
        rows = frame.select("many", "y")
        both = lib.concat([rows, rows.filter(lib.col("y") > 0)]).with_row_index()
        return both.unique("many", keep="last", maintain_order=True)

    check(query)


def test_gather():
    positions = np.random.default_rng(3).integers(-3000, 3000, 2000)
    rows = gf.from_arrow(TABLE.select(["id"])).lazy()
    picked = in_parts(rows.gather(positions.tolist()))
    assert picked["id"].to_list() == TABLE["id"].to_numpy()[positions].tolist()


def windows_of(*builders):
    def query(lib, frame):
        exprs = (build(*map(lib.col, ("n", "x"))) for build in builders)
        return frame.select(**{f"w{number}": expr for number, expr in enumerate(exprs)})

    return query


WINDOWS = {
    "carried": windows_of(
        lambda n, x: n.cum_sum(),
        lambda n, x: x.cum_max(),
        lambda n, x: x.cum_count(),
        lambda n, x: x.forward_fill(),
        lambda n, x: (n % 2 * 2 - 1).cum_prod(),
    ),
    "reversed": windows_of(lambda n, x: x.cum_sum(reverse=True), lambda n, x: n.backward_fill()),
    "overlapping": windows_of(
        lambda n, x: n.shift(700, fill_value=1),
        lambda n, x: x.diff(-2),
        lambda n, x: x.rolling_mean(9, min_samples=2, center=True),
        lambda n, x: x.forward_fill(1),
    ),
    "ewm": windows_of(
        lambda n, x: x.ewm_mean(alpha=0.001),
        lambda n, x: x.ewm_std(alpha=0.002, adjust=False, min_samples=600),
    ),
    "ranks": windows_of(lambda n, x: n.rank(), lambda n, x: n.rank("dense")),
    "by_key": windows_of(lambda n, x: (x.cum_sum() / x.count()).shift().over("many")),
    "aggregates": windows_of(lambda n, x: x - x.mean().over("few") + n.max()),
    "in_order": windows_of(lambda n, x: x.cum_sum().over(n.is_null() | True, order_by="id")),
}


@pytest.mark.parametrize("query", WINDOWS.values(), ids=WINDOWS.keys())
def test_windows(query):
    check(query)


def test_a_carry_survives_jobs_that_run_out_of_memory():
    check(windows_of(lambda n, x: x.cum_sum(), lambda n, x: x.cum_min(reverse=True)), max_rows=200)


def test_windows_of_groups_that_are_each_too_large():
    check(windows_of(lambda n, x: x.cum_sum().over("few")), max_rows=700)


def test_rolling_by_value():
    def query(lib, frame):
        rows = frame.drop_nulls("many")
        return rows.select(lib.col("y").rolling_sum_by("many", "90i"))

    check(query)


@pytest.mark.parametrize(
    "window",
    [
        "sum(n) OVER (ORDER BY many NULLS LAST)",
        "min(x) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING)",
        "avg(x) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
        "var_samp(x) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING)",
    ],
)
def test_frames_without_a_limit(window):
    text = f"SELECT id, {window} AS w FROM t"
    ours = in_parts(gf.sql(text, t=gf.from_arrow(TABLE)))
    assert_matches(ours, duckdb_result(text, t=TABLE), ordered=False, rtol=1e-9, check_types=False)


def test_rows_without_columns_are_counted():
    def query(lib, left, right):
        return left.head(1200).join(right.head(1100), how="cross").select(lib.len())

    check(query, TABLE, OTHER, broadcast_bytes=0)


def test_parts_that_are_all_empty():
    def query(lib, frame):
        rows = frame.filter(lib.col("y") > 99).select(lib.col("x").cum_sum().shift(), "y")
        return rows.sort("y").select(lib.col("x").sum(), lib.col("y").var(), lib.len())

    check(query)


def test_float_keys_meet_whatever_their_bits():
    keys = np.random.default_rng(4).integers(0, 900, 3000) / 2
    keys[::7], keys[1::7], keys[2::7], keys[3::7] = 0.0, -0.0, np.nan, -np.nan
    check(windows_of(lambda n, x: n.cum_count().over("x")), pa.table({"n": TABLE["n"], "x": keys}))


def test_lists_and_categories_and_foreign_types_ride_along():
    ids = TABLE["id"].to_pylist()
    table = pa.table(
        {
            "id": ids,
            "kind": TABLE["name"].dictionary_encode(),
            "items": [[number, 1] for number in ids],
            "blob": [str(number).encode() for number in ids],
        }
    )
    ours = in_parts(gf.from_arrow(table).lazy().sort("id"))
    assert_matches(ours, table.sort_by("id"), check_types=False)


def test_ewm_by_time():
    def query(lib, frame):
        rows = frame.select(lib.col("id").cast(lib.Datetime("us")), "x")
        return rows.sort("id").select(lib.col("x").ewm_mean_by("id", half_life="700us"))

    check(query)


def test_a_window_as_a_key_and_within_its_groups():
    def query(lib, frame):
        running = lib.col("few").cum_max()
        return frame.group_by(running.alias("key")).agg(running.sum())

    check(query, ordered=False)


def test_a_users_scan_is_carried():
    rows = gf.from_arrow(TABLE).lazy()
    ours = in_parts(rows.select(gf.col("id").accumulate(lambda a, b: a ^ b)), gathers=False)
    assert ours["id"].to_list() == np.bitwise_xor.accumulate(TABLE["id"].to_numpy()).tolist()
