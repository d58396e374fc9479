"""Warnings for a table that was read as it is written, but probably not as it was meant."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pyarrow as pa

from gpuframe.io.csv.dates import DATE_LIKE, UNCLEAR_CENTURY
from gpuframe.io.csv.inference import cleaned
from gpuframe.io.csv.layout import CsvLayout
from gpuframe.io.csv.numbers import CODE, number_pattern
from gpuframe.io.csv.options import CsvOptions
from gpuframe.io.csv.patterns import first_where, matches
from planner import arrow_compute as pc

SAMPLE_ROWS = 1000
_NUMBER = f"{number_pattern(False)}|{number_pattern(True)}"
_DECORATED = rf"[-+(]?\p{{Sc}}? ?({_NUMBER})(\)|-| ?[%\p{{Sc}}]| [\pL°]{{1,3}})?"
"""A number, perhaps with a unit or a currency, or negative as accountants write it."""

_TOTAL = re.compile(r"\s*(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt):?\s*", re.IGNORECASE)


def suspicions(table: pa.Table, options: CsvOptions) -> list[str]:
    numbers = range(1, table.num_rows + 1)
    found = [header_suspicion(table.column_names, options)]
    for name, values in zip(table.column_names, table.columns, strict=True):
        found.append(column_suspicion(name, values, options, numbers))
    return list(filter(None, found))


def row_suspicions(empty_rows: int, layouts: Sequence[CsvLayout], options: CsvOptions) -> list[str]:
    found = []
    if empty_rows and options.drop_empty_rows is None:
        rows = "1 empty row is" if empty_rows == 1 else f"{empty_rows} empty rows are"
        found.append(
            f"{rows} kept, as nulls. Pass drop_empty_rows=True to drop such rows, or False to "
            "keep them without this warning"
        )
    footer = next((layout.footer for layout in layouts if layout.footer), None)
    if footer and options.n_rows is None:
        found.append(
            f"the footer {footer.decode().strip()[:60]!r} is left out. Pass n_rows to stop above "
            "it without this warning"
        )
    return found


def header_suspicion(names: list[str], options: CsvOptions) -> str | None:
    if options.has_header is None and all(re.fullmatch(r"-?\d+([.,]\d+)?", name) for name in names):
        return f"the column names {names[:3]} are numbers. If they are data, pass has_header=False"
    return None


def column_suspicion(
    name: str, values: pa.ChunkedArray, options: CsvOptions, numbers: Sequence[int]
) -> str | None:
    """`values` may be a sample with the first rows and the last. `numbers` are its rows'."""
    is_inferred = options.infer_schema and name not in options.schema_overrides
    if is_inferred and "date" in name.lower() and _are_serial_days(values):
        return (
            f"column {name!r} may hold a spreadsheet's day numbers, which count from "
            "1899-12-30. Save them as dates, or give their type in schema_overrides"
        )
    if not pa.types.is_large_string(values.type) or len(values) < 2:
        return None
    last = values[-1].as_py() or ""
    if _TOTAL.fullmatch(last) and pc.index(values, last).as_py() == len(values) - 1:
        return (
            f"the last row has {last!r} in column {name!r}, so it may hold totals. To leave it "
            f"out, pass n_rows={numbers[-1] - 1}"
        )
    if is_inferred and (reason := _why_text(values, options, numbers)):
        return (
            f"column {name!r} stays text, because {reason}. If text is right, pass "
            f"schema_overrides={{{name!r}: gf.String}}"
        )
    return None


def _are_serial_days(values: pa.ChunkedArray) -> bool:
    if values.type not in (pa.int64(), pa.float64()):
        return False
    extremes = pc.min_max(values).as_py().values()
    return all(day is not None and 36_526 <= day < 54_789 for day in extremes)  # 2000 to 2049


def _why_text(texts: pa.ChunkedArray, options: CsvOptions, numbers: Sequence[int]) -> str | None:
    """What keeps a column that is mostly numbers or dates from being read as such."""
    sample = cleaned(texts[:SAMPLE_ROWS], options).drop_null()

    def share(pattern: str) -> float:
        return float(pc.mean(matches(sample, pattern)).as_py() or 0)

    if options.try_parse_dates and share(UNCLEAR_CENTURY) > 0 and share(r"\d.*\d\d.*") == 1:
        return (
            "a year of two digits from 40 to 68 may be in either century. Parse it with "
            "str.to_date, whose %y takes it for 2040 to 2068"
        )
    if share(_DECORATED) > 0.5:
        kind, pattern = "a number", f"{_NUMBER}|{CODE}"
    elif options.try_parse_dates and share(DATE_LIKE) > 0.5:
        kind, pattern = "a date", DATE_LIKE
    else:
        return None
    values = cleaned(texts, options)
    if odd := first_where(values, pc.invert(matches(values, pattern))):
        row, value = numbers[odd[0] - 1], odd[1]
        remedy = "List it in null_values if it stands for no value"
        if row == 1:
            remedy += ", or pass skip_rows or skip_rows_after_header if its row is a second header"
        return f"{value[:40]!r} in row {row} is not {kind}. {remedy}"
    if kind == "a date":
        return "its dates mix spellings or zones, go against date_order, or do not all exist"
    if share(r"-?\d*[.,]\d+([eE][-+]?\d+)?") > 0:
        return (
            "its numbers mix decimal marks, go against decimal_comma, or have leading zeros or "
            "more digits than a float keeps"
        )
    return None
