"""An open remote file. Each read is a ranged request, and is of the version that was opened."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from typing import TypeAlias, TypeVar

import pyarrow as pa

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

Span: TypeAlias = tuple[int, int]
"""An offset and a length."""

_CONCURRENT_REQUESTS = 8
_REQUEST_BYTES = 16 << 20
"""One connection is slower than the network, so a longer read is divided."""
_BLOCK_BYTES = 64 << 10
"""What pyarrow reads in the hope of a whole Parquet footer. Fewer bytes arrive no sooner."""
_GAP_BYTES = 8 << 10
"""Ranges so close together are coalesced."""


class StoreError(OSError):
    """A failed request. Neither its message nor its chain holds a secret."""


def changed() -> StoreError:
    return StoreError("it changed while the query ran. Run the query again")


class Remote(ABC):
    """A file that a URL names. It can be pickled, and holds no connection."""

    @property
    @abstractmethod
    def url(self) -> str:
        """Without secrets."""

    @property
    def folders(self) -> tuple[str, ...]:
        return tuple(self.url.split("/")[3:-1])

    @abstractmethod
    def open(self) -> RemoteFile: ...

    def content_unless_ranged(self) -> bytes | None:
        """The whole file, if its server cannot send ranges of a version that it names."""
        return None


class Version:
    """One version of a remote file."""

    def __init__(
        self,
        identity: tuple[int | str, ...],
        size: int,
        fetch: Callable[[Span], bytes],
        confirm: Callable[[], None],
    ) -> None:
        """`identity` is the file's address and validators, and may hold a signature.

        `confirm` raises unless all that was fetched so far is of this version.
        """
        self.digest = int.from_bytes(sha256(ascii(identity).encode()).digest())
        self.size, self.fetch, self.confirm = size, fetch, confirm


class RemoteFile(pa.PythonFile):  # type: ignore[misc]
    """Threads may call `read_at` at once. pyarrow's own reads of one handle take turns."""

    _cursor: _Cursor

    @staticmethod
    def of(version: Version) -> RemoteFile:
        return _Cursor(version, {}, []).as_file()

    @property
    def identity(self) -> tuple[int, ...]:
        """Equal on every machine that opens this version."""
        return self.size(), self._cursor.version.digest

    def size(self) -> int:
        return self._cursor.version.size

    def read_at(self, nbytes: int, offset: int) -> bytes:
        return self._cursor.read_at(nbytes, offset)

    def prefetched(self, spans: Iterable[Span] = ()) -> RemoteFile:
        """Another handle, with its own position, that holds these ranges in memory."""
        version, merged = self._cursor.version, _coalesced(spans, self.size())
        wanted = [span for span in merged if not self._cursor.is_in_tail(span[0])]
        blocks = list(zip((at for at, _ in wanted), _fetched(version, wanted), strict=True))
        return _Cursor(version, self._cursor.tail, blocks).as_file()


class _Cursor(io.RawIOBase):
    """The file object that pyarrow reads through."""

    def __init__(
        self, version: Version, tail: dict[int, bytes], blocks: list[tuple[int, bytes]]
    ) -> None:
        self.version, self.tail, self._blocks = version, tail, blocks
        self._tail_start = max(0, version.size - _BLOCK_BYTES)
        self._position, self._ahead = 0, (0, b"")

    def as_file(self) -> RemoteFile:
        file = RemoteFile(self, "r")
        file._cursor = self
        return file

    def is_in_tail(self, offset: int) -> bool:
        return offset >= self._tail_start

    def read_at(self, nbytes: int, offset: int, at_least: int = 0) -> bytes:
        if nbytes < 0 or offset < 0:
            raise pa.ArrowInvalid(f"invalid read (offset = {offset}, size = {nbytes})")
        left = self.version.size - offset
        if (nbytes := min(nbytes, left)) <= 0:
            return b""
        if self.is_in_tail(offset) and not self.tail:
            span = self._tail_start, self.version.size - self._tail_start
            self.tail[self._tail_start] = _fetched(self.version, [span])[0]
        place = bisect_right(self._blocks, offset, key=lambda block: block[0])
        for start, held in (*self._blocks[place - 1 : place], *self.tail.items(), self._ahead):
            if start <= offset and offset + nbytes <= start + len(held):
                return held[offset - start : offset - start + nbytes]
        (content,) = _fetched(self.version, [(offset, min(left, max(nbytes, at_least)))])
        if len(content) > nbytes:
            self._ahead = offset, content
        return content[:nbytes]

    def read(self, size: int = -1) -> bytes:
        nbytes = self.version.size if size < 0 else size
        content = self.read_at(nbytes, self._position, _BLOCK_BYTES)
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.version.size)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


def side_by_side(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """For work that waits on the network, so that the number of cores is no bound."""
    if len(items) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(_CONCURRENT_REQUESTS, "gpuframe-request") as pool:
        return list(pool.map(work, items))


def _coalesced(spans: Iterable[Span], size: int) -> list[Span]:
    """Spans come from a footer, which may be damaged, so they are clipped to the file."""
    merged: list[Span] = []
    for start, end in sorted((max(0, at), min(size, at + length)) for at, length in spans):
        if start >= end:
            continue
        if merged and start <= sum(merged[-1]) + _GAP_BYTES:
            start, length = merged.pop()
            end = max(end, start + length)
        merged.append((start, end - start))
    return merged


def _fetched(version: Version, spans: Sequence[Span]) -> list[bytes]:
    divided = [
        [(at + by, min(_REQUEST_BYTES, length - by)) for by in range(0, length, _REQUEST_BYTES)]
        for at, length in spans
    ]
    if not (requests := [span for own in divided for span in own]):
        return []
    parts = dict(zip(requests, side_by_side(version.fetch, requests), strict=True))
    version.confirm()
    if any(len(part) != length for (_, length), part in parts.items()):
        raise StoreError("the server sent another range than was asked for")
    return [b"".join(map(parts.pop, own)) for own in divided]
