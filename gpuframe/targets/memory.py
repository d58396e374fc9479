"""How much of a target's memory gpuframe holds, kept within `config(memory_limit=)`."""

from __future__ import annotations

import gc
import sys
import threading
from collections import deque

from gpuframe import settings
from planner.errors import OutOfMemoryError


class Lease:
    """Bytes that count as in use while this lives. It keeps `memory` alive for as long."""

    __slots__ = ("_returns", "memory", "nbytes", "peak_before")

    def __init__(self, returns: deque[int]) -> None:
        self._returns = returns
        self.nbytes = self.peak_before = 0
        self.memory: object = None

    def shrink(self, nbytes: int) -> None:
        returned, self.nbytes = self.nbytes - nbytes, nbytes
        self._returns.append(returned)

    def __del__(self) -> None:
        self._returns.append(self.nbytes)


class Ledger:
    """Counts frames and running queries alike, but not what is borrowed from other libraries."""

    def __init__(self) -> None:
        # A lease can die in any thread at any point, even under the lock, so it only leaves a note.
        self._returns: deque[int] = deque()
        self._lock = threading.Lock()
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
        """What the limit leaves, or a vast number if none is set. The hardware is not asked."""
        limit = settings.memory_limit()
        return sys.maxsize if limit is None else max(0, limit - self.in_use)

    def take_back(self, lease: Lease) -> int:
        """The hardware refused these bytes, so they were never in use. Returns how many."""
        nbytes = lease.nbytes
        lease.shrink(0)
        self.peak = max(lease.peak_before, self.in_use)
        return nbytes

    def lease(self, nbytes: int) -> Lease:
        lease, limit = Lease(self._returns), settings.memory_limit()
        if self._grant(lease, nbytes, limit):
            return lease
        assert limit is not None
        if nbytes <= limit:
            gc.collect()  # A dropped frame may be waiting in a cycle.
            if self._grant(lease, nbytes, limit):
                return lease
        raise out_of_memory(nbytes, self.room())

    def _grant(self, lease: Lease, nbytes: int, limit: int | None) -> bool:
        with self._lock:
            total = self._settled() + nbytes
            if limit is not None and total > limit:
                return False
            lease.nbytes, lease.peak_before, self._leased = nbytes, self.peak, total
            if total > self.peak:
                self.peak = total
        return True

    def _settled(self) -> int:
        while self._returns:
            self._leased -= self._returns.popleft()
        return self._leased


def out_of_memory(needed: int, free: int) -> OutOfMemoryError:
    limit = settings.memory_limit()
    under = "" if limit is None else f", with memory_limit={limit:,}"
    return OutOfMemoryError(f"{needed:,} bytes are needed and {free:,} are free{under}.")
