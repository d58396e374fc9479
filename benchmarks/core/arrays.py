"""The bridge between frames and the target's array library, CuPy or NumPy.

With it, a job makes its data and checks its answer where the frames are, with no host copy.
"""

from __future__ import annotations

import gc
import tracemalloc
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import gpuframe as gf
from gpuframe.columns import Column, Table, dtype_of
from gpuframe.columns.movement import narrowed
from gpuframe.targets import current_target
from gpuframe.targets.base import Buffer
from planner.ir.machine import Machine
from planner.ir.source import Layout

Array: TypeAlias = Any
"""A contiguous one-dimensional array of the library."""


class Arrays:
    """NumPy, for the CPU target."""

    name = "NumPy"

    def __init__(self) -> None:
        self.xp: Any = import_module(self.name.lower())
        self._random = self.xp.random.RandomState(0)

    def uniform(self, rows: int) -> Array:
        """Float64 in [0, 1)."""
        return self._random.random_sample(rows)

    def whole(self, rows: int, low: int, high: int) -> Array:
        """Whole numbers from `low` to `high` inclusive, as Float64."""
        values = self.uniform(rows)
        values *= float(high - low + 1)
        self.xp.floor(values, out=values)
        values += float(low)
        return values

    def frame(self, arrays: Mapping[str, Array]) -> gf.DataFrame:
        """The frame that uploading these values would give, measured and narrowed alike."""
        target = current_target()
        (rows,) = {len(array) for array in arrays.values()}
        columns = {}
        for name, array in arrays.items():
            layout = Layout(
                dtype_of(pa.from_numpy_dtype(array.dtype)), Machine(array.dtype.name), False
            )
            column = Column(target, layout, rows, self._buffer(array))
            columns[name] = narrowed(column) if layout.dtype.is_exact() else column
        return gf.DataFrame._from_table(Table(target, columns, rows))

    def column(self, frame: gf.DataFrame, name: str) -> Array:
        """A column with no nulls, in the type it is stored in."""
        column = frame._table.columns[name]
        assert column.data is not None
        return self._array(column.data, np.dtype(column.layout.storage), column.length)

    def stored_bytes(self, frame: gf.DataFrame) -> int:
        return sum(self.column(frame, name).nbytes for name in frame.columns)

    def to_host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def peak_bytes(self, work: Callable[[], object]) -> int:
        """The most memory that `work` held at once."""
        tracemalloc.start()
        try:
            work()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def release(self) -> None:
        """Give back the memory of finished jobs."""
        gc.collect()

    def _buffer(self, array: Array) -> Buffer:
        # NumPy does not pad its memory as a Buffer must be.
        return current_target().uploaded(array.view(np.uint8))

    def _array(self, buffer: Buffer, dtype: np.dtype[Any], rows: int) -> Array:
        return current_target().download(buffer.part(0, rows * dtype.itemsize)).view(dtype)


class DeviceArrays(Arrays):
    """CuPy, whose memory pool and stream gpuframe shares."""

    name = "CuPy"

    def to_host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.get())

    def peak_bytes(self, work: Callable[[], object]) -> int:
        held: dict[int, int] = {}
        peaks = [0]

        def allocated(mem_ptr: int, mem_size: int, **_: int) -> None:
            held[mem_ptr] = mem_size
            peaks.append(sum(held.values()))

        hook = self.xp.cuda.MemoryHook()
        hook.malloc_postprocess = allocated
        hook.free_postprocess = lambda mem_ptr, **_: held.pop(mem_ptr, None)
        with hook:
            work()
        return max(peaks)

    def release(self) -> None:
        super().release()
        self.xp.get_default_memory_pool().free_all_blocks()

    def _buffer(self, array: Array) -> Buffer:
        return Buffer(array.data.ptr, array.nbytes, array)

    def _array(self, buffer: Buffer, dtype: np.dtype[Any], rows: int) -> Array:
        cuda = self.xp.cuda
        memory = cuda.UnownedMemory(buffer.address, buffer.nbytes, buffer, cuda.Device().id)
        return self.xp.ndarray((rows,), dtype, cuda.MemoryPointer(memory, 0))


def arrays_for(target: str) -> Arrays:
    return DeviceArrays() if target == "cuda" else Arrays()
