"""Plain text, dictionaries that the engine builds, and dictionaries that Arrow brings."""

import numpy as np
import pyarrow as pa
import pytest

from gpuframe.columns import encoding
from gpuframe.columns.arrow import text
from gpuframe.columns.arrow.buffers import download_array
from gpuframe.columns.movement import converted, decoded, take
from planner.ir.machine import INT64
from tests.columns.support import dictionary, download, texts, upload, with_nulls

AWKWARD = [
    "b",
    "",
    "a\0",
    "a",
    None,
    "Z",
    "é",
    "\uffff",
    "😀",
    "twelve bytes",
    "thirteen byte",
    "b",
]


def codes_of(column):
    return download_array(converted(column, INT64), pa.int64()).to_pylist()


def test_codes_compare_as_the_bytes_do():
    column = upload(AWKWARD)
    entries = sorted(set(AWKWARD) - {None}, key=str.encode)
    assert codes_of(column) == [None if t is None else entries.index(t) for t in AWKWARD]
    assert (column.layout.storage, column.layout.bounds) == ("int8", (0, len(entries) - 1))
    assert download(column.layout.dictionary.entries).to_pylist() == entries
    assert column.heaps == ()


def test_search():
    entries = upload(["b", "d", "\uffff", "😀"]).layout.dictionary
    found = [entries.search(wanted) for wanted in ("", "b", "c", "\uffff", "😀", "😁")]
    assert found == [(0, False), (0, True), (1, False), (2, True), (3, True), (4, False)]


@pytest.mark.parametrize(
    ("rows", "distinct", "has_dictionary"),
    [
        (1024, 1024, True),
        (1025, 1025, False),
        (40_000, 2500, True),
        (40_000, 2501, False),
        (40_000, 40_000, False),
    ],
)
def test_only_few_distinct_texts_get_a_dictionary(rows, distinct, has_dictionary):
    values = texts(np.random.default_rng(0).permutation(rows) % distinct)
    column = upload(values)
    assert (column.layout.dictionary is not None) == has_dictionary
    assert download(column).to_pylist() == values


def test_the_dictionary_limit_has_a_ceiling():
    assert encoding.dictionary_limit(10**10) == 2**21


@pytest.mark.parametrize("values", [AWKWARD, [], [None, None], ["", ""], ["x" * 100_000, "y"]])
@pytest.mark.parametrize("arrow_type", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
def test_encoding_can_be_turned_off(values, arrow_type, monkeypatch):
    values = pa.chunked_array([values], arrow_type)
    assert download(upload(values)) == values
    monkeypatch.setattr(encoding, "dictionary_limit", lambda rows: 0)
    column = upload(values)
    assert column.layout.storage == "text"
    assert download(column) == values


@pytest.mark.parametrize("arrow_type", [pa.string(), pa.string_view()], ids=str)
def test_text_that_outgrows_its_offsets_becomes_large(arrow_type, monkeypatch):
    column = upload(pa.array(["abc", "de"], arrow_type))
    monkeypatch.setattr(text, "_MAX_INT32_OFFSET", 4)
    assert download(column) == pa.chunked_array([["abc", "de"]], pa.large_string())


@pytest.mark.parametrize("index_type", ["int8", "uint8", "int16", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("value_type", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
@pytest.mark.parametrize(
    ("ordered", "codes"), [(False, [0, None, 1, 2, 0]), (True, [2, None, 0, 3, 2])]
)
def test_an_imported_dictionary_keeps_its_order_spares_and_flag(
    index_type, value_type, ordered, codes
):
    entries = pa.array(["low", "unused", "high", "mid"], value_type)
    values = dictionary([2, None, 0, 3, 2], entries, index_type, ordered=ordered)
    column = upload(values)
    assert codes_of(column) == codes
    assert download(column).chunk(0) == values
    assert download(take(column, column.layout, None, 1, 3)).chunk(0) == values[1:4]


def test_null_and_repeated_entries():
    values = dictionary([0, 1, 2, 3, None], [None, "lo", "hi", "lo"])
    column = upload(values)
    assert codes_of(column) == [None, 1, 0, 1, None]
    assert download(column).chunk(0) == values
    moved = download(take(column, column.layout, None, 0, 5)).chunk(0)
    assert (moved.to_pylist(), moved.dictionary) == (values.to_pylist(), values.dictionary)


def test_an_unused_null_entry_makes_no_validity():
    assert upload(dictionary([1, 1], [None, "a"])).validity is None


@pytest.mark.parametrize("entries", [[], [None]])
def test_a_dictionary_without_texts(entries):
    values = dictionary([None, None], pa.array(entries, pa.string()))
    column = upload(values)
    assert download(column).chunk(0) == values
    assert download(decoded(column)).to_pylist() == [None, None]


def test_each_chunk_may_have_its_own_dictionary():
    chunks = [dictionary([0, 1], ["oak", "elm"]), dictionary([0, 1, None, 2], ["fir", "oak", None])]
    column = upload(pa.chunked_array(chunks))
    assert codes_of(column) == [2, 0, 1, 2, None, None]
    result = download(column)
    assert result.type == chunks[0].type
    assert result.to_pylist() == ["oak", "elm", "fir", "oak", None, None]


def test_chunk_dictionaries_that_together_outgrow_their_index_type():
    chunks = [dictionary(range(100), texts(range(at, at + 100)), "int8") for at in (0, 100, 200)]
    result = download(upload(pa.chunked_array(chunks)))
    assert result.type == pa.dictionary(pa.int32(), pa.string())
    assert result.to_pylist() == texts(range(300))


def test_a_dictionary_field_on_plain_text_gives_its_value_type():
    values = with_nulls(texts(np.arange(300) % 7))
    assert download(decoded(upload(values.dictionary_encode()))).chunk(0) == values
