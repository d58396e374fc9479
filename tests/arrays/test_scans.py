"""`findall`, `cumsum` and `accumulate` against NumPy."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest

import gpuframe as gf
from gpuframe import arrays
from gpuframe.arrays.exchange import exported, imported

SHAPES = [(1,), (70_001,), (1, 1), (33, 1), (3, 4097), (1025, 6), (9000, 2), (5, 67, 48), (2, 0, 3)]


def sample(shape, dtype):
    return np.random.default_rng(1).integers(0, 100, shape).astype(dtype)


def assert_same(ours, expected):
    assert type(ours) is np.ndarray
    np.testing.assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("dtype", ["float64", "int8"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_cumsum_along_every_axis(shape, dtype):
    array = sample(shape, dtype) - 50
    for axis in (None, -1, *range(len(shape))):
        assert_same(arrays.cumsum(array, axis), np.cumsum(array, axis))


@pytest.mark.parametrize(
    ("dtype", "total"), [("bool", "int64"), ("uint64", "uint64"), ("float32", "float32")]
)
def test_cumsum_adds_in_64_bits(dtype, total):
    array = sample((300, 7), dtype)
    array[0] = 2**63 if dtype == "uint64" else 2**24
    wide = "float64" if dtype == "float32" else total
    for axis in (0, 1) if dtype != "uint64" else (0,):
        assert_same(arrays.cumsum(array, axis), np.cumsum(array, axis, wide).astype(total))


@pytest.mark.parametrize("axis", [0, 1])
def test_cumsum_raises_only_if_a_total_overflows(axis):
    line = np.array([-(2**63), 2**63 - 1, 2**63 - 1, -(2**63)] + [0] * 60)
    array = np.stack([line, line], 1 - axis)
    assert_same(arrays.cumsum(array, axis), np.cumsum(array, axis))
    with pytest.raises(gf.ComputeError, match="overflows Int64"):
        arrays.cumsum(np.full((2, 2), 2**62), axis)


def test_strided_and_foreign_input():
    class Exporter:
        def __dlpack__(self, **options):
            return array.__dlpack__(**options)

        def __dlpack_device__(self):
            return array.__dlpack_device__()

    array = sample((40, 30), "float64")
    for view in (array.T, array[::-2, 1::3], array.ravel()[1:], np.broadcast_to(array[0], (4, 30))):
        assert_same(arrays.cumsum(view, 0), np.cumsum(view, 0))
    for twin in (Exporter(), array.astype(">f8"), array.tolist()):
        assert_same(arrays.cumsum(twin, 1), np.cumsum(array, 1))


def latest(earlier, later):
    return later if later % 5 == 0 else earlier


@pytest.mark.parametrize("shape", [(5, 67, 48), (3, 4097), (2, 0)], ids=str)
def test_accumulate_keeps_the_order(shape):
    array = sample(shape, "int16")
    for axis in range(len(shape)):
        expected = np.frompyfunc(latest, 2, 1).accumulate(array, axis, object).astype("int16")
        assert_same(arrays.accumulate(array, latest, axis), expected)


def test_accumulate_fails_as_in_a_frame():
    def strict_add(a, b):
        if b == 0:
            raise ValueError
        return a + b

    ones = np.ones((200, 2), "int8")
    with pytest.raises(gf.ComputeError, match="overflows Int8"):
        arrays.accumulate(ones, strict_add, 0)
    with pytest.raises(gf.ComputeError, match="raise ValueError"):
        arrays.accumulate(ones - 1, strict_add, 0)
    widened = arrays.accumulate(ones, gf.udf(returns=gf.Int64)(strict_add), 0)
    assert_same(widened, np.cumsum(ones, 0))


@pytest.mark.parametrize("shape", [(0,), (1,), (300, 301)], ids=str)
def test_findall(shape):
    array = sample(shape, "float64")
    for each in (array > 50, array < 0, np.where(array > 90, np.nan, -(array // 50))):
        assert_same(arrays.findall(each), np.flatnonzero(each))


@pytest.mark.parametrize(
    ("array", "axis", "complaint"),
    [
        ([[1]], 2, "no axis 2"),
        ([[1]], 0.0, "no axis 0.0"),
        ([1j], 0, "holds complex128"),
        ([[1], []], 0, "cannot read a list"),
        (np.ma.array([1], mask=[True]), 0, "masks are not read"),
    ],
)
def test_bad_input(array, axis, complaint):
    with pytest.raises(gf.GpuFrameError, match=complaint):
        arrays.cumsum(array, axis)


def test_a_result_leaves_its_padding_on_the_target():
    (padded,) = imported("cumsum", np.arange(4, dtype="int16"))
    elsewhere = replace(padded, home=copy(padded.home), shape=(3,))
    assert exported(elsewhere).tolist() == [0, 1, 2]


def test_a_float_sum_recovers_from_an_overflow():
    got = arrays.cumsum(np.array([1, 1, -1, -1, -1, -1]) * 2.0**1023)
    assert_same(got, np.array([1, np.inf, 1, 0, -1, -np.inf]) * 2.0**1023)
