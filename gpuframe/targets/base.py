"""The interface of a target: memory, transfers, kernel launches and a sort."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuframe import settings
from gpuframe.compiler.warm_up import generic_job
from gpuframe.targets.loading import KernelJob, KernelLoader
from gpuframe.targets.memory import MemoryTracker, Reservation, out_of_memory
from planner.errors import OutOfMemoryError
from planner.ir.machine import Machine
from planner.physical.device import DeviceFunction
from planner.physical.profile import TargetProfile

HostBytes = NDArray[np.uint8]

BUFFER_ALIGNMENT = 16

_PLANNED_SHARE = 0.8
"""Of the hardware's free memory. The rest is for fragmentation, and for other programs."""
# Asking the hardware what is free takes longer than a small query does.
_SURELY_FREE_BYTES = 1 << 24


@dataclass(slots=True, eq=False)  # Not frozen, which would triple the cost of making one.
class Buffer:
    """Memory on a target, aligned and readable to a multiple of 16 bytes, freed with `owner`."""

    address: int
    nbytes: int
    owner: object

    def part(self, offset: int, nbytes: int) -> Buffer:
        return Buffer(self.address + offset, nbytes, self.owner)


@cache
def generic_kernel(function: DeviceFunction) -> KernelJob:
    return generic_job(str(function))


class Target(KernelLoader):
    """Work is asynchronous and stream-ordered. Only `download` and `synchronize` wait for it."""

    name: str
    profile: TargetProfile
    interpreted_per_second: float
    """Roughly how many instructions the interpreter runs, counting each row's."""
    link_seconds: float
    """Roughly how long the smallest fused kernel takes to link."""

    def __init__(self) -> None:
        super().__init__()
        self.memory = MemoryTracker()

    @abstractmethod
    def allocate(self, nbytes: int) -> Buffer:
        """Uninitialised memory. Raises OutOfMemoryError."""

    @abstractmethod
    def fill(self, buffer: Buffer, byte: int) -> None: ...

    @abstractmethod
    def copy(self, source: Buffer, destination: Buffer) -> None:
        """Copy all of `source` to the start of `destination`."""

    @abstractmethod
    def upload(self, pieces: Sequence[HostBytes], destination: Buffer) -> None:
        """Copy contiguous host arrays, end to end, to the start of `destination`."""

    @abstractmethod
    def download(self, source: Buffer) -> HostBytes:
        """A host copy, which the caller owns."""

    @abstractmethod
    def argsort(self, keys: Buffer, storage: Machine, count: int) -> Buffer:
        """The int64 row numbers that sort `count` integers, stably."""

    @abstractmethod
    def view(self, array: Any) -> Any:
        """Another library's array as one of this target's (CuPy's, NumPy's), sharing its memory.

        Later work is ordered after any pending writes to the array.
        """

    @abstractmethod
    def borrow(self, view: Any) -> Buffer:
        """A view's elements in C order: its own memory if that will do, and otherwise a copy."""

    @abstractmethod
    def lend(self, buffer: Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """An array of this target's library over `buffer`, which it keeps alive."""

    @abstractmethod
    def sort_bytes(self, key_bytes: int, count: int) -> int:
        """What `argsort` takes at its peak, result included, for `count` keys of that width."""

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def synchronize_all(self) -> None:
        """Wait for other libraries' work on this target too."""

    @abstractmethod
    def describe(self) -> str:
        """The target's name and hardware, for people."""

    @abstractmethod
    def _hardware_free_bytes(self) -> int: ...

    def activated(self) -> AbstractContextManager[object]:
        """Makes the target's device the current one, as the array library needs for what `lend`
        gives. Methods do so for themselves, but cost less inside such a block."""
        return nullcontext()

    def free_bytes(self) -> int:
        """The bytes free on the hardware, capped by the memory limit."""
        return min(self._hardware_free_bytes(), self.memory.room())

    def budget(self) -> int:
        """The bytes that a query may plan to take, beyond those in use."""
        if settings.memory_limit() is None:
            return int(_PLANNED_SHARE * self.free_bytes())
        return self.free_bytes()

    def has_room(self, nbytes: int) -> bool:
        """Whether the budget covers `nbytes`. A small request skips the slow hardware query."""
        return nbytes <= (self.memory.room() if nbytes <= _SURELY_FREE_BYTES else self.budget())

    def filled(self, nbytes: int, byte: int = 0) -> Buffer:
        buffer = self.allocate(nbytes)
        self.fill(buffer, byte)
        return buffer

    def uploaded(self, *arrays: HostBytes) -> Buffer:
        buffer = self.allocate(sum(each.nbytes for each in arrays))
        self.upload([each for each in arrays if each.nbytes], buffer)
        return buffer

    def upload_alongside(self, pieces: Sequence[HostBytes], destination: Buffer) -> None:
        """An upload that need not wait for queued work, none of which may use `destination`.

        It is complete on return, so any thread may make it for another.
        """
        self.upload(pieces, destination)
        self.synchronize()

    def read_words(self, source: Buffer) -> list[int]:
        words: list[int] = self.download(source).view(np.int64).tolist()
        return words

    def run(
        self,
        function: DeviceFunction,
        items: int,
        *args: Buffer | int | float | None,
        block_words: int = 0,
    ) -> None:
        """Launch a generic kernel with enough threads for `items`.

        The kernel's first parameter is its `Block`. None is passed as a null pointer.
        """
        launch = self.kernel(generic_kernel(function))
        words = [
            arg.address if isinstance(arg, Buffer) else 0 if arg is None else arg for arg in args
        ]
        items_per_block = self.profile.block * self.profile.items_per_thread
        launch(-(-items // items_per_block), block_words, words)

    def _refused(self, reservation: Reservation) -> OutOfMemoryError:
        return out_of_memory(self.memory.cancel(reservation), self.free_bytes())
