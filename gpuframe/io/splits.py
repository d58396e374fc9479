"""Splits: ranges of a file's rows that another thread or machine can read independently."""

from __future__ import annotations

from collections.abc import Callable, Container, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from gpuframe.columns.arrow.buffers import from_ipc_stream, to_ipc_stream
from gpuframe.columns.arrow.enums import conformed
from gpuframe.columns.arrow.text import without_views
from gpuframe.columns.arrow.types import has_unlisted_categories
from gpuframe.columns.arrow.upload import upload_batches
from gpuframe.columns.arrow.validation import defect_of
from gpuframe.columns.table import Table
from gpuframe.io.files import DamagedFileError, Input, UnclearFileError, stamp_of
from gpuframe.io.listing import hive
from gpuframe.targets.base import Target
from gpuframe.threads import in_parallel
from planner.ir.types import Enum
from planner.repeated_names import distinct_names

_Item = TypeVar("_Item")

TEXT_ROW_BYTES = 16
"""The address and length that a text takes on a target, besides its bytes."""


class Split(NamedTuple):
    """A unit of parallel reading: some row groups, record batches or lines of one file."""

    read: Callable[[pa.NativeFile], pa.Table]
    """Gives at least the requested columns, and every other column with one of their names."""
    rows: int | None = None
    nbytes: int = 0
    is_held: bool = False
    """Whether the rows are in this process's memory, so that `read` ignores the file."""


