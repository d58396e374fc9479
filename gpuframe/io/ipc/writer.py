"""Writing Arrow IPC, in its file format and its stream format."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from itertools import chain
from typing import Literal, TypeAlias, get_args

import pyarrow as pa

from gpuframe.columns import Table
from gpuframe.columns.arrow.compaction import has_dictionary
from gpuframe.io.chunks import BATCH_ROWS, Rows, of_one_schema, with_one_dictionary
from gpuframe.io.files import File
from gpuframe.io.output import writing
from gpuframe.io.slices import ipc_batches
from planner.bind.checks import require_choice

Compression: TypeAlias = Literal["uncompressed", "lz4", "zstd"]


def check_compression(operation: str, compression: Compression | None) -> None:
    require_choice(operation, "compression", compression or "uncompressed", get_args(Compression))


def write_ipc_stream(
    rows: Table | Rows, path: File, compression: Compression | None = None
) -> None:
    write_ipc(rows, path, compression, "write_ipc_stream", is_stream=True)


def write_ipc(
    rows: Table | Rows,
    path: File,
    compression: Compression | None = None,
    operation: str = "write_ipc",
    is_stream: bool = False,
) -> None:
    check_compression(operation, compression)
    with writing(operation, path) as file, contextlib.ExitStack() as stack:
        chunks: Iterator[pa.Table]
        if isinstance(rows, Table):
            chunks = stack.enter_context(contextlib.closing(ipc_batches(rows)))
        else:
            _, chunks = of_one_schema(rows, keeps_dictionaries=is_stream)
        if not is_stream:
            chunks = map(_with_fixed_dictionaries, chunks)
        first = next(chunks)
        while not first.num_rows and (later := next(chunks, None)) is not None:
            first = later
        # pyarrow's compressor crashes on the absent buffers that an empty union may have.
        codec = None if compression == "uncompressed" or not first.num_rows else compression
        options = pa.ipc.IpcWriteOptions(compression=codec, allow_64bit=True)
        # Closing writes the end marker, which a failed write must not get.
        writer = (pa.ipc.new_stream if is_stream else pa.ipc.new_file)(
            file, first.schema, options=options
        )
        for chunk in chain([first], chunks):
            for batch in chunk.to_batches(BATCH_ROWS):
                if batch.num_rows or codec is None:
                    writer.write_batch(batch)
        writer.close()


def _with_fixed_dictionaries(table: pa.Table) -> pa.Table:
    """A stream can replace a dictionary between batches, and a file cannot."""
    for index, values in enumerate(table.columns):
        if has_dictionary(values.type):
            table = table.set_column(index, table.field(index), with_one_dictionary(values))
    return table
