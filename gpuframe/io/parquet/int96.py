"""Parquet's old 96-bit timestamps, which Spark and Hive write."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from gpuframe.io.files import UnclearFileError

_MAX_MILLISECONDS = 2**63 // 10**6


def require_times_fit(
    file: pa.NativeFile, metadata: Any, groups: Sequence[int], leaves: Sequence[int]
) -> None:
    """pyarrow reads them as nanoseconds, and would wrap 9999-12-31 around to 1816 silently."""
    for leaf in leaves:
        if (column := metadata.schema.column(leaf)).physical_type != "INT96":
            continue
        import pyarrow.compute as pc
        from pyarrow import parquet

        reader = parquet.ParquetFile(file, metadata=metadata, coerce_int96_timestamp_unit="ms")
        nested = reader.reader.read_row_groups(groups, [leaf], use_threads=False).column(0)
        counts = (_leaf_values(chunk).cast(pa.int64()) for chunk in nested.chunks)
        if any((pc.max(pc.abs(each)).as_py() or 0) >= _MAX_MILLISECONDS for each in counts):
            raise UnclearFileError(
                f"column {column.path!r} has INT96 times outside the years 1678 to 2261, which do "
                "not fit nanoseconds. Leave it out, or pass gf.from_arrow() the result of "
                "pyarrow.parquet.read_table(path, coerce_int96_timestamp_unit='us')"
            )


def _leaf_values(values: pa.Array) -> pa.Array:
    """Only one leaf was read, so each level of nesting has one child."""
    while not pa.types.is_timestamp(values.type):
        if isinstance(values, pa.ExtensionArray):
            values = values.storage
        else:
            values = values.flatten()[0] if pa.types.is_struct(values.type) else values.flatten()
    return values
