"""A target's kernels: loaded already, in the cache on disk, on their way, or to be compiled now."""

from __future__ import annotations

import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from gpuframe import locks, settings
from gpuframe.compiler import kernel_cache
from gpuframe.compiler.build import Compiler, Interpreter, Job, MachineCode
from gpuframe.compiler.interpreter.bytecode import InstructionSet
from gpuframe.compiler.processes import Urgency, process_limit, shared_pool
from gpuframe.compiler.warm_up import build_ahead, build_in_background
from planner.errors import OutOfMemoryError

KernelJob = Job[MachineCode]
Launcher = Callable[[int, int, Sequence[int | float]], None]
"""Takes the largest useful grid size, the 8-byte words of block memory, and the arguments."""


@dataclass(slots=True)
class Meter:
    """Running totals for the process, which a measurement reads before and after."""

    uploaded_bytes: int = 0
    downloaded_bytes: int = 0
    compile_seconds: float = 0.0
    """Spent waiting while kernels were compiled, assembled, or loaded from the cache on disk."""
    interpreted_launches: int = 0
    compiled_launches: int = 0
    """These two count pipelines only."""


class LoadedInterpreter(NamedTuple):
    instruction_set: InstructionSet
    launch: Launcher


class KernelLoader(ABC):
    def __init__(self) -> None:
        self._launchers: dict[KernelJob, Launcher] = {}
        self._interpreter: LoadedInterpreter | None = None
        self._pending: dict[KernelJob, Future[MachineCode | None]] = {}
        os.register_at_fork(after_in_child=self._pending.clear)  # The futures belong to the parent.
        self.meter = Meter()
        self.is_compiling = False
        self.compilations = 0
        """How many kernels were compiled for this process, as opposed to found in a cache."""

    @property
    @abstractmethod
    def compiler(self) -> Compiler: ...

    @abstractmethod
    def _load(self, symbol: str, code: bytes) -> Launcher: ...

    def kernel(self, job: KernelJob) -> Launcher:
        """Waits for the compiler if it must."""
        if (launcher := self._launchers.get(job)) is None:
            with self.compiling():
                if (launcher := self._launchers.get(job)) is None:
                    code = self.compiler.cached(job) or self._compile(job)
                    self.compilations += self._pending.pop(job, None) is not None
                    launcher = self._launchers[job] = self._load(*code)
        return launcher

    def is_ready(self, job: KernelJob) -> bool:
        """Whether `kernel` should return at once."""
        if future := self._pending.get(job):
            return future.done()  # If the pool failed, `kernel` compiles it here.
        return job in self._launchers or self.compiler.holds(job)

    def compile_in_background(self, job: KernelJob, urgency: Urgency = Urgency.HOT) -> None:
        if job not in self._pending and process_limit():
            self._pending[job] = shared_pool().submit(self.compiler, job, urgency)

    @contextmanager
    def compiling_ahead(self, jobs: Iterable[KernelJob]) -> Iterator[None]:
        """Compile the uncached kernels in the process pool, while this process does the first."""
        missing = [
            job
            for job in dict.fromkeys(jobs)
            if job not in self._pending and not self.is_ready(job)
        ]
        for job in missing[1:]:
            self.compile_in_background(job, Urgency.AWAITED)
        try:
            yield
        finally:
            for job in missing:
                if unused := self._pending.pop(job, None):
                    unused.cancel()

    def interpreter(self, *, build: bool = False) -> LoadedInterpreter | None:
        """None if it is not in the cache, unless `build` says to wait for it."""
        job = Interpreter()
        if self._interpreter is None and (build or self.compiler.holds(job)):
            with self.compiling():
                if (product := self.compiler.cached(job)) is None and build:
                    if kernel_cache.is_writable():
                        build_ahead(self.compiler, kernels=False)
                    product = self.compiler.cached(job) or job.make(self.compiler)
                if product and self._interpreter is None:
                    launch = self._load(*product[1])
                    # A GPU reserves the frames at the first launch. Without room, we compile.
                    with suppress(OutOfMemoryError):
                        launch(1, 0, (0, 0, 0))
                        self._interpreter = LoadedInterpreter(product[0], launch)
        return self._interpreter

    @contextmanager
    def compiling(self) -> Iterator[None]:
        with locks.toolchain:
            start, self.is_compiling = time.perf_counter(), True
            try:
                yield
            finally:
                self.is_compiling = False
                self.meter.compile_seconds += time.perf_counter() - start

    def _compile(self, job: KernelJob) -> MachineCode:
        compiler, is_warm = self.compiler, self.compiler.holds(Interpreter())
        if (future := self._pending.pop(job, None)) and future.cancel():
            future = None
        if not is_warm and settings.tier() == "auto":
            build_in_background(compiler)
        # Once warmed up, a process is spared Numba's start and its memory.
        if (
            is_warm
            and not future
            and process_limit()
            and "numba" not in sys.modules
            and job.needs_numba(compiler)
        ):
            future = shared_pool().submit(compiler, job, Urgency.AWAITED)
        if (code := future.result() if future else None) is None:
            kernel_cache.write(compiler.key(job), code := job.make(compiler))
        self.compilations += 1
        return code
