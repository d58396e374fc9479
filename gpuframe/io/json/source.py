"""JSON files as the source of a query."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from gpuframe.columns.arrow.types import arrow_type_of, dtype_of
from gpuframe.io.files import Input, UnclearFileError
from gpuframe.io.json import decoding
from gpuframe.io.json.blocks import Block, Spool, blocks_of
from gpuframe.io.json.inference import Shape
from gpuframe.io.listing.paths import Listing
from gpuframe.io.source import FileSource, Request, require_same_columns
from gpuframe.io.splits import TEXT_ROW_BYTES, Split, fixed_bytes
from gpuframe.io.unification import stored_schema
from gpuframe.threads import in_parallel
from planner.ir.types import DataType, Decimal, Float, Integer, List


class JsonOptions(NamedTuple):
    is_document: bool
    """Whether a file may be an array of rows, and a row may span lines."""
    is_scan: bool
    n_rows: int | None
    declared: Mapping[str, DataType]
    """The types that the caller will cast columns to."""
    columns: list[str] | None
    """The only columns, whether or not the files have them."""


class _Part(NamedTuple):
    read: Callable[[pa.NativeFile], bytes]
    rows: int
    text_bytes: int
    is_spooled: bool
    table: pa.Table | None


class JsonSource(FileSource):
    """Any record can add a column or change a type, so the schema takes a pass over them all.

    A scan keeps no rows from that pass, and repeats it if a file changes.
    """

    format = "JSON"

    def __init__(self, listing: Listing, options: JsonOptions) -> None:
        self._listing, self._options = listing, options
        self._survey()
        super().__init__(listing, [self._surveyed[0]] * len(listing.files), None)

    def _splits(self, request: Request) -> Iterator[Split]:
        if self._versions[request.file] != request.file.version():
            self._survey()
        stored, decoded, parts = self._surveyed
        require_same_columns(request.scanned, stored)
        schema = pa.schema(stored.fields[name] for name in request.names)
        decoded = pa.schema(map(decoded.field, request.names))
        widths = list(map(fixed_bytes, schema.types))
        row_bytes = sum(width or TEXT_ROW_BYTES for width in widths)
        for part in parts[request.file]:
            nbytes = part.rows * row_bytes + (part.text_bytes if None in widths else 0)
            yield Split(partial(_rows, part, decoded, schema), part.rows, nbytes, part.is_spooled)

    def _survey(self) -> None:
        files, options = self._listing.files, self._options
        versions = {file: file.version() for file in files}
        parts: dict[Input, list[_Part]] = {file: [] for file in files}
        shape, rows = Shape(), 0
        with closing(in_parallel(self._inspect, self._blocks())) as found:
            for file, part, own in found:
                shape.merge(own)
                if part.rows:
                    parts[file].append(part)
                rows += part.rows
                if options.n_rows is not None and rows >= max(options.n_rows, 1):
                    break
        inferred = {field.name: field.type for field in shape.fields()}
        schema = pa.schema(
            (name, _type_to_read(inferred.get(name, pa.null()), options.declared.get(name)))
            for name in (inferred if options.columns is None else options.columns)
        )
        stored = pa.schema(_as_stored(field, options.declared.get(field.name)) for field in schema)
        self._surveyed, self._versions = (stored_schema(stored), schema, parts), versions

    def _blocks(self) -> Iterator[tuple[Input, Block]]:
        spool = Spool()
        for file in self._listing.files:
            with file.reading(self.format):
                for block in blocks_of(file.open(), spool, is_document=self._options.is_document):
                    yield file, block

    def _inspect(self, item: tuple[Input, Block]) -> tuple[Input, _Part, Shape]:
        (file, block), options = item, self._options
        with file.reading(self.format):
            shape, rows, table = decoding.inspect(
                block.content, block.first_line, takes_arrays=options.is_document
            )
        kept = None if options.is_scan else table
        return file, _Part(block.read, rows, len(block.content), block.is_spooled, kept), shape


def _type_to_read(inferred: pa.DataType, declared: DataType | None) -> pa.DataType:
    """A cast from text keeps a decimal's digits, and refuses 1.5 as an integer."""
    if isinstance(declared, List) and (pa.types.is_list(inferred) or pa.types.is_null(inferred)):
        return pa.list_(_type_to_read(getattr(inferred, "value_type", inferred), declared.inner))
    dtype = dtype_of(inferred)
    is_ready = (
        declared in (None, dtype)
        or (isinstance(dtype, Integer) and isinstance(declared, Integer | Decimal))
        or (isinstance(dtype, Integer | Float) and isinstance(declared, Float))
    )
    return inferred if is_ready else pa.string()


def _as_stored(field: pa.Field, declared: DataType | None) -> pa.Field:
    """Kernels cast no lists, so these get their declared type as they are decoded."""
    is_list = isinstance(declared, List) and pa.types.is_list(field.type)
    return field.with_type(arrow_type_of(declared)) if declared and is_list else field


def _rows(part: _Part, decoded: pa.Schema, schema: pa.Schema, handle: pa.NativeFile) -> pa.Table:
    if not schema:
        return pa.table({"": pa.nulls(part.rows)})
    if part.table is not None and set(decoded) <= set(part.table.schema):
        table = part.table.select(decoded.names)
    else:
        table = decoding.decode(part.read(handle), decoded)
    columns = []
    for field, values in zip(schema, table.columns, strict=True):
        try:
            columns.append(values if values.type == field.type else values.cast(field.type))
        except pa.ArrowException as error:
            raise UnclearFileError(
                f"column {field.name!r} is not {dtype_of(field.type)} ({error}). "
                "Declare another type"
            ) from None
    return pa.table(columns, schema.names)
