"""Device copies of host bytes, made before anything asks for their upload.

A thread that has just decoded some bytes sends them from its cache, which costs far less than
fetching them again later. A copy is only a shortcut, so any may be dropped at any time.
"""

from __future__ import annotations

import weakref

from gpuframe.targets.base import Buffer, HostBytes


class EarlyCopies:
    def __init__(self) -> None:
        # An array can die in any thread at any point, so this takes no lock.
        self._by_address: dict[int, Buffer] = {}

    def __bool__(self) -> bool:
        return bool(self._by_address)

    @property
    def nbytes(self) -> int:
        return sum(copy.nbytes for copy in self._by_address.copy().values())

    def add(self, content: HostBytes, copy: Buffer) -> HostBytes:
        """A view of `content`. The copy goes with it, before the address can be used again."""
        view, address = content.view(), content.ctypes.data
        self._by_address[address] = copy
        weakref.finalize(view, self._by_address.pop, address, None)
        return view

    def take(self, piece: HostBytes) -> Buffer | None:
        """The piece's bytes on the device. A copy is dropped once its end has been taken."""
        start, copy = self._around(address := piece.ctypes.data)
        if copy is None or (end := address - start + piece.nbytes) > copy.nbytes:
            return None
        if end == copy.nbytes:
            self._by_address.pop(start, None)
        return copy.part(address - start, piece.nbytes)

    def clear(self) -> None:
        self._by_address.clear()

    def _around(self, address: int) -> tuple[int, Buffer | None]:
        if copy := self._by_address.get(address):
            return address, copy
        copies = self._by_address.copy().items()
        return next(((at, x) for at, x in copies if at <= address < at + x.nbytes), (0, None))
