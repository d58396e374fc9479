"""Building the device functions, the generic kernels and the interpreter ahead of any query.

Each goes in the cache as soon as it is made, so an interrupted warm-up resumes.
"""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from gpuframe import locks, progress, settings
from gpuframe.compiler import catalog, kernel_cache
from gpuframe.compiler.build import Compiler, Function, GenericKernel, Interpreter, Job
from gpuframe.compiler.processes import Pool, Urgency, process_limit, shared_pool

_MAX_PROCESSES = 32
_FOR_EVERY_QUERY = ("core.movement", "core.statistics", "string.columns", "sort.rank_sort")
"""Loading a table and showing a result need these, so they are built first."""
_started: set[tuple[int, Compiler, str]] = set()


def generic_job(path: str) -> GenericKernel:
    module, _, name = path.rpartition(".")
    return GenericKernel(f"from .{module} import {name} as kernel\n")


def build_ahead(compiler: Compiler, *, kernels: bool = True) -> None:
    """Builds what the cache lacks: all of it, or only the interpreter and its functions."""
    functions = _missing(compiler, _functions())
    sums = [Function(each) for each in catalog.fused_sums() if each not in catalog.operations()]
    others = _missing(compiler, [Interpreter(), *([*_generic_kernels(), *sums] if kernels else [])])
    chosen = settings.compile_processes()
    pool = Pool(min(len(os.sched_getaffinity(0)), _MAX_PROCESSES) if chosen is None else chosen)
    with _Progress(len(functions) + len(others)) as task:
        try:
            # The interpreter takes longest and needs every function, so the kernels run beside it.
            for job, product in _made(compiler, pool, pool.size, functions, others):
                if product is None:
                    with locks.toolchain:
                        kernel_cache.write(compiler.key(job), job.make(compiler))
                task.done += 1
        finally:
            pool.close()


def build_in_background(compiler: Compiler) -> None:
    """Once for each process, on half of the pool, so that a query's own kernels need not queue."""
    mark = os.getpid(), compiler, str(kernel_cache.folder())
    if process_limit() and mark not in _started:
        _started.add(mark)
        threading.Thread(None, _work, "gpuframe-warm-up", [compiler], daemon=True).start()


def _work(compiler: Compiler) -> None:
    with kernel_cache.claimed() as is_ours:
        if is_ours:
            pool, first = shared_pool(), _missing(compiler, [*_generic_kernels(), *_functions()])
            for _, product in _made(compiler, pool, -(-pool.size // 2), first, [Interpreter()]):
                if product is None:
                    return


def _functions() -> list[Job[Any]]:
    return list(map(Function, catalog.operations()))


def _generic_kernels() -> list[Job[Any]]:
    paths = sorted(
        catalog.generic_kernels(), key=lambda path: not path.startswith(_FOR_EVERY_QUERY)
    )
    return list(map(generic_job, paths))


def _missing(compiler: Compiler, jobs: Sequence[Job[Any]]) -> list[Job[Any]]:
    return [job for job in jobs if compiler.cached(job) is None]


def _made(
    compiler: Compiler,
    pool: Pool,
    at_once: int,
    first: Sequence[Job[Any]],
    then: Sequence[Job[Any]],
) -> Iterator[tuple[Job[Any], object]]:
    """Each job as it ends, with None if the pool failed. The interpreter waits for `first`."""
    if not at_once:
        yield from zip([*first, *then], itertools.repeat(None))
        return
    waiting, running, awaited = [*first, *then], dict[Future[Any], Job[Any]](), set(first)
    while waiting or running:
        ready = (job for job in waiting if not (awaited and isinstance(job, Interpreter)))
        for job in list(itertools.islice(ready, at_once - len(running))):
            waiting.remove(job)
            running[pool.submit(compiler, job, Urgency.AHEAD)] = job
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            awaited.discard(job := running.pop(future))
            yield job, future.result()


class _Progress(progress.Task):
    def __init__(self, total: int) -> None:
        super().__init__("warming up")
        self.done, self._total = 0, total

    def state(self) -> tuple[float | None, str]:
        return self.done / max(self._total, 1), f"warming up: {self.done} of {self._total} built"
