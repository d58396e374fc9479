"""A JSON file as blocks of whole records, each of which can be read again on its own."""

from __future__ import annotations

import codecs
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from gpuframe.io.csv.decoding import decompressed
from gpuframe.io.files import UnclearFileError

BLOCK_BYTES = 1 << 20
_SPOOL_MEMORY_BYTES = 16 << 20


class Block(NamedTuple):
    content: bytes
    first_line: int
    read: Callable[[pa.NativeFile], bytes]
    """Gives the content again, from the file."""
    is_spooled: bool


class Spool:
    """Text that was decompressed or transcoded, and so cannot be found again by its offset."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_MEMORY_BYTES)  # noqa: SIM115
        self._lock, self._size = threading.Lock(), 0
        weakref.finalize(self, self._file.close)

    def keep(self, content: bytes) -> Callable[[pa.NativeFile], bytes]:
        """All content is kept before any is read."""
        try:
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise UnclearFileError(
                f"it cannot be unpacked in {tempfile.gettempdir()!r} ({error}). Set TMPDIR to a "
                "folder with room"
            ) from None
        self._size += len(content)
        return partial(self._read, self._size - len(content), len(content))

    def _read(self, start: int, nbytes: int, _handle: pa.NativeFile) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(nbytes)


def blocks_of(handle: pa.NativeFile, spool: Spool, *, is_document: bool) -> Iterator[Block]:
    """A document is one block, unless its first line is a whole object."""
    unpacked = decompressed(handle)
    chunks = unpacked or _chunks(handle)
    head = next(chunks, b"")
    is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    chunks = chain([head[start:]], chunks)
    if is_utf16:
        chunks = (text.encode() for text in codecs.iterdecode(chunks, "utf-16"))
    contents = _whole_lines(chunks)
    first = next(contents)
    opening = first.lstrip().partition(b"\n")[0].rstrip()
    if is_document and not (opening.startswith(b"{") and opening.endswith(b"}")):
        first = b"".join([first, *contents])
    is_spooled, line = is_utf16 or unpacked is not None, 1
    for content in filter(None, chain([first], contents)):
        read = spool.keep(content) if is_spooled else partial(_read, start, len(content))
        yield Block(content, line, read, is_spooled)
        start += len(content)
        line += content.count(b"\n")


def _chunks(handle: pa.NativeFile) -> Iterator[bytes]:
    size = handle.size()
    return (_read(at, min(BLOCK_BYTES, size - at), handle) for at in range(0, size, BLOCK_BYTES))


def _read(start: int, nbytes: int, handle: pa.NativeFile) -> bytes:
    return bytes(handle.read_at(nbytes, start))


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """No text in JSON holds a raw line end, so each one can end a block."""
    pending: list[bytes] = []
    for chunk in chunks:
        for at in range(0, len(chunk), BLOCK_BYTES):
            lines, end, rest = chunk[at : at + BLOCK_BYTES].rpartition(b"\n")
            if end:
                yield b"".join([*pending, lines, end])
                pending = []
            pending.append(rest)
    yield b"".join(pending)
