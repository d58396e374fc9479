"""CSV files as the source of a query."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from gpuframe import settings
from gpuframe.columns.arrow.types import schema_of
from gpuframe.io.csv.decoding import decompressed
from gpuframe.io.csv.fields import Fields, positions_like, read_fields
from gpuframe.io.csv.inference import hides_nulls_in_text, typed
from gpuframe.io.csv.options import CsvOptions
from gpuframe.io.csv.survey import Survey
from gpuframe.io.csv.suspicions import row_suspicions, suspicions
from gpuframe.io.files import Input
from gpuframe.io.listing.paths import Listing
from gpuframe.io.source import FileSource, Request, positions_of, require_same_columns
from gpuframe.io.splits import TEXT_ROW_BYTES, Split, fixed_bytes
from gpuframe.io.unification import stored_schema
from gpuframe.user_warnings import warn
from planner.bind.checks import require_columns
from planner.errors import SchemaError

MAX_HELD_BYTES = 128 << 20
"""A scan of more text than this, or than the memory limit, keeps no rows."""

_SPLIT_ROWS = 2**20


class CsvSource(FileSource):
    """Any field can change a column's type, so knowing the schema means parsing it all.

    The values of small files therefore stay on the host. Large ones are surveyed, and each query
    parses them again block by block. Either is done anew if a file changes.
    """

    format = "CSV"

    def __init__(
        self,
        listing: Listing,
        options: CsvOptions,
        columns: Sequence[str] | None = None,
        *,
        is_scan: bool = False,
    ) -> None:
        """With `columns`, the others are left out before anything can be wrong with them."""
        self._listing, self._options, self._columns = listing, options, columns
        self._is_scan, files = is_scan, listing.files
        self._whole = files[0] if len(files) == 1 else files[0].renamed(listing.label)
        self._parse()
        super().__init__(listing, [stored_schema(self._parsed[0])] * len(files), None)

    def _splits(self, request: Request) -> Iterator[Split]:
        if self._versions[request.file] != request.file.version():
            self._parse()
        schema, content = self._parsed
        require_same_columns(request.scanned, stored_schema(schema))
        columns = positions_of(request.names, schema.names)
        if isinstance(content, Survey):
            return content.splits(request.file, columns)
        return _held_splits(content[request.file].select(columns or [0]), request.max_bytes)

    def _parse(self) -> None:
        versions = {file: file.version() for file in self._listing.files}
        self._parsed: tuple[pa.Schema, Survey | dict[Input, pa.Table]] = (
            self._survey() if self._is_scan and self._is_large() else self._hold()
        )
        self._versions = versions

    def _is_large(self) -> bool:
        if any(file.is_in_memory for file in self._listing.files):
            return False
        left = min(MAX_HELD_BYTES, settings.memory_limit() or sys.maxsize)
        for file in self._listing.files:
            with file.reading(self.format):
                handle = file.open()
                chunks = decompressed(handle)
                for nbytes in [handle.size()] if chunks is None else map(len, chunks):
                    if (left := left - nbytes) < 0:
                        return True
        return False

    def _survey(self) -> tuple[pa.Schema, Survey]:
        survey = Survey(self._listing.files, self._options)
        self._require_named_columns(survey.names)
        with self._whole.reading(self.format):
            schema, doubts = survey.conclude()
        self._warn(doubts)
        return schema, survey

    def _hold(self) -> tuple[pa.Schema, dict[Input, pa.Table]]:
        """Each file's rows. The files' fields are given their types together."""
        files, options = self._listing.files, self._options
        fields, parts = self._read_fields(is_na_null=False)
        layouts = [part.layout for part in parts]
        if hides_nulls_in_text(fields, options, layouts[-1].separator):
            del fields, parts
            fields, parts = self._read_fields(is_na_null=True)
        self._require_named_columns(fields.column_names)
        if self._columns is not None:
            fields = fields.select(positions_of(self._columns, fields.column_names) or [0])
        with self._whole.reading(self.format):
            table = typed(fields, options, [layout.separator for layout in layouts])
            self._warn(row_suspicions(sum(part.empty_rows for part in parts), layouts, options))
            self._warn(suspicions(table, options))
        held, start = {}, 0
        for file, part in zip(files, parts, strict=True):
            held[file] = table.slice(start, part.table.num_rows)
            start += part.table.num_rows
        return table.schema, held

    def _read_fields(self, *, is_na_null: bool) -> tuple[pa.Table, list[Fields]]:
        """The fields of all files in the first one's order, and each file's own."""
        files, options = self._listing.files, self._options
        parts: list[Fields] = []
        tables: list[pa.Table] = []
        for file in files:
            with file.reading(self.format):
                parts.append(read_fields(file.open().read(), options, is_na_null))
                table, model = parts[-1].table, parts[0].table.column_names
                tables.append(table.select(positions_like(model, table.column_names, files[0])))
            if options.n_rows is not None:
                options = replace(options, n_rows=options.n_rows - table.num_rows)
        return pa.concat_tables(tables), parts

    def _require_named_columns(self, names: Sequence[str]) -> None:
        if (expected := self._options.schema_names) not in (None, list(names)):
            raise SchemaError(
                f"{self._listing.operation}: schema has the columns {expected}, and "
                f"{self._whole.name} has {list(names)}. List them all in the file's order, or "
                "give some types as schema_overrides."
            )
        schema = schema_of(pa.schema((name, pa.large_string()) for name in names))
        stored = (name for name in self._columns or () if name not in self._listing.partitions)
        require_columns(self._listing.operation, (*self._options.schema_overrides, *stored), schema)

    def _warn(self, doubts: Sequence[str]) -> None:
        for doubt in doubts:
            warn(f"{self._whole.operation}: in {self._whole.name}, {doubt}.")


def _held_splits(table: pa.Table, max_bytes: int | None) -> Iterator[Split]:
    # A text's offset, which `nbytes` counts, is half of what it takes on a target.
    texts = sum(fixed_bytes(each) is None for each in table.schema.types)
    row_bytes = max(1, table.nbytes // max(1, table.num_rows)) + texts * TEXT_ROW_BYTES // 2
    step = min(_SPLIT_ROWS, max(1, (max_bytes or sys.maxsize) // row_bytes))
    for start in range(0, table.num_rows, step):
        rows = table.slice(start, step)
        yield Split(partial(_held, rows), len(rows), len(rows) * row_bytes, is_held=True)


def _held(rows: pa.Table, _handle: pa.NativeFile) -> pa.Table:
    return rows
