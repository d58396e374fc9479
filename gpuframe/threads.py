"""Host work on several cores. pyarrow lets go of the GIL while it decodes, checks and casts."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, islice
from typing import Any, TypeVar

import pyarrow as pa

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MIN_SHARE = 2**17
"""Rows of text that take long enough to pay for a thread."""

_own = threading.local()
"""`started` is the work of the pool that a thread is in."""


def in_parallel(
    work: Callable[[_Item], _Result], items: Iterable[_Item], ahead: int | None = None
) -> Generator[_Result, None, None]:
    """Each item's result, in order. Threads run only a few items ahead of the consumer.

    `ahead` lowers that number, for large items. Work sees the caller's settings. A pool lasts for
    one call, so calls may nest, and a fork finds no threads missing.
    """
    items = iter(items)
    first = list(islice(items, 2))
    threads = pa.cpu_count()
    # Starting threads holds the GIL, and gains nothing if the caller's own pool fills the cores.
    if len(first) < 2 or 2 * len(getattr(_own, "started", ())) >= threads:
        yield from map(work, chain(first, items))
        return
    ahead = 2 * threads if ahead is None else min(max(ahead, 1), 2 * threads)
    started: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(threads, "gpuframe-host", _join, (started,))
    try:
        for item in chain(first, items):
            started.append(pool.submit(copy_context().run, work, item))
            if len(started) > ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _join(started: deque[Future[Any]]) -> None:
    _own.started = started


def shares(values: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """The column in slices, a few for each thread, whatever the size of its chunks."""
    rows = max(_MIN_SHARE, -(-len(values) // (2 * pa.cpu_count())))
    if len(values) <= rows:
        return [values]
    return [values.slice(start, rows) for start in range(0, len(values), rows)]


def by_shares(
    convert: Callable[[pa.ChunkedArray], pa.ChunkedArray], values: pa.ChunkedArray
) -> pa.ChunkedArray:
    """`convert(values)`, for a conversion that takes each row on its own."""
    parts = list(in_parallel(convert, shares(values)))
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
