"""Reading Parquet, a few row groups at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa

from gpuframe.columns.arrow.enums import enum_of
from gpuframe.columns.arrow.types import has_unlisted_categories, with_categories
from gpuframe.io.listing.paths import Listing
from gpuframe.io.metadata import Metadata
from gpuframe.io.parquet.footer import Leaves, footer_of, open_reader
from gpuframe.io.parquet.loading import host_reasons, load_row_groups
from gpuframe.io.parquet.metadata import ChunkMetadata, RowGroup
from gpuframe.io.parquet.pruning import GroupPruner, first_rows, sampled_extremes
from gpuframe.io.parquet.row_groups import RowGroups
from gpuframe.io.parquet.statistics import Summary, summary_for
from gpuframe.io.parquet.types import (
    has_far_times,
)
from gpuframe.io.source import (
    FileSource,
    Request,
    inspect_files,
    positions_of,
    require_same_columns,
)
from gpuframe.io.splits import TEXT_ROW_BYTES, Split, fixed_bytes
from gpuframe.io.unification import StoredSchema, stored_schema
from planner.errors import FileError
from planner.ir.types import (
    Null,
    String,
)
from planner.optimizer.scan_pruning import ScanHint

_SPLIT_ROWS = 2**18
"""Small row groups are decoded together, up to so many rows."""

_CODE_BYTES = 8
"""A dictionary-encoded row takes the file's index and our own code."""
_BYTE_ARRAY = 6
_ESTIMATED_GROUPS = 100
_SAMPLED_TIMES = 2**22
"""INT96 has no statistics, so a scan reads so many rows, over all files, to choose its unit."""
_MIN_SAMPLED_TIMES = 2**10


