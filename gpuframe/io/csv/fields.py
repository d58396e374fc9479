"""A file's fields as columns of text. pyarrow splits them, and what it lets pass is caught."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from gpuframe.io.csv.decoding import DOS_END, as_utf8, line_at
from gpuframe.io.csv.layout import CsvLayout, find_layout
from gpuframe.io.csv.options import CsvOptions
from gpuframe.io.csv.patterns import occurs
from gpuframe.io.files import Input, UnclearFileError
from planner import arrow_compute as pc

_BLOCK_BYTES = 4 << 20
_LARGEST_BLOCK = 2**31 - 1
_SHOWN = 60


def read_fields(content: bytes, options: CsvOptions) -> tuple[pa.Table, str]:
    """The fields, and their separator."""
    content = as_utf8(content, options.encoding).removesuffix(DOS_END)
    layout = find_layout(content, options)
    lines_above = line_at(content, layout.start) - 1
    body = content[layout.start :]
    del content
    table = split_rows(body, layout, options, lines_above, 0)
    names = column_names(layout, options, lambda at: table.column(at).null_count < len(table))
    return table.select(range(len(names))).rename_columns(names), layout.separator


def split_rows(
    body: bytes, layout: CsvLayout, options: CsvOptions, lines_above: int, rows_above: int
) -> pa.Table:
    """Whole rows, as a column for each of the layout's fields."""
    if layout.is_padded:
        body = _without_padding(body, layout.separator, options.quote_char)
    if options.quote_char:
        _require_closed_quotes(body, layout.separator, options.quote_char, lines_above)
    table = _split(body, layout, options, lines_above, rows_above)
    filler = f"[ \\t\\x{ord(layout.separator):02x}]"
    if _blank_rows(table) is not None and occurs(body, f"(^|[\r\n]){filler}+([\r\n]|$)"):
        # Rows of nothing but separators and spaces go. Rows that spell their nulls stay.
        written = _split(body, layout, replace(options, null_values=[]), lines_above, rows_above)
        if (blank := _blank_rows(written)) is not None:
            table = table.filter(pc.invert(blank))
    return table.slice(0, options.n_rows if table.num_rows else None)


def column_names(
    layout: CsvLayout, options: CsvOptions, has_values: Callable[[int], bool]
) -> list[str]:
    names = [name or f"column_{at + 1}" for at, name in enumerate(layout.names)]
    # A separator at the end of each row, or a spreadsheet's unused columns.
    while options.has_header and len(names) > 1 and not layout.names[len(names) - 1]:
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
    schema = _schema(layout)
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
            invalid_row_handler=on_ragged,
        ),
        csv.ConvertOptions(
            column_types=schema,
            include_columns=list(map(str, columns)),
            check_utf8=False,
            null_values=options.nulls,
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def _schema(layout: CsvLayout) -> pa.Schema:
    return pa.schema((str(at), pa.large_string()) for at in range(len(layout.names)))


def _split(
    body: bytes, layout: CsvLayout, options: CsvOptions, lines_above: int, rows_above: int
) -> pa.Table:
    if not body or body.isspace():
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
    raise UnclearFileError(
        f"in line {lines_above + line_at(body, at)}, the quote of {shown!r} does not close at the "
        "end of a field. Mend it, or pass quote_char=None if quotes are ordinary characters"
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
