"""What a footer says of its row groups.

pyarrow has this too, but its accessors end the process on some damaged footers.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuframe.io.files import DamagedFileError
from gpuframe.io.parquet.thrift import BINARY, DAMAGE, I32, I64, list_of, parse, struct

_STATISTICS = struct(
    signed_max=(1, BINARY),
    signed_min=(2, BINARY),
    null_count=(3, I64),
    max_value=(5, BINARY),
    min_value=(6, BINARY),
)
_COLUMN_META_DATA = struct(
    type=(1, I32),
    codec=(4, I32),
    num_values=(5, I64),
    total_uncompressed_size=(6, I64),
    total_compressed_size=(7, I64),
    data_page_offset=(9, I64),
    dictionary_page_offset=(11, I64),
    statistics=(12, _STATISTICS),
)
_COLUMN_CHUNK = struct(
    meta_data=(3, _COLUMN_META_DATA),
    offset_index_offset=(4, I64),
    offset_index_length=(5, I32),
    column_index_offset=(6, I64),
    column_index_length=(7, I32),
)
_ROW_GROUP = struct(columns=(1, list_of(_COLUMN_CHUNK)), num_rows=(3, I64))
_COLUMN_ORDER = struct(type_order=(1, struct(unused=(1, I32))))
_FOOTER = struct(row_groups=(4, list_of(_ROW_GROUP)), column_orders=(7, list_of(_COLUMN_ORDER)))

_required = attrgetter(
    "codec", "num_values", "total_uncompressed_size", "total_compressed_size", "data_page_offset"
)

START, SIZE, RAW_SIZE, CODEC, VALUES, GROUP_ROWS = range(6)
"""The last axis of `chunk_table`."""

ChunkMetadata = Any
"""An instance of `_COLUMN_META_DATA`, with the spans `offset_index` and `column_index`, or None."""


class RowGroup(NamedTuple):
    rows: int
    chunks: Sequence[ChunkMetadata]
    """By leaf."""


def row_groups_of(footer: bytes, leaf_count: int) -> list[RowGroup]:
    try:
        parsed = parse(_FOOTER, footer)
    except DAMAGE as error:
        raise DamagedFileError("its footer is damaged") from error
    stored = parsed.row_groups or ()
    groups = [RowGroup(g.num_rows, list(map(_with_indexes, g.columns or ()))) for g in stored]
    if parsed.row_groups is None or not all(_is_whole(group, leaf_count) for group in groups):
        raise DamagedFileError("its footer describes a row group wrongly, or is encrypted")
    # Without a declared order, a column's `min_value` and `max_value` mean nothing.
    orders = parsed.column_orders or ()
    for leaf in range(leaf_count):
        if len(orders) != leaf_count or orders[leaf].type_order is None:
            for chunk in (group.chunks[leaf] for group in groups):
                chunk.column_index = None
                if statistics := chunk.statistics:
                    statistics.min_value = statistics.max_value = None
    return groups


def _with_indexes(column: Any) -> ChunkMetadata:
    if (chunk := column.meta_data) is not None:
        offsets = column.offset_index_offset, column.offset_index_length
        bounds = column.column_index_offset, column.column_index_length
        chunk.offset_index = None if None in offsets else offsets
        chunk.column_index = None if None in bounds else bounds
    return chunk


def _is_whole(group: RowGroup, leaf_count: int) -> bool:
    rows, chunks = group
    if rows is None or rows < 0 or len(chunks) != leaf_count:
        return False
    return all(each and None not in _required(each) for each in chunks)


def span_of(chunk: ChunkMetadata) -> tuple[int, int]:
    """Where a column chunk starts, and its length. Some writers put an absent page at 0."""
    start, dictionary = chunk.data_page_offset, chunk.dictionary_page_offset or 0
    return dictionary if 0 < dictionary < start else start, chunk.total_compressed_size


def chunk_table(groups: Sequence[RowGroup]) -> NDArray[np.int64]:
    """The numbers that locate each chunk, by row group and leaf."""
    return np.array(
        [
            (*span_of(each), each.total_uncompressed_size, each.codec, each.num_values, rows)
            for rows, chunks in groups
            for each in chunks
        ],
        np.int64,
    ).reshape(len(groups), -1, GROUP_ROWS + 1)


def is_coded(chunk: ChunkMetadata) -> bool:
    """Whether a chunk of text is cheaper to read as Parquet's dictionary and codes.

    A writer whose dictionary grows too large falls back to PLAIN, at over four bytes a row.
    """
    if chunk.dictionary_page_offset is None:
        return False
    dictionary_bytes = chunk.data_page_offset - chunk.dictionary_page_offset
    rows = chunk.num_values
    return bool(dictionary_bytes <= rows // 16 and chunk.total_uncompressed_size <= 3 * rows)
