"""A pool of processes that compile.

Numba holds a global lock and the GIL, so only another process can compile beside a query. It can
also be killed, so that exit never waits for a compiler.
"""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
import pickle
import select
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from enum import IntEnum
from functools import cache
from queue import Empty, LifoQueue, PriorityQueue
from typing import Any, TypeVar

from gpuframe import locks, settings
from gpuframe.compiler import kernel_cache
from gpuframe.compiler.build import Compiler, Job
from gpuframe.host_memory import available_bytes
from planner.functions.udf import snapshots

_Product = TypeVar("_Product")

# A process takes seconds to start, so it is kept for a while, although it holds much memory.
_IDLE_SECONDS = 60
_MAX_PROCESSES = 15
_PROCESS_BYTES = 1 << 29
_NICENESS = 10
_ORPHAN_CHECK_SECONDS = 0.1


class Urgency(IntEnum):
    AWAITED = 0
    HOT = 1
    """A pipeline that is being interpreted meanwhile."""
    AHEAD = 2


def process_limit() -> int:
    """How many processes may compile beside queries, which keep one core."""
    chosen = settings.compile_processes()
    return min(process_capacity() - 1, _MAX_PROCESSES) if chosen is None else chosen


@cache
def process_capacity() -> int:
    """One for each core, if memory allows: a small container still sees all of its host's cores."""
    return max(1, min(len(os.sched_getaffinity(0)), available_bytes() // _PROCESS_BYTES))


def shared_pool() -> Pool:
    return _pool(os.getpid(), process_limit())


@cache
def _pool(process: int, size: int) -> Pool:
    """Threads and children do not survive a fork, so each process has its own."""
    return Pool(size)


class Pool:
    def __init__(self, size: int) -> None:
        self.size, self._owner = size, os.getpid()
        self._tasks: PriorityQueue[tuple[Urgency, int, Compiler, Job[Any], Future[Any]]] = (
            PriorityQueue()
        )
        self._serials = itertools.count()
        # The process that finished last is the likeliest to have compiled the device functions.
        self._idle: LifoQueue[_Process] = LifoQueue()
        self._processes: set[_Process] = set()
        self._threads, self._is_closed = 0, False
        self._lock = threading.Lock()
        atexit.register(self.close)

    def submit(
        self, compiler: Compiler, job: Job[_Product], urgency: Urgency
    ) -> Future[_Product | None]:
        """The product goes in the cache too. It is None on any failure, which the caller can
        raise with its traceback by making the product itself."""
        future: Future[_Product | None] = Future()
        with self._lock:
            self._tasks.put((urgency, next(self._serials), compiler, job, future))
            if self._threads < min(self.size, self._tasks.unfinished_tasks):
                threading.Thread(target=self._work, name="gpuframe-compiler", daemon=True).start()
                self._threads += 1
        return future

    def close(self) -> None:
        """Kills the processes. It waits only for an entry that is being written."""
        if self._owner == os.getpid():
            with self._lock:
                self._is_closed = True
                for process in self._processes:
                    process.kill()
                for process in self._processes:
                    process.wait()
                while not self._idle.empty():
                    self._idle.get().close()
            atexit.unregister(self.close)

    def _work(self) -> None:
        while True:
            try:
                *_, compiler, job, future = self._tasks.get(timeout=_IDLE_SECONDS)
            except Empty:
                with self._lock:
                    if self._tasks.empty():
                        self._threads -= 1
                        return
                continue
            is_wanted, product = future.set_running_or_notify_cancel(), None
            with contextlib.suppress(Exception):  # Later jobs would wait forever for this thread.
                product = self._make(compiler, job) if is_wanted else None
            self._tasks.task_done()
            if is_wanted:
                future.set_result(product)

    def _make(self, compiler: Compiler, job: Job[_Product]) -> _Product | None:
        if (product := compiler.cached(job)) is not None or not (process := self._live_process()):
            return product
        product = process.make(compiler, job)
        self._idle.put(process)
        with self._lock:
            if product is not None and not self._is_closed:
                kernel_cache.write(compiler.key(job), product)
        return product

    def _live_process(self) -> _Process | None:
        with self._lock, contextlib.suppress(OSError):
            with contextlib.suppress(Empty):
                while not (process := self._idle.get_nowait()).is_alive:
                    process.close()
                    self._processes.discard(process)
                return process
            if not self._is_closed:
                with locks.spawning:
                    self._processes.add(process := _Process())
                return process
        return None


class _Process:
    def __init__(self) -> None:
        # A fork would copy the CUDA context, and multiprocessing's spawn reruns the user's script.
        # In a session of its own, the child does not get the Ctrl-C that is meant for a query.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({os.getpid()})"],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def make(self, compiler: Compiler, job: Job[_Product]) -> _Product | None:
        assert self._child.stdin and self._child.stdout
        functions = snapshots.published_in(repr(job))
        request = kernel_cache.folder().absolute(), compiler.key(job), compiler, job, functions
        try:
            self._child.stdin.write(pickle.dumps(request))
            self._child.stdin.flush()
            product: _Product | None = pickle.load(self._child.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.close()
            return None
        return product

    def kill(self) -> None:
        self._child.kill()

    def wait(self) -> None:
        self._child.wait()

    def close(self) -> None:
        with contextlib.suppress(OSError), self._child:
            self._child.kill()


def serve(parent: int) -> None:
    """Compiles until there has been no work for a while, or until the input ends and so raises."""
    threading.Thread(target=_exit_with, args=[parent], daemon=True).start()
    os.nice(_NICENESS)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not be taken for a reply.
    while select.select([sys.stdin], [], [], _IDLE_SECONDS)[0]:
        folder, key, compiler, job, functions = pickle.load(sys.stdin.buffer)
        os.environ["GPUFRAME_CACHE_DIR"] = str(folder)
        snapshots.publish(functions)
        try:
            # The keys differ if gpuframe was upgraded or edited after the parent started.
            product = job.make(compiler) if compiler.key(job) == key else None
        except Exception:
            product = None
        pickle.dump(product, replies)
        replies.flush()


def _exit_with(parent: int) -> None:
    """A parent that ends by a signal or `os._exit`, as workers do, never closes its pool."""
    while os.getppid() == parent:
        time.sleep(_ORPHAN_CHECK_SECONDS)
    os._exit(1)
