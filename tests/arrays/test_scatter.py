"""`scatter_add` against `numpy.add.at`."""

import numpy as np
import pytest

import gpuframe as gf
from gpuframe import arrays


@pytest.mark.parametrize("out_type", ["float64", "float32", "int64", "int32"])
@pytest.mark.parametrize("index_type", ["int8", "uint16", "int32", "uint64"])
@pytest.mark.parametrize("value_type", ["float32", "float64", "int8", "uint32", "bool"])
def test_types_are_converted(out_type, index_type, value_type):
    rng = np.random.default_rng(2)
    indices = rng.integers(-100 * index_type.startswith("i"), 100, 20_001).astype(index_type)
    values = rng.integers(-9 * (value_type != "uint32"), 9, len(indices)).astype(value_type)
    out = np.arange(100, dtype=out_type)
    expected = out.copy()
    np.add.at(expected, indices.astype("int64"), values.astype(out_type))
    arrays.scatter_add(out, indices, values)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("shape", [(), (1,), (3,), (2, 3), (4, 2, 3)], ids=str)
def test_rows_of_a_strided_output(shape):
    whole, expected = np.zeros((3, 10)), np.zeros((3, 10))
    indices, values = (
        np.array([[0, 4], [4, 4], [-1, 2], [1, 0]]),
        np.random.default_rng(3).integers(1, 9, shape),
    )
    arrays.scatter_add(whole.T[::2], indices, values)
    np.add.at(expected.T[::2], indices, np.broadcast_to(values, (4, 2, 3)))
    np.testing.assert_array_equal(whole, expected)


def test_only_the_final_sum_must_fit():
    out = np.array([5, 2**63 - 1])
    arrays.scatter_add(out, [0] * 6 + [1], [2**63 - 1] * 3 + [1 - 2**63] * 3 + [-(2**63)])
    arrays.scatter_add(out, [0, 0], [2.9, -1.9])
    arrays.scatter_add(out, [], [])
    assert out.tolist() == [6, -1]


@pytest.mark.parametrize("index", [3, -4, 2**40, np.uint64(2**64 - 1)])
def test_an_index_out_of_range_leaves_the_output_untouched(index):
    out = np.ones(3)
    with pytest.raises(IndexError, match=f"index {index}, at position 1") as caught:
        arrays.scatter_add(out, np.array([0, index, 1], np.array(index).dtype), 1)
    assert isinstance(caught.value, gf.GpuFrameError)
    assert out.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("dtype", "value"), [("int8", 64), ("uint8", -1), ("int64", 2**62), ("int32", np.nan)]
)
def test_a_sum_that_does_not_fit_leaves_the_output_untouched(dtype, value):
    out = np.ones(2, dtype)
    with pytest.raises(gf.ComputeError, match=f"does not fit {dtype}"):
        arrays.scatter_add(out, [0, 1, 1], value)
    assert out.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("out", "indices", "values", "complaint"),
    [
        (np.zeros(0), [0], 1, "out of range"),
        ([0.0], [0], 1, "list cannot be"),
        (np.broadcast_to(0.0, 3), [0], 1, "ndarray cannot be"),
        (np.zeros(2, bool), [0], 1, "out holds bool"),
        (np.zeros(2), [0.0], 1, "indices hold float64"),
        (np.zeros(2), [True], 1, "findall"),
        (np.zeros(2), [0, 1], [1, 2, 3], r"shape \(3,\)"),
    ],
)
def test_bad_arguments(out, indices, values, complaint):
    with pytest.raises(gf.GpuFrameError, match=complaint):
        arrays.scatter_add(out, indices, values)
