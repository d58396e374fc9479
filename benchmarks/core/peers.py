"""The fastest known filter, scan and histogram: CUB's on a GPU, and NumPy's in its place."""

from __future__ import annotations

import ctypes
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import numpy as np

from benchmarks.core.arrays import Array


class Algorithms(Protocol):
    """Like a query, each call allocates its result and learns its length."""

    name: str

    def select_below(self, values: Array, limit: float) -> Array: ...

    def running_sum(self, values: Array) -> Array: ...

    def histogram(self, values: Array, bins: int) -> Array:
        """Counts in even bins from 0 to 1."""


class NumPyAlgorithms:
    name = "NumPy"

    def select_below(self, values: Array, limit: float) -> Array:
        return values[values < limit]

    def running_sum(self, values: Array) -> Array:
        return values.cumsum()

    def histogram(self, values: Array, bins: int) -> Array:
        return np.histogram(values, bins, (0, 1))[0]


class CubAlgorithms:
    """Starts building `cub.cu` in the background, and waits for it at the first call."""

    name = "CUB"

    def __init__(self) -> None:
        import cupy

        self._cupy = cupy
        background = ThreadPoolExecutor(1)
        self._library = background.submit(build_cub, cupy.cuda.Device().compute_capability)
        background.shutdown(wait=False)

    def select_below(self, values: Array, limit: float) -> Array:
        kept, count = self._cupy.empty_like(values), self._cupy.empty(1, np.int64)
        self._call("select_below", [values, kept, count], len(values), limit)
        return kept[: count.item()]

    def running_sum(self, values: Array) -> Array:
        sums = self._cupy.empty_like(values)
        self._call(f"running_sum_{values.dtype.name}", [values, sums], len(values))
        return sums

    def histogram(self, values: Array, bins: int) -> Array:
        counts = self._cupy.empty(bins, np.int32)
        self._call("histogram", [values, counts], len(values), bins, 0.0, 1.0)
        return counts

    def _call(self, name: str, arrays: list[Array], *numbers: int | float) -> None:
        function = getattr(self._library.result(), name)
        needed = ctypes.c_size_t()
        arguments = [
            ctypes.byref(needed),
            ctypes.c_void_p(self._cupy.cuda.get_current_stream().ptr),
            *(ctypes.c_void_p(array.data.ptr) for array in arrays),
            *(ctypes.c_int(n) if isinstance(n, int) else ctypes.c_double(n) for n in numbers),
        ]
        status = function(None, *arguments)
        if status == 0:
            scratch = self._cupy.empty(max(needed.value, 1), np.uint8)
            status = function(ctypes.c_void_p(scratch.data.ptr), *arguments)
        if status != 0:
            raise RuntimeError(f"CUB's {name} failed with CUDA error {status}.")


def build_cub(compute_capability: str) -> ctypes.CDLL:
    toolkit = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"))
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=toolkit / "bin")
    if nvcc is None:
        raise FileNotFoundError("CUB is built with nvcc. Put the CUDA toolkit's bin on PATH.")
    source = Path(__file__).with_name("cub.cu")
    options = ["-O3", "-std=c++17", f"-arch=sm_{compute_capability}", "-shared", "-Xcompiler=-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "cub.so"))
        subprocess.run([nvcc, *options, "-o", library, source], check=True)
        return ctypes.CDLL(library)
