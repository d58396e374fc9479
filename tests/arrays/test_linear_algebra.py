"""The pseudo-inverse and least squares of arrays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpuframe as gf
from gpuframe import arrays

SHAPES = [
    (1, 1),
    (9, 9),
    (33, 5),
    (5, 70),
    (32, 32),
    (2, 3, 7, 4),
    (300, 3, 3),
    (2, 1500, 4),
    (40, 90),
]
EMPTY = [(0, 3), (3, 0), (0, 0), (0, 4, 2), (2, 0, 3)]


def matrices(shape, rank, seed=0):
    """Small whole factors make the rank exact, in Float32 too."""
    random, (*stack, rows, columns) = np.random.default_rng(seed), shape
    left, right = (random.integers(-9, 10, (*stack, *s)) for s in ((rows, rank), (rank, columns)))
    return left @ right * 2.0 ** random.integers(-30, 30, (*stack, 1, 1))


def assert_close(ours, expected, tolerance):
    scale = np.abs(expected).max(axis=(-2, -1), keepdims=True, initial=0)
    assert ours.shape == expected.shape
    assert (np.abs(ours - expected) <= tolerance * scale).all()


@pytest.mark.parametrize("shape", SHAPES + EMPTY, ids=str)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-3)])
def test_the_four_moore_penrose_conditions(shape, dtype, tolerance):
    for seed, rank in enumerate([0, 1, min(shape[-2:]) // 2, 200]):
        a = matrices(shape, rank, seed).astype(dtype)
        inverse = arrays.pinv(a, 1e-13)
        assert inverse.dtype == dtype
        a, inverse = a.astype(float), inverse.astype(float)
        assert_close(a @ inverse @ a, a, tolerance)
        assert_close(inverse @ a @ inverse, inverse, tolerance)
        assert_close((a @ inverse).mT, a @ inverse, tolerance)
        assert_close((inverse @ a).mT, inverse @ a, tolerance)


@pytest.mark.parametrize(
    "options", [{}, {"rcond": [1e-2, 1e-9]}, {"rtol": None}, {"rtol": 0.5}, {"hermitian": True}]
)
def test_pinv_takes_numpys_arguments(options):
    a = np.array([np.diag([1, 1e-3, 1e-8, 0])] * 2, np.float32)
    assert_allclose(arrays.pinv(a, **options), np.linalg.pinv(a, **options), rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-290, 1, 1e290])
def test_units_change_nothing(scale):
    a = np.array([[1, 2], [2, 4], [3, 6]])
    assert_allclose(arrays.pinv(a * scale), a.T / 70 / scale, rtol=1e-14)


@pytest.mark.parametrize("shape", [(9, 9), (33, 5), (5, 70), (1500, 4), (40, 90), (0, 3), (3, 0)])
@pytest.mark.parametrize("widths", [(), (3,)])
@pytest.mark.parametrize("rank", [2, 200])
def test_lstsq_equals_numpys(shape, widths, rank):
    a, b = matrices(shape, rank), np.random.default_rng(1).integers(-9, 9, (shape[0], *widths))
    for ours, expected in zip(arrays.lstsq(a, b), np.linalg.lstsq(a, b), strict=True):
        assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
        assert_allclose(ours, expected, atol=1e-10 * np.abs(expected).max(initial=0))


def test_lstsq_takes_a_stack():
    a = np.stack([matrices((6, 3), rank) for rank in (9, 2)]).astype(np.float32)
    b = np.arange(12, dtype=np.float32).reshape(2, 6)
    x, residuals, ranks, values = arrays.lstsq(a, b)
    expected = [np.linalg.lstsq(*pair) for pair in zip(a, b, strict=True)]
    assert x.dtype == residuals.dtype == values.dtype == np.float32
    assert_allclose(x, [each[0] for each in expected], rtol=1e-5)
    assert_allclose(residuals, [expected[0][1], [np.nan]], rtol=1e-5)
    assert ranks.tolist() == [3, 2]


@pytest.mark.parametrize("shape", [(5, 6, 3), (90, 50)])
def test_a_device_array_gives_device_arrays(shape):
    if gf.DataFrame({"x": [1]}).target != "cuda":
        pytest.skip("needs a GPU")
    import cupy

    a = cupy.asarray(matrices(shape, 200))
    inverse, results = arrays.pinv(a), arrays.lstsq(a, a[..., 0])
    assert all(isinstance(each, cupy.ndarray) for each in (inverse, *results))
    assert_close(inverse.get(), np.linalg.pinv(a.get()), 1e-10)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: arrays.pinv(np.ones(3)), gf.InvalidOperationError, "Give a matrix"),
        (lambda: arrays.pinv(np.eye(2), 0.1, rtol=0.1), gf.InvalidOperationError, "not both"),
        (lambda: arrays.pinv(np.eye(2), [1, 2]), gf.InvalidOperationError, "rcond must be"),
        (lambda: arrays.pinv(np.eye(2) * 1j), gf.SchemaError, "complex"),
        (lambda: arrays.pinv(np.full((2, 2), np.nan)), gf.ComputeError, "NaN"),
        (lambda: arrays.lstsq(np.eye(2), np.ones(3)), gf.InvalidOperationError, "b needs"),
    ],
)
def test_bad_arguments_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
