"""Accounting of the memory held on a target, which enforces `config(memory_limit=)`."""

from __future__ import annotations

import gc
import sys
from collections import deque

from gpuframe import settings
from gpuframe.locks import fork_safe_lock
from planner.errors import OutOfMemoryError


class Lease:
    """Bytes that count as in use while this lives. It keeps `memory` alive for as long."""

    __slots__ = ("memory", "nbytes", "peak_before", "returns")

    memory: object
    nbytes: int
    peak_before: int
    returns: deque[int]

    def shrink(self, nbytes: int) -> None:
        returned, self.nbytes = self.nbytes - nbytes, nbytes
        self.returns.append(returned)

    def __del__(self) -> None:
        self.returns.append(self.nbytes)


class Ledger:
    """Counts frames and running queries alike, but not what is borrowed from other libraries."""

    def __init__(self) -> None:
        # A finalizer can run in any thread, even under the lock, so it only queues its release.
        self._returns: deque[int] = deque()
        self._lock = fork_safe_lock()
        self._leased = 0
        self.peak = 0
        """The most bytes in use at once since `reset_peak`."""

    @property
    def in_use(self) -> int:
        with self._lock:
            return self._settled()

    def reset_peak(self) -> None:
        with self._lock:
            self.peak = self._settled()

    def room(self) -> int:
        """The bytes left under the limit, or `sys.maxsize`. This does not query the hardware."""
        limit = settings.memory_limit()
        return sys.maxsize if limit is None else max(0, limit - self.in_use)

    def take_back(self, lease: Lease) -> int:
        """Undo a reservation whose allocation failed, restoring the peak. Gives its size."""
        nbytes = lease.nbytes
        lease.shrink(0)
        self.peak = max(lease.peak_before, self.in_use)
        return nbytes

    def lease(self, nbytes: int, has_collected: bool = False) -> Lease:
        # Every buffer passes here, so this makes as few calls as it can.
        limit = settings.memory_limit()
        with self._lock:
            total = (self._settled() if self._returns else self._leased) + nbytes
            if limit is None or total <= limit:
                lease = Lease()
                lease.returns, lease.nbytes, lease.peak_before = self._returns, nbytes, self.peak
                self._leased = total
                if total > self.peak:
                    self.peak = total
                return lease
        if has_collected or nbytes > limit:
            raise out_of_memory(nbytes, self.room())
        gc.collect()  # A dropped frame may be waiting in a cycle.
        return self.lease(nbytes, has_collected=True)

    def _settled(self) -> int:
        while self._returns:
            self._leased -= self._returns.popleft()
        return self._leased


def out_of_memory(needed: int, free: int) -> OutOfMemoryError:
    limit = settings.memory_limit()
    under = "" if limit is None else f", with memory_limit={limit:,}"
    return OutOfMemoryError(f"{needed:,} bytes are needed and {free:,} are free{under}.")
