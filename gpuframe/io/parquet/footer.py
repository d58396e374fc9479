"""A Parquet file's footer, parsed once and kept."""

from __future__ import annotations

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpuframe.io.files import DamagedFileError
from gpuframe.io.metadata import Metadata
from gpuframe.io.parquet.metadata import RowGroup, chunk_table, is_coded, row_groups_of
from gpuframe.io.parquet.types import with_text_types
from gpuframe.io.unification import StoredSchema, stored_schema

MAX_KEPT_BYTES = 64 << 20
"""Of footers as files store them. Parsed, they take several times as much."""

_TAIL_BYTES = 16 << 10
"""One read of this size finds most footers whole."""
_TRAILER_BYTES = 8
"""The footer's length, and the magic number."""


class Leaves:
    """A file's leaf columns. Files with the same ones share an instance."""

    def __init__(self, reader: Any) -> None:
        metadata, paths = reader.metadata, reader.column_paths
        self.parquet_schema = metadata.schema
        numbers = range(len(paths))
        self.schema = stored_schema(with_text_types(reader.schema_arrow, metadata, numbers))
        self.has_misread_text = self.schema.arrow != reader.schema_arrow
        self.roots: list[str] = [path[0] for path in paths]
        """The name of each leaf's column."""
        self.flat = {path[0]: leaf for leaf, path in enumerate(paths) if len(path) == 1}
        """The leaf of each column that is not nested."""
        self.int96 = {n for n in numbers if metadata.schema.column(n).physical_type == "INT96"}


@dataclass(eq=False)
class Footer:
    metadata: Any
    """pyarrow's `FileMetaData`."""
    leaves: Leaves
    key_values: Metadata | None
    """The metadata of its Arrow schema."""
    writer: str
    stored: bytes
    _groups: list[RowGroup] | None = None
    _coded: dict[int, bool] = field(default_factory=dict)

    @property
    def groups(self) -> list[RowGroup]:
        if self._groups is None:
            self._groups = row_groups_of(self.stored, len(self.leaves.roots))
        return self._groups

    @cached_property
    def chunk_table(self) -> NDArray[np.int64]:
        return chunk_table(self.groups)

    def is_coded(self, leaf: int) -> bool:
        """Whether pyarrow should read a leaf of text as a dictionary and codes."""
        if leaf not in self._coded:
            self._coded[leaf] = all(is_coded(group.chunks[leaf]) for group in self.groups)
        return self._coded[leaf]


class _Cache:
    """Least recently used footers, keyed by their bytes.

    A file's size and time can both survive a rewrite, and stale statistics would lose rows.
    """

    def __init__(self) -> None:
        self._footers: OrderedDict[bytes, Footer] = OrderedDict()
        self._nbytes = 0
        self._lock = threading.Lock()

    def get(self, stored: bytes) -> Footer:
        with self._lock:
            if (footer := self._footers.get(stored)) is not None:
                self._footers.move_to_end(stored)
                return footer
        footer = _parsed(stored)
        with self._lock:
            if self._footers.setdefault(stored, footer) is footer:
                self._nbytes += len(stored)
            while self._nbytes > MAX_KEPT_BYTES:
                self._nbytes -= len(self._footers.popitem(last=False)[0])
        return footer


_cache = _Cache()


def footer_of(file: pa.NativeFile) -> Footer:
    size = file.size()
    tail = file.read_at(min(size, _TAIL_BYTES), max(0, size - _TAIL_BYTES))
    length = int.from_bytes(tail[-_TRAILER_BYTES:-4], "little") + _TRAILER_BYTES
    if not tail.endswith(b"PAR1") or length > size:
        open_reader(file)  # pyarrow says what is wrong.
        raise DamagedFileError("it has no footer")
    return _cache.get(
        tail[-length:] if length <= len(tail) else file.read_at(length, size - length)
    )


def open_reader(file: pa.NativeFile, metadata: Any = None, **options: Any) -> Any:
    """pyarrow's reader, which is not safe to share between threads."""
    from pyarrow import parquet  # It is slow to import.

    reader = parquet.ParquetReader()
    # Reading ahead pays only where a request is slow, and a small buffer stays in the cache.
    reader.open(
        file,
        metadata=metadata,
        pre_buffer=False,
        buffer_size=2**20,
        page_checksum_verification=True,
        arrow_extensions_enabled=True,
        **options,
    )
    return reader


def _parsed(stored: bytes) -> Footer:
    reader = open_reader(pa.BufferReader(stored))
    metadata, schema = reader.metadata, reader.schema_arrow
    kept = _kept_leaves(stored_schema(schema))
    leaves = next((each for each in kept if each.parquet_schema.equals(metadata.schema)), None)
    if leaves is None:
        kept[:] = [leaves := Leaves(reader), *kept[:3]]
    return Footer(metadata, leaves, schema.metadata, metadata.created_by or "", stored)


@lru_cache(maxsize=16)
def _kept_leaves(schema: StoredSchema) -> list[Leaves]:
    """Several Parquet schemas can stand for one of Arrow's."""
    return []
