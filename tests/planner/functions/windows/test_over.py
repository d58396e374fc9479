"""Any expression within `over` and `agg`, against Polars, and the shape of its program."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from planner.physical.device import kernels
from planner.physical.program import Argsort, Launch, Pipeline, RadixPartition
from tests.planner.functions.windows.groups import ROWS, both, frames, selected
from tests.programs import prepare
from tests.support import assert_matches

long = pytest.mark.long
x, n, t = gf.col("x"), gf.col("n"), gf.col("t")


def stages_of(frame, kind):
    return [stage for stage in prepare(frame._plan).stages if isinstance(stage, kind)]


@pytest.mark.parametrize(
    "keys",
    [
        ["skewed"],
        ["wide"],
        *(
            pytest.param(keys, marks=long)
            for keys in (["odd"], ["note"], ["city", "few"], ["wide", "t"])
        ),
    ],
    ids="+".join,
)
def test_kinds_of_key(keys):
    for rows in (0, 1, 1025, ROWS):
        assert_matches(*selected(lambda p: [p.col("x").cum_sum().over(keys)], rows))


@long
def test_far_more_groups_than_expected(monkeypatch):
    monkeypatch.setattr("planner.lowering.window.expressions.estimate_distinct", lambda *_: 1)
    ours, theirs = selected(lambda p: [p.col("x").cum_sum().over("wide")], 50_000)
    assert len(stages_of(ours, RadixPartition)) == 1
    assert_matches(ours, theirs)


@long
def test_three_digits_of_group_number():
    rng = np.random.default_rng(0)
    data = {"k": rng.integers(0, 3_000_000, 2_500_000), "x": rng.integers(0, 9, 2_500_000)}
    ours = gf.LazyFrame(data).select(x.cum_sum().over("k"))
    assert len(stages_of(ours, RadixPartition)) == 3
    assert_matches(ours, pl.DataFrame(data).select(pl.col("x").cum_sum().over("k")))


def test_null_keys_form_a_group():
    frame = gf.DataFrame({"k": ["p", None, "p", None, "p"], "x": [2, 10, None, 30, 5]})
    assert frame.select(x.cum_sum().over("k")).to_series().to_list() == [2, 10, None, 40, 7]


@pytest.mark.parametrize(
    "window",
    [
        {"partition_by": "few", "order_by": "odd", "descending": True},
        pytest.param({"partition_by": "wide", "order_by": ["t", "note"]}, marks=long),
        pytest.param({"order_by": "odd", "nulls_last": True}, marks=long),
    ],
    ids=["descending", "two_order_keys", "no_keys"],
)
def test_order_by(window):
    def expressions(p):
        x = p.col("x")
        return [each.over(**window) for each in (x.cum_sum(), x.shift(), x.first(), x.last())]

    assert_matches(*selected(expressions))


@long
def test_positions_follow_order_by():
    def expressions(p):
        x, odd = p.col("x"), p.col("odd")
        picks = x.arg_max(), x.get(-1), x.get(odd.arg_min()), odd.rank("ordinal")
        return [each.over("few", order_by="t") for each in picks]

    assert_matches(*selected(expressions))


def test_nested_functions():
    def expressions(p):
        x, t = p.col("x"), p.col("t")
        nested = x.cum_sum() / t.cum_sum(), x.cum_sum().shift().cum_max(), (x - x.max()).cum_sum()
        return [each.over("few") for each in nested]

    assert_matches(*selected(expressions))


@long
def test_functions_that_alternate_with_aggregates_and_sorts():
    def expressions(p):
        x, t = p.col("x"), p.col("t")
        total = x.cum_sum()
        nested = (total - total.max()).cum_min(), total.rank("min"), x.sort_by(t, "wide").diff()
        return [each.over("few") for each in nested]

    assert_matches(*selected(expressions))


def test_a_window_in_a_window_stays_within_the_outer_groups():
    def expressions(p):
        x = p.col("x")
        return [
            x.sum().over("t").max().over("few"),
            x.cum_sum().over("city").over("few", order_by="t"),
        ]

    assert_matches(*selected(expressions, rows=4097))


def test_the_keys_of_an_inner_window_are_computed_within_the_outer_groups():
    rows = gf.DataFrame({"g": [1, 1, 1, 2, 2], "x": [1, 2, 6, 10, 30]})
    least = x.sum().over(x > x.mean()).min()
    assert rows.select(least.over("g"))["x"].to_list() == [3, 3, 3, 10, 10]
    assert rows.group_by("g").agg(least).sort("g").rows() == [(1, 3), (2, 10)]


AGGREGATES = {
    "of_a_scan": lambda p, x, t: [x.cum_sum().max()],
    "at_an_extreme": lambda p, x, t: [
        # Of tied rows, Polars' `get` picks any.
        t.get(x.arg_min()) if p is gf else t.filter(x == x.min()).first()
    ],
    "end_of_a_sort": lambda p, x, t: [x.sort_by(t).last()],
}
RARER_AGGREGATES = {
    "below_a_quantile": lambda p, x, t: [x.filter(x <= x.quantile(0.05)).mean()],
    "by_position": lambda p, x, t: [x.get(0), x.get(p.len() // 2), x.drop_nulls().diff().sum()],
    "of_a_window": lambda p, x, t: [x.sum().over("city").max()],
    "ends_with_nulls_and_nan": lambda p, x, t: [
        x.sort_by("odd", t, "wide", descending=[down, True, False], nulls_last=last).first()
        for down in (False, True)
        for last in (False, True)
    ],
}


@pytest.mark.parametrize(
    "aggregates",
    [
        *(pytest.param(each, id=name) for name, each in AGGREGATES.items()),
        *(pytest.param(each, id=name, marks=long) for name, each in RARER_AGGREGATES.items()),
    ],
)
def test_agg(aggregates):
    def query(p, frame):
        # Polars sorts ties in any order unless it is asked not to, so `t` has none here.
        results = aggregates(p, p.col("x"), p.col("t") * ROWS + p.col("row"))
        return (
            frame.with_row_index("row")
            .group_by("few")
            .agg(each.alias(f"c{i}") for i, each in enumerate(results))
        )

    assert_matches(*both(query), ordered=False, rtol=1e-12)


@pytest.mark.parametrize("end", ["head", pytest.param("tail", marks=long)])
@pytest.mark.parametrize("in_order", [False, pytest.param(True, marks=long)])
def test_ends_of_groups(end, in_order):
    def query(p, frame):
        return getattr(
            frame.select("n", "skewed").group_by("skewed", maintain_order=in_order), end
        )(2)

    assert_matches(*both(query), ordered=in_order)


@long
def test_errors_in_the_data():
    frame = gf.DataFrame({"k": [1, 2, 1, 2], "x": [2**62, 2**62, -1, 2**62]})
    assert frame.head(3).select(x.cum_sum().over("k")).height == 3
    with pytest.raises(gf.ComputeError, match="overflows"):
        frame.select(x.cum_sum().over("k"))
    with pytest.raises(gf.ComputeError, match="out of range"):
        frame.group_by("k").agg(x.get(2))
    with pytest.raises(gf.ComputeError, match="one value for each row"):
        frame.select(gf.int_range(3))


@long
def test_an_untaken_branch_cannot_raise_in_a_partition():
    frame = gf.DataFrame({"k": [1, 1], "x": [2**62, 3]})
    safe = gf.when(x.shift().is_not_null()).then(x * x).otherwise(0)
    assert frame.select(safe.cum_sum().over("k")).to_series().to_list() == [0, 9]


@pytest.mark.parametrize("optimize", [True, pytest.param(False, marks=long)])
def test_the_optimizer_keeps_the_rows_and_order_that_a_window_reads(optimize):
    def query(p, frame):
        rows = frame.select("x", "few", "t").sort("t", "x")
        changes = rows.with_columns(change=p.col("x").diff().over("few"))
        return changes.filter(p.col("t") > 50).select(p.col("change").abs().sum())

    ours, theirs = both(query)
    assert_matches(ours.collect(optimize=optimize), theirs)


@long
def test_a_column_without_kernels_can_decide_a_window():
    table = pa.table({"k": [1, 1, 2], "blob": [None, b"a", None]})
    missing = gf.col("blob").is_null().cum_sum().over("k")
    assert gf.from_arrow(table).select(missing).to_series().to_list() == [1, 1, 1]


def test_windows_over_the_same_keys_share_a_partition():
    total = x.cum_sum()
    windows = [total, n.shift().forward_fill(), (total - total.mean()).cum_max()]
    query = frames()[0].select(w.over("few").alias(str(i)) for i, w in enumerate(windows))
    assert len(stages_of(query, RadixPartition)) == 1
    assert not stages_of(query, Argsort)


@pytest.fixture
def staging(monkeypatch):
    """The GPU's way to move rows, on either target."""
    monkeypatch.setattr("planner.lowering.window.partitioning._prefers_staging", lambda _: True)