class Conversion(NamedTuple):
    """How a column that a file lacks, or stores in another type, gets the unified type."""

    arrow_type: pa.DataType
    is_all_null: bool
    difference: str = ""
    """Names the column, both types and the other file."""

    def apply(self, values: pa.ChunkedArray | None, rows: int) -> pa.ChunkedArray:
        if values is None or (self.is_all_null and values.null_count == rows):
            return pa.chunked_array([pa.nulls(rows, self.arrow_type)])
        if self.is_all_null:
            raise UnclearFileError(f"{self.difference}, and no longer all null. Scan it again")
        try:
            return values.cast(self.arrow_type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise UnclearFileError(
                f"{self.difference}, and its values do not fit a common type: {error}. Leave the "
                "column out, or read the files apart, cast it, and combine them with gf.concat"
            ) from None


@dataclass(frozen=True)
class Decoder:
    """Reads one file's splits: validates the rows, unifies their types, adds partition columns."""

    file: Input
    format: str
    names: Sequence[str]
    constants: Mapping[str, pa.Scalar]
    """The partition columns, whose values come from the path."""
    stored_keys: Mapping[str, str | None]
    """The path's values for partition columns that the file stores too."""
    conversions: Mapping[str, Conversion]
    enums: Mapping[str, Enum]
    stamp: tuple[int, ...]
    file_bytes: int

    def decode(self, split: Split, handle: pa.NativeFile | None = None) -> pa.Table:
        """Without a `handle` the file is opened again, and must not have changed."""
        with self.file.reading(self.format):
            if handle is None:
                handle = self.file.open()
                self.require_unchanged(handle)
            table = split.read(handle)
            if self.format != "CSV":  # Appending to a log leaves the rows being read as they are.
                self.require_unchanged(handle)
            if defect := defect_of(table):
                raise DamagedFileError(defect)
            if split.rows not in (None, table.num_rows):
                raise DamagedFileError(f"{table.num_rows:,} rows stand where {split.rows:,} should")
            if not self.names:
                return table.select([])
            found = distinct_names(table.schema.names)
            stored = dict(zip(found, table.columns, strict=True))
            for name, conversion in self.conversions.items():
                stored[name] = conversion.apply(stored.get(name), table.num_rows)
            for name, dtype in self.enums.items():
                if name not in self.conversions:
                    checks_order = has_unlisted_categories(table.field(found.index(name)))
                    stored[name] = conformed(name, stored[name], dtype, checks_order=checks_order)
            columns = [
                hive.repeated(self.constants[name], table.num_rows)
                if name in self.constants
                else without_views(stored[name])
                for name in self.names
            ]
            for name, text in self.stored_keys.items():
                hive.require_agreement(name, text, columns[self.names.index(name)])
        return pa.Table.from_arrays(columns, list(self.names))

    def only(self, names: Sequence[str]) -> Decoder:
        def kept(found: Mapping[str, _Item]) -> dict[str, _Item]:
            return {name: each for name, each in found.items() if name in names}

        return replace(
            self,
            names=names,
            constants=kept(self.constants),
            stored_keys=kept(self.stored_keys),
            conversions=kept(self.conversions),
            enums=kept(self.enums),
        )

    def require_unchanged(self, handle: pa.NativeFile) -> None:
        if stamp_of(handle) != self.stamp:
            raise UnclearFileError("it changed while the query ran. Run the query again")


class BoundSplit(NamedTuple):
    decoder: Decoder
    split: Split
    handle: pa.NativeFile | None = None


class Wanted(NamedTuple):
    """The table that splits are loaded as."""

    schema: pa.Schema
    label: str
    limit: int | None = None
    plain_texts: Container[str] = ()
    """No dictionary is made for these columns."""


def decoded_splits(
    splits: Iterable[BoundSplit], limit: int | None
) -> Generator[pa.Table, None, None]:
    """Checked rows, in order, a few batches ahead of the caller. Text has any Arrow type."""
    rows = 0
    with closing(in_parallel(lambda each: Decoder.decode(*each), splits)) as batches:
        for batch in batches:
            if limit is not None and rows + batch.num_rows >= limit:
                yield batch.slice(0, limit - rows)
                return
            rows += batch.num_rows
            yield batch


def upload_splits(splits: Iterable[BoundSplit], wanted: Wanted, target: Target) -> Table:
    """The host decodes the splits, and earlier ones are uploaded meanwhile."""
    with closing(decoded_splits(splits, wanted.limit)) as batches:
        return upload_batches(wanted.schema, batches, target, wanted.label, wanted.plain_texts)


class KernelRead(NamedTuple):
    """A split that kernels can decode, and its format's `load_splits`."""

    split: BoundSplit
    load_splits: Callable[[Iterable[BoundSplit], Wanted, Target], Table]


def load_reads(reads: Sequence[KernelRead], wanted: Wanted, target: Target) -> Table:
    """One or more splits of one scan. `wanted` may have fewer columns than they do."""
    decoders = {id(each.split.decoder): each.split.decoder for each in reads}
    narrow = {key: each.only(wanted.schema.names) for key, each in decoders.items()}
    splits = (split._replace(decoder=narrow[id(split.decoder)]) for split, _ in reads)
    return reads[0].load_splits(splits, wanted, target)


@dataclass(frozen=True)
class FileRange:
    """A split bound to its file. It can be pickled and reread, and holds no file open."""

    rows: int
    nbytes: int
    """About what the rows take on a target before they are narrowed."""
    read: Callable[[], pa.Table]
    is_held: bool = False
    """Whether only this process can read the rows."""
    by_kernels: KernelRead | None = None
    """The way to a target that avoids the host, where `read` decodes."""

    def __len__(self) -> int:
        return self.rows

    def __reduce__(self) -> tuple[Any, ...]:
        """Rows that are in memory are serialized with the range."""
        if self.is_held:
            read = partial(from_ipc_stream, to_ipc_stream(self.read()))
            return FileRange, (self.rows, self.nbytes, read)
        return FileRange, (self.rows, self.nbytes, self.read, False, self.by_kernels)


def fixed_bytes(arrow_type: pa.DataType) -> int | None:
    """What each value takes, or None if that varies."""
    try:
        return max(1, int(arrow_type.bit_width) // 8)
    except ValueError:
        return 1 if pa.types.is_null(arrow_type) else None
