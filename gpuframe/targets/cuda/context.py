"""Making CUDA calls on the target's own GPU, whatever device and stream the caller has chosen."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import cupy
from cupy.cuda import driver, runtime

from planner.errors import OutOfMemoryError, TargetError

_OUT_OF_MEMORY = 2
"""The status in both the runtime's and the driver's API."""


class Context:
    """One GPU, in the process that opened it."""

    def __init__(self) -> None:
        self.device: int = runtime.getDevice()
        self._is_forked = False
        os.register_at_fork(after_in_child=lambda: setattr(self, "_is_forked", True))

    @property
    def is_current(self) -> bool:
        """Whether a call needs nothing of `entered`."""
        return not self._is_forked and runtime.getDevice() == self.device and not current_stream()

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Switches to the device, and back.

        Work stays queued only on the default stream. On any other it starts after that, and is
        finished on exit, so a frame can be used from every thread and stream.
        """
        if self._is_forked:
            raise TargetError(
                "The GPU cannot be used in a process that was forked after gpuframe opened it. "
                'Start processes with multiprocessing.get_context("spawn").'
            )
        with cupy.cuda.Device(self.device):
            if stream := current_stream():
                runtime.streamSynchronize(0)
            try:
                yield
            finally:
                if stream:
                    runtime.streamSynchronize(stream)


class _HasContext(Protocol):
    context: Context


_Owner = TypeVar("_Owner", bound=_HasContext)
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def in_context(
    method: Callable[Concatenate[_Owner, _Arguments], _Result],
) -> Callable[Concatenate[_Owner, _Arguments], _Result]:
    """Runs a method in its owner's context. It must be safe to repeat after a failure.

    Modules, stacks and streams take memory outside CuPy's pool. If the driver has none for them,
    the pool gives up its free blocks and the method runs once more.
    """

    @wraps(method)
    def call(owner: _Owner, /, *args: Any, **options: Any) -> _Result:
        for _ in range(2):
            try:
                if owner.context.is_current:
                    return method(owner, *args, **options)
                with owner.context.entered():
                    return method(owner, *args, **options)
            except (runtime.CUDARuntimeError, driver.CUDADriverError) as error:
                if error.status != _OUT_OF_MEMORY:
                    raise
            with owner.context.entered():
                cupy.get_default_memory_pool().free_all_blocks()
        raise OutOfMemoryError("CUDA has no memory left for a kernel's code, stack or transfer.")

    return call


def current_stream() -> int:
    return int(cupy.cuda.get_current_stream().ptr)
