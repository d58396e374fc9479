"""Checks on Arrow data from outside, made before anything follows its offsets or codes."""

from __future__ import annotations

import pyarrow as pa


def defect_of(table: pa.Table) -> str | None:
    """What is wrong with the first column that is not sound, if there is one."""
    for name, values in zip(table.column_names, table.columns, strict=True):
        try:
            values.validate(full=not _is_flat(values.type))
        except pa.ArrowException as error:
            return f"column {name!r} is not valid Arrow data: {error}"
        if len(values) != table.num_rows:
            return f"column {name!r} has {len(values)} rows in a table of {table.num_rows}"
    return None


def _is_flat(arrow_type: pa.DataType) -> bool:
    """Whether any bits are safe as values, so that checking the buffers' sizes is enough.

    A full check would cost a pass over the values, and refuse the decimals beyond their precision
    and the times beyond midnight that older writers produce.
    """
    return bool(pa.types.is_primitive(arrow_type) or pa.types.is_decimal(arrow_type))
