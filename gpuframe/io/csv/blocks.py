"""A large file in blocks of whole rows, each of which can be split into fields on its own."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from gpuframe.io.csv.decoding import line_at
from gpuframe.io.csv.fields import Fields, field_pattern, parsed, split_rows
from gpuframe.io.csv.layout import TAIL_BYTES, CsvLayout, find_layout, shows_layout, with_footer
from gpuframe.io.csv.options import CsvOptions
from gpuframe.io.csv.patterns import occurs
from gpuframe.io.csv.text_file import TextFile, find_encoding, open_text

BLOCK_BYTES = 16 << 20
_LONGEST_QUOTE = 1 << 29
"""Beyond this, a quote is taken never to close."""


class Dialect(NamedTuple):
    encoding: str
    layout: CsvLayout


class Block(NamedTuple):
    """Whole rows of a file, with their line ends."""

    dialect: Dialect
    options: CsvOptions
    """With the rows to skip and to take counted from the block's start."""
    start: int
    nbytes: int
    lines_above: int
    rows_above: int

    def fields(self, handle: pa.OSFile, columns: Sequence[int], rows: int) -> pa.Table:
        """Some columns of a block in which `split` has found so many rows."""
        body = open_text(handle, self.dialect.encoding).read(self.start, self.nbytes)
        if not self.dialect.layout.is_padded:
            # Its checks have passed, so unless it left rows out, pyarrow alone gives the same.
            with contextlib.suppress(pa.ArrowInvalid):
                table = parsed(body, self.dialect.layout, self.options, columns=columns)
                if table.num_rows == rows:
                    return table
        return self.split(body).table.select(columns)

    def split(self, body: bytes) -> Fields:
        layout = self.dialect.layout
        return split_rows(body, layout, self.options, self.lines_above, self.rows_above)


def find_dialect(handle: pa.OSFile, options: CsvOptions) -> Dialect:
    encoding = find_encoding(handle, options.encoding)
    text, nbytes = open_text(handle, encoding), BLOCK_BYTES
    while len(head := text.read(0, nbytes)) == nbytes and not shows_layout(head, options):
        nbytes *= 2
    layout = find_layout(head, options)
    tail = text.read(max(layout.start, text.end - text.start - TAIL_BYTES), TAIL_BYTES)
    return Dialect(encoding, with_footer(layout, tail))


def read_blocks(
    handle: pa.OSFile, dialect: Dialect, options: CsvOptions, rows_above: int
) -> Iterator[tuple[Block, Fields]]:
    """`options.n_rows` counts from this file's start, and `rows_above` are earlier files'."""
    text, at = open_text(handle, dialect.encoding), dialect.layout.start
    text = text._replace(end=text.end - len(dialect.layout.footer))
    lines_above, least = line_at(text.read(0, at), at) - 1, BLOCK_BYTES
    while options.n_rows != 0:
        body, is_last = _whole_rows(text, at, least, dialect.layout, options.quote_char)
        block = Block(dialect, options, at, len(body), lines_above, rows_above)
        fields = block.split(body)
        if options.skip_rows_after_header and not (fields.table.num_rows or is_last):
            least = 2 * max(least, len(body))  # The rows to skip may go on.
            continue
        yield block, fields
        if is_last:
            return
        left = None if options.n_rows is None else options.n_rows - fields.table.num_rows
        options, least = replace(options, n_rows=left, skip_rows_after_header=0), BLOCK_BYTES
        at, rows_above = at + len(body), rows_above + fields.table.num_rows
        lines_above += line_at(body, len(body)) - 1


def _whole_rows(
    text: TextFile, at: int, nbytes: int, layout: CsvLayout, quote_char: str | None
) -> tuple[bytes, bool]:
    """About `nbytes`, and whether they are the last. A stray quote is left for `split` to name."""
    while len(content := text.read(at, nbytes)) == nbytes:
        # The last byte may be half of a CRLF.
        if end := _end_of_last_row(content[:-1], layout, quote_char):
            return content[: end + 1 + content.startswith(b"\r\n", end)], False
        nbytes *= 2
    return content, True


def _end_of_last_row(content: bytes, layout: CsvLayout, quote_char: str | None) -> int:
    """Zero if more must be read to find one."""
    end = _line_end(content, len(content))
    if not end or quote_char is None or (quote := quote_char.encode()) not in content:
        return end
    # Counting quotes is only a guess, as an unquoted field may hold one. The pattern is the proof.
    guess = end
    if content.count(quote, 0, end) % 2:
        guess = _line_end(content, content.rfind(quote, 0, end))
    field = field_pattern(layout.separator, quote_char, layout.is_padded)
    separator, mark = (f"\\x{ord(each):02x}" for each in (layout.separator, quote_char))
    fields = f"(?:{field}[{separator}\\r\\n])*"
    if guess and occurs(content[:guess], f"^{fields}{field}$"):
        return guess
    is_sound = occurs(content[:end], f"^{fields}{field}$")
    opening = f"{' *' * layout.is_padded}{mark}(?:[^{mark}]|{mark}{mark})*"
    if is_sound or not occurs(content[:end], f"^{fields}{opening}$"):
        return end
    rows = re.match(f"(?:(?:{field}{separator})*+{field}[\\r\\n])*+".encode(), content[:end])
    assert rows is not None
    return _line_end(content, rows.end()) or (end if len(content) > _LONGEST_QUOTE else 0)


def _line_end(content: bytes, before: int) -> int:
    """Where the last line end starts, or zero."""
    end = max(0, content.rfind(b"\n", 0, before), content.rfind(b"\r", 0, before))
    return end - 1 if end and content[end - 1 : end + 1] == b"\r\n" else end
