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

from gpuframe.io.csv.patterns import as_value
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
_SAMPLE_BYTES = 4096
_NOT_WESTERN = re.compile(
    rb"[\x81\x8d\x8f\x90\x9d]"  # Windows-1252 leaves these out.
    rb"|[\x80-\xff]{4}"  # A word of another script.
    rb"|[\xc2-\xc5][\x80-\x90\x95\x98-\x9f\xa1-\xbf]|\xe2[\x80-\xbf]{2}"  # UTF-8.
    # Signs and capitals within a word are another code page's letters.
    rb"|[a-zA-Z][\x82-\x84\x86-\x89\x8b\x98\x9b\xa1-\xa8\xaf\xb3\xb8\xb9\xbc-\xbf][a-z]"
    rb"|[a-z][\x8a\x8c\x8e\x9f\xc0-\xd6\xd8-\xde][a-z]"
)


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    if chunks := decompressed(pa.BufferReader(content)):
        content = b"".join(chunks)
    refuse_other_formats(content)
    encoding = encoding or declared_encoding(content)
    if encoding is None:
        if _is_utf8(content):
            return content
        require_western(content)
        encoding = "cp1252"
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeDecodeError, LookupError) as error:
        raise wrong_encoding(encoding, str(error)) from None


def line_at(content: bytes, position: int) -> int:
    """The number, from 1, of the line that holds a byte."""
    return 1 + max(content.count(end, 0, position) for end in (b"\n", b"\r"))


def refuse_other_formats(head: bytes) -> None:
    for magic, advice in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise UnclearFileError(advice)


def wrong_encoding(encoding: str, reason: str) -> UnclearFileError:
    return UnclearFileError(f"it is not {encoding} text ({reason}). Pass its encoding")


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


def declared_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each digit and separator.
    sample = content[:_SAMPLE_BYTES]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if abs(even - odd) > len(sample) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _is_utf8(content: bytes) -> bool:
    try:
        as_value(content, pa.large_string()).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def require_western(content: bytes, lines_above: int = 0) -> None:
    """Almost any bytes decode as Windows-1252, so the result must also look like Western text."""
    if odd := _NOT_WESTERN.search(content):
        line = lines_above + line_at(content, odd.start())
        raise UnclearFileError(
            f"it is not UTF-8, and {odd[0]!r} in line {line} does not look like Windows-1252. "
            "Pass its encoding, such as encoding='cp1251' or 'shift_jis'"
        )
