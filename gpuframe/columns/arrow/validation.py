"""Checks on Arrow data from outside, made before anything follows its offsets or codes."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from gpuframe.columns.arrow.types import dtype_of, is_view
from gpuframe.threads import in_parallel, shares
from planner.ir.types import String


def defect_of(table: pa.Table) -> str | None:
    """What is wrong with the first invalid column, if there is one."""
    for name, values in zip(table.column_names, table.columns, strict=True):
        try:
            values.validate()
            if not _is_fixed_width(values.type):
                # Each slice of a nested column would check all of its children again.
                is_text = dtype_of(values.type) == String
                list(in_parallel(_check_fully, shares(values) if is_text else [values]))
        except pa.ArrowException as error:
            return f"column {name!r} is not valid Arrow data: {error}"
        if len(values) != table.num_rows:
            return f"column {name!r} has {len(values)} rows in a table of {table.num_rows}"
    return None


def _is_fixed_width(arrow_type: pa.DataType) -> bool:
    """Whether any bits are safe as values, so that checking the buffers' sizes is enough.

    A full check would cost a pass over the values, and refuse the decimals beyond their precision
    and the times beyond midnight that older writers produce.
    """
    return bool(pa.types.is_primitive(arrow_type) or pa.types.is_decimal(arrow_type))


def _check_fully(values: pa.ChunkedArray) -> None:
    values.validate(full=True)
    # pyarrow does not validate the views of nulls, yet its casts size a buffer from them.
    is_dictionary = pa.types.is_dictionary(values.type)
    if not is_view(values.type.value_type if is_dictionary else values.type):
        return
    for views in (chunk.dictionary if is_dictionary else chunk for chunk in values.chunks):
        if views.null_count:
            words = np.frombuffer(views.buffers()[1], np.int32, 4 * len(views), 16 * views.offset)
            if words[::4].min() < 0:
                raise pa.ArrowInvalid("a null slot has a negative length")
