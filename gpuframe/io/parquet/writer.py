"""Writing Parquet, in row groups of an even size however the rows arrive."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import pyarrow as pa

from gpuframe.columns.arrow.types import OFFSET_TYPES, dtype_of_field, is_view, map_fields
from gpuframe.io.chunks import Rows, chunks_of, of_one_schema, without_date64
from gpuframe.io.files import File
from gpuframe.io.output import writing
from planner.bind.checks import as_integer, non_negative, require_choice, require_flags
from planner.errors import InvalidOperationError
from planner.ir.types import Enum

ParquetCompression: TypeAlias = Literal["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"]

_GROUP_ROWS = 2**20
_MAX_PENDING_BYTES = 256 << 20
"""Wide rows end a group early, unless the user has chosen its size."""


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

    def annotated(self, schema: pa.Schema) -> pa.Schema:
        added = {key.encode(): text.encode() for key, text in (self.metadata or {}).items()}
        return schema.with_metadata((schema.metadata or {}) | added) if added else schema


def write_parquet(rows: Rows, path: File, options: ParquetOptions) -> None:
    from pyarrow import parquet  # It is slow to import.

    compression, row_group_size = options.compression, options.row_group_size
    with writing(options.operation, path) as file:
        given = map(_with_portable_dictionaries, map(without_date64, chunks_of(rows)))
        schema, chunks = of_one_schema(given, keeps_dictionaries=True)
        with parquet.ParquetWriter(
            file,
            options.annotated(schema),
            compression="none" if compression == "uncompressed" else compression,
            compression_level=options.compression_level,
            write_statistics=options.statistics,
            write_page_checksum=True,
            store_decimal_as_integer=True,
        ) as writer:
            try:
                for groups in _row_groups(chunks, row_group_size):
                    writer.write_table(groups, row_group_size)
            except BaseException:
                file.is_abandoned = True  # pyarrow always adds the footer.
                raise


def _with_portable_dictionaries(chunk: pa.Table) -> pa.Table:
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


def _row_groups(chunks: Iterable[pa.Table], group_rows: int | None) -> Iterator[pa.Table]:
    """The same rows, in tables that end where row groups should."""
    pending: list[pa.Table] = []
    rows = nbytes = 0
    for chunk in chunks:
        spare = rows % (group_rows or _GROUP_ROWS)
        if group_rows is None and nbytes > _MAX_PENDING_BYTES and spare == rows:
            spare = 0
        if spare < rows:
            gathered = pa.concat_tables(pending)
            yield gathered.slice(0, rows - spare)
            pending = [gathered.slice(rows - spare)] if spare else []
            rows, nbytes = spare, nbytes * spare // rows
            del gathered
        if chunk.num_rows or not pending:
            pending.append(chunk)
        rows, nbytes = rows + chunk.num_rows, nbytes + chunk.get_total_buffer_size()
    yield pending[0] if len(pending) == 1 else pa.concat_tables(pending)
