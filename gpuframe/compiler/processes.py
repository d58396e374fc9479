"""Running a target's compiler, in this process or in a pool. Numba is imported lazily.

Numba compiles under a global lock, so parallel compilation needs processes.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import select
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from queue import Empty, LifoQueue

from gpuframe import settings
from planner.functions.udf import snapshots

MachineCode = tuple[str, bytes]
"""A kernel's entry symbol, and its code."""

# A process takes seconds to warm up, so it is kept for a while, although it holds much memory.
_IDLE_SECONDS = 60
_MAX_PROCESSES = 15


@dataclass(frozen=True)
class Compiler:
    target: str
    options: tuple[object, ...] = ()

    def compile(self, text: str) -> MachineCode:
        """Compiles the function `kernel` in `text`."""
        module = import_module(f"gpuframe.targets.{self.target}.compiler")
        code: MachineCode = module.compile_kernel(text, *self.options)
        return code

    def compile_elsewhere(self, text: str) -> Future[MachineCode | None]:
        """The result is None on any failure: `compile` will then raise it, with its traceback."""
        job = pickle.dumps((self, text, snapshots.published_in(text)))
        return _pool(os.getpid(), process_limit()).submit(job)


def process_limit() -> int:
    """How many other processes may compile."""
    chosen = settings.compile_processes()
    return min(len(os.sched_getaffinity(0)) - 1, _MAX_PROCESSES) if chosen is None else chosen


class _Pool:
    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size, "gpuframe-compiler")
        # The process that finished last is the likeliest to have compiled the device functions.
        self._idle: LifoQueue[_Process] = LifoQueue()
        self._owner = os.getpid()
        atexit.register(self._close)

    def submit(self, job: bytes) -> Future[MachineCode | None]:
        return self._threads.submit(self._compile, job)

    def _compile(self, job: bytes) -> MachineCode | None:
        try:
            process = self._live_process()
        except OSError:
            return None
        try:
            return process.compile(job)
        finally:
            self._idle.put(process)

    def _live_process(self) -> _Process:
        with contextlib.suppress(Empty):
            while not (process := self._idle.get_nowait()).is_alive:
                process.close()
            return process
        return _Process()

    def _close(self) -> None:
        while self._owner == os.getpid() and not self._idle.empty():
            self._idle.get().close()


@cache
def _pool(process: int, size: int) -> _Pool:
    """Threads and children do not survive a fork, so each process has its own."""
    return _Pool(size)


class _Process:
    def __init__(self) -> None:
        # A fork would copy the CUDA context, and multiprocessing's spawn reruns the user's script.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def compile(self, job: bytes) -> MachineCode | None:
        assert self._child.stdin and self._child.stdout
        try:
            self._child.stdin.write(job)
            self._child.stdin.flush()
            code: MachineCode | None = pickle.load(self._child.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.close()
            return None
        return code

    def close(self) -> None:
        with contextlib.suppress(OSError), self._child:
            self._child.kill()


def serve() -> None:
    """Compiles until there has been no work for a while, or until the input ends and so raises."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not be taken for a reply.
    while select.select([sys.stdin], [], [], _IDLE_SECONDS)[0]:
        compiler, text, functions = pickle.load(sys.stdin.buffer)
        snapshots.publish(functions)
        try:
            code = compiler.compile(text)
        except Exception:
            code = None
        pickle.dump(code, replies)
        replies.flush()
