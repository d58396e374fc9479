"""Reading Parquet, a few row groups at a time."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from gpuframe.columns.arrow.enums import enum_of
from gpuframe.columns.arrow.types import has_unlisted_categories, with_categories
from gpuframe.io.files import identity_of
from gpuframe.io.listing.paths import Listing
from gpuframe.io.parquet.types import require_times_fit, with_text_types
from gpuframe.io.source import FileSource, Request, positions_of
from gpuframe.io.splits import TEXT_ROW_BYTES, Split, fixed_bytes
from planner.ir.types import Boolean, DataType, Date, Datetime, Decimal, Float, Integer, String
from planner.optimizer.scan_pruning import ZoneMap

_SPLIT_ROWS = 2**18
"""Small row groups are decoded together, up to so many rows."""

_CODE_BYTES = 8
"""A dictionary-encoded row takes the file's index and our own code."""
_ESTIMATED_GROUPS = 100
_FOOTER_KEPT_FROM_BYTES = 32 << 20

_TIME_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}


class ParquetSource(FileSource):
    format = "Parquet"

    def __init__(self, listing: Listing) -> None:
        with listing.files[0].reading(self.format):
            handle = listing.files[0].open()
            schema = _with_categories(_reader(handle, metadata=_footer(handle)))
        super().__init__(listing, schema)

    def _splits(self, request: Request) -> Iterator[Split]:
        names, metadata = request.names, _footer(request.handle)
        reader = _reader(request.handle, metadata=metadata)
        self._require_same_columns(_schema(reader))
        paths = reader.reader.column_paths
        flat = {path[0]: leaf for leaf, path in enumerate(paths) if len(path) == 1}

        def summary(group: Any, name: str) -> ZoneMap:
            if name not in flat or not self.schema[name].is_comparable():
                return ZoneMap()
            return _summary(group.column(flat[name]), self.schema[name])

        # Pruning a thousand row groups takes as long as decoding them on many cores, so an
        # estimate samples them, and a read prunes later ones while earlier ones decode.
        count = metadata.num_row_groups
        stride = count // _ESTIMATED_GROUPS + 1 if request.is_estimate else 1
        groups = {number: metadata.row_group(number) for number in range(0, count, stride)}
        wanted = (pair for pair in groups.items() if request.is_wanted(partial(summary, pair[1])))
        first = list(islice(wanted, pa.cpu_count()))
        leaves = positions_of(names, (path[0] for path in paths))
        texts = [flat[name] for name in names if name in flat and self.schema[name] == String]
        coded = [
            leaf for leaf in texts if all(_is_coded(each.column(leaf)) for each in groups.values())
        ]
        widths = {flat[n]: fixed_bytes(self._fields[n].type) for n in names if n in flat}
        widths |= dict.fromkeys(texts) | dict.fromkeys(coded, _CODE_BYTES)
        varying = [leaf for leaf in leaves if widths.get(leaf) is None]
        row_bytes = sum(filter(None, widths.values()))

        # Splits are read in parallel already, and more threads would starve the upload's.
        is_one_of_few = len(first) * len(self._files) < pa.cpu_count()
        columns = _Columns(leaves, coded, is_one_of_few, metadata)
        numbers: list[int] = []
        rows = nbytes = 0
        for number, group in chain(first, wanted):
            own = group.num_rows * row_bytes
            if request.max_bytes:
                own += sum(_decoded_bytes(group.column(leaf)) for leaf in varying)
            is_full = rows >= _SPLIT_ROWS or nbytes + own > (request.max_bytes or nbytes + own)
            if numbers and is_full:
                yield Split(partial(columns.read, numbers), rows, nbytes)
                numbers, rows, nbytes = [], 0, 0
            numbers.append(number)
            rows, nbytes = rows + stride * group.num_rows, nbytes + stride * own
        if numbers:
            yield Split(partial(columns.read, numbers), rows, nbytes)


