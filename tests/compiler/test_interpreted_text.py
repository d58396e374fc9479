"""Forms of kernel text that few queries have, or that only a GPU is given."""

from dataclasses import replace

import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.codegen import generate_interpreted
from gpuframe.execution.stages import tiers
from gpuframe.targets import current_target
from tests.differential.shapes import check_shape
from tests.support import assert_matches


@pytest.fixture(autouse=True)
def interpreted():
    with gf.config(tier="interpreted"):
        yield


@pytest.fixture
def one_row_a_thread(monkeypatch):
    """As on a GPU, where a thread's arrays become variables and its row loops vanish."""

    def generate(pipeline, profile, fused):
        return generate_interpreted(pipeline, profile, replace(fused, interpreted_rows=1))

    monkeypatch.setattr(tiers, "generate_interpreted", generate)


def test_device_functions_of_one_name_do_not_hide_each_other():
    """Floor division has a module for 64 bits and one for 128."""
    narrow, wide, divisors = [-(2**50), 2**62, -7], [2**64 - 1, 5, 2**63], [3, 7, 2**40]
    table = pa.table({"narrow": narrow, "wide": pa.array(wide, pa.uint64()), "by": divisors})
    by, meter = gf.col("by"), current_target().meter
    before = meter.compiled_launches
    result = gf.from_arrow(table).select(
        a=gf.col("narrow") // by, b=gf.col("wide") // by.cast(gf.UInt64)
    )
    assert result.rows() == [
        (a // n, b // n) for a, b, n in zip(narrow, wide, divisors, strict=True)
    ]
    assert meter.compiled_launches == before


@pytest.mark.usefixtures("one_row_a_thread")
@pytest.mark.parametrize("seed", [47, 304])
def test_random_queries_with_one_row_a_thread(seed):
    check_shape(seed, positions=(3, 5))


@pytest.mark.usefixtures("one_row_a_thread")
def test_scans_with_one_row_a_thread():
    rows = range(700)
    table = pa.table(
        {"x": [i * 37 % 101 if i % 9 else None for i in rows], "g": [i % 5 for i in rows]}
    )

    def query(library):
        x = library.col("x")
        frame = library.from_arrow(table).lazy().filter(library.col("g") != 2)
        return frame.select(
            total=x.cum_sum(), most=x.cum_max().over("g"), spread=x.rolling_var(4, min_samples=2)
        ).collect()

    assert_matches(query(gf).to_arrow(), query(pl).to_arrow(), ordered=True, rtol=1e-9)
