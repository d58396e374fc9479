"""Device copies of host bytes, made before anything asks for their upload.

A thread that has just decoded some bytes sends them from its cache, which costs far less than
fetching them again later. A copy is only a shortcut, so any may be dropped at any time.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from gpuframe.targets.base import Buffer, HostBytes

_LONGEST_WAIT_SECONDS = 5


class EarlyCopies:
    def __init__(self) -> None:
        # An array can die in any thread at any point, so this is used without the lock.
        self._by_address: dict[int, tuple[Buffer, weakref.ref[HostBytes]]] = {}
        self._changed = threading.Condition()
        self._senders = self._pauses = 0

    def __bool__(self) -> bool:
        return bool(self._by_address)

    def add(self, content: HostBytes, send: Callable[[HostBytes], Buffer | None]) -> HostBytes:
        """A view of `content`. Its copy goes with it, before the address can be used again."""
        view, address = content.view(), content.ctypes.data
        with self._changed:
            if self._pauses:
                return content
            self._senders += 1
        try:
            if copy := send(content):
                # No Python runs in this callback, so an interrupt cannot leave a stale copy.
                forget = partial(self._by_address.pop, address)
                self._by_address[address] = copy, weakref.ref(view, forget)
                del copy
        finally:
            with self._changed:
                self._senders -= 1
                self._changed.notify_all()
        return view

    def take(self, piece: HostBytes) -> Buffer | None:
        """The piece's bytes on the device. A copy is dropped once its end has been taken."""
        start, copy = self._around(address := piece.ctypes.data)
        if copy is None or (end := address - start + piece.nbytes) > copy.nbytes:
            return None
        if end == copy.nbytes:
            self._by_address.pop(start, None)
        return copy.part(address - start, piece.nbytes)

    @contextmanager
    def given_up(self) -> Iterator[None]:
        """Drop every copy, those on their way too, and make none meanwhile."""
        with self._changed:
            self._pauses += 1
        try:
            with self._changed:
                self._changed.wait_for(lambda: not self._senders, _LONGEST_WAIT_SECONDS)
            self._by_address.clear()
            yield
        finally:
            with self._changed:
                self._pauses -= 1

    def _around(self, address: int) -> tuple[int, Buffer | None]:
        if entry := self._by_address.get(address):
            return address, entry[0]
        copies = ((start, copy) for start, (copy, _) in self._by_address.copy().items())
        return next(((at, x) for at, x in copies if at <= address < at + x.nbytes), (0, None))
