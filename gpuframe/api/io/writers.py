"""The methods that write a frame to a file. A write to a path is atomic."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from io import BytesIO

import pyarrow as pa

from gpuframe import execution, io
from gpuframe.api.frame.construction import TableBacked
from gpuframe.api.io.partitioning import PartitionBy, sink_partitions
from gpuframe.columns import table_to_arrow
from planner.bind.checks import require_flags
from planner.ir.plan import Plan, scan


class Writers(TableBacked):
    def write_ipc(self, file: io.File, *, compression: io.Compression = "uncompressed") -> None:
        """Write an Arrow IPC file, also known as Feather."""
        io.write_ipc(self._table, file, compression)

    def write_ipc_stream(
        self, file: io.File, *, compression: io.Compression = "uncompressed"
    ) -> None:
        """Write an Arrow IPC stream."""
        io.write_ipc_stream(self._table, file, compression)

    def write_parquet(
        self,
        file: io.File,
        *,
        compression: io.ParquetCompression = "zstd",
        compression_level: int | None = None,
        statistics: bool = True,
        row_group_size: int | None = None,
        partition_by: str | Sequence[str] | None = None,
        metadata: Mapping[str, str] | None = None,
        mkdir: bool = False,
    ) -> None:
        """Write a Parquet file, or with `partition_by` a folder of Hive partitions.

        `metadata` adds entries to the footer, and `mkdir` creates the folders above the file.
        """
        options = io.ParquetOptions(
            compression, compression_level, statistics, row_group_size, metadata
        )
        _prepare(options.operation, file if partition_by is None else None, mkdir)
        if partition_by is None:
            io.write_parquet(self._table, file, options)
        else:
            folders = PartitionBy(file, key=partition_by)  # type: ignore[arg-type]  # It is checked.
            write = partial(io.write_parquet, options=options)
            sink_partitions(options.operation, scan(self._table), folders, ".parquet", write)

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
        spreadsheet_safe: bool = True,
    ) -> str | None:
        """Write CSV in UTF-8, or return it if there is no `file`.

        `spreadsheet_safe` puts an apostrophe before text that a spreadsheet would run as a formula.
        `read_csv` takes it off again.

        >>> gf.DataFrame({"note": ["=1+1"], "change": [-2.0]}).write_csv()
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

    def write_ndjson(self, file: io.File | None = None) -> str | None:
        """Write JSON lines, or return them if there is no `file`. NaN and infinities are refused.

        >>> gf.DataFrame({"id": [1], "note": [None]}).write_ndjson()
        '{"id":1,"note":null}\\n'
        """
        memory = BytesIO()
        io.write_ndjson(
            table_to_arrow(self._table), memory if file is None else file, "write_ndjson"
        )
        return memory.getvalue().decode() if file is None else None


class Sinks:
    """A result need not fit in memory. A path changes only once the whole query has succeeded."""

    _plan: Plan

    def sink_ipc(
        self,
        path: io.File | PartitionBy,
        *,
        compression: io.Compression = "uncompressed",
        mkdir: bool = False,
    ) -> None:
        """Run the query into an Arrow IPC file, or into Hive partitions, batch by batch."""
        io.check_compression("sink_ipc", compression)
        _prepare("sink_ipc", path, mkdir)
        write = partial(io.write_ipc, compression=compression, operation="sink_ipc")
        if isinstance(path, PartitionBy):
            sink_partitions("sink_ipc", self._plan, path, ".ipc", write)
        else:
            with self._result() as rows:
                write(self._for_file(rows, writes_buffers=True), path)

    def sink_parquet(
        self,
        path: io.File | PartitionBy,
        *,
        compression: io.ParquetCompression = "zstd",
        compression_level: int | None = None,
        statistics: bool = True,
        row_group_size: int | None = None,
        metadata: Mapping[str, str] | None = None,
        mkdir: bool = False,
    ) -> None:
        """Run the query into a Parquet file, or into Hive partitions, batch by batch.

        The options are `write_parquet`'s.
        """
        options = io.ParquetOptions(
            compression, compression_level, statistics, row_group_size, metadata, "sink_parquet"
        )
        _prepare(options.operation, path, mkdir)
        write = partial(io.write_parquet, options=options)
        if isinstance(path, PartitionBy):
            sink_partitions(options.operation, self._plan, path, ".parquet", write)
        else:
            with self._result() as rows:
                write(self._for_file(rows, writes_buffers=False), path)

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
        spreadsheet_safe: bool = True,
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

    def sink_ndjson(self, path: io.File, *, mkdir: bool = False) -> None:
        """Run the query into a file of JSON lines, batch by batch."""
        _prepare("sink_ndjson", path, mkdir)
        with self._result() as rows:
            io.write_ndjson(rows, path, "sink_ndjson")

    def _for_file(self, rows: Iterable[pa.Table], *, writes_buffers: bool) -> Iterator[pa.Table]:
        origins = execution.untouched_origins(self._plan)
        return (io.rows_for_file(each, origins, writes_buffers=writes_buffers) for each in rows)

    def _result(self) -> closing[Generator[pa.Table, None, None]]:
        return closing(execution.stream(self._plan))


def _prepare(operation: str, path: io.File | PartitionBy | None, mkdir: bool) -> None:
    """Partitions get their folders with or without `mkdir`."""
    require_flags(operation, mkdir=mkdir)
    if mkdir and path is not None and not isinstance(path, PartitionBy):
        io.make_folders_above(operation, path)