class ParquetSource(FileSource):
    format = "Parquet"
    load_splits = staticmethod(load_row_groups)
    has_kernels = True

    def __init__(self, listing: Listing) -> None:
        rows = max(_MIN_SAMPLED_TIMES, _SAMPLED_TIMES // len(listing.files))
        first, found = inspect_files(listing.files, self.format, partial(_inspected, rows))
        self._far_times = {name for each in found if each for name in each.far_times}
        schemas = [self._retimed(each.schema, each.leaves) if each else None for each in found]
        super().__init__(listing, schemas, first.key_values)

    def decoded_on_host(self, names: Sequence[str], wanted: ScanHint) -> dict[str, str]:
        splits = self._wanted_splits(names, wanted, None, is_estimate=wanted.limit is None)
        return host_reasons(splits, self.arrow_schema(names))

    def is_clustered(self, name: str) -> bool:
        """Whether two row groups or pages, in a sample of the files, have disjoint ranges."""
        if super().is_clustered(name):
            return True
        found, dtype, last = [], self.schema[name], len(self._files) - 1
        for file in (self._files[number] for number in {0, last // 2, last}):
            # A damaged file fails the query only if its rows are needed.
            with suppress(FileError), file.reading(self.format):
                found += sampled_extremes(file.open(), name, dtype)
        return bool(found) and max(low for low, _ in found) > min(high for _, high in found)

    def _in_microseconds(self, leaves: Leaves) -> dict[int, str]:
        """The INT96 leaves of the columns that hold, in some file, a time such as 9999-12-31."""
        return {at: n for n in self._far_times if (at := leaves.flat.get(n, -1)) in leaves.int96}

    def _retimed(self, schema: StoredSchema, leaves: Leaves) -> StoredSchema:
        if not (names := self._in_microseconds(leaves).values()):
            return schema
        fields = (f.with_type(pa.timestamp("us")) if f.name in names else f for f in schema.arrow)
        return stored_schema(pa.schema(fields))

    def _is_all_null(self, handle: pa.NativeFile, name: str) -> bool:
        footer = footer_of(handle)
        groups = [group for group in footer.groups if group.rows]
        if not groups or (leaf := footer.leaves.flat.get(name)) is None:
            return not groups
        summary = summary_for(footer.leaves, leaf, Null)
        return not any(summary(group.chunks[leaf]).has_values for group in groups)

    def _splits(self, request: Request) -> Iterator[Split]:
        """The `read` of each is a `RowGroups`."""
        footer, scanned = footer_of(request.handle), request.scanned
        flat, is_wanted = footer.leaves.flat, request.is_wanted
        require_same_columns(scanned, self._retimed(footer.leaves.schema, footer.leaves))

        def summary_of(name: str) -> tuple[int, Summary] | None:
            if name not in flat or not scanned.dtypes[name].is_comparable():
                return None
            return flat[name], summary_for(footer.leaves, flat[name], scanned.dtypes[name])

        pruner = GroupPruner(request.handle, is_wanted, cache(summary_of)) if is_wanted else None

        # Pruning a thousand row groups takes as long as decoding them on many cores, so an
        # estimate samples them, and a read prunes later ones while earlier ones decode.
        count = len(footer.groups)
        stride = count // _ESTIMATED_GROUPS + 1 if request.is_estimate else 1
        groups = {number: footer.groups[number] for number in range(0, count, stride)}
        wanted = (pair for pair in groups.items() if not pruner or pruner.may_match(pair[1]))
        first = list(islice(wanted, pa.cpu_count()))
        leaves, texts, varying, row_bytes = _projection(footer.leaves, tuple(request.names))
        coded = [leaf for leaf in texts if footer.is_coded(leaf)]
        varying = [leaf for leaf in varying if leaf not in coded]
        row_bytes += _CODE_BYTES * len(coded)

        # Splits are read in parallel already, and more threads would starve the upload's.
        is_one_of_few = len(first) * len(self._files) < pa.cpu_count()
        in_microseconds = self._in_microseconds(footer.leaves)
        read = partial(RowGroups, footer, leaves, coded, in_microseconds, is_one_of_few)
        numbers: list[int] = []
        rows = nbytes = passed = 0
        for number, group in chain(first, wanted):
            if request.limit is not None and passed >= request.limit:
                break
            window = range(group.rows)
            if pruner and not request.is_estimate:
                window = pruner.wanted_rows(group)
            elif request.limit is not None:
                window = first_rows(group, leaves, request.limit - passed)
            passed += group.rows
            is_partial = len(window) < group.rows
            own = group.rows * row_bytes
            if request.max_bytes:
                own += sum(_decoded_bytes(group.chunks[leaf]) for leaf in varying)
            is_full = rows >= _SPLIT_ROWS or nbytes + own > (request.max_bytes or nbytes + own)
            if numbers and (is_full or is_partial):
                yield Split(read(numbers), rows, nbytes)
                numbers, rows, nbytes = [], 0, 0
            if not is_partial:
                numbers.append(number)
                rows, nbytes = rows + stride * group.rows, nbytes + stride * own
            elif window:  # Its size counts in full, since pyarrow decodes all of the row group.
                yield Split(read([number], window), len(window), own)
        if numbers:
            yield Split(read(numbers), rows, nbytes)


@lru_cache(maxsize=16)
def _projection(
    stored: Leaves, names: tuple[str, ...]
) -> tuple[list[int], list[int], list[int], int]:
    """The columns' leaves, those of text, those of varying width, and the others' bytes a row."""
    flat, schema = {n: stored.flat[n] for n in names if n in stored.flat}, stored.schema
    leaves = positions_of(names, stored.roots)
    texts = [
        leaf
        for name, leaf in flat.items()
        if schema.dtypes[name] == String and not has_unlisted_categories(schema.fields[name])
    ]
    widths = {leaf: fixed_bytes(schema.fields[name].type) for name, leaf in flat.items()}
    widths |= dict.fromkeys(texts)
    varying = [leaf for leaf in leaves if widths.get(leaf) is None]
    return leaves, texts, varying, sum(filter(None, widths.values()))


class _Inspected(NamedTuple):
    leaves: Leaves
    schema: StoredSchema
    far_times: list[str]
    """The INT96 columns in which a time was seen that nanoseconds cannot count."""
    key_values: Metadata | None


def _inspected(sampled_rows: int, handle: pa.NativeFile) -> _Inspected:
    footer = footer_of(handle)
    metadata, leaves = footer.metadata, footer.leaves
    schema, far_times = leaves.schema, []
    if schema.has_unlisted_categories:
        schema = stored_schema(
            _with_categories(schema.arrow, footer.groups, open_reader(handle, metadata))
        )
    for leaf in leaves.int96:
        if (name := leaves.roots[leaf]) in leaves.flat and name in schema.fields:
            reader = open_reader(handle, metadata, coerce_int96_timestamp_unit="ms")
            batches = reader.iter_batches(sampled_rows, range(metadata.num_row_groups), [leaf])
            if any(has_far_times(batch.column(0)) for batch in islice(batches, 1)):
                far_times.append(name)
    return _Inspected(leaves, schema, far_times, footer.key_values)


def _with_categories(schema: pa.Schema, groups: Sequence[RowGroup], reader: Any) -> pa.Schema:
    """pandas keeps an ordered column's categories only in dictionary pages."""
    for place, field in enumerate(schema):
        if not has_unlisted_categories(field):
            continue
        numbers = [number for number, group in enumerate(groups) if group.rows]
        leaf = reader.column_paths.index([field.name])
        if all(
            groups[number].chunks[leaf].dictionary_page_offset is not None for number in numbers
        ):
            rows = (next(reader.iter_batches(1, [number], [leaf])) for number in numbers)
            dtype = enum_of(field.name, (row.column(0).dictionary for row in rows))
            schema = schema.set(place, with_categories(field, dtype))
        else:
            # The file was written without dictionaries, so it holds no order.
            unordered = pa.dictionary(field.type.index_type, field.type.value_type)
            schema = schema.set(place, field.with_type(unordered))
    return schema


def _decoded_bytes(chunk: ChunkMetadata) -> int:
    """An estimate. Dictionary encoding hides the texts' lengths, so min and max stand for all."""
    rows, statistics = chunk.num_values, chunk.statistics
    length = 0
    if statistics is not None and chunk.type == _BYTE_ARRAY:
        length = (len(statistics.min_value or b"") + len(statistics.max_value or b"")) // 2
    return int(TEXT_ROW_BYTES * rows + max(chunk.total_uncompressed_size, length * rows))
