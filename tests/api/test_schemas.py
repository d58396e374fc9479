"""Output names and types, against Polars. Nothing here runs a query."""

from datetime import date
from operator import attrgetter

import polars as pl
import pytest

import gpuframe as gf
from tests.api.frames import in_both, lazy_frames

EXPRESSIONS = {
    "leftmost_operand_names": lambda p: [p.col("n") + p.col("x"), 1 + p.col("k"), p.len()],
    "literals": lambda p: [p.lit(1), p.lit(1.5).alias("f"), p.lit(None).alias("z"), "k"],
    "typed_literals": lambda p: [p.lit(1, p.Int8), p.lit(date(2020, 1, 1)).alias("d")],
    "several_columns": lambda p: [p.col("n", "x") * 2, p.col(["s", "b"]).is_null()],
    "several_with_several": lambda p: p.col("k", "x") - p.col("k", "x").mean(),
    "all": lambda p: [p.all(), p.all().null_count().name.prefix("nulls_")],
    "star": lambda p: "*",
    "no_columns": lambda p: [],
    "names": lambda p: [
        (1 + p.col("k", "n")).name.keep(),
        (1 + p.col("x")).name.suffix("_z"),
        p.col("s").alias("u").name.map(str.upper),
    ],
    "when": lambda p: [
        p.when("b").then("s"),
        p.when(k=1).then(1).when(p.col("x") > 0, "b").then("n").otherwise(0) + 1,
    ],
    "shorthands": lambda p: [p.sum("x"), p.mean("k"), p.min("s", "d"), p.max("t")],
    "two_inputs": lambda p: [p.corr("k", "x"), p.cov("x", "n"), p.arctan2("n", "x")],
    "coalesce": lambda p: [p.coalesce("n", "x"), p.coalesce(p.col("k", "n"), 0)],
    "arg_where": lambda p: p.arg_where(p.col("x") > 0),
    "casts": lambda p: [p.col("k").cast(float), p.col("d").cast(p.Datetime), p.col("x").cast(int)],
    "over": lambda p: p.col("x", "k").sum().over("s", "b"),
}

METHODS = {
    "x": """is_null is_not_null is_nan is_not_nan is_finite is_infinite abs sign floor ceil round
        sqrt cbrt exp log log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh drop_nulls
        cum_sum cum_prod cum_min cum_max cum_count sum product mean min max median count null_count
        n_unique first last arg_min arg_max var std skew len""",
    "b": "not_ any all sum mean",
    "s": "str.len_chars str.len_bytes min first",
    "t": """dt.year dt.iso_year dt.quarter dt.month dt.week dt.day dt.weekday dt.ordinal_day dt.hour
        dt.minute dt.second dt.date""",
}

QUERIES = {
    "with_columns": lambda p, f, _: f.with_columns(p.col("k") * 0.5, z=p.col("x").max(), one=1),
    "drop": lambda p, f, _: f.drop("k", ["x"]).drop("nothing", strict=False),
    "swap_names": lambda p, f, _: f.rename({"k": "n", "n": "k"}),
    "rename_by_function": lambda p, f, _: f.rename(str.upper),
    "cast_some": lambda p, f, _: f.cast({"k": p.Int8, "x": p.Float32}),
    "cast_all": lambda p, _, r: r.cast(p.Float32),
    "fill_null_widens_numbers": lambda p, f, _: f.fill_null(0.5),
    "with_row_index": lambda p, f, _: f.with_row_index("row"),
    "all_leaves_out_keys": lambda p, f, _: f.group_by(p.col("k") + 1).agg(p.all().count()),
    "named_key": lambda p, f, _: f.group_by("s", z=p.col("k") + 1).agg(p.all().first()),
    "group_len": lambda p, f, _: f.group_by(["s", "b"]).len("rows"),
    "group_mean": lambda p, _, r: r.group_by("k").mean(),
    "group_quantile": lambda p, _, r: r.group_by("k").quantile(0.5),
    "cross": lambda p, f, r: f.join(r, how="cross", suffix="_r"),
    "join_where": lambda p, f, r: f.join_where(r, p.col("x") < p.col("x_right")),
    "diagonal": lambda p, f, r: p.concat([f, r], how="diagonal_relaxed"),
    "relaxed": lambda p, f, r: p.concat([r.select("k"), f.select("k")], how="vertical_relaxed"),
}


