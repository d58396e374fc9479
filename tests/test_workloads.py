"""Analysts' queries give Polars' answers, from the same code."""

from functools import cache

import polars as pl
import pytest

import gpuframe as gf
from benchmarks.trial import WrongAnswerError
from benchmarks.workloads import clicks
from benchmarks.workloads.growth import grown
from benchmarks.workloads.suite import JOBS, check_rows
from tests.support import assert_matches

SUMS_OF_INT32 = ("volume", "volume_1m")


@cache
def frames(make_tables):
    tables = make_tables().items()
    return {lib: {name: lib.from_arrow(t).lazy() for name, t in tables} for lib in (gf, pl)}


@pytest.mark.filterwarnings("ignore:`cut` is deprecated", "ignore:regex_extract.*on the host")
@pytest.mark.parametrize(("family", "query"), JOBS.values(), ids=JOBS)
def test_workload(family, query):
    inputs = frames(family.tables)
    ours, expected = (query(lib, inputs[lib]).collect() for lib in (gf, pl))
    # Polars keeps the sum of Int32 an Int32, where ours is an Int64.
    widened = {name: pl.Int64 for name in SUMS_OF_INT32 if name in expected.columns}
    assert_matches(ours, expected.cast(widened), rtol=1e-7, atol=1e-9)


def test_copies_of_a_table_share_no_ids():
    table = clicks.tables()["clicks"]
    one, three = (pl.from_arrow(grown("clicks", table, copies)) for copies in (1, 3))
    for name in ("event_id", "user_id"):
        assert three[name].drop_nulls().n_unique() == 3 * one[name].drop_nulls().n_unique()


@pytest.mark.parametrize("wrong", [[1.0, 2.1], [1.0, None], [1.0, float("nan")], [1.0]])
def test_the_suites_check_refuses_a_wrong_answer(wrong):
    with pytest.raises(WrongAnswerError):
        check_rows(gf.DataFrame({"x": wrong}), pl.DataFrame({"x": [1.0, 2.0]}))
