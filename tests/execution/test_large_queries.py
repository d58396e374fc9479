"""Queries of very many columns, steps or constants."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.codegen import kernel
from gpuframe.execution.stages import pipelines
from gpuframe.targets import current_target
from planner.lowering import column_batches, operators
from tests.programs import kernel_texts
from tests.support import assert_matches

ROWS = 300

WIDE = {
    "compute": lambda p, t: t.filter(p.col("k") > 0).select("k", p.exclude("k") * 2),
    "scans": lambda p, t: t.select(p.exclude("k").cum_max()),
    "aggregate": lambda p, t: t.select(p.exclude("k").max()),
    "groups": lambda p, t: t.group_by("k").agg(p.all().max()).sort("k"),
}


def wide_table(columns):
    random = np.random.default_rng(columns)
    values = {f"c{number}": random.random(ROWS) for number in range(columns)}
    return pa.table({"k": random.integers(0, 5, ROWS) * 2**40, **values})


def distinct_kernels(query):
    return set(kernel_texts(query._plan, current_target().profile))


@pytest.fixture
def narrow_limits(monkeypatch):
    monkeypatch.setattr(column_batches, "_COMPUTED_PER_BATCH", 2)
    for module in (column_batches, operators):
        monkeypatch.setattr(module, "MAX_COMPUTED", 3)


@pytest.mark.parametrize("query", WIDE.values(), ids=WIDE.keys())
def test_outputs_computed_in_parts_line_up(query, narrow_limits):
    table = wide_table(6)
    ours = query(gf, gf.from_arrow(table).lazy())
    assert ours.explain().count("->") >= 3
    assert_matches(ours, query(pl, pl.from_arrow(table)).to_arrow())


@pytest.mark.parametrize("query", WIDE.values(), ids=WIDE.keys())
def test_more_columns_need_no_more_kernels(query):
    narrower, wider = (query(gf, gf.from_arrow(wide_table(n)).lazy()) for n in (80, 320))
    assert distinct_kernels(wider) == distinct_kernels(narrower)


@pytest.mark.long
@pytest.mark.parametrize("query", WIDE.values(), ids=WIDE.keys())
def test_a_thousand_columns(query):
    table = wide_table(1000)
    expected = query(pl, pl.from_arrow(table)).to_arrow()
    assert_matches(query(gf, gf.from_arrow(table).lazy()), expected)


def test_a_chain_that_keeps_adding_columns(narrow_limits):
    def chained(p, frame):
        for number in range(1, 9):
            frame = frame.with_columns((p.col(f"c{number - 1}") + 0.5).alias(f"c{number}"))
        return frame

    table = wide_table(1)
    ours = chained(gf, gf.from_arrow(table).lazy()).collect(optimize=False)
    assert_matches(ours, chained(pl, pl.from_arrow(table)).to_arrow())


def test_a_chain_longer_than_pythons_stack(optimize):
    frame = gf.LazyFrame({"c0": [0.5, 1.5]})
    for number in range(1500):
        frame = frame.rename({f"c{number}": f"c{number + 1}"})
    assert frame.collect(optimize=optimize).rows() == [(0.5,), (1.5,)]


def test_arguments_past_the_limit_are_read_from_memory(monkeypatch):
    for module in (kernel, pipelines):
        monkeypatch.setattr(module, "MAX_ARGUMENTS", 1)
    huge = Decimal(-(10**30))
    frame = gf.LazyFrame({"x": [0.5, None], "n": [7, 2**40], "d": [huge, Decimal(1)]})
    query = frame.select(gf.col("x") * 2.5, gf.col("n") - 9, gf.col("d") == huge)
    assert "more[5]" in query.explain(kernels=True)
    assert query.collect().rows() == [(1.25, -2, True), (None, 2**40 - 9, False)]


def test_arrays_that_outgrow_the_stack_share_block_memory_with_a_scan(monkeypatch):
    target = current_target()
    if target.profile.stack_bytes is None:
        pytest.skip("a GPU's compiler places the arrays")
    monkeypatch.setattr(target, "profile", replace(target.profile, stack_bytes=0))
    numbers = range(50_000)
    table = pa.table(
        {
            "n": [None if n % 7 == 0 else n for n in numbers],
            "x": [n % 100 / 4 for n in numbers],
            "d": [Decimal(10**30 + n) for n in numbers],
        }
    )

    def running(p, frame):
        return frame.filter(p.col("x") > 3).select("d", (p.col("n") * p.col("x")).cum_sum())

    ours = running(gf, gf.from_arrow(table).lazy())
    assert "scratch = advance(" in ours.explain(kernels=True)
    assert_matches(ours, running(pl, pl.from_arrow(table)).to_arrow())


@pytest.mark.long
def test_one_expression_of_more_columns_than_a_launch_takes():
    table = wide_table(1100).drop_columns("k")
    total = gf.from_arrow(table).select(total=gf.sum_horizontal(gf.all()))["total"].to_numpy()
    np.testing.assert_allclose(total, np.sum([column.to_numpy() for column in table], axis=0))
