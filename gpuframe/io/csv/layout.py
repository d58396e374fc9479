"""Where a file's table starts and what separates its fields, judged from its first lines."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from gpuframe.io.csv.options import SEPARATORS, SPELLED_NULLS, CsvOptions
from gpuframe.io.files import DamagedFileError, UnclearFileError

_SAMPLE_BYTES = 1 << 20
_SAMPLE_LINES = 1000
_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 50
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_EXCEL_HINT = re.compile(rb'"?sep=([^\r\n"])"?[\t;|,]*\s*$', re.IGNORECASE)
_FIGURE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/ TZeE]*")
"""A number, a date or a time, roughly: what a column's name seldom is."""


class CsvLayout(NamedTuple):
    separator: str
    names: list[str]
    """One for each field of a row; empty where the header has none."""
    start: int
    """Where the first row of data is, in bytes."""
    is_padded: bool
    """Whether spaces follow the separators, as in a table that was typed or aligned."""


class _Row(NamedTuple):
    cells: list[str]
    first_line: int
    end_line: int

    @property
    def filled(self) -> set[int]:
        return {at for at, cell in enumerate(self.cells) if cell.strip()}

    @property
    def figures(self) -> set[int]:
        return {at for at, cell in enumerate(self.cells) if _FIGURE.fullmatch(cell.strip())}


def find_layout(content: bytes, options: CsvOptions) -> CsvLayout:
    skipped, separator = options.skip_rows or 0, options.separator
    lines = list(_first_lines(content, skipped))
    if skipped < len(lines) and (hint := _EXCEL_HINT.match(lines[skipped])):
        skipped, separator = skipped + 1, separator or hint[1].decode("latin-1")
    texts = [line.decode(errors="ignore") for line in lines]
    separator = separator or _likeliest_separator(texts, skipped, options)
    rows = list(_rows(texts, skipped, separator, options))
    if not rows:
        raise DamagedFileError("it is empty")
    top = rows[0] if options.skip_rows is not None else _top_row(rows, options.has_header)
    body = rows[rows.index(top) + 1 :]
    written = "".join(texts[top.first_line : top.end_line])
    padded = re.sub('"[^"]*"', "", written).count(f"{separator} ")
    is_padded = separator != " " and 0 < len(top.cells) - 1 <= padded
    names = [""] * len(top.cells)
    if options.has_header:
        names = [c if f'"{c}"' in written else c.strip() for c in top.cells]
    if body and _ends_in_separator(body, len(names)):
        names.append("")
    elif body and not names[-1] and _usual_width(body)[0] == len(names) - 1:
        names.pop()
    start = sum(map(len, lines[: top.end_line if options.has_header else top.first_line]))
    return CsvLayout(separator, names, start, is_padded)


def shows_layout(head: bytes, options: CsvOptions) -> bool:
    """Whether the start of a file holds all the lines that `find_layout` looks at."""
    return sum(map(len, _first_lines(head, options.skip_rows or 0))) < len(head)


def _first_lines(content: bytes, skipped: int) -> Iterator[bytes]:
    """The skipped lines and a sample of the others, which is short if they are long."""
    sampled = 0
    for number, line in enumerate(islice(_LINE.finditer(content), skipped + _SAMPLE_LINES)):
        yield line[0]
        sampled += len(line[0]) * (number > skipped)
        if sampled > _SAMPLE_BYTES:
            return


def _rows(
    lines: Sequence[str], skipped: int, separator: str, options: CsvOptions
) -> Iterator[_Row]:
    """The first rows that are not blank."""
    reader = csv.reader(
        lines[skipped:],
        delimiter=separator,
        quotechar=options.quote_char,
        quoting=csv.QUOTE_NONE if options.quote_char is None else csv.QUOTE_MINIMAL,
        skipinitialspace=separator != " ",
    )
    first = skipped
    try:
        for cells in islice(reader, _SAMPLE_ROWS):
            row = _Row(cells, first, first := skipped + reader.line_num)
            if row.filled and not cells[0].startswith("```"):
                yield row
    except csv.Error:
        return  # A field too long for Python's reader ends the sample.


def _usual_width(rows: Sequence[_Row]) -> tuple[int, int]:
    """The number of fields that accounts for the most fields, and how many rows have it."""
    counts = Counter(len(row.cells) for row in rows)
    return max(
        counts.items(), key=lambda item: (item[1] * min(item[0], 3), item[0]), default=(1, 0)
    )


