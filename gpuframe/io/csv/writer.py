"""CSV text from Arrow columns.

pyarrow's own writer quotes every text and drops the point of a whole float, which then reads back
as an integer. So the fields are put together here, from its casts.
"""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from gpuframe.columns.arrow.types import dtype_of
from gpuframe.io.chunks import Rows, chunks_of, without_date64
from gpuframe.io.csv.formulas import guarded
from gpuframe.io.csv.layout import FIGURE
from gpuframe.io.csv.options import SEPARATORS, require_character
from gpuframe.io.csv.patterns import escaped, matches, text
from gpuframe.io.files import File
from gpuframe.io.output import writing
from gpuframe.threads import in_parallel
from planner import arrow_compute as pc
from planner.bind.checks import require_choice, require_flags
from planner.errors import InvalidOperationError, SchemaError
from planner.ir.constants import SECONDS_PER_DAY
from planner.ir.types import TICKS_PER_SECOND, String

_BATCH_ROWS = 2**16
_CALENDAR_DAYS = range(-12_687_063, 11_248_373)
"""The years -32766 to 32766, which leaves room for a zone's offset within pyarrow's calendar."""
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip")


@dataclass(frozen=True)
class CsvStyle:
    separator: str = ","
    include_header: bool = True
    include_bom: bool = False
    line_terminator: str = "\n"
    null_value: str = ""
    decimal_comma: bool = False
    spreadsheet_safe: bool = True
    operation: str = "write_csv"

    def __post_init__(self) -> None:
        operation = self.operation
        require_character(operation, "separator", self.separator)
        require_choice(operation, "line_terminator", self.line_terminator, ("\n", "\r\n", "\r"))
        flags = ("include_header", "include_bom", "decimal_comma", "spreadsheet_safe")
        require_flags(operation, **{name: getattr(self, name) for name in flags})
        null = self.null_value
        if not isinstance(null, str) or set(null) & {self.separator, *'"\r\n'}:
            raise InvalidOperationError(
                f"{operation}: null_value must be text that needs no quotes, not {null!r}."
            )


def write_csv(rows: Rows, path: File, style: CsvStyle) -> None:
    if isinstance(path, str | os.PathLike) and str(path).lower().endswith(_COMPRESSED_SUFFIXES):
        raise InvalidOperationError(
            f"{style.operation}: {str(path)!r} is the name of a compressed file, and this writes "
            "plain text. Change the name, or pass an open file such as gzip.open(path, 'wb')."
        )
    with writing(style.operation, path) as file:
        chunks = map(without_date64, chunks_of(rows))
        first = next(chunks)
        for field in first.schema:
            _require_writable(style.operation, field)
        if style.include_bom:
            file.write(codecs.BOM_UTF8)
        if style.include_header and first.num_columns:
            file.write(_header(first.column_names, style))
        for lines in in_parallel(partial(_lines, style), _batches(chain([first], chunks))):
            file.write(lines)


def _header(names: list[str], style: CsvStyle) -> bytes:
    fields = _text_fields(pa.array(names, pa.large_string()), style)
    # Quotes tell a name such as 2.5 from a first row of data.
    fields = _quoted(fields, matches(fields, FIGURE))
    return (style.separator.join(fields.to_pylist()) + style.line_terminator).encode()


def _batches(tables: Iterator[pa.Table]) -> Iterator[pa.RecordBatch]:
    for table in tables:
        yield from (b for b in table.to_batches(_BATCH_ROWS) if b.num_rows and b.num_columns)


def _require_writable(operation: str, field: pa.Field) -> None:
    dtype = dtype_of(field.type)
    is_scalar = (pa.types.is_time, pa.types.is_decimal, pa.types.is_floating)
    if not dtype.is_comparable() and not any(test(field.type) for test in is_scalar):
        verb = operation.removesuffix("_csv")
        raise SchemaError(
            f"{operation}: column {field.name!r} is {dtype}, which CSV cannot hold. "
            f"Drop it, or use {verb}_parquet or {verb}_ipc."
        )


def _lines(style: CsvStyle, batch: pa.RecordBatch) -> pa.Buffer:
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        if pa.types.is_timestamp(values.type) or pa.types.is_date32(values.type):
            _require_calendar_range(style.operation, name, values)
    fields = [_fields(values, style) for values in batch.columns]
    fields = [each.fill_null(text(style.null_value)) for each in fields]
    fields[-1] = _joined(fields[-1], style.line_terminator)
    lines = pc.binary_join_element_wise(*fields, text(style.separator))
    _, offsets, content = lines.buffers()
    return content[: int(np.frombuffer(offsets, np.int64)[len(lines)])]


