"""A small result does not keep its input alive."""

import gc

import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe import col
from gpuframe.execution.result_compaction import SMALL_BYTES
from gpuframe.targets import current_target

ROWS = 100_000
TEXTS = [None if n % 5 == 3 else f"{n:050},{'é' * (n % 3)}" for n in range(ROWS)]
COLUMNS = {
    "text": lambda: pa.array(TEXTS),
    "repeating_text": lambda: pa.array(f"{n % 5000:0200}" for n in range(ROWS)),
    "dictionary": lambda: pa.array(TEXTS).dictionary_encode(),
    "binary_view": lambda: pa.array(TEXTS, pa.binary_view()),
    "list_view": lambda: pa.array([[text] for text in TEXTS], pa.list_view(pa.string())),
    "struct": lambda: pa.array({"text": text} for text in TEXTS),
}
PICKS = {
    "filter": (lambda rows: rows.filter(col("i") < 5), 5),
    "head": (lambda rows: rows.head(5), 5),
    "nothing": (lambda rows: rows.filter(col("i") < 0), 0),
}


def in_use():
    gc.collect()
    return current_target().memory.in_use + pa.total_allocated_bytes()


def result_of(query, column):
    before = in_use()
    result = query(gf.from_arrow(pa.table({"i": range(ROWS), "x": column()})))
    assert in_use() - before < SMALL_BYTES
    return result


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS.keys())
@pytest.mark.parametrize(("pick", "rows"), PICKS.values(), ids=PICKS.keys())
def test_picked_rows(pick, rows, column):
    picked, whole = result_of(pick, column).to_arrow()["x"], column()
    assert picked.type == whole.type
    assert picked.to_pylist() == whole[:rows].to_pylist()


def test_an_aggregate():
    result = result_of(lambda rows: rows.select(col("x").first()), COLUMNS["text"])
    assert result.rows() == [(TEXTS[0],)]


@pytest.mark.parametrize("items", [range(ROWS), TEXTS], ids=["numbers", "texts"])
def test_lists(items):
    lists = [None if n == 1 else [item, None, item] for n, item in enumerate(items)]

    def query(rows):
        return rows.select(col("x").list.slice(0, 2)).head(5)

    result = result_of(query, lambda: pa.array(lists))
    assert result["x"].to_list() == [each and each[:2] for each in lists[:5]]


def test_several_texts_move_together():
    def query(rows):
        x = col("x")
        return rows.select(x, again=x, tail=x.str.slice(48), full=x.fill_null("none")).head(5)

    rows = [(t, t, t and t[48:], t or "none") for t in TEXTS[:5]]
    assert result_of(query, COLUMNS["text"]).rows() == rows


def test_a_repeated_query_keeps_none_of_its_arena():
    query = gf.LazyFrame({"k": range(1000)}).group_by("k").len().select(col("len").sum())
    results, before = [query.collect()], in_use()
    results += [query.collect() for _ in range(3)]
    assert [each.item() for each in results] == [1000] * 4
    assert in_use() - before <= 3 * 512
