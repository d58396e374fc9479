"""Arrays that are on the GPU stay there."""

import numpy as np
import pytest

from gpuframe import arrays
from gpuframe.targets import current_target

MATRIX = np.arange(60_000.0).reshape(200, 300) % 17


@pytest.fixture
def cupy(monkeypatch):
    target = current_target()
    if target.name != "cuda":
        pytest.skip("device arrays need the cuda target")
    download = target.download

    def status_only(buffer):
        assert buffer.nbytes <= 128, "an array was copied to the host"
        return download(buffer)

    monkeypatch.setattr(target, "download", status_only)
    return pytest.importorskip("cupy")


def test_cupy_in_and_out(cupy):
    matrix = cupy.asarray(MATRIX)
    for pick in (lambda m: m, lambda m: m.T[::2], lambda m: m.ravel()[1:], lambda m: m[:0]):
        ours, theirs = pick(matrix), pick(MATRIX)
        for axis in (0, -1):
            assert np.array_equal(arrays.cumsum(ours, axis).get(), np.cumsum(theirs, axis))
        assert np.array_equal(arrays.findall(ours).get(), np.flatnonzero(theirs))


def test_scatter_add_changes_a_strided_device_array(cupy):
    out = cupy.zeros((4, 2), "float32")
    arrays.scatter_add(out[:, 1], cupy.asarray([0, 3, 0]), 2)
    with pytest.raises(IndexError):
        arrays.scatter_add(out, cupy.asarray([0, 4]), 1)
    assert out.get().tolist() == [[0, 4], [0, 0], [0, 0], [0, 2]]


def test_work_follows_the_current_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        ones = cupy.zeros(1 << 26)
        for _ in range(16):
            ones += 1 / 16
        assert arrays.cumsum(ones)[-1].item() == 1 << 26


@pytest.mark.long
def test_pytorch_on_a_stream_of_its_own(cupy):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        ones = torch.zeros(1 << 26, dtype=torch.float64, device="cuda")
        for _ in range(16):
            ones += 1 / 16
        assert torch.from_dlpack(arrays.cumsum(ones))[-1].item() == 1 << 26
        arrays.scatter_add(ones, [1, 1], 2)
        assert ones[:3].tolist() == [1, 5, 1]


@pytest.mark.long
def test_jax(cupy, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    result = arrays.cumsum(jax.numpy.asarray(MATRIX), 0)
    assert np.array_equal(result.get(), np.cumsum(MATRIX, 0))