def test_nested_functions_move_there_and_back_once(staging):
    query = frames()[0].select(x.cum_sum().shift().cum_max().over("few"))
    launched = [stage.function for stage in stages_of(query, Launch)]
    assert launched.count(kernels.sort.coalesced_scatter.scatter_rows) == 1


def test_a_filter_and_a_running_sum_are_one_kernel():
    query = frames()[0].filter(t > 3).select(x.cum_sum(), row=gf.int_range(gf.len()))
    assert len(stages_of(query, Pipeline)) == 1


def test_the_end_of_a_sort_sorts_nothing():
    query = frames()[0].group_by("few").agg(x.sort_by(t).last(), t.get(x.arg_min()))
    assert not stages_of(query, Argsort | RadixPartition)


@pytest.mark.parametrize("rows", [7167, 7169, 8192, 8193, ROWS])
@pytest.mark.parametrize("dtype", ["Int8", "Int16", "Float32", "Int64"])
def test_values_of_each_width_move_into_their_groups(dtype, rows, staging):
    """The lengths are around the tiles that each target stages."""
    scale = {"Int8": 1, "Int16": 300, "Float32": 1, "Int64": 2**40}[dtype]

    def query(p, frame):
        values = (p.col("x").cast(p.Int64) * scale).cast(getattr(p, dtype))
        stored = frame.select("skewed", values).collect().lazy()
        return stored.select(p.col("x").shift().over("skewed"))

    assert_matches(*both(query, rows))
