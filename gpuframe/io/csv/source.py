"""CSV files as the source of a query."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from gpuframe.columns.arrow_types import schema_of
from gpuframe.io.csv.fields import read_fields
from gpuframe.io.csv.inference import typed
from gpuframe.io.csv.options import CsvOptions
from gpuframe.io.csv.suspicions import suspicions
from gpuframe.io.files import Input, UnclearFileError
from gpuframe.io.listing import Listing
from gpuframe.io.parts import TEXT_ROW_BYTES, Piece, fixed_bytes
from gpuframe.io.source import FileSource, Request, positions_of
from gpuframe.notices import warn
from planner.build.checks import require_columns

_PIECE_ROWS = 2**20


class CsvSource(FileSource):
    """Only the last field settles a column's type, so knowing the schema means parsing it all.

    The values therefore stay on the host, and are parsed again only if a file changes.
    """

    format = "CSV"

    def __init__(
        self, listing: Listing, options: CsvOptions, columns: Sequence[str] | None = None
    ) -> None:
        """With `columns`, the others are left out before anything can be wrong with them."""
        self._listing, self._options, self._columns = listing, options, columns
        self._parsed = self._parse()
        super().__init__(listing, self._parsed[listing.files[0]][1].schema)

    def _pieces(self, request: Request) -> Iterator[Piece]:
        file = request.file
        if self._parsed[file][0] != file.version():
            self._parsed = self._parse()
        table = self._parsed[file][1]
        self._require_same_columns(table.schema)
        table = table.select(positions_of(request.names, table.column_names) or [0])
        texts = sum(fixed_bytes(each) is None for each in table.schema.types)
        row_bytes = 1 + table.nbytes // max(1, table.num_rows) + texts * TEXT_ROW_BYTES // 2
        step = min(_PIECE_ROWS, max(1, (request.most_bytes or sys.maxsize) // row_bytes))
        for start in range(0, table.num_rows, step):
            rows = table.slice(start, step)
            yield Piece(partial(_held, rows), len(rows), len(rows) * row_bytes, is_held=True)

    def _parse(self) -> dict[Input, tuple[tuple[int, ...], pa.Table]]:
        """Each file's version and rows. The files' fields are given their types together."""
        files, options = self._listing.files, self._options
        versions = [file.version() for file in files]
        tables: list[pa.Table] = []
        left = options.n_rows
        for file in files:
            with file.reading(self.format):
                table, separator = read_fields(file.open().read(), replace(options, n_rows=left))
                tables.append(_in_order_of(tables[0], table, files[0]) if tables else table)
            left = None if left is None else left - table.num_rows
        fields = self._chosen(pa.concat_tables(tables))
        whole = files[0] if len(files) == 1 else files[0].renamed(self._listing.label)
        with whole.reading(self.format):
            table = typed(fields, options, separator)
            for suspicion in suspicions(table, options):
                warn(f"{whole.operation}: in {whole.name}, {suspicion}.")
        parsed, start = {}, 0
        for file, version, own in zip(files, versions, tables, strict=True):
            parsed[file] = version, table.slice(start, own.num_rows)
            start += own.num_rows
        return parsed

    def _chosen(self, fields: pa.Table) -> pa.Table:
        names, schema = fields.column_names, schema_of(fields.schema)
        stored = (name for name in self._columns or () if name not in self._listing.partitions)
        require_columns(self._listing.operation, (*self._options.schema_overrides, *stored), schema)
        if self._columns is None:
            return fields
        return fields.select(positions_of(self._columns, names) or [0])


def _held(rows: pa.Table, _handle: pa.NativeFile) -> pa.Table:
    return rows


def _in_order_of(model: pa.Table, table: pa.Table, model_file: Input) -> pa.Table:
    names, own = model.column_names, table.column_names
    if own == names:
        return table
    if sorted(own) != sorted(set(names)):
        raise UnclearFileError(
            f"its columns are {own}, and those of {model_file.name} are {names}. Read the files "
            "apart, and combine them with gf.concat"
        )
    return table.select(names)
