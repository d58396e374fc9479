"""Encoding one row group as a Parquet file of its own, with encodings that suit its values."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

_SAMPLE_ROWS = 2048
_MOSTLY_DISTINCT = 0.95
"""Of a sample. It takes about 20,000 equally frequent values, where a dictionary stops paying."""
_MAX_BATCH_ROWS = 2**14
_BATCH_BYTES = 1 << 20


class Encoder:
    """A group may hold a column in another Arrow type than `schema`, of the same physical type."""

    def __init__(
        self, schema: pa.Schema, compression: str, level: int | None, statistics: bool
    ) -> None:
        from pyarrow import parquet  # It is slow to import.

        self._options = {
            "compression": "none" if compression == "uncompressed" else compression,
            "compression_level": level,
            "write_statistics": statistics,
            "write_page_checksum": True,
            "store_decimal_as_integer": True,
        }
        parquet.ParquetWriter(sink := pa.BufferOutputStream(), schema, **self._options).close()
        self.empty: pa.Buffer = sink.getvalue()
        """A file with the schema and its metadata, and no row groups."""
        leaves = parquet.read_metadata(pa.BufferReader(self.empty)).schema
        self._paths = Counter(leaf.path for leaf in leaves)
        self._integers = {leaf.path for leaf in leaves if leaf.physical_type in ("INT32", "INT64")}

    def encode(self, group: pa.Table) -> pa.Buffer:
        from pyarrow import parquet

        # pyarrow finds a column's options by its path, which namesakes share.
        distinct = {
            name
            for name, values in zip(group.column_names, group.columns, strict=True)
            if self._paths[name] == 1 and _is_mostly_distinct(values)
        }
        options: dict[str, Any] = self._options | {
            "use_dictionary": [path for path in self._paths if path not in distinct],
            "column_encoding": dict.fromkeys(distinct & self._integers, "DELTA_BINARY_PACKED"),
            "write_batch_size": _batch_rows(group),
            "store_schema": False,
        }
        with parquet.ParquetWriter(
            sink := pa.BufferOutputStream(), group.schema, **options
        ) as file:
            file.write_table(group, group.num_rows or None)
        return sink.getvalue()


def _is_mostly_distinct(values: pa.ChunkedArray) -> bool:
    """pyarrow would fill a dictionary first, and keep it, which costs time and space."""
    kind = values.type
    if len(values) < 8 * _SAMPLE_ROWS:
        return False
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        sample = values[:_SAMPLE_ROWS].cast(pa.large_string())
    elif (
        pa.types.is_integer(kind)
        or pa.types.is_floating(kind)
        or pa.types.is_decimal(kind)
        or pa.types.is_timestamp(kind)
        or pa.types.is_duration(kind)
    ):
        # Spread out, since a sorted key repeats among its neighbours.
        rows = np.arange(_SAMPLE_ROWS) * (len(values) // _SAMPLE_ROWS)
        # As bytes, since pyarrow cannot hash narrow decimals.
        raw = [chunk.view(pa.binary(kind.byte_width)) for chunk in values.chunks]
        sample = pa.chunked_array(raw).take(rows)
    else:
        return False
    present = len(sample) - sample.null_count
    return bool(len(sample.unique()) > _MOSTLY_DISTINCT * present > _SAMPLE_ROWS // 8)


def _batch_rows(group: pa.Table) -> int:
    """pyarrow works out statistics for each batch, and ends a page only between batches."""
    widest = max((each.get_total_buffer_size() for each in group.columns), default=0)
    return int(min(_MAX_BATCH_ROWS, max(1024, _BATCH_BYTES * group.num_rows // (widest or 1))))
