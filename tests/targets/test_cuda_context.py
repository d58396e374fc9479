"""The CUDA target keeps to its GPU, whatever device, stream and allocator the caller has."""

import numpy as np
import pytest

import gpuframe as gf
from gpuframe.targets import current_target
from tests.targets.test_targets import run_python

# No test machine has two GPUs, or a V100, so these programs run on a mock of CuPy.
MOCK = """
import sys, threading
from unittest import mock

class Current(threading.local):
    device = 0

current, cupy, used = Current(), mock.MagicMock(), []
properties = {"major": 9, "minor": 0, "sharedMemPerBlockOptin": 232448, "multiProcessorCount": 132}
cupy.cuda.runtime.getDevice = lambda: current.device
cupy.cuda.runtime.getDeviceProperties = lambda _: properties
cupy.cuda.runtime.memsetAsync = lambda *_: used.append(current.device)
cupy.cuda.alloc = lambda _: used.append(current.device) or mock.MagicMock(ptr=512)
cupy.cuda.nvrtc.getSupportedArchs = lambda: (75, 90, 120)
cupy.cuda.runtime.setDevice = lambda number: setattr(current, "device", number)
sys.modules.update({"cupy": cupy, "cupy.cuda": cupy.cuda})
from gpuframe.targets.cuda.device import CudaTarget
"""


def test_calls_go_to_the_targets_gpu_and_leave_the_current_one_alone():
    program = """
current.device = 1
target = CudaTarget()
thread = threading.Thread(target=target.filled, args=[8])
thread.start(), thread.join()
current.device = 2
target.filled(8)
print(used, current.device)
"""
    assert run_python(MOCK + program).stdout == "[1, 1, 1, 1] 2\n"


def test_a_gpu_that_the_toolkit_cannot_compile_for_does_not_open():
    program = """
for properties["major"] in (7, 12, 14):
    try:
        print(CudaTarget().name)
    except RuntimeError as error:
        print(str(error).partition(", ")[2])
"""
    assert run_python(MOCK + program).stdout.splitlines() == [
        "7.0. Install gpuframe[cuda12]",
        "cuda",
        "14.0. Upgrade the CUDA packages",
    ]


@pytest.fixture
def cupy():
    if current_target().name != "cuda":
        pytest.skip("needs a GPU")
    return pytest.importorskip("cupy")


def test_frames_pass_between_streams(cupy):
    rows, streams = 1 << 24, [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
    for step in range(10):
        with streams[0]:
            values = cupy.full(rows, float(step)).cumsum()
        frame = gf.DataFrame({"x": values}).reverse()
        with streams[1]:
            frame = frame.reverse()
        assert frame["x"][-1] == step * rows


def test_memory_that_another_allocator_holds_in_reserve_counts_as_free(cupy):
    target, pool = current_target(), cupy.cuda.MemoryPool()
    pool.malloc(1 << 30)
    for allocator in (pool.malloc, lambda nbytes: pool.malloc(nbytes)):
        with cupy.cuda.using_allocator(allocator):
            assert target.free_bytes() > cupy.cuda.runtime.memGetInfo()[0] + (1 << 29)
            assert gf.Series("x", np.arange(9)).sum() == 36


FULL_POOL = """
import cupy, gpuframe as gf
frame = gf.DataFrame({"x": [4.0, 9.0]})
held, nbytes = [], 1 << 36
while nbytes >= 1 << 20:
    try:
        held.append(cupy.cuda.alloc(nbytes))
    except MemoryError:
        nbytes //= 2
del held
print(frame.select(gf.col("x").sqrt().sin().cum_sum() > 1).rows())
print(gf.Series("n", range(1 << 22)).sum())
"""


@pytest.mark.long
def test_kernels_load_when_the_pool_holds_the_whole_gpu(cupy):
    ran = run_python(FULL_POOL)
    assert ran.stdout.splitlines() == ["[(False,), (True,)]", str(sum(range(1 << 22)))], ran.stderr