def _fields(values: pa.Array, style: CsvStyle) -> pa.Array:
    if dtype_of(values.type) == String:
        return _text_fields(values, style)
    if pa.types.is_duration(values.type):
        return _joined(values.cast(pa.int64()).cast(pa.large_string()), values.type.unit)
    has_scale = pa.types.is_decimal(values.type) and values.type.scale > 0
    fields = _fixed_point(values) if has_scale else values.cast(pa.large_string())
    if pa.types.is_timestamp(values.type):
        fields = pc.replace_substring(_with_exact_offsets(values, fields), " ", "T")
    if pa.types.is_floating(values.type):
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(fields, "-"))
        fields = pc.if_else(
            is_whole, _joined(fields, ".0"), pc.replace_substring(fields, "nan", "NaN")
        )
    if style.decimal_comma and (has_scale or pa.types.is_floating(values.type)):
        fields = pc.replace_substring(fields, ".", ",")
    elif style.separator in SEPARATORS:
        return fields
    return _quoted(fields, pc.match_substring(fields, style.separator))


def _require_calendar_range(operation: str, name: str, values: pa.Array) -> None:
    """Beyond it pyarrow spells a placeholder, or the wrong year."""
    is_date = pa.types.is_date32(values.type)
    per_day = 1 if is_date else SECONDS_PER_DAY * TICKS_PER_SECOND[values.type.unit]
    for extreme in pc.min_max(values).values():
        if extreme.is_valid and extreme.value // per_day not in _CALENDAR_DAYS:
            raise InvalidOperationError(
                f"{operation}: column {name!r} holds a time {extreme.value} "
                f"{'days' if is_date else values.type.unit} from 1970, outside the years -32766 "
                "to 32766. Filter it out, or cast the column to gf.Int64."
            )


def _with_exact_offsets(times: pa.Array, fields: pa.Array) -> pa.Array:
    """ISO 8601 has no seconds in an offset, so such times are given in UTC.

    So are those whose local time overflows 64 bits.
    """
    if times.type.tz in (None, "UTC"):
        return fields
    counts = (each.view(pa.int64()).fill_null(0) for each in (times, pc.local_timestamp(times)))
    utc, local = (each.to_numpy() for each in counts)
    offsets = local - utc
    is_inexact = (offsets % (60 * TICKS_PER_SECOND[times.type.unit]) != 0) | (
        (offsets > 0) != (local > utc)
    )
    if not is_inexact.any():
        return fields
    in_utc = times.view(pa.timestamp(times.type.unit, "UTC")).cast(pa.large_string())
    return pc.if_else(is_inexact, in_utc, fields)


def _fixed_point(decimals: pa.Array) -> pa.Array:
    """pyarrow's cast would give small ones an exponent, as in 0E-8."""
    kind, scale = decimals.type, decimals.type.scale
    unscaled = getattr(pa, f"decimal{kind.bit_width}")(kind.precision, 0)
    signed = decimals.view(unscaled).cast(pa.large_string())
    digits = pc.ascii_lpad(pc.ascii_ltrim(signed, "-"), scale + 1, "0")
    fields = pc.binary_replace_slice(digits, -scale, -scale, ".")
    return pc.if_else(pc.starts_with(signed, "-"), _joined("-", fields), fields)


def _text_fields(values: pa.Array, style: CsvStyle) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary.cast(pa.large_string()).take(values.indices)
    fields = values.cast(pa.large_string())
    if style.spreadsheet_safe:
        fields = guarded(fields)
    # Every common separator is quoted, since a reader may not be told which one is meant.
    special = escaped(f'"\r\n{SEPARATORS}{style.separator}')
    pattern = f"(?s).*[{special}].*| .*|.* ||NA|{escaped(style.null_value)}"
    if style.null_value == "NA":
        pattern = "(?s).*"  # As R writes, which shows a reader that a bare NA is no text.
    return _quoted(pc.replace_substring(fields, '"', '""'), matches(fields, pattern))


def _quoted(fields: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, _joined('"', fields, '"'), fields) if where.true_count else fields


def _joined(*parts: Any) -> pa.Array:
    operands = (text(part) if isinstance(part, str) else part for part in parts)
    return pc.binary_join_element_wise(*operands, text(""))
