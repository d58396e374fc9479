"""Aggregates share sorts, and like columns of a wide query share kernels."""

from itertools import combinations

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.targets import current_target
from planner.lowering import lower
from planner.physical.program import Argsort
from tests.programs import kernel_texts
from tests.support import assert_matches

ROWS = 200


def mixed_table(columns):
    """Six kinds of column, in no regular order."""
    random = np.random.default_rng(0)
    kinds = [random.random(ROWS), random.integers(0, 99, ROWS), random.integers(0, 10**12, ROWS)]
    masks = [None, random.random(ROWS) < 0.2]
    return pa.table(
        {
            f"c{at}": pa.array(random.permutation(kinds[kind % 3]), mask=masks[kind % 2])
            for at, kind in enumerate(random.permutation(columns) % 6)
        }
    )


@pytest.mark.parametrize("keys", [(), ("k",)], ids=["whole", "groups"])
def test_quantiles_of_one_operand_and_filter_share_a_sort(keys):
    def query(lib, frame):
        x, y = lib.col("c0"), lib.col("c1")
        results = {
            "median": x.median(),
            "low": x.quantile(0.1, "lower"),
            "high": x.quantile(0.9, "higher"),
            "filtered": x.filter(y > y * 0).median(),
            "none": x.filter(y < y * 0).median(),
        }
        return frame.group_by(keys).agg(**results) if keys else frame.select(**results)

    table = mixed_table(6).append_column("k", pa.array(np.arange(ROWS) % 3))
    ours = query(gf, gf.from_arrow(table).lazy())
    assert_matches(ours, query(pl, pl.from_arrow(table)), ordered=False)
    stages = lower(ours._plan, current_target().profile).stages
    assert sum(isinstance(stage, Argsort) for stage in stages) == 3
    assert ("mark where each key starts" in ours.explain()) == bool(keys)


@pytest.mark.parametrize(
    "query",
    [
        lambda lib, frame: frame.mean(),
        lambda lib, frame: frame.std(),
        lambda lib, frame: frame.null_count(),
        lambda lib, frame: frame.with_columns(lib.all() * 2 + 1),
    ],
    ids=["mean", "std", "null_count", "with_columns"],
)
def test_mixed_columns_share_kernels(query):
    table = mixed_table(240)
    ours = query(gf, gf.from_arrow(table).lazy())
    texts = kernel_texts(ours._plan, current_target().profile)
    assert len(set(texts)) <= len(texts) // 3
    assert_matches(ours, query(pl, pl.from_arrow(table)), rtol=1e-12)


def test_tiles_of_a_correlation_matrix_share_kernels():
    random = np.random.default_rng(0)
    table = pa.table({f"c{at}": random.random(ROWS) for at in range(20)})

    def query(lib, frame):
        pairs = combinations(table.column_names, 2)
        return frame.select(lib.corr(a, b).alias(f"{a} {b}") for a, b in pairs)

    ours = query(gf, gf.from_arrow(table).lazy())
    assert len(set(kernel_texts(ours._plan, current_target().profile))) <= 6
    assert_matches(ours, query(pl, pl.from_arrow(table)), atol=1e-12)
