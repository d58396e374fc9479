"""Writing Parquet: threads download and encode row groups, which are joined in order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Literal, TypeAlias, get_args

import pyarrow as pa

from gpuframe.columns import Column, Table
from gpuframe.columns.arrow.compaction import has_dictionary
from gpuframe.columns.arrow.types import OFFSET_TYPES, dtype_of_field, is_view, map_fields
from gpuframe.io.chunks import Rows, chunks_of, of_one_schema, without_date64
from gpuframe.io.export import values_for_file
from gpuframe.io.files import File
from gpuframe.io.output import writing
from gpuframe.io.parquet.encoding import Encoder
from gpuframe.io.slices import (
    MAX_BYTES_IN_FLIGHT,
    SLICE_BYTES,
    SLICE_ROWS,
    Slices,
    as_codes,
    exported,
    rows_within_limit,
)
from gpuframe.threads import in_parallel
from planner.bind.checks import as_integer, non_negative, require_choice, require_flags
from planner.errors import InvalidOperationError
from planner.ir.types import Enum, String

ParquetCompression: TypeAlias = Literal["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"]

_LARGE_GROUP_ROWS = 2**20
_LARGE_DICTIONARY = 2**14
"""Every row group repeats a Categorical's entries, so with this many the groups are large."""

_Group: TypeAlias = Callable[[], pa.Table]
"""Gives a row group's rows, on the thread that will encode them."""


@dataclass(frozen=True)
class ParquetOptions:
    compression: ParquetCompression = "zstd"
    compression_level: int | None = None
    statistics: bool = True
    row_group_size: int | None = None
    metadata: Mapping[str, str] | None = None
    operation: str = "write_parquet"

    def __post_init__(self) -> None:
        operation, size, metadata = self.operation, self.row_group_size, self.metadata
        require_choice(operation, "compression", self.compression, get_args(ParquetCompression))
        require_flags(operation, statistics=self.statistics)
        if self.compression_level is not None:
            as_integer(operation, "compression_level", self.compression_level)
        if size is not None and not non_negative(operation, "row_group_size", size):
            raise InvalidOperationError(f"{operation}: row_group_size must be 1 or more, not 0.")
        if metadata is None:
            return
        if not isinstance(metadata, Mapping) or not all(
            isinstance(each, str) for each in (*metadata, *metadata.values())
        ):
            raise InvalidOperationError(f"{operation}: metadata must be a dict of texts to texts.")
        if "ARROW:schema" in metadata:
            raise InvalidOperationError(
                f"{operation}: metadata cannot set 'ARROW:schema', which holds the columns' types."
            )

    def encoder(self, schema: pa.Schema) -> Encoder:
        if added := {key.encode(): text.encode() for key, text in (self.metadata or {}).items()}:
            schema = schema.with_metadata((schema.metadata or {}) | added)
        return Encoder(schema, self.compression, self.compression_level, self.statistics)


def write_parquet(rows: Table | Rows, path: File, options: ParquetOptions) -> None:
    from gpuframe.io.parquet.joining import Joiner  # Thrift is slow to import.

    size = options.row_group_size and int(options.row_group_size)
    with writing(options.operation, path) as file:
        if isinstance(rows, Table):
            slices = Slices(rows)
            encoder = options.encoder(_portable(slices.empty).schema)
            groups, group_bytes = _groups_of_frame(slices, size)
        else:
            schema, chunks = of_one_schema(map(_portable, chunks_of(rows)), keeps_dictionaries=True)
            encoder = options.encoder(schema)
            groups, group_bytes = _groups_of_chunks(chunks, size)
        joiner, ahead = Joiner(file), MAX_BYTES_IN_FLIGHT // (group_bytes or 1)
        with closing(in_parallel(lambda group: encoder.encode(group()), groups, ahead)) as parts:
            for part in parts:
                joiner.append(part)
        joiner.finish(encoder.empty)


