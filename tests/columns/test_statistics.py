"""Bounds, storage and distinct estimates."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from tests.columns.support import LENGTHS, MILLIONS, table_of, texts, upload, with_nulls


def decimals(*values):
    return pa.array([None if n is None else Decimal(n) for n in values], pa.decimal128(38, 0))


def distinct(values):
    return table_of(upload(values)).distinct("x")


@pytest.mark.parametrize(
    ("values", "storage", "bounds"),
    [
        ([-128, 127], "int8", (-128, 127)),
        ([0, 128], "uint8", (0, 128)),
        ([-1, 128], "int16", (-1, 128)),
        ([65_535], "uint16", (65_535, 65_535)),
        ([-32_769, -5], "int32", (-32_769, -5)),
        ([2**32 - 1, 3], "uint32", (3, 2**32 - 1)),
        ([-(2**63), 2**63 - 1], "int64", (-(2**63), 2**63 - 1)),
        ([-(2**63)], "int64", (-(2**63), -(2**63))),
        (pa.array([2**64 - 1, 1], pa.uint64()), "uint64", (1, 2**64 - 1)),
        (pa.array([2**40, 0], pa.uint64()), "int64", (0, 2**40)),
        (pa.array([200, 255], pa.uint8()), "uint8", (200, 255)),
        ([True, True], "int8", (1, 1)),
        (pa.array([None], pa.int64()), "int8", (0, 0)),
        (pa.array([], pa.int64()), "int8", (0, 0)),
        (decimals(-300, None, 7), "int16", (-300, 7)),
        (decimals(2**63, 5), "uint64", (5, 2**63)),
        (decimals(2**63, -1), "int128", (-1, 2**63)),
        (decimals(2**64 + 9, 2**64 + 2, 2**65 + 1, 2**65), "int128", (2**64 + 2, 2**65 + 1)),
        (decimals(1 - 10**38, 10**38 - 1, 0), "int128", (1 - 10**38, 10**38 - 1)),
    ],
)
def test_storage_is_the_narrowest_for_the_exact_bounds(values, storage, bounds):
    layout = upload(values).layout
    assert (layout.storage, layout.bounds) == (storage, bounds)


@pytest.mark.parametrize("rows", [*LENGTHS[2:], MILLIONS])
def test_extremes_are_found_anywhere_and_never_in_a_null_slot(rows):
    values = np.zeros(rows, "int64")
    values[[0, rows // 2, rows - 2, rows - 1]] = -(2**60), -77, 2**60, 99
    layout = upload(pa.array(values, mask=abs(values) > 100)).layout
    assert (layout.storage, layout.bounds) == ("int8", (-77, 99))


@pytest.mark.parametrize("values", [[None, 1], [None, 1.5], [None, "a"], [None, True], [None, []]])
def test_there_is_validity_only_with_nulls(values):
    whole, rest = upload(pa.array(values)), upload(pa.array(values)[1:])
    assert whole.layout.nullable and whole.validity is not None
    assert not rest.layout.nullable and rest.validity is None


@pytest.mark.parametrize("count", [1, 2, 50, 3000, 40_000, 90_000, MILLIONS])
def test_distinct_numbers_are_estimated_within_two_percent(count):
    numbers = np.arange(max(2 * count, 100)) % count
    for values in (numbers * 1000, numbers << 36, numbers / 4, numbers.astype("float32")):
        assert distinct(values) == pytest.approx(count, rel=0.02)


def test_distinct_texts_and_wide_decimals():
    numbers = np.arange(60_000) % 20_000
    wide = decimals(*(int(n) << 64 for n in numbers))
    assert distinct(texts(numbers)) == pytest.approx(20_000, rel=0.02)
    assert distinct(wide) == pytest.approx(20_000, rel=0.02)


@pytest.mark.parametrize("width", ["float32", "float64"])
def test_zeros_are_one_value_and_so_are_nans(width):
    values = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf], width)
    assert round(distinct(values)) == 4


def test_null_slots_are_not_counted():
    numbers = np.arange(5000.0)
    assert round(distinct(pa.array(numbers, mask=numbers >= 10))) == 10


def test_the_estimate_is_capped_by_rows_and_range_and_exact_for_a_dictionary():
    assert distinct(pa.array([], pa.float64())) == 0
    assert distinct(pa.nulls(9, pa.float64())) == 1
    assert all(distinct(np.arange(rows) / 2) <= rows for rows in LENGTHS)
    assert all(distinct(np.arange(2 * size) % size) <= size for size in LENGTHS[1:])
    assert distinct(with_nulls(texts(np.arange(9000) % 321))) == 321


def test_the_estimate_is_kept_with_the_column(monkeypatch):
    column = upload([1.5, 2.5, 1.5])
    first = table_of(column).distinct("x")
    monkeypatch.setattr(column.target, "run", None)
    assert table_of(column).distinct("x") == first
