"""Memory, launches and sorting on the GPU, through CuPy's pool and its current stream."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver, runtime

from gpuframe import settings
from gpuframe.targets import kernel_cache
from gpuframe.targets.base import BUFFER_ALIGNMENT, Buffer, HostBytes, Launcher, Target
from gpuframe.targets.compilers import Compiler
from gpuframe.targets.cuda import SHAPE
from gpuframe.targets.cuda.staging import FEW_BYTES, STAGED_FROM_BYTES, Staging

_OLDEST_CAPABILITY = (7, 0)
_WORDS_FOR_SCANS = 1024
_POOL_UNIT = 512
"""CuPy's pool rounds each size up to a multiple of this."""
_SORT_TABLE_BYTES = 16 << 10


class CudaTarget(Target):
    name = "cuda"

    def __init__(self) -> None:
        super().__init__()
        self._device = runtime.getDevice()
        self._properties = runtime.getDeviceProperties(self._device)
        self._capability = (self._properties["major"], self._properties["minor"])
        if self._capability < _OLDEST_CAPABILITY:
            raise RuntimeError("its compute capability is below 7.0")
        self._most_words = self._properties["sharedMemPerBlockOptin"] // 8
        for_tables = min(SHAPE.block_words, self._most_words - _WORDS_FOR_SCANS)
        self.shape = replace(SHAPE, block_words=for_tables)
        self._versions = runtime.runtimeGetVersion(), kernel_cache.version_of("numba-cuda")
        self._staging = Staging(self._device)
        self._pool, self._pooled_bytes = cupy.get_default_memory_pool(), 0
        runtime.free(0)  # Creates the context, which loading a module needs.

    def allocate(self, nbytes: int) -> Buffer:
        lease = self.memory.lease(_pooled(nbytes))
        try:
            lease.memory = memory = cupy.cuda.alloc(lease.nbytes)
        except (MemoryError, OverflowError):
            raise self._refused(lease) from None
        self._trim_pool()
        return Buffer(memory.ptr, nbytes, lease)

    def fill(self, buffer: Buffer, byte: int) -> None:
        runtime.memsetAsync(buffer.address, byte, buffer.nbytes, _stream())

    def copy(self, source: Buffer, destination: Buffer) -> None:
        kind = runtime.memcpyDeviceToDevice
        runtime.memcpyAsync(destination.address, source.address, source.nbytes, kind, _stream())

    def upload(self, pieces: Sequence[HostBytes], destination: Buffer) -> None:
        nbytes = sum(piece.nbytes for piece in pieces)
        self.meter.uploaded_bytes += nbytes
        if nbytes >= STAGED_FROM_BYTES:
            self.synchronize()  # Queued work may still be using this memory for its last owner.
            self._staging.upload(pieces, destination.address)
        elif pieces:
            whole = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
            # The driver has read pageable memory by the time that this returns.
            kind = runtime.memcpyHostToDevice
            runtime.memcpyAsync(
                destination.address, whole.ctypes.data, whole.nbytes, kind, _stream()
            )

    def download(self, source: Buffer) -> HostBytes:
        self.meter.downloaded_bytes += source.nbytes
        result = np.empty(source.nbytes, np.uint8)
        if source.nbytes >= STAGED_FROM_BYTES:
            self.synchronize()
            self._staging.download(source.address, result)
        else:
            # A copy into pageable memory returns only when it is complete.
            kind = runtime.memcpyDeviceToHost
            runtime.memcpyAsync(result.ctypes.data, source.address, source.nbytes, kind, _stream())
        return result

    def read_words(self, source: Buffer) -> list[int]:
        if source.nbytes > FEW_BYTES:
            return super().read_words(source)
        self.meter.downloaded_bytes += source.nbytes
        return self._staging.read_words(source.address, source.nbytes, _stream())

    def argsort(self, keys: Buffer, storage: str, count: int) -> Buffer:
        if count == 0:
            return self.allocate(0)
        values = self.lend(keys, (count,), np.dtype(storage))
        lease = self.memory.lease(self.sort_bytes(values.itemsize, count))
        try:
            lease.memory = order = values.argsort()
        except MemoryError:
            raise self._refused(lease) from None
        lease.shrink(_pooled(order.nbytes))
        self._trim_pool()
        return Buffer(order.data.ptr, order.nbytes, lease)

    def sort_bytes(self, key_bytes: int, count: int) -> int:
        # CuPy copies the keys, and Thrust moves keys and row numbers between two buffers of each.
        # Its tables of digits take under a byte a row.
        return count * (2 * key_bytes + 17) + _SORT_TABLE_BYTES

    def view(self, array: Any) -> Any:
        # Both calls make the current stream wait for the producer's.
        is_foreign = hasattr(array, "__dlpack__") and not isinstance(array, cupy.ndarray)
        view = cupy.from_dlpack(array) if is_foreign else cupy.asarray(array)
        if view.size and view.device.id != self._device:
            raise ValueError(f"it is on GPU {view.device.id}, and gpuframe uses GPU {self._device}")
        return view

    def borrow(self, view: Any) -> Buffer:
        if view.flags.c_contiguous and view.data.ptr % BUFFER_ALIGNMENT == 0:
            return Buffer(view.data.ptr, view.nbytes, view)
        copy = self.allocate(view.nbytes)
        self.lend(copy, view.shape, view.dtype)[...] = view
        return copy

    def lend(self, buffer: Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        if buffer.nbytes == 0:
            return cupy.empty(shape, dtype)
        memory = cupy.cuda.UnownedMemory(buffer.address, buffer.nbytes, buffer.owner, self._device)
        return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))

    def synchronize(self) -> None:
        runtime.streamSynchronize(_stream())

    def synchronize_all(self) -> None:
        runtime.deviceSynchronize()

    def describe(self) -> str:
        return f"cuda ({self._properties['name'].decode()})"

    def _hardware_free_bytes(self) -> int:
        return int(runtime.memGetInfo()[0] + self._pool.free_bytes())

    def _trim_pool(self) -> None:
        """The pool keeps what is freed. Under a limit, it must not grow past it that way."""
        if settings.memory_limit() is None or self._pool.total_bytes() == self._pooled_bytes:
            return
        if self._pool.free_bytes() > self.memory.room():
            self._pool.free_all_blocks()  # The driver first waits for queued work.
        self._pooled_bytes = self._pool.total_bytes()

    def _architecture(self) -> str:
        return f"{self._capability} {self._versions}"

    def _compiler(self) -> Compiler:
        return Compiler("cuda", (self._capability,))

    def _load(self, symbol: str, code: bytes) -> Launcher:
        processors = self._properties["multiProcessorCount"]
        return _CudaKernel(symbol, code, processors, self._most_words)


