"""From a file's bytes to UTF-8, whatever compressed and encoded them."""

from __future__ import annotations

import codecs
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

import pyarrow as pa

from gpuframe.io.files import DamagedFileError, UnclearFileError

DOS_END = b"\x1a"

_CHUNK_BYTES = 4 << 20
_CODECS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd"),
    "lz4": re.compile(rb"\x04\x22\x4d\x18"),
}
_OTHER_FORMATS = {
    b"PAR1\x15": "it is Parquet. Use read_parquet",
    b"ARROW1\0": "it is Arrow IPC. Use read_ipc",
    b"\xff\xff\xff\xff": "it is Arrow IPC. Use read_ipc",
    b"\xd0\xcf\x11\xe0": "it is an Excel workbook. Save the sheet as CSV",
}
# UTF-32's little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_ASK_FOR_ENCODING = (
    "Pass its encoding, such as encoding='cp1252' (Excel in Western Europe and America), 'cp1250' "
    "(Central Europe), 'cp1251' (Cyrillic), 'shift_jis', 'gbk' or 'utf-16-le'"
)


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    if chunks := decompressed(pa.BufferReader(content)):
        content = b"".join(chunks)
    refuse_other_formats(content)
    encoding = encoding or declared_encoding(content)
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise wrong_encoding(encoding, error, content) from None


def line_at(content: bytes, position: int) -> int:
    """The number, from 1, of the line that holds a byte."""
    return 1 + max(content.count(end, 0, position) for end in (b"\n", b"\r"))


def refuse_other_formats(head: bytes) -> None:
    for magic, advice in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise UnclearFileError(advice)


def wrong_encoding(encoding: str, error: Exception, content: bytes = b"") -> UnclearFileError:
    """The line is named if `content` is all that was decoded."""
    reason = str(error)
    if isinstance(error, UnicodeDecodeError):
        line = f" of line {line_at(content, error.start)}" if content else ""
        shown = error.object[max(0, error.start - 20) : error.end + 20]
        reason = f"{error.reason} in {shown!r}{line}"
    return UnclearFileError(f"it is not {encoding} text ({reason}). {_ASK_FOR_ENCODING}")


def decompressed(file: pa.NativeFile) -> Iterator[bytes] | None:
    """The content in chunks, of which none is read yet, or None if it is not compressed."""
    head = file.read_at(min(16, file.size()), 0)
    for codec, magic in _CODECS.items():
        if magic.match(head):
            return _chunks(
                partial(pa.CompressedInputStream, file.get_stream(0, file.size()), codec)
            )
    if head.startswith(b"\xfd7zXZ\0"):
        return _chunks(partial(lzma.open, file.get_stream(0, file.size())))
    if head.startswith(b"PK\3\4"):
        return _chunks(lambda: _only_member(zipfile.ZipFile(file)))
    return None


def _chunks(open_stream: Callable[[], Any]) -> Iterator[bytes]:
    try:
        yield from iter(partial(open_stream().read, _CHUNK_BYTES), b"")
    except (lzma.LZMAError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DamagedFileError(str(error)) from error


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    names = [name for name in archive.namelist() if not (name.endswith("/") or "__MACOSX/" in name)]
    if {"xl/workbook.xml", "content.xml"} & set(names):
        raise UnclearFileError("it is a workbook. Save the sheet as CSV")
    if len(names) != 1:
        raise UnclearFileError(f"the archive holds {len(names)} files. Unpack the one to read")
    return archive.open(names[0])


def declared_encoding(head: bytes) -> str:
    """What a byte order mark says, or else UTF-8."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # Unmarked UTF-16 can be valid UTF-8, with a zero beside each letter.
    if re.match(rb"[^\r\n\0]*+[\r\n]?\0", head):
        raise UnclearFileError(f"its first line has a zero byte. {_ASK_FOR_ENCODING}")
    return "utf-8"