def _ends_in_separator(rows: Sequence[_Row], width: int) -> bool:
    """Whether rows have one more field than `width`, which is always empty."""
    return _usual_width(rows)[0] == width + 1 and not any(width in row.filled for row in rows)


def _likeliest_separator(lines: Sequence[str], skipped: int, options: CsvOptions) -> str:
    """The one that cuts the most rows into one number of fields."""
    scores: dict[str, tuple[int, bool, int]] = {}
    for separator in SEPARATORS.replace(options.quote_char or '"', ""):
        rows = list(_rows(lines, skipped, separator, options))
        width, count = _usual_width(rows)
        if width == 1:
            continue
        if separator == "," and options.has_header and _is_column_of_numbers(rows):
            return ";"
        # Decimal commas can outnumber the semicolons, but they do not separate words.
        parts_words = any(len(row.filled - row.figures) > 1 for row in rows[:1])
        scores[separator] = count, parts_words, 0 if separator == "," else width
    if not scores and _is_spaced_table(list(_rows(lines, skipped, " ", options))):
        raise UnclearFileError(
            "spaces may separate its columns. Pass separator=' ', or separator=';' for one column"
        )
    return max(scores, key=scores.__getitem__, default=",")


def _is_column_of_numbers(rows: Sequence[_Row]) -> bool:
    """Whether the commas below a lone name are all within numbers."""
    number = re.compile(r"-?[\d.]+(,\d+)?|NA")
    return len(rows[0].cells) == 1 and all(number.fullmatch(",".join(r.cells)) for r in rows[1:])


def _is_spaced_table(rows: Sequence[_Row]) -> bool:
    """Whether a heading of several words has as many numbers in each row below it."""
    cells = [[cell for cell in row.cells if cell] for row in rows]
    is_even = len(rows) > 1 and all(len(each) == len(cells[0]) > 1 for each in cells)
    return is_even and all(re.fullmatch(r"-?[\d.]+", cell) for each in cells[1:] for cell in each)


def _top_row(rows: Sequence[_Row], has_header: bool) -> _Row:
    """The table's first row. Lines above it are passed over only where that is beyond doubt."""
    first, (width, _) = rows[0], _usual_width(rows)
    full = [row for row in rows if len(row.cells) == width]
    used = set().union(*(row.filled for row in full))

    def names_every_column(row: _Row) -> bool:
        # pandas and R leave the name of their index out.
        is_wide = len(row.cells) >= width or _ends_in_separator(full, len(row.cells))
        return is_wide and used - {0} <= row.filled

    if not has_header or (names_every_column(first) and len(first.cells) <= width + 1):
        return first
    for at, row in enumerate(rows[1:_MAX_TITLE_ROWS], 1):
        if len(row.cells) == width and names_every_column(row):
            if _is_header(row, rows[:at], rows[at + 1 :]):
                return row
            break
    if _could_be_header(first, width):
        return first
    raise UnclearFileError(
        f"line {first.first_line + 1} names {len(first.filled)} of the {width} fields in line "
        f"{full[-1].first_line + 1}, so the header is unclear. Pass skip_rows, the number of lines "
        "above it, and if need be separator or has_header=False"
    )


def _could_be_header(row: _Row, width: int) -> bool:
    return len(row.cells) == width and len(row.filled) > 1


def _is_header(row: _Row, above: Sequence[_Row], below: Sequence[_Row]) -> bool:
    """Whether a row is set off from the lines above it, or names columns of figures."""
    counts = Counter(at for each in below for at in each.figures)
    of_figures = {at for at, count in counts.items() if 2 * count > len(below)}
    has_title = all(len(each.filled) == 1 for each in above)
    has_comments = has_title and all(each.cells[0].startswith("#") for each in above)
    is_set_off = has_comments or row.first_line > above[-1].end_line
    has_details = not _could_be_header(above[0], len(row.cells)) and not row.figures
    if is_set_off and (has_title or has_details):
        return len(row.figures) < len(row.filled)
    has_nulls = any(cell.strip() in (*SPELLED_NULLS, "-") for cell in row.cells)
    return bool(of_figures) and not (row.figures or has_nulls)