class _CudaKernel:
    """Launches no more blocks than are resident at once; each block loops over its work."""

    def __init__(self, symbol: str, code: bytes, processors: int, most_words: int) -> None:
        runtime.free(0)  # Makes the context current in this thread.
        self._module = cupy.cuda.function.Module()
        self._module.load(code)
        self._function = self._module.get_function(symbol)
        limit = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        driver.funcSetAttribute(self._function.ptr, limit, 8 * most_words)
        self._processors = processors
        self._resident_blocks: dict[int, int] = {}

    def __call__(self, blocks: int, block_words: int, args: Sequence[int | float]) -> None:
        if blocks == 0:
            return
        if block_words not in self._resident_blocks:
            runtime.free(0)  # This may be a new thread.
            self._resident_blocks[block_words] = self._processors * (
                driver.occupancyMaxActiveBlocksPerMultiprocessor(
                    self._function.ptr, SHAPE.block, 8 * block_words
                )
            )
        grid = min(blocks, self._resident_blocks[block_words])
        self._function((grid,), (SHAPE.block,), (0, *args), 8 * block_words)


def _pooled(nbytes: int) -> int:
    return -(-max(nbytes, 1) // _POOL_UNIT) * _POOL_UNIT


def _stream() -> int:
    return int(cupy.cuda.get_current_stream().ptr)