def _groups_of_frame(slices: Slices, size: int | None) -> tuple[Iterable[_Group], int]:
    """The groups, and about how many bytes of Arrow each takes."""
    table, schema = slices.table, slices.empty.schema
    entries = [
        len(column.layout.dictionary or ())
        for column, field in zip(table.columns.values(), schema, strict=True)
        if pa.types.is_dictionary(field.type)
    ]
    size = size or rows_within_limit(slices.row_bytes, _default_rows(schema, entries))

    def group(start: int, count: int) -> pa.Table:
        columns = slices.slice(start, count).columns.values()
        arrays = [_narrow_values(*each) for each in zip(columns, schema, strict=True)]
        fields = [field.with_type(each.type) for field, each in zip(schema, arrays, strict=True)]
        return _portable(pa.Table.from_arrays(arrays, schema=pa.schema(fields)))

    return (partial(group, *span) for span in slices.ranges(size)), size * slices.row_bytes


def _narrow_values(column: Column, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    """In the narrowest Arrow type that has the field's physical type in Parquet."""
    kind = field.type
    if column.layout.dtype == String and not pa.types.is_dictionary(kind):
        coded = as_codes(column)
        return exported(replace(column, field=None)) if coded is None else coded
    if column.host is None and pa.types.is_decimal128(kind) and kind.precision <= 18:
        return exported(
            replace(column, field=field.with_type(pa.decimal64(kind.precision, kind.scale)))
        )
    return values_for_file(exported(column), column.untouched_as, writes_buffers=False)


def _groups_of_chunks(chunks: Iterator[pa.Table], size: int | None) -> tuple[Iterable[_Group], int]:
    first = next(chunks)
    while not first.num_rows and (later := next(chunks, None)) is not None:
        first = later
    entries = [
        len(chunk.dictionary)
        for values in first.columns
        if pa.types.is_dictionary(values.type)
        for chunk in values.chunks
    ]
    row_bytes = 1 + first.nbytes // (first.num_rows or 1)
    rows_each = size or rows_within_limit(row_bytes, _default_rows(first.schema, entries))
    groups = _row_groups(chain([first], chunks), rows_each, ends_early=size is None)
    return (partial(group.slice, 0) for group in groups), rows_each * row_bytes


def _default_rows(schema: pa.Schema, dictionary_sizes: Iterable[int]) -> int:
    # pyarrow 25 cannot read a nested dictionary from several row groups at once.
    is_nested = any(kind.num_fields and has_dictionary(kind) for kind in schema.types)
    if is_nested or max(dictionary_sizes, default=0) > _LARGE_DICTIONARY:
        return _LARGE_GROUP_ROWS
    return SLICE_ROWS


def _portable(chunk: pa.Table) -> pa.Table:
    chunk = without_date64(chunk)
    for place, field in enumerate(chunk.schema):
        portable = map_fields(field, _with_offset_entries)
        if field.type.num_fields:
            portable = map_fields(portable, _with_unsigned_codes)
        if portable.type != field.type:
            chunk = chunk.set_column(place, portable, chunk.column(place).cast(portable.type))
    return chunk


def _with_unsigned_codes(field: pa.Field) -> pa.Field:
    """Polars crashes on a nested Enum with signed indices."""
    if not isinstance(dtype_of_field(field), Enum):
        return field
    kind = field.type
    return field.with_type(pa.dictionary(f"uint{kind.bit_width}", kind.value_type, kind.ordered))


def _with_offset_entries(field: pa.Field) -> pa.Field:
    """Polars' categories come as dictionaries of views, which pyarrow cannot write."""
    kind = field.type
    if pa.types.is_dictionary(kind) and is_view(kind.value_type):
        entries = OFFSET_TYPES[kind.value_type]
        return field.with_type(pa.dictionary(kind.index_type, entries, kind.ordered))
    return field


def _row_groups(chunks: Iterable[pa.Table], size: int, *, ends_early: bool) -> Iterator[pa.Table]:
    """At least one group. With `ends_early`, rows that turn out to be wide end a group."""
    pending: list[pa.Table] = []
    rows = nbytes = 0
    is_first = True
    for chunk in chunks:
        start = 0
        while start < chunk.num_rows:
            pending.append(piece := chunk.slice(start, size - rows))
            start, rows, nbytes = start + len(piece), rows + len(piece), nbytes + piece.nbytes
            if rows == size or (ends_early and nbytes > 2 * SLICE_BYTES):
                yield pa.concat_tables(pending)
                pending, rows, nbytes, is_first = [], 0, 0, False
    if pending or is_first:
        yield pa.concat_tables(pending) if pending else chunk
