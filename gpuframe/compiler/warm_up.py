"""Building the device functions, the generic kernels and the interpreter ahead of any query.

Each goes in the cache as soon as it is made, so an interrupted warm-up resumes.
"""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from pathlib import Path
from typing import Any

from gpuframe import locks, progress, settings
from gpuframe.compiler import catalog, kernel_cache
from gpuframe.compiler.build import Compiler, Function, GenericKernel, Interpreter, Job
from gpuframe.compiler.processes import Pool, Urgency, process_capacity, process_limit, shared_pool

_MAX_PROCESSES = 32
_FOR_EVERY_QUERY = ("core.movement", "core.statistics", "string.columns", "sort.rank_sort")
"""Loading a table and showing a result need these, so they are built first."""
_started: set[tuple[int, Compiler, Path]] = set()


def generic_job(path: str) -> GenericKernel:
    module, _, name = path.rpartition(".")
    return GenericKernel(f"from .{module} import {name} as kernel\n")


def build_ahead(compiler: Compiler, *, kernels: bool = True) -> bool:
    """Builds what the cache lacks: all of it, or only the interpreter and its functions.

    Returns False as soon as the cache fails to keep something.
    """
    functions = _missing(compiler, _functions())
    sums = [Function(each) for each in catalog.fused_sums() if each not in catalog.operations()]
    others = _missing(compiler, [Interpreter(), *([*_generic_kernels(), *sums] if kernels else [])])
    chosen = settings.compile_processes()
    pool = Pool(min(process_capacity(), _MAX_PROCESSES) if chosen is None else chosen)
    with _Progress(len(functions) + len(others)) as task, closing(pool):
        # The interpreter takes longest and needs every function, so the kernels run beside it.
        for job in _attempted(compiler, pool, pool.size, functions, others):
            if compiler.cached(job) is None:
                with locks.toolchain:
                    kernel_cache.write(compiler.key(job), job.make(compiler))
                if compiler.cached(job) is None:
                    return False
            task.done += 1
    return True


def build_in_background(compiler: Compiler) -> None:
    """Once for each process, on half of the pool, so that a query's own kernels need not queue."""
    if process_limit():
        threading.Thread(None, _work, "gpuframe-warm-up", [compiler], daemon=True).start()


def _work(compiler: Compiler) -> None:
    with kernel_cache.claimed() as is_ours:
        # A process that finds the work claimed asks again later, as the other may exit first.
        if is_ours and (mark := (os.getpid(), compiler, kernel_cache.folder())) not in _started:
            _started.add(mark)
            pool, first = shared_pool(), _missing(compiler, [*_generic_kernels(), *_functions()])
            for job in _attempted(compiler, pool, -(-pool.size // 2), first, [Interpreter()]):
                if not compiler.holds(job):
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


def _attempted(
    compiler: Compiler,
    pool: Pool,
    at_once: int,
    first: Sequence[Job[Any]],
    then: Sequence[Job[Any]],
) -> Iterator[Job[Any]]:
    """Each job as the pool ends it, with or without success. The interpreter waits for `first`."""
    if not at_once:
        yield from [*first, *then]
        return
    waiting, running, awaited = [*first, *then], dict[Future[Any], Job[Any]](), set(first)
    while waiting or running:
        ready = (job for job in waiting if not (awaited and isinstance(job, Interpreter)))
        for job in list(itertools.islice(ready, at_once - len(running))):
            waiting.remove(job)
            running[pool.submit(compiler, job, Urgency.AHEAD)] = job
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            awaited.discard(job := running.pop(future))
            yield job


class _Progress(progress.Task):
    def __init__(self, total: int) -> None:
        super().__init__("warming up")
        self.done, self._total = 0, total

    def state(self) -> tuple[float | None, str]:
        return self.done / max(self._total, 1), f"warming up: {self.done} of {self._total} built"
