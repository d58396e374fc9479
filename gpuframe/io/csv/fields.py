"""A file's fields as columns of text. pyarrow splits them, and what it lets pass is caught."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from gpuframe.io.csv.decoding import DOS_END, as_utf8, line_at
from gpuframe.io.csv.formulas import unguarded
from gpuframe.io.csv.layout import TAIL_BYTES, CsvLayout, find_layout, with_footer
from gpuframe.io.csv.options import CsvOptions
from gpuframe.io.csv.patterns import occurs
from gpuframe.io.files import Input, UnclearFileError
from planner import arrow_compute as pc

_BLOCK_BYTES = 4 << 20
_LARGEST_BLOCK = 2**31 - 1
_SHOWN = 60


class Fields(NamedTuple):
    table: pa.Table
    layout: CsvLayout
    empty_rows: int
    """How many of the rows are written as nothing but separators and spaces."""


def read_fields(content: bytes, options: CsvOptions, is_na_null: bool) -> Fields:
    content = as_utf8(content, options.encoding).removesuffix(DOS_END)
    layout = find_layout(content, options)
    layout = with_footer(layout, content[max(layout.start, len(content) - TAIL_BYTES) :])
    layout = layout._replace(is_na_null=layout.is_na_null or is_na_null)
    lines_above = line_at(content, layout.start) - 1
    body = content[layout.start : len(content) - len(layout.footer)]
    del content
    table, _, empty_rows = split_rows(body, layout, options, lines_above, 0)
    names = column_names(layout, options, lambda at: table.column(at).null_count < len(table))
    return Fields(table.select(range(len(names))).rename_columns(names), layout, empty_rows)


def split_rows(
    body: bytes, layout: CsvLayout, options: CsvOptions, lines_above: int, rows_above: int
) -> Fields:
    """Whole rows, as a column for each of the layout's fields."""
    if layout.is_padded:
        body = _without_padding(body, layout.separator, options.quote_char)
    if options.quote_char:
        _require_closed_quotes(body, layout.separator, options.quote_char, lines_above)
    table = _split(body, layout, options, lines_above, rows_above)
    empty = None
    if _blank_rows(table) is not None:
        # Rows that spell their nulls are not empty.
        as_written = replace(options, null_values=[])
        empty = _blank_rows(_split(body, layout, as_written, lines_above, rows_above))
    if empty is not None and options.drop_empty_rows:
        table, empty = table.filter(pc.invert(empty)), None
    count = 0 if empty is None else pc.sum(empty[: options.n_rows], min_count=0).as_py()
    return Fields(table.slice(0, options.n_rows if table.num_rows else None), layout, count)


def column_names(
    layout: CsvLayout, options: CsvOptions, has_values: Callable[[int], bool]
) -> list[str]:
    names = [name or f"column_{at + 1}" for at, name in enumerate(layout.names)]
    if options.spreadsheet_safe:
        names = unguarded(pa.array(names, pa.large_string())).to_pylist()
    # A separator at the end of each row, or a spreadsheet's unused columns.
    while options.expects_header and len(names) > 1 and not layout.names[len(names) - 1]:
        if has_values(len(names) - 1):
            break
        names.pop()
    if len(options.new_columns) > len(names):
        raise UnclearFileError(f"new_columns has more names than its {len(names)} columns")
    names[: len(options.new_columns)] = options.new_columns
    return names


def positions_like(model: list[str], own: list[str], model_file: Input) -> list[int]:
    """Where a file has each of the first file's columns."""
    if own == model:
        return list(range(len(own)))
    if sorted(own) != sorted(model) or len(set(own)) < len(own):
        raise UnclearFileError(
            f"its columns are {own}, and those of {model_file.name} are {model}. Read the files "
            "apart, and combine them with gf.concat"
        )
    return [own.index(name) for name in model]


def field_pattern(separator: str, quote_char: str, is_padded: bool = False) -> str:
    """A field whose quote, if it starts with one, closes at its end."""
    quote, ends = f"\\x{ord(quote_char):02x}", f"\\x{ord(separator):02x}\\r\\n"
    quoted, space = f"{quote}(?:[^{quote}]|{quote}{quote})*{quote} *", " " * is_padded
    return f"{' *' * is_padded}(?:{quoted}|[^{quote}{ends}{space}][^{ends}]*|)"


