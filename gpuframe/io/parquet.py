"""Parquet, a few row groups at a time."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import pyarrow as pa

from gpuframe.io.files import File, Input, writing
from gpuframe.io.int96 import require_times_fit
from gpuframe.io.listing import Listing
from gpuframe.io.source import FileSource, Piece, positions_of
from planner.build.checks import non_negative, require_choice, require_flags, whole_number
from planner.errors import InvalidOperationError
from planner.rules.skipping import Summaries, Summary
from planner.types import Boolean, DataType, Date, Datetime, Decimal, Float, Integer, Opaque, String

ParquetCompression: TypeAlias = Literal["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"]

_PIECE_ROWS = 2**18
"""Small row groups are decoded together, up to so many rows."""

_TIME_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}


class ParquetSource(FileSource):
    format = "Parquet"

    def __init__(self, listing: Listing) -> None:
        with listing.files[0].reading(self.format):
            schema = _reader(listing.files[0].open()).schema_arrow
        super().__init__(listing, schema)

    def _pieces(
        self, file: Input, names: Sequence[str], is_wanted: Callable[[Summaries], bool]
    ) -> Iterator[Piece]:
        handle = file.open()
        reader = _reader(handle)
        self._require_same_columns(reader.schema_arrow)
        metadata, paths = reader.metadata, reader.reader.column_paths
        flat = {path[0]: leaf for leaf, path in enumerate(paths) if len(path) == 1}

        def summary(group: Any, name: str) -> Summary:
            if name not in flat or isinstance(self.schema[name], Opaque):
                return Summary()
            return _summary(group.column(flat[name]), self.schema[name])

        groups = {
            number: group
            for number, group in enumerate(map(metadata.row_group, range(metadata.num_row_groups)))
            if is_wanted(partial(summary, group))
        }
        leaves = positions_of(names, (path[0] for path in paths))
        texts = [flat[name] for name in names if name in flat and self.schema[name] == String]
        coded = [
            leaf for leaf in texts if all(_is_coded(each.column(leaf)) for each in groups.values())
        ]

        # Pieces are read side by side already, and more threads would starve the upload's.
        is_one_of_few = len(groups) * len(self._files) < pa.cpu_count()

        def read(numbers: list[int]) -> pa.Table:
            require_times_fit(handle, metadata, numbers, leaves)
            # A reader is not safe to share between threads.
            own = _reader(handle, metadata=metadata, read_dictionary=coded)
            return own.reader.read_row_groups(numbers, leaves, use_threads=is_one_of_few)

        numbers, rows = [], 0
        for number, group in groups.items():
            numbers.append(number)
            rows += group.num_rows
            if rows >= _PIECE_ROWS or number == next(reversed(groups)):
                yield Piece(partial(read, numbers), rows)
                numbers, rows = [], 0


def write_parquet(
    table: pa.Table,
    path: File,
    compression: ParquetCompression,
    compression_level: int | None,
    statistics: bool,
    row_group_size: int | None,
) -> None:
    from pyarrow import parquet

    require_choice("write_parquet", "compression", compression, get_args(ParquetCompression))
    require_flags("write_parquet", statistics=statistics)
    if compression_level is not None:
        compression_level = whole_number("write_parquet", "compression_level", compression_level)
    if row_group_size is not None and not non_negative(
        "write_parquet", "row_group_size", row_group_size
    ):
        raise InvalidOperationError("write_parquet: row_group_size must be 1 or more, not 0.")
    with writing("write_parquet", path) as file:
        parquet.write_table(
            table,
            file,
            row_group_size,
            compression="none" if compression == "uncompressed" else compression,
            compression_level=compression_level,
            write_statistics=statistics,
            write_page_checksum=True,
            store_decimal_as_integer=True,
        )


def _reader(file: pa.NativeFile, **options: Any) -> Any:
    from pyarrow import parquet

    # Reading ahead pays only where a request is slow, and a small buffer stays in the cache.
    options |= {"pre_buffer": False, "buffer_size": 2**20, "page_checksum_verification": True}
    return parquet.ParquetFile(file, **options)


def _is_coded(chunk: Any) -> bool:
    """Whether a chunk of text is cheaper to read as Parquet's dictionary and codes.

    A writer whose dictionary grows too large goes on in plain text, at over four bytes a row.
    """
    if not chunk.has_dictionary_page:
        return False
    dictionary_bytes = chunk.data_page_offset - chunk.dictionary_page_offset
    rows = chunk.num_values
    return bool(dictionary_bytes <= rows // 16 and chunk.total_uncompressed_size <= 3 * rows)


def _summary(chunk: Any, dtype: DataType) -> Summary:
    statistics = chunk.statistics
    if statistics is None:
        return Summary()
    nulls = statistics.null_count if statistics.has_null_count else None
    extremes = None
    if statistics.has_min_max:
        low, high = (
            _held(raw, statistics, dtype) for raw in (statistics.min_raw, statistics.max_raw)
        )
        # The comparison also fails for the NaN that old writers put there.
        if low is not None and high is not None and low <= high:
            extremes = low, high
    return Summary(extremes, has_nulls=nulls != 0, has_values=nulls != chunk.num_values)


def _held(raw: Any, statistics: Any, dtype: DataType) -> Any:
    """A stored extreme as `Summary` wants it, or None if that is not certain."""
    if isinstance(dtype, Integer):
        return raw if dtype.signed else raw % (1 << dtype.bits)
    if isinstance(dtype, Decimal):
        return int.from_bytes(raw, "big", signed=True) if isinstance(raw, bytes) else raw
    if isinstance(dtype, Datetime):
        unit = json.loads(statistics.logical_type.to_json()).get("timeUnit")
        return raw if _TIME_UNITS.get(unit) == dtype.time_unit else None
    return raw if isinstance(dtype, Float) or dtype in (Boolean, Date, String) else None
