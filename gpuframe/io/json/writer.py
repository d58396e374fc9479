"""JSON lines from Arrow columns. pyarrow has no writer, so its casts spell the values."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from gpuframe.columns.arrow.types import dtype_of
from gpuframe.io.chunks import Rows, as_type, chunks_of, without_date64
from gpuframe.io.files import File
from gpuframe.io.output import writing
from gpuframe.threads import in_parallel
from planner import arrow_compute as pc
from planner.errors import InvalidOperationError, SchemaError
from planner.ir.constants import SECONDS_PER_DAY
from planner.ir.types import TICKS_PER_SECOND, String

_BATCH_ROWS = 2**16
_TEXT = pa.large_string()
_CALENDAR_DAYS = range(-719_528, 2_932_897)
"""The years 0 to 9999, which RFC 3339 can spell."""
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip")


class _UnwritableError(Exception):
    """Its message goes after a column's name."""


def write_ndjson(rows: Rows, path: File, operation: str) -> None:
    if isinstance(path, str | os.PathLike) and str(path).lower().endswith(_COMPRESSED_SUFFIXES):
        raise InvalidOperationError(
            f"{operation}: {str(path)!r} is the name of a compressed file, and this writes plain "
            "text. Change the name, or pass an open file such as gzip.open(path, 'wb')."
        )
    with writing(operation, path) as file:
        for lines in in_parallel(lambda batch: _lines(operation, batch), _batches(operation, rows)):
            file.write(lines)


def _batches(operation: str, rows: Rows) -> Iterator[pa.RecordBatch]:
    for table in map(without_date64, chunks_of(rows)):
        for name, count in Counter(table.column_names).items():
            if count > 1:
                raise SchemaError(f"{operation}: {count} columns are named {name!r}. Rename them.")
        yield from (b for b in table.to_batches(_BATCH_ROWS) if b.num_rows and b.num_columns)


def _lines(operation: str, batch: pa.RecordBatch) -> pa.Buffer:
    members = []
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        try:
            members.append((name, _encoded(values)))
        except _UnwritableError as error:
            raise InvalidOperationError(f"{operation}: column {name!r} {error}.") from None
    lines = _objects(members, "}\n")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _objects(members: list[tuple[str, pa.Array]], end: str = "}") -> pa.Array:
    parts = (
        (f"{',' if place else '{'}{json.dumps(name, ensure_ascii=False)}:", values)
        for place, (name, values) in enumerate(members)
    )
    return _joined(*chain.from_iterable(parts), end)


def _encoded(values: pa.Array) -> pa.Array:
    return _encoded_or_null(values).fill_null("null")


def _encoded_or_null(values: pa.Array) -> pa.Array:
    kind, types = values.type, pa.types
    if dtype_of(kind) == String:
        return _strings(as_type(values, _TEXT))
    if types.is_null(kind) or types.is_boolean(kind) or types.is_integer(kind):
        return values.cast(_TEXT)
    if types.is_floating(kind):
        return _floats(values)
    if types.is_decimal(kind):
        return _joined('"', _fixed_point(values), '"')
    if types.is_temporal(kind) and not types.is_interval(kind):
        return _joined('"', _times(values), '"')
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        lengths = pc.list_value_length(values).fill_null(0).cast(pa.int64())
        offsets = pa.concat_arrays([pa.array([0]), pc.cumulative_sum(lengths)])
        items = pa.LargeListArray.from_arrays(
            offsets, _encoded(values.flatten()), mask=values.is_null()
        )
        return _joined("[", pc.binary_join(items, pa.scalar(",", _TEXT)), "]")
    if types.is_struct(kind) and len(set(kind.names)) == kind.num_fields:
        members = list(zip(kind.names, map(_encoded, values.flatten()), strict=True))
        objects = _objects(members) if members else pa.scalar("{}", _TEXT)
        return pc.if_else(values.is_valid(), objects, None)
    raise _UnwritableError(f"holds {kind}, which JSON cannot. Drop it, or write Parquet or IPC")


def _strings(texts: pa.Array) -> pa.Array:
    special = '\\"'
    if pc.match_substring_regex(texts, r"[\x00-\x1f]").true_count:
        special += "".join(map(chr, range(32)))
    for character in special:
        texts = pc.replace_substring(texts, character, json.dumps(character)[1:-1])
    return _joined('"', texts, '"')


def _floats(values: pa.Array) -> pa.Array:
    if pc.is_finite(values.cast(pa.float64())).false_count:
        raise _UnwritableError(
            "holds NaN or an infinity, which JSON cannot. Make them null with "
            "gf.when(x.is_finite()).then(x), or cast the column to gf.String"
        )
    texts = values.cast(_TEXT)
    # Without its point, a whole float would read back as an integer.
    return pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-")), _joined(texts, ".0"), texts)


def _fixed_point(decimals: pa.Array) -> pa.Array:
    """pyarrow's cast would give small ones an exponent, as in 0E-8."""
    kind = decimals.type
    if kind.scale <= 0:
        return decimals.cast(_TEXT)
    unscaled = getattr(pa, f"decimal{kind.bit_width}")(kind.precision, 0)
    return _with_point(decimals.view(unscaled).cast(_TEXT), kind.scale)


def _with_point(integers: pa.Array, scale: int, prefix: str = "") -> pa.Array:
    digits = pc.ascii_lpad(pc.ascii_ltrim(integers, "-"), scale + 1, "0")
    if scale:
        digits = pc.binary_replace_slice(digits, -scale, -scale, ".")
    signs = pc.if_else(pc.starts_with(integers, "-"), "-", "").cast(_TEXT)
    return _joined(signs, prefix, digits)


def _times(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_duration(kind):
        scale = len(str(TICKS_PER_SECOND[kind.unit])) - 1
        seconds = _with_point(values.cast(pa.int64()).cast(_TEXT), scale, "PT")
        return _joined(pc.ascii_rtrim(pc.ascii_rtrim(seconds, "0"), ".") if scale else seconds, "S")
    if pa.types.is_time(kind):
        return values.cast(_TEXT)
    if pa.types.is_date64(kind):
        return _times(values.cast(pa.timestamp("ms")))
    is_date = pa.types.is_date32(kind)
    per_day = 1 if is_date else SECONDS_PER_DAY * TICKS_PER_SECOND[kind.unit]
    extremes = pc.min_max(values).values()
    if any(each.is_valid and each.value // per_day not in _CALENDAR_DAYS for each in extremes):
        raise _UnwritableError(
            "holds a time outside the years 0 to 9999. Filter it out, or cast it to gf.Int64"
        )
    if is_date or kind.tz is None:
        return values.cast(_TEXT)
    # In UTC, since an offset cannot spell the seconds that some zones once had.
    in_utc = values.view(pa.timestamp(kind.unit)).cast(_TEXT)
    return _joined(pc.replace_substring(in_utc, " ", "T"), "+00:00")


def _joined(*parts: pa.Array | str) -> pa.Array:
    operands = (pa.scalar(part, _TEXT) if isinstance(part, str) else part for part in parts)
    return pc.binary_join_element_wise(*operands, pa.scalar("", _TEXT))
