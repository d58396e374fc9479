"""Stretches of a file's rows, which another thread or another machine can read for itself."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from gpuframe.columns.arrow.enums import conformed
from gpuframe.columns.arrow.text import without_views
from gpuframe.columns.arrow.types import has_unlisted_categories
from gpuframe.columns.arrow.validation import defect_of
from gpuframe.io.files import DamagedFileError, Input, UnclearFileError, stamp_of
from gpuframe.io.listing import hive
from planner.ir.types import Enum
from planner.repeated_names import distinct_names

TEXT_ROW_BYTES = 16
"""What a text takes on a target besides its bytes."""


class SplitSize(NamedTuple):
    rows: int
    nbytes: int
    """About what the rows take on a target before they are narrowed."""


class Split(NamedTuple):
    """What a format cuts a file into."""

    read: Callable[[pa.NativeFile], pa.Table]
    """Gives at least the columns that were asked for, and with any of them all its namesakes."""
    rows: int | None = None
    nbytes: int = 0
    is_held: bool = False
    """Whether the rows are in this process's memory, so that `read` ignores the file."""


@dataclass(frozen=True)
class Decoder:
    """From a piece of one file to checked rows with the columns that a query wants."""

    file: Input
    format: str
    names: Sequence[str]
    constants: Mapping[str, pa.Scalar]
    """The columns that the folders' names give."""
    stored_keys: Mapping[str, str | None]
    """What the folders' names say of columns that the file holds too."""
    enums: Mapping[str, Enum]
    stamp: tuple[int, ...]

    def decode(self, piece: Split, handle: pa.NativeFile | None = None) -> pa.Table:
        """Without a `handle` the file is opened again, and must not have changed."""
        with self.file.reading(self.format):
            if handle is None:
                handle = self.file.open()
                self._require_unchanged(handle)
            table = piece.read(handle)
            if self.format != "CSV":  # Appending to a log leaves the rows being read as they are.
                self._require_unchanged(handle)
            if defect := defect_of(table):
                raise DamagedFileError(defect)
            if piece.rows not in (None, table.num_rows):
                raise DamagedFileError(f"{table.num_rows:,} rows stand where {piece.rows:,} should")
            if not self.names:
                return table.select([])
            stored = dict(zip(distinct_names(table.column_names), table.columns, strict=True))
            fields = dict(zip(stored, table.schema, strict=True))
            for name, dtype in self.enums.items():
                checks_order = has_unlisted_categories(fields[name])
                stored[name] = conformed(name, stored[name], dtype, checks_order=checks_order)
            columns = [
                hive.repeated(self.constants[name], table.num_rows)
                if name in self.constants
                else without_views(stored[name])
                for name in self.names
            ]
            for name, text in self.stored_keys.items():
                hive.require_agreement(name, text, columns[self.names.index(name)])
        return pa.table(columns, names=list(self.names))

    def _require_unchanged(self, handle: pa.NativeFile) -> None:
        if stamp_of(handle) != self.stamp:
            raise UnclearFileError("it changed while the query ran. Run the query again")


@dataclass(frozen=True)
class FileRange:
    """Consecutive rows, which can be read any number of times. It holds no file open."""

    rows: int
    nbytes: int
    """As in `SplitSize`."""
    _read: Callable[[], pa.Table]
    is_held: bool = False
    """Whether only this process can read the rows."""

    def read(self) -> pa.Table:
        return self._read()

    def __reduce__(self) -> tuple[Any, ...]:
        """Rows that no file holds travel with the part."""
        read = partial(unpacked, packed(self.read())) if self.is_held else self._read
        return FileRange, (self.rows, self.nbytes, read)


def packed(table: pa.Table) -> pa.Buffer:
    """An IPC stream. Pickling a slice itself would copy all that it was cut from."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(allow_64bit=True)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        if table.num_columns:
            writer.write_table(table)
        else:
            writer.write_batch(pa.record_batch({"": pa.nulls(table.num_rows)}).select([]))
    return sink.getvalue()


def unpacked(stream: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()


def fixed_bytes(arrow_type: pa.DataType) -> int | None:
    """What each value takes, or None if that varies."""
    try:
        return max(1, int(arrow_type.bit_width) // 8)
    except ValueError:
        return 1 if pa.types.is_null(arrow_type) else None
