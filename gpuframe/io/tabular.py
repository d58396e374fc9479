"""Parquet and CSV, read whole."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from gpuframe.io.checks import chosen_names, sound
from gpuframe.io.files import DamagedFileError, Readable, reading
from planner.errors import InvalidOperationError


def read_parquet(source: Readable, *, columns: Sequence[str] | None = None) -> pa.Table:
    from pyarrow import parquet

    with reading("read_parquet", source, "Parquet") as file:
        reader = parquet.ParquetFile(file, page_checksum_verification=True)
        names = chosen_names("read_parquet", reader.schema_arrow.names, columns)
        return sound(reader.read(names).select(names))


def read_csv(
    source: Readable,
    *,
    columns: Sequence[str] | None = None,
    separator: str = ",",
    has_header: bool = True,
    null_values: str | Sequence[str] = "NA",
) -> pa.Table:
    """UTF-8 text. An unquoted field is null if it is empty or one of `null_values`."""
    from pyarrow import csv

    if not (isinstance(separator, str) and len(separator.encode()) == 1) or separator in '"\r\n\0':
        raise InvalidOperationError(
            f"read_csv: separator must be one ASCII character such as ';', not {separator!r}."
        )
    nulls = ["", null_values] if isinstance(null_values, str) else ["", *null_values]
    with reading("read_csv", source, "CSV") as file:
        table = csv.read_csv(
            file,
            csv.ReadOptions(autogenerate_column_names=not has_header),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            csv.ConvertOptions(
                null_values=nulls, strings_can_be_null=True, quoted_strings_can_be_null=False
            ),
        )
        if not has_header:
            table = table.rename_columns([f"column_{i + 1}" for i in range(table.num_columns)])
        table = table.select(chosen_names("read_csv", table.column_names, columns))
        for field in table.schema:
            # This is what pyarrow infers for text in any other encoding.
            if pa.types.is_binary(field.type):
                raise DamagedFileError(f"column {field.name!r} is not UTF-8 text")
        return table
