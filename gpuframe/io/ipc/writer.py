"""Writing Arrow IPC, in its file format and its stream format."""

from __future__ import annotations

import contextlib
from itertools import chain
from typing import Literal, TypeAlias, get_args

import pyarrow as pa

from gpuframe.io.chunks import Rows, of_one_schema
from gpuframe.io.files import File
from gpuframe.io.output import writing
from planner.bind.checks import require_choice

Compression: TypeAlias = Literal["uncompressed", "lz4", "zstd"]

_BATCH_ROWS = 2**20
"""Rows in a written batch. A reader can give each batch to a thread."""


def write_ipc_stream(rows: Rows, path: File, compression: Compression | None = None) -> None:
    write_ipc(rows, path, compression, "write_ipc_stream", is_stream=True)


def write_ipc(
    rows: Rows,
    path: File,
    compression: Compression | None = None,
    operation: str = "write_ipc",
    is_stream: bool = False,
) -> None:
    require_choice(operation, "compression", compression or "uncompressed", get_args(Compression))
    with writing(operation, path) as file:
        schema, chunks = of_one_schema(rows, keeps_dictionaries=is_stream)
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
            file, schema, options=options
        )
        for chunk in chain([first], chunks):
            for batch in chunk.to_batches(_BATCH_ROWS):
                if batch.num_rows or codec is None:
                    writer.write_batch(batch)
        writer.close()


def _with_fixed_dictionaries(table: pa.Table) -> pa.Table:
    """A stream can replace a dictionary between batches, and a file cannot."""
    for index, values in enumerate(table.columns):
        # pyarrow refuses null and nested entries even where the chunks agree. The writer judges.
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            if values.type.num_fields or pa.types.is_dictionary(values.type):
                table = table.set_column(index, table.field(index), values.unify_dictionaries())
    return table
