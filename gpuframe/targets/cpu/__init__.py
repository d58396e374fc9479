"""The CPU target: the GPU's kernels, run by one worker thread for each core."""

from __future__ import annotations

import ctypes
import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
from llvmlite import binding as llvm

from gpuframe.compiler.build import Compiler
from gpuframe.host_memory import available_bytes
from gpuframe.targets.base import BUFFER_ALIGNMENT, Buffer, HostBytes, Target
from gpuframe.targets.loading import Launcher
from gpuframe.targets.mappings import copy_from_host
from gpuframe.targets.memory import Reservation, out_of_memory
from gpuframe.targets.parallel_for import parallel_for
from planner.ir.machine import Machine
from planner.physical.profile import TargetProfile

PROFILE = TargetProfile(
    block=1,
    warp=1,
    fixed_rows=1024,
    block_words=1 << 17,
    max_rank_sort_keys=64,
    stack_bytes=1 << 19,
    decoded_batch_bytes=64 << 20,
    splits_pages=False,
    min_zstd_pages=math.inf,
)

FRAME_WORDS = (1 << 16) + (1 << 13)
"""The interpreter's frame holds a kernel's `stack_bytes` of arrays, and its variables."""
BLOCK_HEADER_WORDS = 8
"""A worker's `Block` starts with its index and the number of workers, and its memory follows."""

_ALIGNMENT = 64
_BYTES_BETWEEN_CHECKS = 1 << 28
_NUMBA_HELPER = re.compile(rb"numba_\w+\0")
# Waking a thread costs about as much as this many tiles.
_TILES_PER_WORKER = 8
_INTERPRETED_PER_SECOND = 5e8


class CpuTarget(Target):
    name = "cpu"
    profile = PROFILE
    link_seconds = 0.04

    def __init__(self) -> None:
        super().__init__()
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        # Kernels call libm, whose symbols must be visible before their code is linked.
        ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
        self._unchecked_bytes = 0
        self.interpreted_per_second = _INTERPRETED_PER_SECOND * worker_count()

    def allocate(self, nbytes: int) -> Buffer:
        reservation = self._reserve(nbytes)
        try:
            reservation.memory = memory = np.empty(nbytes + 2 * _ALIGNMENT, np.uint8)
        except MemoryError:
            raise self._refused(reservation) from None
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))
        return Buffer(-(-start // _ALIGNMENT) * _ALIGNMENT, nbytes, reservation)

    def fill(self, buffer: Buffer, byte: int) -> None:
        ctypes.memset(buffer.address, byte, buffer.nbytes)

    def copy(self, source: Buffer, destination: Buffer) -> None:
        ctypes.memmove(destination.address, source.address, source.nbytes)

    def upload(self, pieces: Sequence[HostBytes], destination: Buffer) -> None:
        at = destination.address
        for piece in pieces:
            copy_from_host(at, piece.ctypes.data, piece.nbytes)
            at += piece.nbytes
        self.meter.uploaded_bytes += at - destination.address

    def download(self, source: Buffer) -> HostBytes:
        self.meter.downloaded_bytes += source.nbytes
        return _view(source).copy()

    def argsort(self, keys: Buffer, storage: Machine, count: int) -> Buffer:
        values = _view(keys).view(storage)[:count]
        reservation = self._reserve(self.sort_bytes(values.itemsize, count))
        try:
            reservation.memory = order = np.argsort(values, kind="stable")
        except MemoryError:
            raise self._refused(reservation) from None
        reservation.shrink(order.nbytes)
        return Buffer(order.ctypes.data, order.nbytes, reservation)

    def sort_bytes(self, key_bytes: int, count: int) -> int:
        # NumPy's radix sort, for short keys, copies the row numbers. Its merges copy half.
        return count * (16 if key_bytes <= 2 else 12)

    def view(self, array: Any) -> Any:
        is_foreign = hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray)
        return np.from_dlpack(array) if is_foreign else np.asarray(array)

    def borrow(self, view: Any) -> Buffer:
        if view.flags.c_contiguous and view.dtype.isnative:
            own = Buffer(view.ctypes.data, view.nbytes, view)
            if own.address % BUFFER_ALIGNMENT == 0:
                return own
        copy = self.allocate(view.nbytes)
        self.lend(copy, view.shape, view.dtype.newbyteorder("="))[...] = view
        return copy

    def lend(self, buffer: Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        interface = {"data": (buffer.address, False), "shape": shape, "typestr": dtype.str}
        return np.asarray(SimpleNamespace(__array_interface__=interface, owner=buffer))

    def synchronize(self) -> None:
        """A launch returns only when it has finished."""

    def synchronize_all(self) -> None:
        """Work on the host is not queued."""

    def describe(self) -> str:
        return f"cpu ({worker_count()} threads)"

    def _reserve(self, nbytes: int) -> Reservation:
        # Linux would grant more than it has, and kill the process when the pages are touched.
        self._unchecked_bytes += nbytes
        if self._unchecked_bytes > _BYTES_BETWEEN_CHECKS:
            self._unchecked_bytes = 0
            if nbytes > self._hardware_free_bytes():
                raise out_of_memory(nbytes, self.free_bytes())
        return self.memory.reserve(nbytes)

    def _hardware_free_bytes(self) -> int:
        return available_bytes()

    @cached_property
    def compiler(self) -> Compiler:
        processor = f"{llvm.get_host_cpu_name()} {llvm.get_host_cpu_features().flatten()}"
        return Compiler("cpu", f"{processor} {BLOCK_HEADER_WORDS}", FRAME_WORDS)

    def _load(self, symbol: str, code: bytes) -> Launcher:
        return _CpuKernel(symbol, code)


class _CpuKernel:
    def __init__(self, symbol: str, code: bytes) -> None:
        if _NUMBA_HELPER.search(code):
            # Numba makes its own C functions, such as gamma, visible to the linker as it starts.
            import_module("numba.core.registry").cpu_target.target_context.refresh()
        machine = llvm.Target.from_default_triple().create_target_machine()
        self._context = llvm.create_context()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", self._context), machine)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._entry = ctypes.CFUNCTYPE(ctypes.c_int)(self._engine.get_function_address(symbol))

    def __call__(self, blocks: int, block_words: int, args: Sequence[int | float]) -> None:
        if blocks == 0:
            return
        words = [ctypes.c_double(a) if isinstance(a, float) else ctypes.c_int64(a) for a in args]
        workers = min(worker_count(), -(-blocks // _TILES_PER_WORKER))

        def work(index: int) -> None:
            block = (ctypes.c_int64 * (BLOCK_HEADER_WORDS + block_words))(index, workers)
            result, exception = ctypes.c_void_p(), ctypes.c_void_p()  # Numba's calling convention
            failed = self._entry(ctypes.byref(result), ctypes.byref(exception), block, *words)
            assert failed in (0, -2), "kernels never raise"

        parallel_for(_pool(os.getpid()), work, workers)


def worker_count() -> int:
    return len(os.sched_getaffinity(0))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(worker_count(), f"gpuframe-{process}")


def _view(buffer: Buffer) -> HostBytes:
    content = (ctypes.c_char * buffer.nbytes).from_address(buffer.address)
    return np.frombuffer(memoryview(content), np.uint8)
