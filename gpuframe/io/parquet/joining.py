"""Joining Parquet files of one schema into one, so that threads can encode row groups apart.

Pages hold no positions, and are copied as they are. The footer's offsets move with them.
"""

from __future__ import annotations

from typing import Any

import pyarrow as pa
from thrift.protocol.TCompactProtocol import TCompactProtocol, TCompactProtocolAccelerated
from thrift.transport.TTransport import TMemoryBuffer

from gpuframe.io.output import RetryingWriter
from gpuframe.io.parquet.thrift import BINARY, BOOL, DOUBLE, I32, I64, list_of, parse, struct

_MAGIC = b"PAR1"
_NUM_ROWS, _ROW_GROUPS = 3, 4
"""Field ids in the footer."""

# What pyarrow writes of parquet.thrift, without page indexes, Bloom filters or encryption. Any
# other field is dropped, so that no offset can be left stale.
_STATISTICS = struct(BINARY, BINARY, I64, I64, BINARY, BINARY, BOOL, BOOL, I64)
_COLUMN_META_DATA = struct(
    type=(1, I32),
    encodings=(2, list_of(I32)),
    path_in_schema=(3, list_of(BINARY)),
    codec=(4, I32),
    num_values=(5, I64),
    total_uncompressed_size=(6, I64),
    total_compressed_size=(7, I64),
    data_page_offset=(9, I64),
    dictionary_page_offset=(11, I64),
    statistics=(12, _STATISTICS),
    encoding_stats=(13, list_of(struct(I32, I32, I32))),
    size_statistics=(16, struct(I64, list_of(I64), list_of(I64))),
    geospatial_statistics=(17, struct(struct(*[DOUBLE] * 8), list_of(I32))),
)
_ROW_GROUP = struct(
    columns=(1, list_of(struct(file_offset=(2, I64), meta_data=(3, _COLUMN_META_DATA)))),
    total_byte_size=(2, I64),
    num_rows=(3, I64),
    file_offset=(5, I64),
    total_compressed_size=(6, I64),
)
_FOOTER = struct(row_groups=(_ROW_GROUPS, list_of(_ROW_GROUP)))
# The compact protocol stores an id as the step from the one before, so these can follow any field.
_FOOTER_ROWS = struct(num_rows=(1, I64), row_groups=(2, list_of(_ROW_GROUP)))[1][0]


class Joiner:
    def __init__(self, file: RetryingWriter) -> None:
        self._file, self._groups = file, list[Any]()
        self._position = file.write(_MAGIC)

    def append(self, part: pa.Buffer) -> None:
        """Adds the row groups of a whole file."""
        pages, footer = _split(part)
        parsed = parse(_FOOTER, footer)
        shift = self._position - len(_MAGIC)
        for group in parsed.row_groups:
            _move(group, "file_offset", shift)
            for chunk in group.columns:
                _move(chunk, "file_offset", shift)
                _move(chunk.meta_data, "data_page_offset", shift)
                _move(chunk.meta_data, "dictionary_page_offset", shift)
        self._groups += parsed.row_groups
        self._position += self._file.write(pages)

    def finish(self, empty: pa.Buffer) -> None:
        """`empty` is a file with no row groups, which gives the rest of the footer."""
        rows, encoded = _FOOTER_ROWS(), TMemoryBuffer()
        rows.num_rows, rows.row_groups = sum(each.num_rows for each in self._groups), self._groups
        rows.write(TCompactProtocolAccelerated(encoded))
        template = _split(empty)[1]
        ends = _field_ends(template)
        fields = encoded.getvalue()[:-1]  # The last byte ends the struct.
        footer = template[: ends[_NUM_ROWS - 1]] + fields + template[ends[_ROW_GROUPS] :]
        self._file.write(footer + len(footer).to_bytes(4, "little") + _MAGIC)


def _split(file: pa.Buffer) -> tuple[pa.Buffer, bytes]:
    """A file's pages and its footer."""
    end = len(file) - 8
    start = end - int.from_bytes(file[end : end + 4].to_pybytes(), "little")
    return file[len(_MAGIC) : start], file[start:end].to_pybytes()


def _move(record: Any, field: str, shift: int) -> None:
    if offset := getattr(record, field):  # Zero stands for no offset.
        setattr(record, field, offset + shift)


def _field_ends(footer: bytes) -> dict[int, int]:
    """By id, up to the row groups."""
    transport, ends = TMemoryBuffer(footer), dict[int, int]()
    protocol = TCompactProtocol(transport)
    protocol.readStructBegin()
    while _ROW_GROUPS not in ends:
        _, kind, field = protocol.readFieldBegin()
        protocol.skip(kind)
        protocol.readFieldEnd()
        ends[field] = transport.cstringio_buf.tell()
    return ends
