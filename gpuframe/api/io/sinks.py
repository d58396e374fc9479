"""The methods that run a query into a file, so that its result need not fit in memory."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import pyarrow as pa

from gpuframe import execution, io
from planner.ir.plan import Plan


class Sinks:
    """A path gets its new content only once the whole query has succeeded."""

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
