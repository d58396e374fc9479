"""Frames as text, from only the rows and columns that are shown."""

from __future__ import annotations

import decimal
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import astuple

import pyarrow as pa

from gpuframe.api.construction import only_columns
from gpuframe.columns import Table, table_to_arrow
from gpuframe.execution import collect
from planner.plan import Slice, scan
from planner.types import DataType, Datetime, Decimal, Duration, Schema, is_numeric

_ROWS_AT_EACH_END = 5
_COLUMNS_AT_EACH_END = 6
_MOST_CHARACTERS = 32
_FLOAT_DIGITS = 7
_GAP = "..."
_ZERO_FRACTION = re.compile(r"\.0+(?![0-9])")


def format_table(shape: str, table: Table) -> str:
    names = _ends(list(table.columns))
    shown = only_columns(table, [name for name in names if name is not None])
    parts = [table_to_arrow(part) for part in _row_ends(shown)]
    columns = []
    for name in names:
        if name is None:
            columns.append(_aligned([_GAP, _GAP], [_GAP] * (sum(map(len, parts)) + len(parts) - 1)))
            continue
        dtype = table.schema[name]
        cells = [cell for part in parts for cell in (_GAP, *map(_cell, part[name]))][1:]
        heading = [_printable(name), _printable(_type_name(dtype))]
        columns.append(_aligned(heading, cells, right=is_numeric(dtype)))
    lines = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    return "\n".join([f"{shape} on {table.target.name}", *lines])


def format_schema(schema: Schema) -> str:
    return ", ".join(
        _GAP if name is None else f"{name!r}: {_printable(_type_name(schema[name]))}"
        for name in _ends(list(schema))
    )


def _ends(names: list[str]) -> Sequence[str | None]:
    """The columns to show, with None where some are left out."""
    if len(names) <= 2 * _COLUMNS_AT_EACH_END:
        return names
    return [*names[:_COLUMNS_AT_EACH_END], None, *names[-_COLUMNS_AT_EACH_END:]]


def _row_ends(table: Table) -> list[Table]:
    if table.rows <= 2 * _ROWS_AT_EACH_END:
        return [table]
    return [collect(Slice(scan(table), at, _ROWS_AT_EACH_END)) for at in (0, -_ROWS_AT_EACH_END)]


def _aligned(heading: list[str], cells: list[str], right: bool = False) -> list[str]:
    width = max(map(_width, heading + cells))
    padded = ((text, " " * (width - _width(text))) for text in (*heading, "-" * width, *cells))
    return [padding + text if right else text + padding for text, padding in padded]


def _type_name(dtype: DataType) -> str:
    if isinstance(dtype, Datetime | Duration | Decimal):
        given = (str(each) for each in astuple(dtype) if each is not None)
        return f"{type(dtype).__name__}({', '.join(given)})"
    return str(dtype)


def _cell(scalar: pa.Scalar) -> str:
    if not scalar.is_valid:
        return "null"
    if pa.types.is_duration(scalar.type):
        return f"{scalar.value}{scalar.type.unit}"
    try:
        if pa.types.is_timestamp(scalar.type) or pa.types.is_date(scalar.type):
            # Arrow's text keeps nanoseconds, and takes years that Python's dates do not.
            return _ZERO_FRACTION.sub("", scalar.cast(pa.string()).as_py())
        return _text_of(scalar.as_py())
    except (OverflowError, ValueError, pa.ArrowException):
        return "<cannot be shown>"


def _text_of(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float():
            return "NaN" if math.isnan(value) else _float_text(value)
        case decimal.Decimal():
            return f"{value:f}"
        case str():
            # The quotes tell the text "null" from a null, and show spaces at either end.
            return f'"{_printable(value)}"'
    return _printable(str(value))


def _float_text(value: float) -> str:
    """Seven digits, or as many more as reach the hundredths, so that no total is cut short."""
    whole_digits = len(f"{abs(value):.0f}") if abs(value) < 1e16 else 0
    return repr(float(f"{value:.{max(_FLOAT_DIGITS, whole_digits + 2)}g}"))


def _printable(text: str) -> str:
    """`text`, cut short, with escapes for whatever could move a terminal's cursor or hide."""
    kept = "".join(
        each if each.isprintable() else repr(each)[1:-1] for each in text[:_MOST_CHARACTERS]
    )
    return kept + _GAP if len(text) > _MOST_CHARACTERS else kept


def _width(text: str) -> int:
    visible = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in visible)