def parsed(
    body: bytes,
    layout: CsvLayout,
    options: CsvOptions,
    *,
    columns: Sequence[int] = (),
    block: int = _BLOCK_BYTES,
    on_ragged: Callable[[Any], str] | None = None,
) -> pa.Table:
    """What pyarrow makes of the rows, unchecked. With no `columns`, all of them."""
    from pyarrow import csv  # It is slow to import.

    if not body.endswith(b"\n"):
        # pyarrow could not skip the last row, and would take its empty last field for quoted.
        body += b"\n"
    if body.startswith(codecs.BOM_UTF8):
        body = codecs.BOM_UTF8 + body  # pyarrow drops one, and this one belongs to a field.
    schema = _schema(layout)
    is_na_null = layout.is_na_null and options.null_values is None
    return csv.read_csv(
        pa.BufferReader(body),
        csv.ReadOptions(
            column_names=schema.names,
            skip_rows_after_names=options.skip_rows_after_header,
            block_size=block,
            use_threads=on_ragged is None,
        ),
        csv.ParseOptions(
            delimiter=layout.separator,
            quote_char=options.quote_char or False,
            newlines_in_values=True,
            ignore_empty_lines=len(schema) > 1,
            invalid_row_handler=on_ragged,
        ),
        csv.ConvertOptions(
            column_types=schema,
            include_columns=list(map(str, columns)),
            check_utf8=False,
            null_values=options.nulls + ["NA"] * is_na_null,
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def _schema(layout: CsvLayout) -> pa.Schema:
    return pa.schema((str(at), pa.large_string()) for at in range(len(layout.names)))


def _split(
    body: bytes, layout: CsvLayout, options: CsvOptions, lines_above: int, rows_above: int
) -> pa.Table:
    if not body or (len(layout.names) > 1 and not body.strip(b" \r\n")):
        return _schema(layout).empty_table()
    try:
        return parsed(body, layout, options)
    except pa.ArrowInvalid:
        pass  # A ragged row, or one longer than a block. Only a lone thread numbers the rows.
    ragged: list[tuple[Any, int]] = []
    blank: list[int] = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f" \t\xa0`{layout.separator}"):
            rows_before = row.number - 1 - len(blank) - options.skip_rows_after_header
            if options.n_rows is None or rows_before < options.n_rows:
                ragged.append((row, rows_before))
                return "error"
        blank.append(row.number)
        return "skip"

    try:
        block = min(len(body) + 2, _LARGEST_BLOCK)
        return parsed(body, layout, options, block=block, on_ragged=on_ragged)
    except pa.ArrowInvalid:
        if not ragged:
            raise
    row, rows_before = ragged[0]
    found = re.search(rb"(?<![^\r\n])%s(?![^\r\n])" % re.escape(row.text.encode()), body)
    raise UnclearFileError(
        f"line {lines_above + line_at(body, found.start() if found else 0)} has "
        f"{row.actual_columns} fields, not {row.expected_columns}: {row.text[:_SHOWN]!r}. Mend it, "
        f"pass separator if it is not {layout.separator!r}, or stop above it with "
        f"n_rows={rows_above + rows_before}"
    )


def _without_padding(body: bytes, separator: str, quote_char: str | None) -> bytes:
    edge, quote = re.escape(separator).encode(), re.escape(quote_char or "\0").encode()
    quoted = rb"%s(?:[^%s]|%s%s)*+%s" % ((quote,) * 5)
    field = rb"(?<![^%s\r\n]) *+(%s|[^%s\r\n]*?) *(?![^%s\r\n])" % (edge, quoted, edge, edge)
    return re.sub(field, rb"\1", body)


def _require_closed_quotes(body: bytes, separator: str, quote_char: str, lines_above: int) -> None:
    """pyarrow lets a stray quote swallow the rows below it."""
    if quote_char.encode() not in body:
        return
    field, ends = field_pattern(separator, quote_char), f"\\x{ord(separator):02x}\\r\\n"
    if occurs(body, f"^(?:{field}[{ends}])*{field}$"):
        return
    sound = re.match(f"(?:{field}[{ends}])*+".encode(), body)
    at = sound.end() if sound else 0
    shown = body[at : at + _SHOWN].decode(errors="ignore")
    advice = "Mend it, or pass quote_char=None if quotes are ordinary characters"
    if f"\\{quote_char}" in shown:
        advice = "A backslash does not escape a quote: save the file with its inner quotes doubled"
    raise UnclearFileError(
        f"in line {lines_above + line_at(body, at)}, the quote of {shown!r} does not close at the "
        f"end of a field. {advice}"
    )


def _blank_rows(table: pa.Table) -> pa.ChunkedArray | None:
    """Which rows hold only nulls and spaces, if any do."""
    blank = None
    for values in table.columns:
        own = pc.utf8_is_space(values).fill_null(True)
        blank = own if blank is None else pc.and_(blank, own)
        if not pc.any(blank).as_py():
            return None
    return blank
