"""Finding a chunk's pages. Each header, in Thrift's compact protocol, leads to the next."""

from __future__ import annotations

from planner.formats import abi

from ..core.grid import my_warp_items
from ..core.tiles import lane
from ..primitives import Block, advance, atomic_add, atomic_max, device, int64, registers, select
from .batch import Batch, Record, column_of, page_at, report
from .reading import byte_at, varint, zigzag

_TRUE, _FALSE, _BYTE, _I16, _I64, _DOUBLE, _BINARY, _STRUCT = 1, 2, 3, 4, 6, 7, 8, 12
_MAX_DEPTH = 8

# A header's fields by their Thrift ids. Those of the struct for its kind of page follow them.
_IDS = 9
_TYPE, _RAW_SIZE, _SIZE, _CRC = 1, 2, 3, 4
_COUNT, _ENCODING, _LEVEL_ENCODING = _IDS + 1, _IDS + 2, _IDS + 3
_V2_ENCODING, _V2_DEFINITION_BYTES, _V2_REPETITION_BYTES, _V2_IS_COMPRESSED = range(
    _IDS + 4, _IDS + 8
)
_V2_NULLS, _V2_ROWS = _IDS + 2, _IDS + 3
_STRUCT_ID, _FIELDS = 0, 2 * _IDS
_ABSENT = -(1 << 63)

_MAX_SIZE = (1 << 31) - 1
# What a byte can stand for at most: Snappy copies 64 bytes for 3, and LZ4 255 for 1.
_SNAPPY_RATIO, _LZ4_RATIO = 22, 255
_LENGTH_BYTES = 4


def find_pages(block: Block, batch: Batch, chunk_count: int, capacity: int) -> None:
    """Counts all the pages, but records only `capacity` of them, in no order.

    A chunk gets a warp but uses one lane, since lanes that parsed other chunks would diverge.
    """
    fields = registers(_FIELDS, int64)
    for number in my_warp_items(block, chunk_count):
        if lane() == 0:
            report(batch, number, _walk(batch, number, capacity, fields))


@device
def _walk(batch: Batch, number: int, capacity: int, fields: Record) -> int:
    chunk = advance(batch.chunks, number * abi.CHUNK_WORDS)
    at, end = chunk[abi.SOURCE], chunk[abi.SOURCE] + chunk[abi.SOURCE_BYTES]
    rows, raw_bytes, dictionary = int64(0), int64(0), int64(-1)
    while rows < chunk[abi.ROWS]:
        if at == end:
            return abi.BAD_ROWS
        body = _read_header(at, end, fields)
        kind, size, count = fields[_TYPE], fields[_SIZE], fields[_COUNT]
        if body > end or not abi.DATA_PAGE <= kind <= abi.DATA_PAGE_V2:
            return abi.BAD_HEADER
        if not 0 <= size <= min(end - body, _MAX_SIZE):
            return abi.BAD_SIZE
        at = body + size
        if kind == abi.INDEX_PAGE:
            continue
        is_dictionary = kind == abi.DICTIONARY_PAGE
        if count < 0 or (is_dictionary and (dictionary >= 0 or rows > 0)):
            return abi.BAD_HEADER
        if not is_dictionary and count > chunk[abi.ROWS] - rows:
            return abi.BAD_ROWS
        defect = _defect_of(chunk, fields, chunk[abi.MAX_RAW_BYTES] - raw_bytes)
        if defect:
            return defect
        place = atomic_add(batch.header, abi.PAGE_COUNT, 1)
        if place < capacity:
            page = page_at(batch, place)
            page[abi.CHUNK], page[abi.DICTIONARY] = number, dictionary
            page[abi.BODY], page[abi.PAGE_ROW] = body, chunk[abi.FIRST_ROW] + rows
            _record(page, chunk, column_of(batch, chunk), fields)
        if chunk[abi.CODEC] == abi.ZSTD:
            atomic_max(batch.header, abi.LONGEST_ZSTD_PAGE, fields[_RAW_SIZE])
        raw_bytes += fields[_RAW_SIZE]
        dictionary = select(is_dictionary, place, dictionary)
        rows += select(is_dictionary, 0, count)
    return abi.NO_DEFECT


@device
def _read_header(at: int, end: int, fields: Record) -> int:
    """Gives the address after the header, which is past `end` if the header is damaged."""
    for index in range(_FIELDS):
        fields[index] = _ABSENT
    depth, outer, field = 0, int64(0), int64(0)
    while at < end:
        byte, at = byte_at(at), at + 1
        kind, value = byte & 15, int64(_ABSENT)
        if byte == 0:
            if depth == 0:
                return at
            depth -= 1
            field = select(depth == 0, outer, fields[_IDS])
            continue
        field += byte >> 4
        if byte >> 4 == 0:
            field, at = zigzag(at, end)
        if kind == _STRUCT and depth < _MAX_DEPTH:
            if depth == 0:
                outer = fields[_STRUCT_ID] = field
            elif depth == 1:
                fields[_IDS] = field
            depth, field = depth + 1, int64(0)
        elif _I16 <= kind <= _I64:
            value, at = zigzag(at, end)
        elif kind == _BINARY:
            length, at = varint(at, end)
            at = select(0 <= length <= end - at, at + length, end + 1)
        elif _TRUE <= kind <= _FALSE:
            value = int64(kind == _TRUE)
        elif kind in (_BYTE, _DOUBLE):
            at += select(kind == _BYTE, 1, 8)
        else:
            break
        if value != _ABSENT and depth < 2 and 0 < field < _IDS:
            fields[depth * _IDS + field] = value
    return end + 1