def assert_same_schema(query):
    ours, theirs = (frame.collect_schema() for frame in in_both(query))
    counts_widened = [
        (name, str(dtype).replace("UInt32", "Int64")) for name, dtype in theirs.items()
    ]
    assert [(name, str(dtype)) for name, dtype in ours.items()] == counts_widened


@pytest.mark.parametrize("exprs", EXPRESSIONS.values(), ids=EXPRESSIONS.keys())
def test_select(exprs):
    assert_same_schema(lambda p, orders, _: orders.select(exprs(p)))


@pytest.mark.parametrize(
    ("column", "path"), [(column, path) for column in METHODS for path in METHODS[column].split()]
)
def test_method(column, path):
    assert_same_schema(lambda p, orders, _: orders.select(attrgetter(path)(p.col(column))()))


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES.keys())
def test_frame_operation(query):
    assert_same_schema(query)


@pytest.mark.parametrize("coalesce", [None, True, False])
@pytest.mark.parametrize("how", ["inner", "left", "right", "full", "semi", "anti"])
@pytest.mark.parametrize(
    "keys", [("k", "k"), ("k", "j"), ("n", "j"), (["k", "x"], ["k", "x"])], ids=str
)
def test_join(keys, how, coalesce):
    left_on, right_on = keys
    assert_same_schema(
        lambda p, f, r: f.join(r, how=how, left_on=left_on, right_on=right_on, coalesce=coalesce)
    )


def test_a_computed_join_key_merges_no_columns():
    assert_same_schema(
        lambda p, f, r: f.join(r, left_on=["k", p.col("k") + 1], right_on=["k", "j"])
    )


def test_a_suffixed_name_may_be_taken_if_its_column_is_dropped():
    assert_same_schema(lambda p, f, r: f.with_columns(k_right=1).join(r, on="k"))


def test_integer_sums_counts_and_positions_are_int64():
    orders, _ = lazy_frames(gf)
    n = gf.col("n")
    result = orders.with_row_index().select("index", a=n.sum(), b=n.cum_sum(), c=n.count())
    assert result.dtypes == [gf.Int64] * 4


def test_a_string_is_a_column_before_it_is_sql():
    orders, _ = lazy_frames(gf)
    frame = orders.select("x * 2 AS twice", gf.col("s").alias("k + 1"), "k")
    assert frame.select("twice", "k + 1", z="k + 2").schema == {
        "twice": gf.Float64,
        "k + 1": gf.String,
        "z": gf.Int64,
    }


def test_a_shared_subexpression_is_resolved_once():
    orders, _ = lazy_frames(gf)
    doubled = gf.col("x")
    for _ in range(60):
        doubled = doubled + doubled
    assert orders.select(doubled).schema == {"x": gf.Float64}
    assert len(repr(doubled)) < 1000


def test_a_schema_is_a_copy():
    orders, _ = lazy_frames(gf)
    orders.collect_schema().clear()
    assert orders.schema.names() == orders.columns == ["k", "n", "x", "s", "b", "d", "t"]
    assert orders.schema.dtypes() == orders.dtypes
    assert orders.width == 7


@pytest.mark.parametrize("test", ["is_numeric", "is_integer", "is_float", "is_temporal"])
def test_types_have_the_categories_of_polars(test):
    def answers(p):
        plain = [p.Null, p.Boolean, p.UInt8, p.Int64, p.Float32, p.Date, p.String]
        others = [p.Decimal(9, 2), p.Datetime("ms"), p.Duration("ns"), p.Enum(["a"])]
        return [getattr(dtype, test)() for dtype in plain + others]

    assert answers(gf) == answers(pl)
