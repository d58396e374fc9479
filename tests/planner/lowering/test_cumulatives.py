import math
import re
from decimal import Decimal
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.targets import cpu, cuda
from tests.execution.tables import LENGTHS, both
from tests.programs import kernel_texts
from tests.support import assert_matches

inf, nan = math.inf, math.nan


@pytest.mark.parametrize("rows", LENGTHS)
def test_every_cumulative_in_one_scan(rows):
    def query(lib, t):
        x, n = lib.col("x"), lib.col("n")
        sign = lib.when(lib.col("flag")).then(-1.0).otherwise(1.0).cast(lib.Float64)
        return t.select(
            a=x.cum_sum(),
            b=n.cum_sum(),
            c=x.cum_min(),
            d=n.cum_max(),
            e=x.cum_count(),
            f=sign.cum_prod(),
            g=lib.col("day").cum_max(),
        )

    assert_matches(*both(query, rows))


@pytest.mark.parametrize("rows", LENGTHS)
@pytest.mark.parametrize("column", ["x", "n"])
def test_filter_then_cum_sum(rows, column):
    assert_matches(
        *both(lambda lib, t: t.filter(lib.col("u") < 0.3).select(lib.col(column).cum_sum()), rows)
    )


@pytest.mark.parametrize("rows", [0, 33, 250_001])
def test_scans_feed_scans_and_filters(rows, optimize):
    def query(lib, t):
        peak = lib.col("x").cum_sum().cum_max()
        return t.select("id", peak=peak).filter(lib.col("peak") > 0, lib.col("id") % 3 == 0)

    ours, theirs = both(query, rows)
    assert_matches(ours.collect(optimize=optimize), theirs)


def test_a_filter_does_not_cross_a_cumulative():
    frame = gf.LazyFrame({"x": [3, 8, 6, 11]}).with_columns(total=gf.col("x").cum_sum())
    assert frame.filter(gf.col("x") > 6).collect().rows() == [(8, 11), (11, 28)]


@pytest.mark.parametrize(
    ("values", "largest", "smallest"),
    [
        ([-inf, -inf, -8, None, -9], [-inf, -inf, -8, None, -8], [-inf, -inf, -inf, None, -inf]),
        ([nan, 2, nan, 6, 1, None], [nan, 2, 2, 6, 6, None], [nan, 2, 2, 2, 1, None]),
    ],
)
def test_extremes_skip_nan_and_null(values, largest, smallest):
    result = gf.DataFrame({"x": values}).select(a=gf.col("x").cum_max(), b=gf.col("x").cum_min())
    assert_matches(result, list(zip(largest, smallest, strict=True)))


def test_a_null_stays_null_and_the_total_goes_on():
    result = gf.DataFrame({"x": [None, 7, None, -2, 4]}).select(gf.col("x").cum_sum())
    assert result.rows() == [(None,), (7,), (None,), (5,), (9,)]


def test_only_an_output_row_can_overflow():
    big = 2**62
    # The second tile's own total is far out of range, though no running total is.
    values = [-big, -big] + [0] * 9000 + [big, big, big, big - 1]
    total = gf.col("n").cum_sum()
    assert gf.DataFrame({"n": values}).select(total).tail(1).item() == 2 * big - 1
    with pytest.raises(gf.ComputeError, match="overflows Int64"):
        gf.DataFrame({"n": [*values, 1, -5]}).select(total)


def test_integer_products_are_exact_or_raise():
    product = gf.col("n").cum_prod()
    assert gf.DataFrame({"n": [-2] * 63}).select(product).tail(1).item() == -(2**63)
    assert gf.DataFrame({"n": [-2, 0] + [-2] * 3000}).select(product).tail(1).item() == 0
    with pytest.raises(gf.ComputeError, match="overflows Int64"):
        gf.DataFrame({"n": [-2] * 64}).select(product)


def test_wide_totals():
    unsigned = pa.array([2**63, 2**63 - 1], pa.uint64())
    frame = gf.DataFrame({"d": [Decimal(10**30), Decimal("0.5")], "u": unsigned})
    assert frame.select(gf.col("d", "u").cum_sum()).rows() == [
        (Decimal(10**30), 2**63),
        (Decimal(f"{10**30}.5"), 2**64 - 1),
    ]


def test_float32_accumulates_in_float64():
    frame = gf.DataFrame({"x": [2.0**24] + [1.0] * 1000}).cast(gf.Float32)
    result = frame.select(gf.col("x").cum_sum())
    assert (result.dtypes, result.tail(1).item()) == ([gf.Float32], 16778216)


def test_a_running_sum_is_the_same_in_every_pass_of_a_query():
    """With more than two workers, tiles would otherwise combine in an order of chance."""
    rows, total = 2_000_000, gf.col("x").cum_sum()
    frame = gf.from_arrow(pa.table({"x": np.random.default_rng(0).random(rows) + 1})).lazy()
    totals = frame.select(total)
    with mock.patch.object(cpu, "worker_count", return_value=8):
        for _ in range(5):
            assert frame.select(total.arg_max()).collect().item() == rows - 1
            assert totals.select(gf.len().over("x").sum()).collect().item() == rows
            assert totals.top_k(1, by="x").collect().height == 1


@pytest.mark.parametrize(
    ("query", "passes"),
    [
        (lambda x: x.cum_sum() == x.cum_sum().max(), 2),
        (lambda x: x.cum_sum().max(), 0),
        (lambda x: x.cum_max().arg_max(), 0),
    ],
)
def test_only_a_repeated_scan_that_rounds_has_a_fixed_order(query, passes):
    plan = gf.DataFrame({"x": [0.1, 0.2]}).lazy().select(query(gf.col("x")))._plan
    fixed = [text for text in kernel_texts(plan, cuda.PROFILE) if "reproducible_carry" in text]
    assert [re.findall(r"^ROWS = \d+", text, re.M) for text in fixed] == [["ROWS = 4"]] * passes
