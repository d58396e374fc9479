"""A fork-join loop for work on raw addresses: no thread's work outlives the call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from threading import RLock


def parallel_for(pool: Executor, work: Callable[[int], None], count: int) -> None:
    """Call `work` with each number below `count`: zero on this thread, and the rest on `pool`.

    However this ends, no thread is working or will start to, so the caller may free the memory.
    Waiting for futures could not promise that, since an interrupt can lose the latest one.
    """
    permits = [RLock() for _ in range(1, count)]

    def permitted(number: int) -> None:
        if (permit := permits[number - 1]).acquire(blocking=False):
            try:
                work(number)
            finally:
                permit.release()

    try:
        others = [pool.submit(permitted, number) for number in range(1, count)]
        work(0)
        for other in others:
            other.result()
    finally:
        _withdraw(permits)


def _withdraw(permits: Sequence[RLock]) -> None:
    try:
        for permit in permits:
            permit.acquire()
    except KeyboardInterrupt:
        _withdraw(permits)
        raise
