"""Memory, launches and sorting on the GPU, through CuPy's pool and its current stream."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import pyarrow as pa
from cupy.cuda import driver, runtime

from gpuframe import settings
from gpuframe.compiler import kernel_cache
from gpuframe.compiler.build import Compiler
from gpuframe.targets.base import BUFFER_ALIGNMENT, Buffer, HostBytes, Target
from gpuframe.targets.cuda import PROFILE, compiler_for
from gpuframe.targets.cuda.context import Context, in_context
from gpuframe.targets.cuda.staging import FEW_BYTES, STAGED_FROM_BYTES, Staging
from gpuframe.targets.loading import Launcher
from planner.errors import TargetError
from planner.ir.machine import Machine

_OLDEST_CAPABILITY = (7, 0)
_ALWAYS_COMPILED = (7, 5), (9, 0)
"""The range of capabilities that every release of CUDA 12 and 13 compiles for."""
_WORDS_FOR_SCANS = 1024
_POOL_UNIT = 512
"""CuPy's pool rounds each size up to a multiple of this."""
_SORT_TABLE_BYTES = 16 << 10
_INTERPRETED_PER_SECOND = 1.2e9
"""By one processor."""


class CudaTarget(Target):
    name = "cuda"
    link_seconds = 0.15

    def __init__(self) -> None:
        super().__init__()
        self.context = Context()
        self._device = self.context.device
        self._properties = runtime.getDeviceProperties(self._device)
        self._capability = (self._properties["major"], self._properties["minor"])
        _require_compiler_for(self._capability)
        self._max_words = self._properties["sharedMemPerBlockOptin"] // 8
        for_tables = min(PROFILE.block_words, self._max_words - _WORDS_FOR_SCANS)
        self.profile = replace(PROFILE, block_words=for_tables)
        self.interpreted_per_second = (
            _INTERPRETED_PER_SECOND * self._properties["multiProcessorCount"]
        )
        self._staging = Staging(self._device)
        self._pool, self._pooled_bytes = cupy.get_default_memory_pool(), 0
        runtime.free(0)  # Creates the context, which loading a module needs.

    @in_context
    def allocate(self, nbytes: int) -> Buffer:
        reservation = self.memory.reserve(_pooled(nbytes))
        try:
            reservation.memory = memory = cupy.cuda.alloc(reservation.nbytes)
        except (MemoryError, OverflowError, RuntimeError) as error:
            if not _is_refusal(error):
                raise
            raise self._refused(reservation) from None
        self._trim_pool()
        return Buffer(memory.ptr, nbytes, reservation)

    @in_context
    def fill(self, buffer: Buffer, byte: int) -> None:
        runtime.memsetAsync(buffer.address, byte, buffer.nbytes, self.context.thread.stream)

    @in_context
    def copy(self, source: Buffer, destination: Buffer) -> None:
        kind = runtime.memcpyDeviceToDevice
        runtime.memcpyAsync(
            destination.address, source.address, source.nbytes, kind, self.context.thread.stream
        )

    @in_context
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
                destination.address,
                whole.ctypes.data,
                whole.nbytes,
                kind,
                self.context.thread.stream,
            )

    @in_context
    def upload_alongside(self, pieces: Sequence[HostBytes], destination: Buffer) -> None:
        if (nbytes := sum(piece.nbytes for piece in pieces)) < STAGED_FROM_BYTES:
            super().upload_alongside(pieces, destination)
        else:
            self.meter.uploaded_bytes += nbytes
            self._staging.upload(pieces, destination.address)

    @in_context
    def download(self, source: Buffer) -> HostBytes:
        self.meter.downloaded_bytes += source.nbytes
        # A copy that waited by itself would hold up other threads' calls to the driver.
        self.synchronize()
        if source.nbytes >= STAGED_FROM_BYTES:
            # Page faults are most of a download, and Arrow's pool reuses the pages that it has.
            result = np.frombuffer(pa.allocate_buffer(source.nbytes), np.uint8)
            self._staging.download(source.address, result)
        else:
            result = np.empty(source.nbytes, np.uint8)
            # A copy into pageable memory returns only when it is complete.
            kind = runtime.memcpyDeviceToHost
            runtime.memcpyAsync(
                result.ctypes.data, source.address, source.nbytes, kind, self.context.thread.stream
            )
        return result

    @in_context
    def read_words(self, source: Buffer) -> list[int]:
        if source.nbytes > FEW_BYTES:
            return super().read_words(source)
        self.meter.downloaded_bytes += source.nbytes
        return self._staging.read_words(source.address, source.nbytes, self.context.thread.stream)

    @in_context
    def argsort(self, keys: Buffer, storage: Machine, count: int) -> Buffer:
        if count == 0:
            return self.allocate(0)
        dtype = np.dtype(storage)
        reservation = self.memory.reserve(self.sort_bytes(dtype.itemsize, count))
        try:
            reservation.memory = order = cupy.cuda.alloc(8 * count)
            # Thrust sorts the keys in place. `ndarray.argsort` would compile a kernel to copy them.
            memory = cupy.cuda.alloc(nbytes := dtype.itemsize * count)
            self.copy(keys.part(0, nbytes), Buffer(memory.ptr, nbytes, memory))
            cupy.cuda.thrust.argsort(dtype, order.ptr, memory.ptr, 0, (count,))
            del memory
        except (MemoryError, RuntimeError) as error:
            if not _is_refusal(error):
                raise
            raise self._refused(reservation) from None
        reservation.shrink(_pooled(8 * count))
        self._trim_pool()
        return Buffer(order.ptr, 8 * count, reservation)

    def sort_bytes(self, key_bytes: int, count: int) -> int:
        # We copy the keys, and Thrust moves keys and row numbers between two buffers of each.
        # Its tables of digits take under a byte a row.
        return count * (2 * key_bytes + 17) + _SORT_TABLE_BYTES

    @in_context
    def view(self, array: Any) -> Any:
        if isinstance(array, cupy.ndarray):
            self.synchronize_all()  # The producer's stream is unknown.
        # Both calls make the current stream wait for the producer's.
        is_foreign = hasattr(array, "__dlpack__") and not isinstance(array, cupy.ndarray)
        view = cupy.from_dlpack(array) if is_foreign else cupy.asarray(array)
        if view.size and view.device.id != self._device:
            raise ValueError(f"it is on GPU {view.device.id}, and gpuframe uses GPU {self._device}")
        return view

    @in_context
    def borrow(self, view: Any) -> Buffer:
        if view.flags.c_contiguous and view.data.ptr % BUFFER_ALIGNMENT == 0:
            return Buffer(view.data.ptr, view.nbytes, view)
        copy = self.allocate(view.nbytes)
        self.lend(copy, view.shape, view.dtype)[...] = view
        return copy

    @in_context
    def lend(self, buffer: Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        if buffer.nbytes == 0:
            return cupy.empty(shape, dtype)
        memory = cupy.cuda.UnownedMemory(buffer.address, buffer.nbytes, buffer.owner, self._device)
        return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))

    @in_context
    def synchronize(self) -> None:
        runtime.streamSynchronize(self.context.thread.stream)

    @in_context
    def synchronize_all(self) -> None:
        runtime.deviceSynchronize()

    def activated(self) -> AbstractContextManager[object]:
        return self.context

    def describe(self) -> str:
        return f"cuda ({self._properties['name'].decode()})"

    @in_context
    def _hardware_free_bytes(self) -> int:
        free, total = runtime.memGetInfo()
        pool: Any = getattr(cupy.cuda.get_allocator(), "__self__", None)
        if hasattr(pool, "free_bytes"):
            return int(free + pool.free_bytes())
        # RMM's and PyTorch's allocators do not tell CuPy what they hold in reserve. A query that
        # plans on too much runs again in smaller batches.
        return int(max(free, total - self.memory.in_use))

    def _trim_pool(self) -> None:
        """The pool keeps what is freed. Under a limit, it must not grow past it that way."""
        if settings.memory_limit() is None or self._pool.total_bytes() == self._pooled_bytes:
            return
        if self._pool.free_bytes() > self.memory.room():
            self._pool.free_all_blocks()  # The driver first waits for queued work.
        self._pooled_bytes = self._pool.total_bytes()

    @cached_property
    def compiler(self) -> Compiler:
        return compiler_for(self._capability, _compiler_versions())

    @in_context
    def _load(self, symbol: str, code: bytes) -> Launcher:
        processors = self._properties["multiProcessorCount"]
        return _CudaKernel(self.context, symbol, code, processors, self._max_words)


