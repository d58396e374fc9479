"""More rows, and more bytes of text, than 32 bits can count, against closed-form answers."""

import numpy as np
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.targets import current_target

pytestmark = pytest.mark.long

PERIOD = 251
"""Row i holds i % PERIOD. It is prime, so a row number that wrapped reads another value."""
CYCLES = 2**32 // PERIOD + 1000
ROWS = CYCLES * PERIOD
x = gf.col("x")


def require_memory(gigabytes):
    if current_target().free_bytes() < gigabytes * 10**9:
        pytest.skip(f"needs {gigabytes} GB on the target")


@pytest.fixture(scope="module")
def frame():
    require_memory(12)
    return gf.DataFrame({"x": np.tile(np.arange(PERIOD, dtype=np.uint8), CYCLES)}).lazy()


def test_a_filter_keeps_the_last_rows(frame):
    kept = frame.with_row_index("row").filter(x == 7).collect()["row"].to_numpy()
    assert np.array_equal(kept, np.arange(CYCLES) * PERIOD + 7)


def test_a_filter_writes_past_32_bits(frame):
    nearly_all = frame.with_row_index("row").filter(gf.col("row") != 1).select(x).collect()
    assert len(nearly_all) == ROWS - 1
    assert nearly_all.tail(2).rows() == [(PERIOD - 2,), (PERIOD - 1,)]


def test_a_sum_runs_through_every_row(frame):
    require_memory(40)
    sums = frame.select(x.cum_sum()).collect()
    rows = [0, 2**31, 2**32 - 1, 2**32, ROWS - 1]
    whole_cycle = PERIOD * (PERIOD - 1) // 2
    expected = [row // PERIOD * whole_cycle + sum(range(row % PERIOD + 1)) for row in rows]
    assert sums.gather(rows)["x"].to_list() == expected


def test_a_sum_runs_through_the_rows_of_a_filter(frame):
    sums = frame.filter(x == 250).select(x.cum_sum()).collect()["x"].to_numpy()
    assert np.array_equal(sums, np.arange(1, CYCLES + 1) * 250)


def test_groups_count_every_row(frame):
    groups = frame.with_row_index("row").group_by(x).agg(gf.len(), gf.col("row").max())
    last_cycle = ROWS - PERIOD
    assert sorted(groups.collect().rows()) == [(k, CYCLES, last_cycle + k) for k in range(PERIOD)]
    one_group = frame.group_by(x < PERIOD).agg(gf.len()).collect()
    assert one_group.rows() == [(True, ROWS)]


def test_gather_reaches_the_last_rows(frame):
    rows = [ROWS - 1, 2**32, 5, 2**32 - 1, 2**31]
    assert frame.gather(rows).collect()["x"].to_list() == [row % PERIOD for row in rows]


def test_text_of_more_than_four_gibibytes():
    require_memory(12)
    width, count = 1000, 2**32 // 1000 + 5000
    letters = np.full((count, width), ord("."), np.uint8)
    for place in range(7):
        letters[:, -1 - place] = np.arange(count) // 10**place % 10 + ord("0")
    buffers = [None, pa.py_buffer(np.arange(count + 1) * width), pa.py_buffer(letters)]
    notes = gf.from_arrow(pa.table({"x": pa.Array.from_buffers(pa.large_string(), count, buffers)}))
    totals = notes.select(x.str.tail(7).cast(gf.Int64).sum(), size=x.str.len_bytes().sum())
    assert totals.rows() == [(count * (count - 1) // 2, count * width)]
    last = f"{count - 1:07}"
    assert notes.filter(x.str.ends_with(last)).rows() == [(last.rjust(width, "."),)]
