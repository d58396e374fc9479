"""Transfers through a reused ring of pinned buffers.

One thread copying pageable memory reaches about 7 GB/s, and pinning the user's memory costs more
than it saves. So several threads each fill one pinned buffer while their other one is on the bus.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle

import cupy
from cupy.cuda import runtime

from gpuframe.targets.base import HostBytes
from gpuframe.targets.mappings import copy_from_host
from gpuframe.targets.parallel_for import parallel_for

STAGED_FROM_BYTES = 1 << 20
FEW_BYTES = 256
_THREADED_FROM_BYTES = 16 << 20
_THREADS = 12
_CHUNK_BYTES = 4 << 20

_Chunk = tuple[int, list[tuple[int, int]]]
"""A device address, and the host addresses and sizes of the bytes that belong there."""


class _PinnedBuffer:
    """A pinned buffer, and the stream that moves it."""

    def __init__(self) -> None:
        self._memory = cupy.cuda.PinnedMemory(_CHUNK_BYTES)
        self._stream = cupy.cuda.Stream(non_blocking=True)

    def upload(self, chunk: _Chunk) -> None:
        self.finish()
        device, spans = chunk
        filled = 0
        for host, size in spans:
            copy_from_host(self._memory.ptr + filled, host, size)
            filled += size
        kind = runtime.memcpyHostToDevice
        runtime.memcpyAsync(device, self._memory.ptr, filled, kind, self._stream.ptr)

    def download(self, chunk: _Chunk) -> None:
        device, [(host, size)] = chunk
        kind = runtime.memcpyDeviceToHost
        runtime.memcpyAsync(self._memory.ptr, device, size, kind, self._stream.ptr)
        self.finish()
        ctypes.memmove(host, self._memory.ptr, size)

    def finish(self) -> None:
        self._stream.synchronize()


class Staging:
    def __init__(self, device: int) -> None:
        self._device = device
        self._idle: list[tuple[_PinnedBuffer, _PinnedBuffer]] = []
        self._idle_words: list[tuple[cupy.cuda.PinnedMemory, ctypes.Array[ctypes.c_int64]]] = []
        self._pool = ThreadPoolExecutor(_THREADS, "gpuframe-staging")

    def upload(self, pieces: Sequence[HostBytes], device: int) -> None:
        self._transfer(_PinnedBuffer.upload, list(_chunks(pieces, device)))

    def download(self, device: int, result: HostBytes) -> None:
        self._transfer(_PinnedBuffer.download, list(_chunks([result], device)))

    def read_words(self, device: int, nbytes: int, stream: int) -> list[int]:
        """Download at most `FEW_BYTES`, after the stream's work. Every pipeline waits for this."""
        try:
            memory, words = self._idle_words.pop()
        except IndexError:
            memory = cupy.cuda.PinnedMemory(FEW_BYTES)
            words = (ctypes.c_int64 * (FEW_BYTES // 8)).from_address(memory.ptr)
        runtime.memcpyAsync(memory.ptr, device, nbytes, runtime.memcpyDeviceToHost, stream)
        runtime.streamSynchronize(stream)
        found: list[int] = words[: nbytes // 8]
        self._idle_words.append((memory, words))
        return found

    def _transfer(
        self, move: Callable[[_PinnedBuffer, _Chunk], None], chunks: list[_Chunk]
    ) -> None:
        # Threads take chunks as they come free, as some share their cores with a file's decoders.
        waiting = iter(chunks)

        def work(_: int) -> None:
            runtime.setDevice(self._device)
            with self._buffer_pair() as pair:
                for buffer, chunk in zip(cycle(pair), waiting):
                    move(buffer, chunk)

        is_small = len(chunks) * _CHUNK_BYTES <= _THREADED_FROM_BYTES
        parallel_for(self._pool, work, 1 if is_small else min(_THREADS, len(chunks)))

    @contextmanager
    def _buffer_pair(self) -> Iterator[tuple[_PinnedBuffer, _PinnedBuffer]]:
        """A pair for this thread alone. Pinning is slow, so pairs are kept."""
        try:
            pair = self._idle.pop()
        except IndexError:
            pair = _PinnedBuffer(), _PinnedBuffer()
        try:
            yield pair
        finally:
            for buffer in pair:
                buffer.finish()
            self._idle.append(pair)


def _chunks(pieces: Sequence[HostBytes], device: int) -> Iterator[_Chunk]:
    spans: list[tuple[int, int]] = []
    room = _CHUNK_BYTES
    for piece in pieces:
        host, left = piece.ctypes.data, piece.nbytes
        while left:
            size = min(left, room)
            spans.append((host, size))
            host, left, room = host + size, left - size, room - size
            if room == 0:
                yield device, spans
                device, spans, room = device + _CHUNK_BYTES, [], _CHUNK_BYTES
    if spans:
        yield device, spans