@device
def _levels(fields: Record) -> tuple[int, int]:
    """Where the definition levels start and end, in the body of a page of version 2."""
    if fields[_TYPE] != abi.DATA_PAGE_V2:
        return int64(0), int64(0)
    start = fields[_V2_REPETITION_BYTES]
    return start, start + fields[_V2_DEFINITION_BYTES]


@device
def _is_compressed(chunk: Record, fields: Record) -> bool:
    """Some writers leave a page that has only nulls with no compressed stream at all."""
    is_v2, levels_end = fields[_TYPE] == abi.DATA_PAGE_V2, _levels(fields)[1]
    is_empty = fields[_SIZE] == levels_end or fields[_RAW_SIZE] == levels_end
    is_exempt = is_empty or (is_v2 and fields[_V2_IS_COMPRESSED] == 0)
    return chunk[abi.CODEC] != abi.UNCOMPRESSED and not is_exempt


@device
def _raw_size(chunk: Record, fields: Record) -> int:
    if _is_compressed(chunk, fields):
        return fields[_RAW_SIZE] - _levels(fields)[1]
    return min(fields[_SIZE], fields[_RAW_SIZE]) - _levels(fields)[1]


@device
def _defect_of(chunk: Record, fields: Record, room: int) -> int:
    """No memory is allocated for a page until it has passed these checks."""
    kind, codec, (start, end) = fields[_TYPE], chunk[abi.CODEC], _levels(fields)
    expected = select(kind == abi.DATA_PAGE, 5, select(kind == abi.DICTIONARY_PAGE, 7, 8))
    is_v2_wrong = fields[_V2_ROWS] != fields[_COUNT] or not 0 <= fields[_V2_NULLS] <= fields[_COUNT]
    if fields[_STRUCT_ID] != expected or (kind == abi.DATA_PAGE_V2 and is_v2_wrong):
        return abi.BAD_HEADER
    if (
        not 0 <= start <= end <= min(fields[_SIZE], fields[_RAW_SIZE])
        or fields[_RAW_SIZE] > _MAX_SIZE
    ):
        return abi.BAD_SIZE
    size = _raw_size(chunk, fields)
    ratio = select(codec == abi.LZ4, _LZ4_RATIO, _SNAPPY_RATIO)
    if size > select(codec >= abi.ZSTD, room, ratio * fields[_SIZE]):
        return abi.BAD_SIZE
    if kind == abi.DICTIONARY_PAGE:
        is_plain = fields[_ENCODING] == abi.PLAIN or fields[_ENCODING] == abi.PLAIN_DICTIONARY
        if not is_plain or chunk[abi.PHYSICAL] == abi.BOOLEAN:
            return abi.UNSUPPORTED
        width = select(chunk[abi.PHYSICAL] == abi.BYTE_ARRAY, _LENGTH_BYTES, chunk[abi.WIDTH])
        return select(fields[_COUNT] > size // width, abi.BAD_SIZE, abi.NO_DEFECT)
    has_old_levels = kind == abi.DATA_PAGE and fields[_LEVEL_ENCODING] != abi.RLE
    return select(has_old_levels and chunk[abi.IS_OPTIONAL] != 0, abi.UNSUPPORTED, abi.NO_DEFECT)


@device
def _record(page: Record, chunk: Record, column: Record, fields: Record) -> None:
    """Also reserves the page's share of its column's buffers."""
    kind, count, size = fields[_TYPE], fields[_COUNT], _raw_size(chunk, fields)
    encoding = fields[select(kind == abi.DATA_PAGE_V2, _V2_ENCODING, _ENCODING)]
    encoding = select(encoding == abi.PLAIN_DICTIONARY, abi.RLE_DICTIONARY, encoding)
    encoding = select(kind == abi.DICTIONARY_PAGE, abi.PLAIN, encoding)
    page[abi.KIND], page[abi.ENCODING], page[abi.VALUE_COUNT] = kind, encoding, count
    page[abi.BODY_BYTES], page[abi.IS_COMPRESSED] = fields[_SIZE], _is_compressed(chunk, fields)
    page[abi.CHECKSUM] = select(fields[_CRC] == _ABSENT, abi.NO_CHECKSUM, fields[_CRC] & 0xFFFFFFFF)
    page[abi.LEVELS_START], page[abi.LEVELS_END] = _levels(fields)
    page[abi.RAW_OFFSET], page[abi.RAW_SIZE] = atomic_add(column, abi.RAW_BYTES, size), size
    has_entries = chunk[abi.PHYSICAL] == abi.BYTE_ARRAY and encoding != abi.RLE_DICTIONARY
    page[abi.FIRST_ENTRY] = atomic_add(column, abi.ENTRY_COUNT, select(has_entries, count, 0))
    page[abi.HEAP_OFFSET], page[abi.DECLARED_NULLS] = 0, fields[_V2_NULLS]
    page[abi.FIRST_PIECE] = abi.NOT_SPLIT
