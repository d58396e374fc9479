"""Making CUDA calls on the target's own GPU, whatever device and stream the caller has chosen."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol, TypeVar, cast

import cupy
from cupy.cuda import driver, runtime

from planner.errors import OutOfMemoryError, TargetError

_OUT_OF_MEMORY = 2
"""The status in both the runtime's and the driver's API."""


class _ThreadState(threading.local):
    depth = 0
    stream = 0
    callers_device = 0


class Context:
    """One GPU, in the process that opened it. A `with` block switches to it, and back.

    Only the default stream keeps work queued. Another stream first waits for it, and is
    synchronized when the block ends, so a frame can be used from every thread and stream.
    """

    def __init__(self) -> None:
        self.device: int = runtime.getDevice()
        self.thread = _ThreadState()
        self._is_forked = False
        os.register_at_fork(after_in_child=lambda: setattr(self, "_is_forked", True))

    def __enter__(self) -> None:
        thread = self.thread
        if self._is_forked:
            raise TargetError(
                "The GPU cannot be used in a process that was forked after gpuframe opened it. "
                'Start processes with multiprocessing.get_context("spawn").'
            )
        if not thread.depth:
            thread.callers_device = runtime.getDevice()
            if thread.callers_device != self.device:
                runtime.setDevice(self.device)
            thread.stream = cupy.cuda.get_current_stream().ptr
            if thread.stream:
                runtime.streamSynchronize(0)
        thread.depth += 1

    def __exit__(self, *_: object) -> None:
        thread = self.thread
        thread.depth -= 1
        if not thread.depth:
            if thread.stream:
                runtime.streamSynchronize(thread.stream)
            if thread.callers_device != self.device:
                runtime.setDevice(thread.callers_device)


class _HasContext(Protocol):
    context: Context


_Method = TypeVar("_Method", bound=Callable[..., Any])


def in_context(method: _Method) -> _Method:
    """Runs a method in its owner's context. It must be safe to repeat after a failure.

    Modules, stacks and streams take memory outside CuPy's pool. If the driver has none for them,
    the pool gives up its free blocks and the method runs once more.
    """

    @wraps(method)
    def call(owner: _HasContext, /, *args: Any) -> Any:
        if not owner.context.thread.depth:  # A query enters once, for all of its calls.
            with owner.context:
                return call(owner, *args)
        for _ in (1, 2):
            try:
                return method(owner, *args)
            except (runtime.CUDARuntimeError, driver.CUDADriverError) as error:
                if error.status != _OUT_OF_MEMORY:
                    raise
            cupy.get_default_memory_pool().free_all_blocks()
        raise OutOfMemoryError("CUDA has no memory left for a kernel's code, stack or transfer.")

    return cast(_Method, call)
