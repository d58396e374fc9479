"""Where a file's table starts and what separates its fields, judged from its first lines."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from gpuframe.io.csv.dates import DATE_LIKE
from gpuframe.io.csv.options import SEPARATORS, SPELLED_NULLS, CsvOptions
from gpuframe.io.files import DamagedFileError, UnclearFileError

TAIL_BYTES = 1 << 12
"""How much of a file's end may be its footer."""

_SAMPLE_BYTES = 1 << 20
_SAMPLE_LINES = 1000
_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 50
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_EXCEL_HINT = re.compile(rb'"?sep=([^\r\n"])"?[\t;|,]*\s*$', re.IGNORECASE)
FIGURE = r"[-+]?[$€£]?[.,]?\d[-+\d.,:/ TZeE]*[%€]?"
"""A number, a date or a time, roughly: what a column's name seldom is."""

_FIGURE = re.compile(FIGURE)
_YEAR = re.compile(r"(19|20)\d\d")
_BARE_IN_R = re.compile(rf"{FIGURE}|NA|NaN|-?Inf|TRUE|FALSE|")


class CsvLayout(NamedTuple):
    separator: str
    names: list[str]
    """One for each field of a row; empty where the header has none."""
    start: int
    """Where the first row of data is, in bytes."""
    is_padded: bool
    """Whether spaces follow the separators, as in a table that was typed or aligned."""
    is_na_null: bool
    """Whether the file shows that an unquoted NA is null in text too."""
    footer: bytes = b""
    """What follows the last row."""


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

    @property
    def years(self) -> set[int]:
        return {at for at, cell in enumerate(self.cells) if _YEAR.fullmatch(cell.strip())}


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
    top = rows[0] if options.skip_rows is not None else _top_row(rows, options)
    body = rows[rows.index(top) + 1 :]
    written = "".join(texts[top.first_line : top.end_line])
    padded = re.sub('"[^"]*"', "", written).count(f"{separator} ")
    is_padded = separator != " " and 0 < len(top.cells) - 1 <= padded
    names = [""] * len(top.cells)
    if options.expects_header:
        names = [c if f'"{c}"' in written else c.strip() for c in top.cells]
    if body and _ends_in_separator(body, len(names)):
        names.append("")
    elif body and not names[-1] and _usual_width(body)[0] == len(names) - 1:
        names.pop()
    below = "".join(texts[top.end_line : rows[-1].end_line])
    if options.has_header is None and _is_like_data(top, body, written, below):
        raise UnclearFileError(
            f"line {top.first_line + 1} looks like the rows below it: {written.strip()[:60]!r}. "
            "Pass has_header=False if it is data, or has_header=True if it names the columns"
        )
    first = top.end_line if options.expects_header else top.first_line
    while not options.expects_header and first > skipped:
        if texts[first - 1].strip(f"{separator}\r\n"):
            break
        first -= 1  # With no header, a row of nulls can come first.
    is_na_null = _quotes_all_text(written + below, separator)
    return CsvLayout(separator, names, sum(map(len, lines[:first])), is_padded, is_na_null)


def with_footer(layout: CsvLayout, tail: bytes) -> CsvLayout:
    """Finds the notes that end a file: lines of words, with too few fields to be rows.

    The first must be set off, be a comment or have a label, unlike a row that was cut short.
    """
    if (width := len(layout.names)) == 1:
        return layout
    separator = re.escape(layout.separator).encode()
    note = re.compile(rb'(?=.*[A-Za-z])(?=.* )[^"%s]+%s{0,%d}' % (separator, separator, width - 2))
    lines = tail.splitlines(keepends=True)
    for at in range(len(lines) - 1, 0, -1):
        if not (line := lines[at].strip(b" \r\n")):
            continue
        if not note.fullmatch(line):
            break
        if not lines[at - 1].strip(separator + b" \r\n") or line.startswith(b"#") or b": " in line:
            layout = layout._replace(footer=b"".join(lines[at:]))
    return layout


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
        if separator == "," and options.expects_header and _is_column_of_numbers(rows):
            return ";"
        # Decimal commas can outnumber the semicolons, but they do not separate words.
        parts_words = any(len(row.filled - row.figures) > 1 for row in rows[:1])
        # Values seldom hold a tab.
        scores[separator] = (
            count,
            parts_words or separator == "\t",
            0 if separator == "," else width,
        )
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


