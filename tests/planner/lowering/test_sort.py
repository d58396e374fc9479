import numpy as np
import polars as pl
import pytest

import gpuframe as gf
from gpuframe.execution.stages import generic
from gpuframe.targets import current_target
from tests.execution.tables import FEW_LENGTHS, ROWS, both, frames, pipelines_of
from tests.support import assert_matches

ORDERS = {
    "float": (["odd"], [False], [False]),
    "mixed": (["city", "flag", "x"], [True, False, True], [True, False, False]),
    "text": (["note", "few"], [True, False], [True, True]),
    "several_words": (["few", "wide", "n"], [False, True, False], [False, False, True]),
}


def sorted_by(order):
    keys, descending, nulls_last = order

    def query(lib, t):
        stable = {} if lib is gf else {"maintain_order": True}
        return t.select("id", *keys).sort(
            keys, descending=descending, nulls_last=nulls_last, **stable
        )

    return query


@pytest.mark.parametrize("rows", FEW_LENGTHS)
@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS.keys())
def test_sort_is_stable(order, rows):
    assert_matches(*both(sorted_by(order), rows))


@pytest.mark.parametrize("limit", [1, 100, 5000])
@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS.keys())
def test_sort_then_head(order, limit):
    ours, theirs = both(sorted_by(order), 250_001)
    assert_matches(ours.head(limit), theirs.collect().head(limit))


def test_top_k_sorts_only_rows_past_a_threshold():
    ours, theirs = both(lambda _, t: t.select("id", "u").top_k(10, by="u"), ROWS)
    assert_matches(ours, theirs.sort("u", descending=True))
    assert any(
        "filter by the threshold of the top 10" in each.description for each in pipelines_of(ours)
    )


def test_top_k_by_a_key_of_more_than_one_word(monkeypatch):
    keys = [-(2**63), 2**63 - 2, 2**63 - 1, *range(100_000)]
    frame, sizes = gf.DataFrame({"k": keys}), []
    argsort = generic.argsort
    monkeypatch.setattr(
        generic, "argsort", lambda words: sizes.append(words[0].length) or argsort(words)
    )
    assert frame.top_k(4, by="k")["k"].to_list() == sorted(keys, reverse=True)[:4]
    assert max(sizes) < 10_000


def test_top_k_of_fewer_rows_than_expected():
    def query(lib, t):
        return t.filter(lib.col("u") * lib.col("u") < 1e-10).select("id", "u").sort("u").head(100)

    assert_matches(*both(query, 250_001))


def test_text_sorts_by_its_bytes(monkeypatch):
    monkeypatch.setattr("gpuframe.columns.encoding.dictionary_limit", lambda _: 0)
    rng = np.random.default_rng(1)
    pieces = ["", "\0", "a", "é", "aaaaaaa", "x" * 300]
    texts = [
        "".join(pieces[i] for i in rng.integers(0, 6, rng.integers(0, 6))) for _ in range(3000)
    ]
    assert gf.DataFrame({"s": texts}).sort("s")["s"].to_list() == sorted(texts, key=str.encode)


def test_sort_by_an_expression_that_reads_other_rows():
    def query(lib, t):
        return t.select("id", "few", "x").sort(lib.col("x").max().over("few") - lib.col("x"), "id")

    assert_matches(*both(query, 4097))


def test_concat_of_different_storage():
    ours, theirs = frames(1025)
    extra = {"n": [1, None], "city": ["Rome", None], "note": ["short", ""]}
    result = gf.concat([gf.LazyFrame(extra), ours.select(*extra), ours.select(*extra).head(3)])
    expected = pl.concat(
        [pl.LazyFrame(extra), theirs.select(*extra), theirs.select(*extra).head(3)]
    )
    assert_matches(result, expected)


@pytest.mark.parametrize("more", [0, 1])
@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS.keys())
def test_on_both_sides_of_the_library_sort(order, more):
    assert_matches(*both(sorted_by(order), current_target().profile.max_rank_sort_keys + more))
