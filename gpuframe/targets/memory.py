"""Accounting of the memory held on a target, which enforces `config(memory_limit=)`."""

from __future__ import annotations

import gc
import sys
from collections import deque

from gpuframe import settings
from gpuframe.locks import fork_safe_lock
from planner.errors import OutOfMemoryError


class Reservation:
    """Bytes that count as in use while this lives. It keeps `memory` alive for as long."""

    __slots__ = ("memory", "nbytes", "peak_before", "releases")

    memory: object
    nbytes: int
    peak_before: int
    releases: deque[int]

    def shrink(self, nbytes: int) -> None:
        released, self.nbytes = self.nbytes - nbytes, nbytes
        self.releases.append(released)

    def __del__(self) -> None:
        self.releases.append(self.nbytes)


class MemoryTracker:
    """Counts frames and running queries alike, but not what is borrowed from other libraries."""

    def __init__(self) -> None:
        # A finalizer can run in any thread, even under the lock, so it only queues its release.
        self._releases: deque[int] = deque()
        self._lock = fork_safe_lock()
        self._reserved = 0
        self.peak = 0
        """The most bytes in use at once since `reset_peak`."""

    @property
    def in_use(self) -> int:
        with self._lock:
            return self._drain_releases()

    def reset_peak(self) -> None:
        with self._lock:
            self.peak = self._drain_releases()

    def room(self) -> int:
        """The bytes left under the limit, or `sys.maxsize`. This does not query the hardware."""
        limit = settings.memory_limit()
        return sys.maxsize if limit is None else max(0, limit - self.in_use)

    def cancel(self, reservation: Reservation) -> int:
        """Undo a reservation whose allocation failed, restoring the peak. Gives its size."""
        nbytes = reservation.nbytes
        reservation.shrink(0)
        self.peak = max(reservation.peak_before, self.in_use)
        return nbytes

    def reserve(self, nbytes: int, has_collected: bool = False) -> Reservation:
        # Every buffer passes here, so this makes as few calls as it can.
        limit = settings.memory_limit()
        with self._lock:
            total = (self._drain_releases() if self._releases else self._reserved) + nbytes
            if limit is None or total <= limit:
                reservation = Reservation()
                reservation.releases, reservation.nbytes = self._releases, nbytes
                reservation.peak_before = self.peak
                self._reserved = total
                if total > self.peak:
                    self.peak = total
                return reservation
        if has_collected or nbytes > limit:
            raise out_of_memory(nbytes, self.room())
        gc.collect()  # A dropped frame may be waiting in a cycle.
        return self.reserve(nbytes, has_collected=True)

    def _drain_releases(self) -> int:
        while self._releases:
            self._reserved -= self._releases.popleft()
        return self._reserved


def out_of_memory(needed: int, free: int) -> OutOfMemoryError:
    limit = settings.memory_limit()
    under = "" if limit is None else f", with memory_limit={limit:,}"
    return OutOfMemoryError(f"{needed:,} bytes are needed and {free:,} are free{under}.")
