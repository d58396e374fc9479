"""A pandas DataFrame as an Arrow table, without losing its index or a column."""

from __future__ import annotations

import sys
from typing import Any

import pyarrow as pa

from gpuframe.api.interop.python_values import arrow_values
from planner.bind.checks import require_distinct
from planner.errors import SchemaError


def is_pandas_frame(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def arrow_of_pandas(operation: str, frame: Any, include_index: bool | None) -> pa.Table:
    if _is_meaningful(frame.index) if include_index is None else include_index:
        frame = _with_index_as_columns(operation, frame)
    # Arrow's names are text, so the labels 0 and "0" would be one column.
    require_distinct(operation, list(map(str, frame.columns)), "Rename one.", "columns")
    # pandas' metadata would not stay true of a query's result.
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    for place, dtype in enumerate(frame.dtypes):
        if dtype == "object" and pa.types.is_temporal(table.field(place).type):
            # Raises where pyarrow has cut a datetime among dates down to its day.
            arrow_values(frame.iloc[:, place].dropna().to_numpy(), None)
    return table


def _is_meaningful(index: Any) -> bool:
    """Unnamed integers are the row numbers that pandas gives, and keeps through a filter."""
    is_named = any(name is not None for name in index.names)
    return (
        is_named
        or (len(index) > 0 and index.inferred_type != "integer")
        or index.dtype.kind in "mM"
    )


def _with_index_as_columns(operation: str, frame: Any) -> Any:
    """A level that is a column already, as after `set_index(drop=False)`, is not repeated."""
    index = frame.index
    repeated = [name for name in index.names if name is not None and name in frame.columns]
    for name in repeated:
        if not index.get_level_values(name).equals(sys.modules["pandas"].Index(frame[name])):
            raise SchemaError(
                f"{operation}: the index and a column are both named {name!r}, but differ. Rename "
                "one, or use gf.from_pandas(frame, include_index=False)."
            )
    if len(repeated) == index.nlevels:
        return frame
    return (frame.droplevel(repeated) if repeated else frame).reset_index()