def _top_row(rows: Sequence[_Row], options: CsvOptions) -> _Row:
    """The table's first row. Lines above it are passed over only where that is beyond doubt."""
    first, (width, _) = rows[0], _usual_width(rows)
    full = [row for row in rows if len(row.cells) == width]
    used = set().union(*(row.filled for row in full))

    def names_every_column(row: _Row) -> bool:
        # pandas and R leave the name of their index out.
        is_wide = len(row.cells) >= width or _ends_in_separator(full, len(row.cells))
        return is_wide and used - {0} <= row.filled

    if not options.expects_header or (names_every_column(first) and len(first.cells) <= width + 1):
        return first
    could_be_header = _could_be_header(first, width)
    for at, row in enumerate(rows[1:_MAX_TITLE_ROWS], 1):
        if len(row.cells) == width and names_every_column(row):
            if not _is_header(row, rows[:at], rows[at + 1 :]):
                break
            # Names of groups leave some columns of figures to the row below.
            of_figures = _columns_of_figures(rows[at + 1 :])
            if not could_be_header or (len(of_figures) > 1 and of_figures - first.filled):
                return row
            if not options.skip_rows_after_header:
                raise _second_header(first, row)
            break
    if could_be_header:
        if len(rows) > 2 and not options.skip_rows_after_header:
            second, of_figures = rows[1], _columns_of_figures(rows[2:])
            is_heading = 0 in of_figures and not (second.figures or second.filled & of_figures)
            if is_heading and used - first.filled <= second.filled:
                raise _second_header(first, second)
        return first
    raise UnclearFileError(
        f"line {first.first_line + 1} names {len(first.filled)} of the {width} fields in line "
        f"{full[-1].first_line + 1}, so the header is unclear. Pass skip_rows, the number of lines "
        "above it, and if need be separator or has_header=False"
    )


def _second_header(first: _Row, second: _Row) -> UnclearFileError:
    return UnclearFileError(
        f"line {first.first_line + 1} leaves columns unnamed, and line {second.first_line + 1} may "
        f"be a header too. Pass skip_rows={first.first_line} if it is data, "
        f"skip_rows={second.first_line} to take its names, or skip_rows_after_header to drop it"
    )


def _columns_of_figures(rows: Sequence[_Row]) -> set[int]:
    counts = Counter(at for each in rows for at in each.figures)
    return {at for at, count in counts.items() if 2 * count > len(rows)}


def _is_like_data(top: _Row, body: Sequence[_Row], written: str, below: str) -> bool:
    """Whether columns of figures have figures for names, and nothing tells the two apart."""

    def kind(row: _Row, at: int, text: str) -> tuple[bool, bool]:
        cell = row.cells[at]
        is_quoted_by_choice = f'"{cell}"' in text and "," not in cell
        return bool(re.fullmatch(DATE_LIKE, cell.strip())), is_quoted_by_choice

    of_figures = _columns_of_figures(body)
    named = of_figures & top.figures
    others = (top.cells[at].strip() for at in (of_figures & top.filled) - named)
    if not named or any(
        cell not in SPELLED_NULLS and any(map(str.isalpha, cell)) for cell in others
    ):
        return False
    if named <= top.years and not any(all(at in row.years for row in body) for at in named):
        return False
    return all(
        any(kind(row, at, below) == kind(top, at, written) for row in body if at in row.figures)
        for at in named
    )


def _quotes_all_text(sample: str, separator: str) -> bool:
    """As R writes. An unquoted NA is then no text."""
    bare = re.split(f"[{re.escape(separator)}\r\n]", re.sub('"[^"]*"', "", sample))
    return '"' in sample and all(map(_BARE_IN_R.fullmatch, bare))


def _could_be_header(row: _Row, width: int) -> bool:
    return len(row.cells) == width and len(row.filled) > 1


def _is_header(row: _Row, above: Sequence[_Row], below: Sequence[_Row]) -> bool:
    """Whether a row is set off from the lines above it, or names columns of figures."""
    has_title = all(len(each.filled) == 1 for each in above)
    has_comments = has_title and all(each.cells[0].startswith("#") for each in above)
    is_set_off = has_comments or row.first_line > above[-1].end_line
    has_details = not _could_be_header(above[0], len(row.cells)) and row.figures <= row.years
    if is_set_off and (has_title or has_details):
        return len(row.figures) < len(row.filled)
    has_nulls = any(cell.strip() in (*SPELLED_NULLS, "-") for cell in row.cells)
    return bool(_columns_of_figures(below)) and not (row.figures or has_nulls)
