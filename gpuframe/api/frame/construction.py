"""Tables from Python values, arrays and Arrow data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuframe.api.expr.arguments import IntoDataType, as_dtype
from gpuframe.api.frame.base import Immutable
from gpuframe.api.interop.pandas_import import arrow_of_pandas, is_pandas_frame
from gpuframe.api.interop.python_values import arrow_values
from gpuframe.columns import Table, arrow_type_of, move_table, table_from_arrow
from gpuframe.columns.array_exchange import ELEMENT_TYPES, column_of_view, shared_view
from gpuframe.execution import collect
from gpuframe.io import table_for_file, write_ipc_stream
from gpuframe.targets import current_target
from planner.bind.checks import require_columns, require_name
from planner.bind.relations.columns import cast_columns
from planner.errors import InvalidOperationError, SchemaError
from planner.ir.plan import scan
from planner.ir.types import MAX_PRECISION, DataType, Enum, String

DataTypes = Mapping[str, IntoDataType]
IntoSchema = DataTypes | Sequence[str]
"""A list of names, without types, names the columns of a matrix."""

_CONVERSION_ERRORS = (pa.ArrowException, TypeError, ValueError, OverflowError)


class TableBacked(Immutable):
    """A DataFrame or a Series."""

    _table: Table

    @classmethod
    def _from_table(cls, table: Table) -> Self:
        holder = cls.__new__(cls)
        holder._hold(table)
        return holder

    def _hold(self, table: Table) -> None:
        self._table = table

    def __reduce__(self) -> tuple[Any, ...]:
        # pyarrow's own pickles fail on some types, and forget the rows if there are no columns.
        write_ipc_stream(table_for_file(self._table, writes_buffers=True), stream := BytesIO())
        return self._unpickled, (stream.getvalue(),)

    @classmethod
    def _unpickled(cls, stream: bytes) -> Self:
        return cls._from_table(_upload(pa.ipc.open_stream(stream).read_all()))

    @property
    def target(self) -> str:
        """Where the values are: "cuda" or "cpu"."""
        return self._table.target.name


def _upload(table: pa.Table) -> Table:
    return table_from_arrow(table, current_target())


def table_of_arrow(operation: str, data: Any, include_index: bool | None = None) -> Table:
    if isinstance(data, TableBacked):
        return move_table(data._table, current_target())
    if isinstance(data, pa.Table):
        return _upload(data)
    if not _exports_arrow(data):
        raise InvalidOperationError(
            f"{operation}: a {type(data).__name__} does not export Arrow. Pass a table of pyarrow, "
            "Polars, pandas or DuckDB, or make one with gf.DataFrame({name: values})."
        )
    try:
        is_pandas = is_pandas_frame(data)
        table = arrow_of_pandas(operation, data, include_index) if is_pandas else pa.table(data)
    except _CONVERSION_ERRORS as error:
        raise InvalidOperationError(
            f"{operation}: cannot read this {type(data).__name__} as a table ({error}). "
            "For one column, use gf.Series(name, values)."
        ) from error
    return _upload(table)


def table_of_data(
    operation: str, data: Any, schema: IntoSchema | None, schema_overrides: DataTypes | None
) -> Table:
    """The table that a frame's constructor was given."""
    if isinstance(data, np.ndarray) or _is_foreign_array(data):
        data = _matrix_columns(operation, data, schema)
        schema = schema if isinstance(schema, Mapping) else None
    if not (isinstance(schema, Mapping | None) and isinstance(schema_overrides, Mapping | None)):
        raise InvalidOperationError(f"{operation}: a schema must map column names to types.")
    given = {**(schema or {}), **(schema_overrides or {})}
    dtypes = {name: as_dtype(operation, dtype) for name, dtype in given.items()}
    if data is None:
        data = {name: [] for name in schema or ()}
    if isinstance(data, Mapping):
        parts = [table_of_values(operation, name, data[name], dtypes.get(name)) for name in data]
        table = _side_by_side(operation, parts)
    else:
        table = table_of_arrow(operation, data)
    require_columns(operation, dtypes, table.schema)
    if schema is not None:
        if missing := [name for name in table.schema if name not in schema]:
            raise SchemaError(
                f"{operation}: the schema lacks {missing}. "
                "To give only some types, pass schema_overrides."
            )
        table = only_columns(table, list(schema))
    return _with_types(table, dtypes)


