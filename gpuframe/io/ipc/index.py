"""An index of an Arrow IPC file or stream: each batch's offset, size and row count.

pyarrow gives a row count only by reading the batch: 590 ms for a 200 MB zstd file, or 120 ms with
one column selected, where this takes 0.2 ms. Nor does it expose a message's compression, dictionary
id or delta flag, which splitting needs. So those few fields are parsed from the flatbuffers here.
pyarrow validates each message when its rows are read.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from gpuframe.io.files import DamagedFileError

Span = tuple[int, int]
"""An offset in the file, and a length."""

_CONTINUATION = -1
_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3
_FOOTER_TAIL = struct.Struct("<i6s")
_BLOCK = struct.Struct("<qi4xq")
_ASSUMED_COMPRESSION = 4


class BatchEntry(NamedTuple):
    span: Span
    rows: int
    nbytes: int
    """About what all of its columns take when decompressed."""
    needs: tuple[Span, ...] = ()
    """In a stream, the messages with its schema and its dictionaries."""


class _Table(NamedTuple):
    """A table in a flatbuffer. Its fields go by their position in the format's definition."""

    content: bytes
    at: int

    def number(self, field: int, code: str) -> int:
        at = self._place(field)
        return _number(self.content, at, code) if at else 0

    def child(self, field: int) -> _Table | None:
        at = self._place(field)
        return _Table(self.content, at + _number(self.content, at, "I")) if at else None

    def _place(self, field: int) -> int:
        places = self.at - _number(self.content, self.at, "i")
        if 4 + 2 * field >= _number(self.content, places, "H"):
            return 0
        offset = _number(self.content, places + 4 + 2 * field, "H")
        return offset and self.at + offset


class _Message(NamedTuple):
    span: Span
    kind: int
    header: _Table

    def batch(self, needs: tuple[Span, ...] = ()) -> BatchEntry:
        rows = self.header.number(0, "q")
        if self.kind != _RECORD_BATCH or rows < 0:
            raise DamagedFileError(f"there is no batch at byte {self.span[0]:,}")
        growth = 1 if self.header.child(3) is None else _ASSUMED_COMPRESSION
        return BatchEntry(self.span, rows, growth * self.span[1], needs)


def file_batches(file: pa.NativeFile) -> Iterator[BatchEntry]:
    end = file.size() - _FOOTER_TAIL.size
    length, _ = _FOOTER_TAIL.unpack(_read(file, end, _FOOTER_TAIL.size))
    footer = _read(file, end - length, length)
    if (blocks := _root(footer).child(3)) is None:
        return
    for number in range(_number(footer, blocks.at, "I")):
        offset = _number(footer, blocks.at + 4 + number * _BLOCK.size, "q")
        if (message := _message_at(file, offset)) is None:
            raise DamagedFileError(f"there is no batch at byte {offset:,}")
        yield message.batch()


def stream_batches(file: pa.NativeFile) -> Iterator[BatchEntry]:
    offset = rows = 0
    schema: tuple[Span, ...] = ()
    dictionaries: dict[int, list[Span]] = {}
    needs: tuple[Span, ...] | None = None
    while offset < file.size():
        if (message := _message_at(file, offset)) is None:
            return
        offset = sum(message.span)
        if not schema:
            schema = (message.span,)
        elif message.kind == _DICTIONARY_BATCH:
            number, is_delta = message.header.number(0, "q"), message.header.number(2, "B")
            earlier = dictionaries.get(number, []) if is_delta else []
            dictionaries[number], needs = [*earlier, message.span], None
        else:
            needs = needs or schema + tuple(sorted(s for own in dictionaries.values() for s in own))
            yield (batch := message.batch(needs))
            rows += batch.rows
    raise unfinished_stream(rows)


def unfinished_stream(rows: int) -> DamagedFileError:
    return DamagedFileError(f"the stream stops after {rows:,} rows, without its end marker")


def _message_at(file: pa.NativeFile, offset: int) -> _Message | None:
    """None for the end marker."""
    prefix, length = 4, _number(_read(file, offset, 4), 0, "i")
    if length == _CONTINUATION:
        prefix, length = 8, _number(_read(file, offset + 4, 4), 0, "i")
    if length == 0:
        return None
    message = _root(_read(file, offset + prefix, length))
    header, body = message.child(2), message.number(3, "q")
    if header is None or not 0 <= body <= file.size() - offset - prefix - length:
        raise DamagedFileError(f"the message at byte {offset:,} is not whole")
    return _Message((offset, prefix + length + body), message.number(1, "B"), header)


def _root(content: bytes) -> _Table:
    return _Table(content, _number(content, 0, "I"))


def _read(file: pa.NativeFile, offset: int, length: int) -> bytes:
    if not 0 <= offset <= offset + length <= file.size():
        raise DamagedFileError("a message reaches beyond the end")
    return bytes(file.read_at(length, offset))


def _number(content: bytes, at: int, code: str) -> int:
    if not 0 <= at <= len(content) - struct.calcsize(code):
        raise DamagedFileError("a message is malformed")
    return int(struct.unpack_from(f"<{code}", content, at)[0])
