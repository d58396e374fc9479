"""The 22 TPC-H queries against DuckDB."""

from functools import cache

import pytest

import gpuframe as gf
from benchmarks.tpch.data import QUERIES, generate, query_text
from tests.support import assert_matches, duckdb_result

SCALE = 0.01
TINY_SCALE = 0.002

# As written, a comma join is a cross product. The other queries' would have billions of rows.
FEASIBLE_AS_WRITTEN = (1, 4, 6, 11, 12, 13, 14, 15, 16, 17, 19, 20, 22)


@pytest.fixture(scope="module")
def tables_at(tmp_path_factory):
    @cache
    def load(scale):
        arrow = generate(scale, tmp_path_factory.mktemp("tpch"))
        return arrow, {name: gf.from_arrow(table) for name, table in arrow.items()}

    return load


def check(number, scale, tables, optimize):
    arrow, frames = tables
    text = query_text(number, scale)
    with gf.config(strict=True):
        ours = gf.sql(text, **frames).collect(optimize=optimize)
    assert_matches(ours, duckdb_result(text, **arrow), rtol=1e-12, check_types=False)


@pytest.mark.parametrize("number", QUERIES)
def test_query(number, tables_at, tier):
    check(number, SCALE, tables_at(SCALE), optimize=True)


@pytest.mark.long
@pytest.mark.parametrize("number", FEASIBLE_AS_WRITTEN)
def test_query_as_written(number, tables_at):
    check(number, TINY_SCALE, tables_at(TINY_SCALE), optimize=False)