def table_of_values(operation: str, name: str, values: Any, dtype: DataType | None = None) -> Table:
    """One column, from a Series, any library's array, or Python values."""
    require_name(operation, name)
    if isinstance(values, TableBacked) and len(values._table.columns) == 1:
        moved = move_table(values._table, current_target())
        table = Table(moved.target, {name: next(iter(moved.columns.values()))}, moved.rows)
    elif _is_foreign_array(values):
        table = _table_of_vector(operation, name, shared_view(operation, values))
    else:
        given = String if isinstance(dtype, Enum) else dtype  # A cast kernel then encodes the text.
        table = _upload(pa.table({name: _arrow_array(operation, name, values, given)}))
    return table if dtype is None else _with_types(table, {name: dtype})


def only_columns(table: Table, names: Sequence[str]) -> Table:
    columns = {name: table.columns[name] for name in names}
    return Table(table.target, columns, table.rows, table.metadata, table.label)


def _exports_arrow(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def _is_foreign_array(data: object) -> bool:
    """Whether this is an array that Arrow cannot read: CuPy's, PyTorch's, JAX's."""
    if isinstance(data, np.ndarray) or _exports_arrow(data):
        return False
    return hasattr(data, "__dlpack__") or hasattr(data, "__cuda_array_interface__")


def _table_of_vector(operation: str, name: str, view: Any) -> Table:
    if view.ndim != 1:
        raise InvalidOperationError(
            f"{operation}: {name!r} must have one dimension, but has shape {view.shape}. "
            "For a matrix, use gf.DataFrame(matrix, schema=names)."
        )
    column = column_of_view(view, current_target())
    table = Table(column.target, {name: column}, column.length)
    return _with_types(table, {name: ELEMENT_TYPES[view.dtype]})


def _matrix_columns(operation: str, array: Any, schema: IntoSchema | None) -> dict[str, Any]:
    view = array if isinstance(array, np.ndarray) else shared_view(operation, array)
    if view.ndim not in (1, 2):
        raise InvalidOperationError(
            f"{operation}: an array must have one or two dimensions, not shape {view.shape}."
        )
    columns = [view] if view.ndim == 1 else [view[:, index] for index in range(view.shape[1])]
    names = [f"column_{index}" for index in range(len(columns))] if schema is None else schema
    if isinstance(names, str) or not len(names) == len(set(names)) == len(columns):
        raise SchemaError(
            f"{operation}: the array has {len(columns)} columns, so the schema must list as many "
            f"different names, not {names!r}."
        )
    return dict(zip(names, columns, strict=True))


def _arrow_array(operation: str, name: str, values: Any, dtype: DataType | None) -> Any:
    is_array = _exports_arrow(values) or isinstance(values, np.ndarray)
    if isinstance(values, str | bytes | Mapping) or not (is_array or isinstance(values, Iterable)):
        raise InvalidOperationError(
            f"{operation}: {name!r} must be a list or an array of values, not {values!r}."
        )
    try:
        if hasattr(values, "__arrow_c_stream__"):
            return pa.chunked_array(values)
        if isinstance(values, np.ndarray) and values.dtype == object:
            return arrow_values(values, None)
        if is_array:
            return pa.array(values)
        array = arrow_values(values, None if dtype is None else arrow_type_of(dtype))
    except _CONVERSION_ERRORS as error:
        raise SchemaError(
            f"{operation}: the values of {name!r} do not fit {dtype or 'one type'} ({error})."
        ) from error
    # A precision inferred from a few Python values may be too small for later results.
    if dtype is None and pa.types.is_decimal128(array.type):
        return array.cast(pa.decimal128(MAX_PRECISION, array.type.scale))
    return array


def _side_by_side(operation: str, parts: Sequence[Table]) -> Table:
    lengths = {name: part.rows for part in parts for name in part.columns}
    if len(set(lengths.values())) > 1:
        raise SchemaError(f"{operation}: the columns must have one length, but have {lengths}.")
    columns = {name: column for part in parts for name, column in part.columns.items()}
    return Table(current_target(), columns, max(lengths.values(), default=0))


def _with_types(table: Table, dtypes: Mapping[str, DataType]) -> Table:
    if all(table.schema[name] == dtype for name, dtype in dtypes.items()):
        return table
    return collect(cast_columns(scan(table), dtypes))