@dataclass(frozen=True)
class _Columns:
    leaves: Sequence[int]
    coded: Sequence[int]
    uses_threads: bool
    metadata: Any = None

    def read(self, groups: Sequence[int], handle: pa.NativeFile) -> pa.Table:
        metadata = _footer(handle) if self.metadata is None else self.metadata
        require_times_fit(handle, metadata, groups, self.leaves)
        # A reader is not safe to share between threads.
        own = _reader(handle, metadata=metadata, read_dictionary=self.coded)
        table = own.reader.read_row_groups(groups, self.leaves, use_threads=self.uses_threads)
        stored = table.schema
        schema = with_text_types(stored, metadata, self.leaves)
        return table if schema is stored else table.cast(schema)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out the footer, which can take megabytes and is read from the file again."""
        return _Columns, (self.leaves, self.coded, self.uses_threads)


def _schema(reader: Any) -> pa.Schema:
    return with_text_types(reader.schema_arrow, reader.metadata, range(reader.metadata.num_columns))


def _with_categories(reader: Any) -> pa.Schema:
    """The file's schema. pandas keeps an ordered column's categories only in dictionary pages."""
    schema, metadata = _schema(reader), reader.metadata
    for place, field in enumerate(schema):
        if not has_unlisted_categories(field):
            continue
        groups = [n for n in range(metadata.num_row_groups) if metadata.row_group(n).num_rows]
        leaf = reader.reader.column_paths.index([field.name])
        if all(metadata.row_group(number).column(leaf).has_dictionary_page for number in groups):
            rows = (next(reader.reader.iter_batches(1, [number], [leaf])) for number in groups)
            dtype = enum_of(field.name, (row.column(0).dictionary for row in rows))
            schema = schema.set(place, with_categories(field, dtype))
        else:
            # The file was written without dictionaries, so it holds no order.
            unordered = pa.dictionary(field.type.index_type, field.type.value_type)
            schema = schema.set(place, field.with_type(unordered))
    return schema


def _footer(handle: pa.NativeFile) -> Any:
    if not isinstance(handle, pa.OSFile) or handle.size() < _FOOTER_KEPT_FROM_BYTES:
        return _reader(handle).metadata
    kept = _kept_footer(identity_of(handle))
    if not kept:
        kept.append(_reader(handle).metadata)
    return kept[0]


@lru_cache(maxsize=16)
def _kept_footer(identity: tuple[int, ...]) -> list[Any]:
    """Caches a large file's footer, which takes longer to parse than a row group to read."""
    return []


def _reader(file: pa.NativeFile, **options: Any) -> Any:
    from pyarrow import parquet  # It is slow to import.

    # Reading ahead pays only where a request is slow, and a small buffer stays in the cache.
    options |= {"pre_buffer": False, "buffer_size": 2**20, "page_checksum_verification": True}
    return parquet.ParquetFile(file, **options)


def _is_coded(chunk: Any) -> bool:
    """Whether a chunk of text is cheaper to read as Parquet's dictionary and codes.

    A writer whose dictionary grows too large falls back to PLAIN, at over four bytes a row.
    """
    if not chunk.has_dictionary_page:
        return False
    dictionary_bytes = chunk.data_page_offset - chunk.dictionary_page_offset
    rows = chunk.num_values
    return bool(dictionary_bytes <= rows // 16 and chunk.total_uncompressed_size <= 3 * rows)


def _decoded_bytes(chunk: Any) -> int:
    """An estimate. Dictionary encoding hides the texts' lengths, so min and max stand for all."""
    rows, statistics = chunk.num_values, chunk.statistics
    length = 0
    if statistics is not None and statistics.has_min_max and chunk.physical_type == "BYTE_ARRAY":
        length = (len(statistics.min_raw) + len(statistics.max_raw)) // 2
    return int(TEXT_ROW_BYTES * rows + max(chunk.total_uncompressed_size, length * rows))


def _summary(chunk: Any, dtype: DataType) -> ZoneMap:
    statistics = chunk.statistics
    if statistics is None:
        return ZoneMap()
    nulls = statistics.null_count if statistics.has_null_count else None
    extremes = None
    if statistics.has_min_max:
        low, high = (
            _statistic(raw, statistics, dtype) for raw in (statistics.min_raw, statistics.max_raw)
        )
        # The comparison also fails for the NaN that old writers put there.
        if low is not None and high is not None and low <= high:
            extremes = low, high
    return ZoneMap(extremes, has_nulls=nulls != 0, has_values=nulls != chunk.num_values)


def _statistic(raw: Any, statistics: Any, dtype: DataType) -> Any:
    """A min or max statistic as kernels hold the value, or None if that is not certain."""
    if isinstance(dtype, Integer):
        return raw if dtype.signed else raw % (1 << dtype.bits)
    if isinstance(dtype, Decimal):
        return int.from_bytes(raw, "big", signed=True) if isinstance(raw, bytes) else raw
    if isinstance(dtype, Datetime):
        unit = json.loads(statistics.logical_type.to_json()).get("timeUnit")
        return raw if _TIME_UNITS.get(unit) == dtype.time_unit else None
    return raw if isinstance(dtype, Float) or dtype in (Boolean, Date, String) else None
