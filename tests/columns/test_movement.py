"""Slices, gathers and concatenation, against pyarrow's."""

import gc
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from gpuframe.columns.movement import concatenate, converted, look_up, take
from planner.ir.machine import INT32, INT64, INT128, TEXT, UINT32, narrowest_storage
from planner.ir.source import Layout
from planner.ir.types import Bounds, Int64, String
from tests.columns.support import LENGTHS, MILLIONS, download, texts, upload, with_nulls

ROWS = 9000
_NUMBERS = np.random.default_rng(0).permutation(ROWS)
VALUES = {
    "bool": with_nulls(_NUMBERS % 3 == 0),
    "int8": pa.array(_NUMBERS % 200 - 100),
    "uint16": with_nulls(_NUMBERS * 7),
    "int32": pa.array(_NUMBERS * -1000),
    "uint64": with_nulls(~_NUMBERS.astype("uint64")),
    "int128": with_nulls([Decimal((int(n) - 4000) * 3**50) for n in _NUMBERS], pa.decimal128(38)),
    "float32": with_nulls((_NUMBERS / -7).astype("float32")),
    "float64": pa.array(_NUMBERS / -7),
    "codes": with_nulls(texts(_NUMBERS % 300)),
    "text": with_nulls(texts(_NUMBERS)),
    "null": pa.nulls(ROWS),
}


@pytest.fixture(scope="module", params=VALUES)
def sample(request):
    return VALUES[request.param], upload(VALUES[request.param])


@pytest.mark.parametrize("start", [0, 1, 32, 77])
def test_slices(sample, start):
    values, column = sample
    for count in LENGTHS[:-1]:
        result = take(column, column.layout, None, start, count)
        assert download(result).chunk(0) == values.slice(start, count)


@pytest.mark.parametrize("storage", [INT32, UINT32, INT64])
@pytest.mark.parametrize("make", [pa.array, with_nulls])
def test_gathers(sample, storage, make):
    values, column = sample
    numbers = make(np.random.default_rng(1).integers(0, ROWS, max(LENGTHS) + 5))
    rows = converted(upload(numbers), storage)
    layout = replace(column.layout, nullable=column.layout.nullable or rows.layout.nullable)
    for count in LENGTHS:
        result = take(column, layout, rows, 5, count)
        assert download(result).chunk(0) == values.take(numbers.slice(5, count))


def test_a_gather_of_millions():
    numbers = np.random.default_rng(2).permutation(MILLIONS)
    values, rows = with_nulls(numbers / 3), with_nulls(numbers, seed=1)
    assert download(look_up(upload(values), upload(rows))).chunk(0) == values.take(rows)


def test_a_null_row_number_is_not_followed():
    rows = upload(pa.array(np.array([2**60, 2**40]), mask=np.array([True, True])))
    wild = replace(upload([2**60, 2**40]), validity=rows.validity)
    wild = replace(wild, layout=replace(wild.layout, nullable=True))
    assert download(look_up(upload(pa.array([], pa.float64())), wild)).to_pylist() == [None, None]


def test_parts_are_joined_at_every_bit_offset(sample):
    values, column = sample
    counts = [0, *range(1, 35), 0, 1023, 5, 8193, 31, 1]
    parts = [take(column, column.layout, None, count % 9, count) for count in counts]
    expected = pa.concat_arrays([values.slice(count % 9, count) for count in counts])
    assert download(concatenate(parts, column.layout)).chunk(0) == expected


def test_parts_may_differ_in_storage_and_in_having_nulls():
    parts = [[-1, 2], [255, None, 0], [2**32 - 1], [-(2**15)] * 40]
    bounds = Bounds(-(2**15), 2**32 - 1)
    for storage in (narrowest_storage(bounds), INT128):
        result = concatenate([upload(part) for part in parts], Layout(Int64, storage, True, bounds))
        assert download(result).to_pylist() == [value for part in parts for value in part]


def test_parts_with_different_dictionaries_become_text_that_outlives_them():
    parts = [["b", None, "a"], texts(range(2000)), ["c", "b"]]
    result = concatenate([upload(part) for part in parts], Layout(String, TEXT, True))
    result = take(result, result.layout, None, 0, result.length)
    gc.collect()
    upload(["?" * 10] * 3000)
    assert download(result) == pa.chunked_array(parts)


def test_parts_of_different_arrow_types_lose_their_field():
    parts = [upload(pa.array([1], kind)) for kind in (pa.date64(), pa.timestamp("ms"))]
    assert download(concatenate(parts, parts[0].layout)).type == pa.timestamp("ms")
