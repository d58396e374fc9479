import math

import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.execution.stages import pipelines
from gpuframe.targets import current_target
from tests.execution.tables import FEW_LENGTHS, LENGTHS, both, frames
from tests.support import assert_matches


@pytest.mark.parametrize("rows", LENGTHS)
@pytest.mark.parametrize("share", [0.0, 0.01, 0.5, 1.0])
def test_filter_keeps_rows_in_order(rows, share):
    def query(lib, t):
        return t.filter(lib.col("u") < share).select("id", "x", "city", twice=lib.col("small") * 2)

    assert_matches(*both(query, rows))


@pytest.mark.parametrize("rows", FEW_LENGTHS)
def test_a_wide_frame_is_filtered_through_row_numbers(rows):
    assert_matches(*both(lambda lib, t: t.filter(lib.col("flag"), lib.col("x") > 0), rows))


@pytest.mark.parametrize("rows", LENGTHS)
def test_arg_where(rows):
    assert_matches(*both(lambda lib, t: t.select(lib.arg_where(lib.col("x") > 900)), rows))


def test_row_numbers_count_the_rows_that_are_left(optimize):
    def query(lib, t):
        numbered = t.filter(lib.col("u") < 0.5).with_row_index()
        return numbered.filter(lib.col("x") > 0).select("index", "id")

    ours, theirs = both(query, 250_001)
    assert_matches(ours.collect(optimize=optimize), theirs)


def test_nan_is_greatest_and_null_is_dropped():
    frame = gf.DataFrame({"x": [4.5, math.nan, None, -3, math.inf]})
    assert frame.select(gf.arg_where(gf.col("x") > 4)).rows() == [(0,), (1,), (4,)]


def test_sliced_arrow_input():
    b = pa.array([False, False, None, False, False, True, None, True, False, None, True])
    x = pa.array([None, 1, None, 2, 3, 40, 50, None, 60, 70, 80])
    frame = gf.from_arrow(pa.table({"b": b.slice(5, 5), "x": x.slice(5, 5)}))
    assert frame.filter("b").select("x").rows() == [(40,), (None,)]
    assert frame.select(gf.col("x").cum_sum()).rows() == [(40,), (90,), (None,), (150,), (220,)]


def test_output_that_outgrows_its_guessed_room_is_written_again(monkeypatch):
    ours, theirs = both(lambda lib, t: t.filter(lib.col("u") < 0.5).select("id", "x"), 250_001)
    monkeypatch.setattr(pipelines, "_SURELY_FREE_BYTES", 0)
    # The result takes 1.5 MB, and the first guess is half of what is free.
    monkeypatch.setattr(current_target(), "free_bytes", lambda: 2_000_000)
    assert_matches(ours, theirs)


def test_only_a_row_that_reaches_an_expression_makes_it_raise(optimize):
    frame = gf.LazyFrame({"n": [1, 2**62, None, 3]})
    n = gf.col("n")
    assert frame.filter(n < 9).select(n * 4).collect(optimize=optimize).rows() == [(4,), (12,)]
    with pytest.raises(gf.ComputeError, match="overflow"):
        frame.select(n * 4).collect(optimize=optimize)


@pytest.mark.parametrize(
    ("offset", "length"), [(0, 5), (3, None), (-4, 2), (-(10**7), 3), (10**7, 1)]
)
def test_slice_after_a_filter(offset, length):
    def query(lib, t):
        return t.filter(lib.col("u") < 0.5).select("id", "x").slice(offset, length)

    assert_matches(*both(query, 4097))


def test_gather():
    ours, theirs = frames(4097)
    rows = [0, 4096, -1, 7, 7, -4097]
    assert_matches(ours.collect().gather(rows), theirs.collect()[rows])
    with pytest.raises(gf.ComputeError, match="out of range"):
        ours.collect().gather([0, 4097, -1, 7, 7, -4097])
