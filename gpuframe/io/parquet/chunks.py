"""Column chunks as kernels need them described, and reading their bytes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpuframe.io.files import DamagedFileError
from gpuframe.io.parquet.footer import Leaves
from gpuframe.io.parquet.metadata import RowGroup, span_of
from gpuframe.io.parquet.page_index import Cover
from gpuframe.io.parquet.types import counts_as_stored
from gpuframe.io.splits import Decoder
from gpuframe.io.stores.handle import RemoteFile, Span
from gpuframe.targets.base import HostBytes
from gpuframe.targets.mappings import map_file
from gpuframe.threads import in_parallel
from planner.formats import abi
from planner.ir.types import (
    Boolean,
    DataType,
    Decimal,
    Float,
    Integer,
    String,
)

HOST_CODECS = {2: "gzip", 4: "brotli", 6: "zstd"}
_CODECS = {0: abi.UNCOMPRESSED, 1: abi.SNAPPY, 7: abi.LZ4} | dict.fromkeys(HOST_CODECS, abi.ON_HOST)
"""By the format's numbers."""
_WIDTHS = {"INT32": 4, "INT64": 8, "FLOAT": 4, "DOUBLE": 8, "INT96": 12}
_MAX_DECIMAL_BYTES = 16
_MAPPED_FROM_BYTES = 4 << 20
# Before 1.2.9, a chunk's size left out the header of its dictionary page.
_UNDERSTATING_WRITER = re.compile(
    r"parquet-mr(?! version)|parquet-mr version 1\.([01]\.|2\.[0-8]\b)"
)


class NotForKernelsError(Exception):
    """A column must be read by pyarrow."""

    def __init__(self, name: str, reason: str) -> None:
        self.name, self.reason = name, reason


class Leaf(NamedTuple):
    """How one file holds a flat column."""

    number: int
    physical: int
    width: int
    is_optional: bool


class Chunk(NamedTuple):
    decoder: Decoder
    name: str
    spans: tuple[Span, ...]
    """Where its bytes are in the file: in two parts, if pages after the dictionary are skipped."""
    compression: int
    record: tuple[int, ...]
    """All but `abi.SOURCE`."""

    def reading(self) -> AbstractContextManager[None]:
        return self.decoder.file.reading(self.decoder.format)


@lru_cache(maxsize=4096)
def leaf_of(leaves: Leaves, writer: str, name: str, wanted: DataType) -> Leaf:
    """`wanted` is the column's type over all the files."""
    if name not in leaves.schema.dtypes:
        raise NotForKernelsError(name, "absent from some files")
    if name not in leaves.flat or leaves.roots.count(name) > 1:
        raise NotForKernelsError(name, "a repeated name" if name in leaves.flat else "nested")
    if _UNDERSTATING_WRITER.match(writer):
        raise NotForKernelsError(name, "a very old writer")
    number, stored = leaves.flat[name], leaves.schema.dtypes[name]
    column = leaves.parquet_schema.column(number)
    physical, is_decimal = column.physical_type, isinstance(stored, Decimal)
    kind, width = None, _WIDTHS.get(physical, column.length)
    if (stored, physical) in ((Boolean, "BOOLEAN"), (String, "BYTE_ARRAY")):
        kind = abi.BOOLEAN if stored == Boolean else abi.BYTE_ARRAY
    elif isinstance(stored, Float) and physical in ("FLOAT", "DOUBLE"):
        kind = abi.UNSIGNED
    elif physical == "INT96":
        kind = abi.INT96
    elif physical == "FIXED_LEN_BYTE_ARRAY":
        kind = abi.BIG_ENDIAN if is_decimal and 0 < width <= _MAX_DECIMAL_BYTES else None
    elif physical in ("INT32", "INT64") and counts_as_stored(column, stored):
        kind = abi.UNSIGNED if isinstance(stored, Integer) and not stored.signed else abi.SIGNED
    if kind is None or column.max_repetition_level or column.max_definition_level > 1:
        raise NotForKernelsError(name, f"{stored} stored as {physical}")
    if stored != wanted and not (isinstance(stored, Integer) and isinstance(wanted, Integer)):
        raise NotForKernelsError(name, f"{stored} in some files")
    return Leaf(number, kind, max(width, 0), column.max_definition_level == 1)


def chunk_of(
    decoder: Decoder,
    group: RowGroup,
    leaf: Leaf,
    name: str,
    column: int,
    first_row: int,
    cover: Cover,
) -> Chunk:
    stored = group.chunks[leaf.number]
    compression = stored.codec
    if compression not in _CODECS:
        raise NotForKernelsError(name, "Hadoop's LZ4, or LZO")
    if min(span_of(stored)) < 0 or stored.num_values != group.rows:
        raise DamagedFileError(f"the footer is damaged where it describes column {name!r}")
    record = (
        column,
        0,
        sum(size for _, size in cover.spans),
        len(cover.rows),
        first_row,
        _CODECS[compression],
        stored.total_uncompressed_size,
    )
    return Chunk(
        decoder,
        name,
        cover.spans,
        compression,
        (*record, leaf.physical, leaf.width, leaf.is_optional),
    )


@contextmanager
def contents_of(chunks: Sequence[Chunk]) -> Iterator[list[HostBytes]]:
    """Each chunk's bytes. The files must not change until the block has ended."""
    by_file = [list(own) for _, own in groupby(chunks, lambda each: id(each.decoder))]
    is_slow = (
        sum(each.record[abi.SOURCE_BYTES] for each in chunks) >= _MAPPED_FROM_BYTES
        or chunks[0].decoder.file.is_remote
    )
    found = list((in_parallel if is_slow else map)(_read_from_file, by_file))
    yield [content for _, contents in found for content in contents]
    for (chunk, *_), (handle, _) in zip(by_file, found, strict=True):
        with chunk.reading():
            chunk.decoder.require_unchanged(handle)


def _read_from_file(chunks: list[Chunk]) -> tuple[pa.NativeFile, list[HostBytes]]:
    decoder, spans = chunks[0].decoder, [span for each in chunks for span in each.spans]
    with chunks[0].reading():
        decoder.require_unchanged(handle := decoder.file.open())
        if max(map(sum, spans)) > handle.size():
            raise DamagedFileError("a column lies beyond its end")
        is_large = sum(size for _, size in spans) >= _MAPPED_FROM_BYTES
        is_for_host = any(each.record[abi.CODEC] == abi.ON_HOST for each in chunks)
        source = handle.prefetched(spans) if isinstance(handle, RemoteFile) else handle

        def read(span: tuple[int, int]) -> HostBytes:
            start, size = span
            if len(content := source.read_at(size, start)) < size:
                raise DamagedFileError("a column lies beyond its end")
            return np.frombuffer(content, np.uint8)

        def joined(chunk: Chunk) -> HostBytes:
            parts = list(map(read, chunk.spans))
            return parts[0] if len(parts) == 1 else np.concatenate(parts)

        if isinstance(handle, pa.OSFile) and is_large and not is_for_host:
            # The upload reads ranges of the mapping straight into its own buffers.
            whole = np.frombuffer(map_file(handle.fileno()), np.uint8)
            return handle, [
                joined(each) if each.spans[1:] else whole[each.spans[0][0] : sum(each.spans[0])]
                for each in chunks
            ]
        return handle, list((in_parallel if is_large else map)(joined, chunks))
