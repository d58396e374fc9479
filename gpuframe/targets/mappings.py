"""Memory-mapped files, whose bytes an upload reads with `pread` instead of through the mapping.

The mapping only lets pyarrow locate a column's bytes without reading them. A copy from
`pyarrow.memory_map` would fault in every page and later unmap it, and would die of SIGBUS if the
file were truncated. `pread` fills the staging buffer directly, and reports a truncated file.
An Arrow buffer gives only its address, hence the table from addresses to descriptors.
"""

from __future__ import annotations

import ctypes
import mmap
import os

import numpy as np

from planner.errors import FileError

_files: dict[range, int] = {}
"""A descriptor for the addresses of each live mapping."""
_Memory = ctypes.c_char * (1 << 48)
"""An array of each size would be a new class, which costs more than reading a small range."""


class _Mapping(mmap.mmap):
    addresses = range(0)

    def __del__(self) -> None:
        # This runs before the addresses are released, and so before they can be used again.
        if (descriptor := _files.pop(self.addresses, None)) is not None:
            os.close(descriptor)


def map_file(descriptor: int) -> mmap.mmap:
    mapping = _Mapping(descriptor, 0, access=mmap.ACCESS_READ)
    start = np.frombuffer(mapping, np.uint8).ctypes.data
    mapping.addresses = range(start, start + len(mapping))
    _files[mapping.addresses] = os.dup(descriptor)
    return mapping


def copy_from_host(destination: int, source: int, nbytes: int) -> None:
    for addresses, descriptor in _files.copy().items():
        if source in addresses:
            _read(descriptor, source - addresses.start, destination, nbytes)
            return
    ctypes.memmove(destination, source, nbytes)


def _read(descriptor: int, offset: int, destination: int, nbytes: int) -> None:
    room = memoryview(_Memory.from_address(destination)).cast("B")[:nbytes]
    while room:
        try:
            count = os.preadv(descriptor, [room], offset)
        except OSError as error:
            raise FileError(f"A file could not be read: {error.strerror}.") from error
        if not count:
            raise FileError("A file was shortened while it was being read.")
        room, offset = room[count:], offset + count
