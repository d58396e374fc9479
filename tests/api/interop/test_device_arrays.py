"""Arrays on the target: CuPy's on a GPU and NumPy's otherwise, then PyTorch's and JAX's."""

import gc
from datetime import date

import numpy as np
import pytest

import gpuframe as gf
from gpuframe.targets import current_target

ELEMENTS = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float32",
    "float64",
]
BUSY_ROWS = 20_000_000


class OnlyDLPack:
    """An array of a library that gpuframe has never heard of."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.fixture
def xp():
    return pytest.importorskip("cupy") if current_target().name == "cuda" else np


@pytest.fixture
def cupy():
    if current_target().name != "cuda":
        pytest.skip("needs a GPU")
    return pytest.importorskip("cupy")


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if current_target().name == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a build of PyTorch for the GPU")
    return torch


@pytest.mark.parametrize("element", ELEMENTS)
@pytest.mark.parametrize("length", [0, 1, 4097])
def test_a_narrow_column_leaves_in_its_own_type(xp, element, length):
    values = (np.arange(length) % 100).astype(element)
    series = gf.Series("v", OnlyDLPack(xp.asarray(values)))
    np.testing.assert_array_equal(series.to_numpy(), values, strict=True)
    back = xp.from_dlpack(series)
    assert (back.dtype, back.tolist()) == (values.dtype, values.tolist())


def test_extreme_and_strided_values(xp):
    values = [-(2**63), 5, -1, 6, 2**63 - 1, 7]
    array = xp.asarray(np.array(values))
    for part in (slice(None, None, 2), slice(1, None)):
        assert xp.from_dlpack(gf.Series("v", OnlyDLPack(array[part]))).tolist() == values[part]


def test_a_frame_from_a_matrix_or_vectors(xp):
    matrix = xp.asarray(np.arange(6).reshape(3, 2))
    assert gf.DataFrame(OnlyDLPack(matrix), ["a", "b"]).rows() == [(0, 1), (2, 3), (4, 5)]
    frame = gf.DataFrame({"a": OnlyDLPack(matrix[:, 1]), "s": ["x", "y", "z"]})
    assert frame.rows() == [(1, "x"), (3, "y"), (5, "z")]


def test_a_boolean_of_any_byte_is_true(xp):
    flags = xp.asarray(np.array([0, 1, 200], "uint8")).view("bool")
    assert gf.Series("b", OnlyDLPack(flags)).sum() == 2


@pytest.mark.parametrize("element", ["int8", "int64", "float64"])
def test_no_array_shares_a_columns_memory(xp, element):
    source = xp.asarray(np.array([0, 1, 1, 2], element))
    series = gf.Series("k", OnlyDLPack(source))
    source.fill(100)
    xp.from_dlpack(series).fill(-100)
    assert series.to_list() == [0, 1, 1, 2]
    with pytest.raises(BufferError, match="only as a copy"):
        series.__dlpack__(copy=False)


def test_an_array_outlives_its_series(xp):
    array = xp.from_dlpack(gf.Series("v", np.arange(1000.0)))
    gc.collect()
    others = [gf.Series("w", np.zeros(1000)) for _ in range(8)]
    assert array.tolist() == list(range(len(others[0])))


def test_nothing_large_visits_the_host(xp):
    meter, source = current_target().meter, xp.asarray(np.arange(100_000))
    before = meter.uploaded_bytes + meter.downloaded_bytes
    xp.from_dlpack(gf.Series("v", OnlyDLPack(source)))
    assert meter.uploaded_bytes + meter.downloaded_bytes - before < 100


def test_nulls_become_nan_or_are_refused(xp):
    assert str(xp.from_dlpack(gf.Series("x", [1.5, None])).tolist()) == "[1.5, nan]"
    whole = gf.Series("n", [1, None])
    with pytest.raises(gf.InvalidOperationError, match="'n' has nulls.*fill_null"):
        xp.from_dlpack(whole)
    assert xp.from_dlpack(whole.head(1)).tolist() == [1]


@pytest.mark.parametrize("value", ["text", date(2024, 1, 1)])
def test_other_types_are_refused(xp, value):
    series = gf.Series("v", [value])
    assert not hasattr(series, "__cuda_array_interface__")
    with pytest.raises(gf.SchemaError, match="'v' is .* Cast it"):
        xp.from_dlpack(series)


def test_unfit_arrays_are_refused(xp):
    with pytest.raises(gf.SchemaError, match="holds float16"):
        gf.Series("v", OnlyDLPack(xp.zeros(2, "float16")))
    with pytest.raises(gf.InvalidOperationError, match="one dimension"):
        gf.Series("v", OnlyDLPack(xp.zeros((2, 2))))


def test_only_a_series_on_the_gpu_has_its_interface():
    series = gf.Series("v", [1])
    assert hasattr(series, "__cuda_array_interface__") == (series.target == "cuda")


def test_to_cupy(cupy):
    frame = gf.DataFrame({"n": [1, None, 3], "x": [0.5, 1.5, 2.5]})
    matrix = frame.to_cupy()
    assert isinstance(matrix, cupy.ndarray)
    np.testing.assert_array_equal(matrix.get(), frame.to_numpy(), strict=True)
    assert frame["x"].to_cupy(dtype=gf.Float32).dtype == "float32"
    assert gf.DataFrame(matrix, frame.columns)["x"].to_list() == [0.5, 1.5, 2.5]


def test_the_cuda_array_interface(cupy):
    class OnlyInterface:
        def __init__(self, owner):
            self.owner, self.__cuda_array_interface__ = owner, owner.__cuda_array_interface__

    series = gf.Series("n", OnlyInterface(cupy.asarray(np.arange(3))))
    array = cupy.asarray(OnlyInterface(series))
    assert (array.dtype, array.tolist()) == ("int64", [0, 1, 2])
    array.fill(9)
    assert series.to_list() == [0, 1, 2]


def test_to_torch_and_back(torch):
    frame = gf.DataFrame({"n": [1, 2], "b": [True, False]})
    tensor = frame.to_torch(dtype=gf.Float32)
    assert (tensor.device.type, tensor.dtype) == (frame.target, torch.float32)
    assert tensor.tolist() == [[1, 1], [2, 0]]
    assert torch.from_dlpack(frame["n"]).dtype == frame["n"].to_torch().dtype == torch.int64
    assert gf.DataFrame(tensor, ["a", "b"]).rows() == gf.DataFrame(tensor.cpu()).rows()
    with pytest.raises(gf.InvalidOperationError, match="detach"):
        gf.Series("v", tensor[0].requires_grad_())


@pytest.mark.usefixtures("cupy")
def test_work_on_another_stream_is_ordered_both_ways(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        source = torch.zeros(BUSY_ROWS, dtype=torch.float64, device="cuda")
        for _ in range(200):
            source += 1
        series = gf.Series("v", source)
        source.zero_()
        tensor = (series + 1).to_torch()
        for _ in range(200):
            tensor += 1
        least = tensor.min()
        del tensor
        overwriting = series * 0
        assert (least.item(), overwriting.max()) == (401, 0)


def test_jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if current_target().name == "cuda" and jax.default_backend() != "gpu":
        pytest.skip("needs a build of JAX for the GPU")
    array = jax.dlpack.from_dlpack(gf.Series("v", [1, 2], gf.Int32))
    assert gf.Series("v", array * 2).to_list() == [2, 4]
