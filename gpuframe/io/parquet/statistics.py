"""A column chunk's statistics, as a zone map."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

from gpuframe.io.parquet.footer import Leaves
from gpuframe.io.parquet.metadata import ChunkMetadata
from gpuframe.io.parquet.types import counts_as_stored
from planner.ir.types import Boolean, DataType, Decimal, Float, Integer, String
from planner.optimizer.scan_pruning import ZoneMap

_FORMATS = {"BOOLEAN": "?", "INT32": "i", "INT64": "q", "FLOAT": "f", "DOUBLE": "d"}

Summary = Callable[[ChunkMetadata], ZoneMap]


@lru_cache(maxsize=1024)
def summary_for(leaves: Leaves, leaf: int, dtype: DataType) -> Summary:
    """Extremes are as kernels hold the values, and absent where that is not certain."""
    column = leaves.parquet_schema.column(leaf)
    physical, is_unsigned = column.physical_type, isinstance(dtype, Integer) and not dtype.signed
    if physical in _FORMATS and (
        isinstance(dtype, Float) or dtype == Boolean or counts_as_stored(column, dtype)
    ):
        layout = struct.Struct(
            f"<{_FORMATS[physical].upper() if is_unsigned else _FORMATS[physical]}"
        )
        return partial(_summary, partial(_number, layout), not is_unsigned)
    if physical.endswith("BYTE_ARRAY") and (dtype == String or isinstance(dtype, Decimal)):
        return partial(_summary, bytes if dtype == String else _big_endian, False)
    return partial(_summary, lambda _: None, False)


def page_as_chunk(low: bytes, high: bytes, nulls: int | None, rows: int) -> ChunkMetadata:
    """A page's entry in a column index, as a `Summary` takes it."""
    statistics = SimpleNamespace(min_value=low, max_value=high, null_count=nulls)
    return SimpleNamespace(statistics=statistics, num_values=rows)


def _number(layout: struct.Struct, raw: bytes) -> Any:
    return layout.unpack(raw)[0] if len(raw) == layout.size else None


def _big_endian(raw: bytes) -> int | None:
    return int.from_bytes(raw, "big", signed=True) if raw else None


def _summary(value_of: Callable[[bytes], Any], is_signed: bool, chunk: ChunkMetadata) -> ZoneMap:
    if (statistics := chunk.statistics) is None:
        return ZoneMap()
    raw, extremes = (statistics.min_value, statistics.max_value), None
    if None in raw and is_signed:  # The older fields compared everything as signed.
        raw = statistics.signed_min, statistics.signed_max
    if None not in raw:
        low, high = map(value_of, raw)
        # The comparison also fails for the NaN that old writers put there.
        if low is not None and high is not None and low <= high:
            extremes = low, high
    nulls = statistics.null_count
    return ZoneMap(extremes, has_nulls=nulls != 0, has_values=nulls != chunk.num_values)
