"""A file too large to hold, as UTF-8 that can be read from any offset.

Plain UTF-8 is read where it is. Anything else is first unpacked into a temporary file.
"""

from __future__ import annotations

import codecs
import tempfile
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from gpuframe.io.csv import decoding
from gpuframe.io.files import UnclearFileError, identity_of

_CHUNK_BYTES = 4 << 20


class TextFile(NamedTuple):
    file: pa.NativeFile
    start: int
    end: int

    def read(self, at: int, nbytes: int) -> bytes:
        """`at` counts from `start`."""
        nbytes = min(nbytes, self.end - self.start - at)
        return bytes(self.file.read_at(nbytes, self.start + at)) if nbytes > 0 else b""


class _Copy:
    def __init__(self) -> None:
        self.making = threading.Lock()
        self.file: pa.NativeFile | None = None


def find_encoding(handle: pa.OSFile, given: str | None) -> str:
    """The given or declared one, as in `as_utf8`."""
    plain = _decompressed(handle)
    head = plain.read_at(min(_CHUNK_BYTES, plain.size()), 0)
    decoding.refuse_other_formats(head)
    encoding = given or decoding.declared_encoding(head)
    if _is_utf8(encoding):
        for _ in _as_utf8(_chunks(plain), encoding):
            pass  # It is read in place, so nothing else validates it.
    return encoding


def open_text(handle: pa.OSFile, encoding: str) -> TextFile:
    if _is_utf8(encoding):
        file = _decompressed(handle)
    else:
        plain = decoding.decompressed(handle) or _chunks(handle)
        file = _copied(handle, encoding, _as_utf8(plain, encoding))
    start, end = 0, file.size()
    if file.read_at(min(3, end), 0) == codecs.BOM_UTF8:
        start = len(codecs.BOM_UTF8)
    if end > start and file.read_at(1, end - 1) == decoding.DOS_END:
        end -= 1
    return TextFile(file, start, end)


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def _as_utf8(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    try:
        "".encode(encoding)  # Refuses the codecs that are not for text, such as hex.
        yield from (text.encode() for text in codecs.iterdecode(chunks, encoding))
    except (UnicodeError, LookupError) as error:
        raise decoding.wrong_encoding(encoding, error) from None


def _chunks(file: pa.NativeFile) -> Iterator[bytes]:
    size = file.size()
    return (file.read_at(min(_CHUNK_BYTES, size - at), at) for at in range(0, size, _CHUNK_BYTES))


def _decompressed(handle: pa.OSFile) -> pa.NativeFile:
    chunks = decoding.decompressed(handle)
    return handle if chunks is None else _copied(handle, None, chunks)


def _copied(handle: pa.OSFile, encoding: str | None, chunks: Iterable[bytes]) -> pa.NativeFile:
    """The copy loses its name once it is made, so it goes with its last reader."""
    copy = _recent_copy(identity_of(handle), encoding)
    with copy.making:
        if copy.file is None:
            with tempfile.NamedTemporaryFile(prefix="gpuframe-", buffering=0) as draft:
                copy.file = _filled(draft.name, chunks)
        return copy.file


def _filled(path: str, chunks: Iterable[bytes]) -> pa.NativeFile:
    with pa.OSFile(path, "w") as writer:
        for chunk in chunks:
            try:
                writer.write(chunk)
            except OSError as error:
                raise UnclearFileError(
                    f"it cannot be unpacked in {tempfile.gettempdir()!r} ({error}). Set TMPDIR to "
                    "a folder with room"
                ) from None
    return pa.OSFile(path)


@lru_cache(maxsize=4)
def _recent_copy(identity: tuple[int, ...], encoding: str | None) -> _Copy:
    return _Copy()
