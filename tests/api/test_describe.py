"""`describe` of wide frames, beside Polars."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import gpuframe as gf
from gpuframe.execution import like_columns
from gpuframe.execution.stages import tiers
from gpuframe.targets import current_target
from tests.support import assert_matches

KINDS = [
    lambda random, rows, at: random.normal(size=rows),
    lambda random, rows, at: random.integers(-at, 10 ** (1 + at % 17), rows),
    lambda random, rows, at: random.integers(at, 2 * at + 9, rows).astype(str),
    lambda random, rows, at: random.integers(0, 10**12, rows).astype(str),
    lambda random, rows, at: random.random(rows) < 0.3,
    lambda random, rows, at: random.integers(0, 10 ** (at % 5), rows).astype("datetime64[D]"),
    lambda random, rows, at: random.integers(0, 10**9, rows).astype("timedelta64[ms]"),
]


def wide_frame(columns, rows):
    """Each kind comes with no nulls, with some and with nothing else."""
    random = np.random.default_rng(0)

    def column(at):
        mask = random.random(rows) < (0, 0.2, 1)[at % 3]
        return pa.array(KINDS[at % len(KINDS)](random, rows, at), mask=mask)

    return pl.DataFrame({f"c{at}": column(at) for at in range(columns)})


def assert_describes(ours, frame):
    """Polars rounds the mean of times another way, which shows in its last digit."""
    times = pl.selectors.expand_selector(frame, pl.selectors.temporal())
    but_mean = pl.when(pl.col("statistic") != "mean").then(pl.col(times))
    got = pl.from_arrow(ours.describe().to_arrow()).with_columns(but_mean)
    assert_frame_equal(got, frame.describe().with_columns(but_mean), rel_tol=1e-12, abs_tol=0)


@pytest.mark.parametrize("rows", [0, 1, 1500])
def test_columns_in_different_layouts(rows):
    frame = wide_frame(42, rows)
    assert_describes(gf.from_arrow(frame), frame)


def test_long_columns_keep_their_own_layouts(monkeypatch):
    monkeypatch.setattr(like_columns, "_MAX_WIDENED_ROWS", 10)
    frame = wide_frame(42, 100)
    assert_describes(gf.from_arrow(frame), frame)


def test_a_nan_stays_in_its_own_column():
    frame = pl.DataFrame({"a": [1.0, 2.0, 4.0], "b": [1.0, np.nan, 3.0], "c": [5.0, None, 6.0]})
    assert_describes(gf.from_arrow(frame), frame)


@pytest.mark.parametrize("columns", [5, 21], ids=["one_query", "by_column"])
def test_a_computed_input(columns):
    frame = wide_frame(columns, 100)
    ours = gf.from_arrow(frame).lazy().filter(gf.col("c0") > 0)
    assert_describes(ours, frame.filter(pl.col("c0") > 0))


def test_a_file_beyond_the_memory_limit_is_streamed(tmp_path):
    random = np.random.default_rng(0)
    frame = pl.DataFrame({f"c{at}": random.random(100_000) for at in range(12)})
    frame.write_parquet(path := tmp_path / "wide.parquet", row_group_size=10_000)
    with gf.config(memory_limit=current_target().memory.in_use + frame.estimated_size() // 2):
        ours = gf.scan_parquet(path).describe(None)
    assert_matches(ours, frame.describe(None), rtol=1e-12)


def test_code_is_generated_once_for_each_kind_of_column(monkeypatch):
    generated, generate = [], tiers.generate
    monkeypatch.setattr(tiers, "generate", lambda *args: generated.append(args) or generate(*args))
    frame, meter = gf.from_arrow(wide_frame(210, 100)), current_target().meter
    before = meter.interpreted_launches + meter.compiled_launches
    frame.describe()
    assert meter.interpreted_launches + meter.compiled_launches - before <= 3 * frame.width
    assert 0 < len(generated) <= 3 * len(KINDS)
    generated.clear()
    frame.describe()
    assert not generated
