"""Column chunks as kernels need them described.

A load can have millions, so they are the rows of arrays, and no Python runs for each.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuframe.io.files import DamagedFileError
from gpuframe.io.parquet import metadata
from gpuframe.io.parquet.footer import Footer, Leaves
from gpuframe.io.parquet.page_index import covers
from gpuframe.io.parquet.types import counts_as_stored
from gpuframe.io.splits import Decoder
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
_KERNEL_CODECS = {0: abi.UNCOMPRESSED, 1: abi.SNAPPY, 6: abi.ZSTD, 7: abi.LZ4}
_CODECS = dict.fromkeys(HOST_CODECS, abi.ON_HOST) | _KERNEL_CODECS
"""By the format's numbers."""
_WIDTHS = {"INT32": 4, "INT64": 8, "FLOAT": 4, "DOUBLE": 8, "INT96": 12}
_MAX_DECIMAL_BYTES = 16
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


class FileGroups(NamedTuple):
    """Some of one file's row groups."""

    decoder: Decoder
    footer: Footer
    numbers: Sequence[int]
    windows: Sequence[range | None]
    """For each, the rows to give, if not all."""
    leaves: Mapping[str, Leaf]


@dataclass(frozen=True)
class Chunks:
    """By file, then by row group, then by column. Each array has a row for each chunk."""

    decoders: Sequence[Decoder]
    names: Sequence[str]
    files: NDArray[np.int64]
    """Indices of `decoders`."""
    spans: NDArray[np.int64]
    """Two starts and sizes. The second is empty unless pages after the dictionary are skipped."""
    windows: NDArray[np.int64]
    """How many of its decoded rows come before the wanted ones, and how many those are."""
    compressions: NDArray[np.int64]
    records: NDArray[np.int64]
    """All but `abi.SOURCE`."""

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, part: slice | NDArray[np.bool_]) -> Chunks:
        arrays = self.files, self.spans, self.windows, self.compressions, self.records
        return Chunks(self.decoders, self.names, *(each[part] for each in arrays))

    def of_column(self, number: int) -> Chunks:
        """These must be whole row groups."""
        return self[number :: len(self.names)]

    def name_of(self, number: int) -> str:
        return self.names[int(self.records[number, abi.COLUMN])]

    def reading(self, number: int) -> AbstractContextManager[None]:
        decoder = self.decoders[int(self.files[number])]
        return decoder.file.reading(decoder.format)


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


def chunks_of(files: Sequence[FileGroups], names: Sequence[str]) -> Chunks:
    """Row groups without rows are left out."""
    chunks, values = _as_stored(files, names)
    has_rows = chunks.records[:, abi.ROWS] > 0
    starts, sizes = chunks.spans[:, 0].T
    ends = np.array([file.decoder.file_bytes for file in files])[chunks.files]
    is_damaged = (starts < 0) | (sizes < 0) | (sizes > ends - starts)
    is_damaged = has_rows & (is_damaged | (values != chunks.records[:, abi.ROWS]))
    if is_damaged.any():
        with chunks.reading(number := int(is_damaged.argmax())):
            name = chunks.name_of(number)
            raise DamagedFileError(f"the footer is damaged where it describes column {name!r}")
    first = 0
    for file in files:
        if any(file.windows):
            _skip_pages(file, chunks[first:])
        first += len(file.numbers) * len(names)
    chunks = chunks if has_rows.all() else chunks[has_rows]
    records = chunks.records
    for compression in set(chunks.compressions.tolist()):
        has_it = chunks.compressions == compression
        if compression not in _CODECS:
            raise NotForKernelsError(chunks.name_of(int(has_it.argmax())), "Hadoop's LZ4, or LZO")
        records[has_it, abi.CODEC] = _CODECS[compression]
    rows = records[:, abi.ROWS].reshape(-1, len(names))
    records[:, abi.FIRST_ROW] = (rows.cumsum(axis=0) - rows).ravel()
    records[:, abi.SOURCE_BYTES] = chunks.spans[:, 0, 1] + chunks.spans[:, 1, 1]
    return chunks


def _as_stored(
    files: Sequence[FileGroups], names: Sequence[str]
) -> tuple[Chunks, NDArray[np.int64]]:
    """Whole chunks, and the number of values that the footer gives each."""
    stored, described = [], []
    for (_, leaves), alike in groupby(files, lambda file: (file.footer.leaves, file.leaves)):
        own = np.array([leaves[name] for name in names], np.int64)
        groups = np.concatenate([file.footer.chunk_table.take(file.numbers, 0) for file in alike])
        stored.append(groups[:, own[:, 0]].reshape(-1, groups.shape[2]))
        described.append(np.tile(own[:, 1:], (len(groups), 1)))
    table = np.concatenate(stored)
    records = np.zeros((len(table), abi.CHUNK_WORDS), np.int64)
    spans, windows = np.zeros((len(table), 2, 2), np.int64), np.zeros((len(table), 2), np.int64)
    spans[:, 0] = table[:, [metadata.START, metadata.SIZE]]
    records[:, abi.COLUMN] = np.arange(len(table)) % len(names)
    records[:, abi.ROWS] = windows[:, 1] = table[:, metadata.GROUP_ROWS]
    records[:, abi.MAX_RAW_BYTES] = table[:, metadata.RAW_SIZE]
    records[:, [abi.PHYSICAL, abi.WIDTH, abi.IS_OPTIONAL]] = np.concatenate(described)
    numbers = np.arange(len(files)).repeat([len(file.numbers) * len(names) for file in files])
    decoders = [file.decoder for file in files]
    chunks = Chunks(decoders, names, numbers, spans, windows, table[:, metadata.CODEC], records)
    return chunks, table[:, metadata.VALUES]


def _skip_pages(file: FileGroups, chunks: Chunks) -> None:
    """Narrows the file's chunks, which `chunks` starts with, to the pages that hold its windows."""
    leaves = [file.leaves[name].number for name in chunks.names]
    with chunks.reading(0):
        file.decoder.require_unchanged(handle := file.decoder.file.open())
        for place, (number, window) in enumerate(zip(file.numbers, file.windows, strict=True)):
            if not window:
                continue
            found = covers(handle, file.footer.groups[number], leaves, window)
            for at, cover in enumerate(found, place * len(leaves)):
                chunks.windows[at] = window.start - (cover.rows.start if cover else 0), len(window)
                if cover:
                    chunks.spans[at, : len(cover.spans)] = cover.spans
                    chunks.records[at, abi.ROWS] = len(cover.rows)
