"""The methods that write a frame to a file. A write to a path is atomic."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from io import BytesIO

import pyarrow as pa

from gpuframe import execution, io
from gpuframe.api.frame.construction import TableBacked
from gpuframe.columns import table_to_arrow
from planner.ir.plan import Plan


class Writers(TableBacked):
    def write_ipc(self, file: io.File, *, compression: io.Compression = "uncompressed") -> None:
        """Write an Arrow IPC file, also known as Feather."""
        io.write_ipc(io.table_for_file(self._table, writes_buffers=True), file, compression)

    def write_ipc_stream(
        self, file: io.File, *, compression: io.Compression = "uncompressed"
    ) -> None:
        """Write an Arrow IPC stream."""
        io.write_ipc_stream(io.table_for_file(self._table, writes_buffers=True), file, compression)

    def write_parquet(
        self,
        file: io.File,
        *,
        compression: io.ParquetCompression = "zstd",
        compression_level: int | None = None,
        statistics: bool = True,
        row_group_size: int | None = None,
    ) -> None:
        """Write a Parquet file, by default with about a million rows in each row group."""
        table = io.table_for_file(self._table, writes_buffers=False)
        io.write_parquet(table, file, compression, compression_level, statistics, row_group_size)

    def write_csv(
        self,
        file: io.File | None = None,
        *,
        separator: str = ",",
        include_header: bool = True,
        include_bom: bool = False,
        line_terminator: str = "\n",
        null_value: str = "",
        decimal_comma: bool = False,
        spreadsheet_safe: bool = False,
    ) -> str | None:
        """Write CSV in UTF-8, or return it if there is no `file`.

        `spreadsheet_safe` puts an apostrophe before text that a spreadsheet would run as a formula.

        >>> gf.DataFrame({"note": ["=1+1"], "change": [-2.0]}).write_csv(spreadsheet_safe=True)
        "note,change\\n'=1+1,-2.0\\n"
        """
        style = io.CsvStyle(
            separator,
            include_header,
            include_bom,
            line_terminator,
            null_value,
            decimal_comma,
            spreadsheet_safe,
        )
        memory = BytesIO()
        io.write_csv(table_to_arrow(self._table), memory if file is None else file, style)
        return memory.getvalue().decode() if file is None else None


class Sinks:
    """A result need not fit in memory. A path changes only once the whole query has succeeded."""

    _plan: Plan

    def sink_ipc(self, path: io.File, *, compression: io.Compression = "uncompressed") -> None:
        """Run the query into an Arrow IPC file, batch by batch."""
        with self._result() as rows:
            io.write_ipc(self._for_file(rows, writes_buffers=True), path, compression, "sink_ipc")

    def sink_parquet(
        self,
        path: io.File,
        *,
        compression: io.ParquetCompression = "zstd",
        compression_level: int | None = None,
        statistics: bool = True,
        row_group_size: int | None = None,
    ) -> None:
        """Run the query into a Parquet file, batch by batch. The options are `write_parquet`'s."""
        options = compression, compression_level, statistics, row_group_size
        with self._result() as rows:
            io.write_parquet(
                self._for_file(rows, writes_buffers=False), path, *options, "sink_parquet"
            )

    def sink_csv(
        self,
        path: io.File,
        *,
        separator: str = ",",
        include_header: bool = True,
        include_bom: bool = False,
        line_terminator: str = "\n",
        null_value: str = "",
        decimal_comma: bool = False,
        spreadsheet_safe: bool = False,
    ) -> None:
        """Run the query into a CSV file, batch by batch. The options are `write_csv`'s."""
        style = io.CsvStyle(
            separator,
            include_header,
            include_bom,
            line_terminator,
            null_value,
            decimal_comma,
            spreadsheet_safe,
            "sink_csv",
        )
        with self._result() as rows:
            io.write_csv(rows, path, style)

    def _for_file(self, rows: Iterable[pa.Table], *, writes_buffers: bool) -> Iterator[pa.Table]:
        origins = execution.untouched_origins(self._plan)
        return (io.rows_for_file(each, origins, writes_buffers=writes_buffers) for each in rows)

    def _result(self) -> closing[Generator[pa.Table, None, None]]:
        return closing(execution.stream(self._plan))
