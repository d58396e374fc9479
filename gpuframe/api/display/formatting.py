"""Frames as text and as HTML, from only the rows and columns that are shown."""

from __future__ import annotations

import decimal
import html
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import astuple
from typing import NamedTuple

import pyarrow as pa

from gpuframe.api.frame.construction import only_columns
from gpuframe.columns import Table, table_to_arrow
from gpuframe.execution import collect
from planner.ir.plan import Slice, scan
from planner.ir.types import DataType, Decimal, Enum, HasTimeUnit, Schema
from planner.repeated_names import real_name

_FLOAT_DIGITS = 7
_UNSHOWN = "<cannot be shown>"
_GAP = "..."
_ZERO_FRACTION = re.compile(r"\.0+(?![0-9])")


class Limits(NamedTuple):
    """Display limits. Beyond them, rows and columns are taken from both ends."""

    rows: int
    columns: int
    characters: int


_REPR_LIMITS = Limits(rows=10, columns=12, characters=32)


class _ShownColumn(NamedTuple):
    heading: list[str]
    cells: list[str]
    right: bool = False


def format_table(shape: str, table: Table, limits: Limits = _REPR_LIMITS) -> str:
    columns = [_aligned(*column) for column in _shown(table, limits)]
    lines = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    return "\n".join([f"{shape} on {table.target.name}", *lines])


def format_table_as_html(shape: str, table: Table) -> str:
    return _html(f"{shape} on {table.target.name}", _shown(table, _REPR_LIMITS))


def format_schema_as_html(title: str, schema: Schema) -> str:
    return _html(title, [_ShownColumn(_heading(name, dtype), []) for name, dtype in schema.items()])


def format_schema(schema: Schema) -> str:
    return ", ".join(
        _GAP if name is None else f"{real_name(name)!r}: {printable(_type_name(schema[name]))}"
        for name in _ends(list(schema), _REPR_LIMITS.columns)
    )


def _shown(table: Table, limits: Limits) -> list[_ShownColumn]:
    names = _ends(list(table.columns), limits.columns)
    kept = only_columns(table, [name for name in names if name is not None])
    parts = [table_to_arrow(part) for part in _row_ends(kept, limits.rows)]
    columns = []
    for (name, dtype), *pieces in zip(
        kept.schema.items(), *(part.columns for part in parts), strict=True
    ):
        cells: list[str] = []
        for piece in pieces:
            cells += [_GAP, *_cells(piece, limits.characters)]
        heading = _heading(name, dtype, limits.characters)
        columns.append(_ShownColumn(heading, cells[1:], dtype.is_numeric()))
    if None in names:
        columns.insert(names.index(None), _ShownColumn([_GAP] * 2, [_GAP] * len(columns[0].cells)))
    return columns


def _heading(name: str, dtype: DataType, characters: int = _REPR_LIMITS.characters) -> list[str]:
    return [printable(text, characters) for text in (real_name(name), _type_name(dtype))]


def _ends(names: list[str], most: int) -> Sequence[str | None]:
    """The columns to show, with None where some are left out."""
    return names if len(names) <= most else [*names[: most // 2], None, *names[-most // 2 :]]


def _row_ends(table: Table, most: int) -> list[Table]:
    if table.rows <= most:
        return [table]
    last = most // 2
    return [collect(Slice(scan(table), *span)) for span in ((0, most - last), (-last, last))]


def _html(caption: str, columns: Sequence[_ShownColumn]) -> str:
    def cell(tag: str, text: str, right: bool) -> str:
        style = f"text-align: {'right' if right else 'left'}; white-space: pre"
        return f'<{tag} style="{style}">{html.escape(text)}</{tag}>'

    tagged = [
        [*(cell(tag, text, right) for tag, text in zip(("th", "td"), heading, strict=True))]
        + [cell("td", text, right) for text in cells]
        for heading, cells, right in columns
    ]
    rows = [f"<tr>{''.join(row)}</tr>" for row in zip(*tagged, strict=True)]
    # The classes stop a notebook from reading text between dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><small>{html.escape(caption)}</small>'
        f'<table class="dataframe"><thead>{"".join(rows[:2])}</thead>'
        f"<tbody>{''.join(rows[2:])}</tbody></table></div>"
    )


def _aligned(heading: list[str], cells: list[str], right: bool) -> list[str]:
    width = max(map(_width, heading + cells))
    padded = ((text, " " * (width - _width(text))) for text in (*heading, "-" * width, *cells))
    return [padding + text if right else text + padding for text, padding in padded]


def _type_name(dtype: DataType) -> str:
    if isinstance(dtype, HasTimeUnit | Decimal):
        given = (str(each) for each in astuple(dtype) if each is not None)
        return f"{type(dtype).__name__}({', '.join(given)})"
    return "Enum" if isinstance(dtype, Enum) else str(dtype)


def _cells(values: pa.ChunkedArray, characters: int) -> list[str]:
    try:
        return [_cell(value, characters) for value in values]
    except KeyError:  # pyarrow has no Python class for intervals of months, or of days and time.
        return [_UNSHOWN] * len(values)


def _cell(scalar: pa.Scalar, characters: int) -> str:
    if not scalar.is_valid:
        return "null"
    if pa.types.is_duration(scalar.type):
        return f"{scalar.value}{scalar.type.unit}"
    try:
        if pa.types.is_timestamp(scalar.type) or pa.types.is_date(scalar.type):
            # Arrow's text keeps nanoseconds, and takes years that Python's dates do not.
            return _ZERO_FRACTION.sub("", scalar.cast(pa.string()).as_py())
        return _text_of(scalar.as_py(), characters)
    except (OverflowError, ValueError, pa.ArrowException):
        return _UNSHOWN


def _text_of(value: object, characters: int) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float():
            return "NaN" if math.isnan(value) else _float_text(value)
        case decimal.Decimal():
            return f"{value:f}"
        case str():
            # The quotes tell the text "null" from a null, and show spaces at either end.
            return f'"{printable(value, characters)}"'
    return printable(str(value), characters)


def _float_text(value: float) -> str:
    """Seven significant digits, or enough for two decimal places, so totals keep their cents."""
    whole_digits = len(f"{abs(value):.0f}") if abs(value) < 1e16 else 0
    return repr(float(f"{value:.{max(_FLOAT_DIGITS, whole_digits + 2)}g}"))


def printable(text: str, most: int = _REPR_LIMITS.characters) -> str:
    """`text` truncated, with control and invisible characters escaped."""
    kept = "".join(each if each.isprintable() else repr(each)[1:-1] for each in text[:most])
    return kept + _GAP if len(text) > most else kept


def _width(text: str) -> int:
    visible = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in visible)