class _CudaKernel:
    """A persistent kernel: the grid is capped at the resident blocks, which loop over the work."""

    def __init__(
        self, context: Context, symbol: str, code: bytes, processors: int, max_words: int
    ) -> None:
        self.context = context
        runtime.free(0)  # Makes the context current in this thread.
        self._module = cupy.cuda.function.Module()
        self._module.load(code)
        self._function = self._module.get_function(symbol)
        limit = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        driver.funcSetAttribute(self._function.ptr, limit, 8 * max_words)
        self._processors = processors
        self._resident_blocks: dict[int, int] = {}

    @in_context
    def __call__(self, blocks: int, block_words: int, args: Sequence[int | float]) -> None:
        if blocks == 0:
            return
        if block_words not in self._resident_blocks:
            runtime.free(0)  # This may be a new thread.
            self._resident_blocks[block_words] = self._processors * (
                driver.occupancyMaxActiveBlocksPerMultiprocessor(
                    self._function.ptr, PROFILE.block, 8 * block_words
                )
            )
        grid = min(blocks, self._resident_blocks[block_words])
        self._function((grid,), (PROFILE.block,), (0, *args), 8 * block_words)


def _pooled(nbytes: int) -> int:
    return -(-max(nbytes, 1) // _POOL_UNIT) * _POOL_UNIT


def _is_refusal(error: Exception) -> bool:
    """Whether an allocator had no memory. PyTorch's raises a RuntimeError of its own."""
    return not isinstance(error, RuntimeError) or type(error).__name__ == "OutOfMemoryError"


def _require_compiler_for(capability: tuple[int, int]) -> None:
    major, minor = capability
    if capability < _OLDEST_CAPABILITY:
        raise RuntimeError("its compute capability is below 7.0")
    oldest, newest = _ALWAYS_COMPILED
    # NVRTC is of NVVM's release, and can be asked without importing Numba.
    if oldest <= capability <= newest or 10 * major + minor in cupy.cuda.nvrtc.getSupportedArchs():
        return
    advice = "Install gpuframe[cuda12]" if capability < oldest else "Upgrade the CUDA packages"
    raise RuntimeError(
        f"the installed CUDA does not compile for its compute capability, {major}.{minor}. {advice}"
    )


@cache
def _compiler_versions() -> str:
    """An upgrade that mends a miscompilation must not find the old machine code.

    The libraries' own version numbers omit the patch level, which their sizes show.
    """
    finder = import_module("cuda.pathfinder")
    try:
        loaded = [finder.load_nvidia_dynamic_lib(name) for name in ("nvvm", "nvJitLink")]
    except finder.DynamicLibNotFoundError as error:
        raise TargetError(
            "CUDA's compiler is missing. Install gpuframe[cuda12] or gpuframe[cuda13]."
        ) from error
    sizes = [Path(library.abs_path).stat().st_size for library in loaded]
    return f"{runtime.runtimeGetVersion()} {kernel_cache.version_of('numba-cuda')} {sizes}"
