"""Exports a DataFrame or a Series to other libraries."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from gpuframe.api.expr.arguments import IntoDataType, as_dtype
from gpuframe.api.frame.construction import TableBacked
from gpuframe.columns import Column, Table, move_table
from gpuframe.columns.array_exchange import ELEMENT_TYPES, array_of_columns
from gpuframe.columns.arrow.types import dtype_of
from gpuframe.columns.statistics import measure
from gpuframe.execution import collect
from gpuframe.io import table_for_caller
from gpuframe.targets import target_named
from planner import arrow_compute as pc
from planner.errors import InvalidOperationError, SchemaError
from planner.functions import call, cast, common_type, literal
from planner.ir.plan import Project, scan
from planner.ir.types import DataType, Float, Integer, String

_EXACT_IN_FLOAT64 = 2**53


def optional_module(operation: str, name: str, package: str | None = None) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise InvalidOperationError(
            f"{operation}: {name} does not import ({error}). Run: pip install '{package or name}'"
        ) from error


class FrameExports(TableBacked):
    def _array(self, operation: str, table: Table, dtype: IntoDataType | None) -> Any:
        return array_of_columns(_as_elements(operation, table, dtype)).T

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("gpuframe's values reach NumPy only as a copy.")
        return np.array(self.to_numpy(), dtype, copy=copy)

    def to_cupy(self, *, dtype: IntoDataType | None = None) -> Any:
        """A CuPy array, copied on the device: a Series' vector or a frame's column-major matrix.

        Its type is `dtype`, or else one that holds every column. Nulls become NaN among floats,
        and are refused otherwise.
        """
        return self._array("to_cupy", move_table(self._table, target_named("cuda")), dtype)

    def to_torch(self, *, dtype: IntoDataType | None = None) -> Any:
        """A PyTorch tensor on the same device as the values. Otherwise like `to_cupy`."""
        torch = optional_module("to_torch", "torch")
        return torch.from_dlpack(self._array("to_torch", self._table, dtype))

    def to_numpy(self) -> NDArray[Any]:
        """A matrix on the host. It holds objects if the columns have no NumPy type in common."""
        columns = _as_numpy(self._table)
        kinds = {each.dtype.kind for each in columns}
        meet_as_floats = len(kinds) > 1 and ("f" in kinds or any(c.dtype == "u8" for c in columns))
        would_round = meet_as_floats and any(map(_exceeds_floats, self._table.columns.values()))
        if would_round or (len(kinds) > 1 and not kinds <= set("biuf")):
            # NumPy would turn nanosecond times into integers.
            columns = [np.fromiter(c if c.dtype.kind in "mM" else c.tolist(), "O") for c in columns]
        with _converting("to_numpy"):
            return np.stack(columns).T if columns else np.empty((self._table.rows, 0))

    def to_pandas(self, *, use_pyarrow_extension_array: bool = False) -> Any:
        """A pandas DataFrame. Integers with nulls become floats, unless Arrow's types are used."""
        return _as_pandas(self._table, use_pyarrow_extension_array)

    def to_polars(self) -> Any:
        """A Polars DataFrame."""
        polars, arrow = optional_module("to_polars", "polars"), table_for_caller(self._table)
        with _converting("to_polars", polars.exceptions.PolarsError):
            return polars.DataFrame(arrow)


class SeriesExports(FrameExports):
    """A Series is exported as the only column of a frame."""

    def _array(self, operation: str, table: Table, dtype: IntoDataType | None) -> Any:
        return array_of_columns(_as_elements(operation, table, dtype))[0]

    def to_numpy(self) -> NDArray[Any]:
        """A copy on the host. Numbers with nulls become floats with NaN."""
        return _as_numpy(self._table)[0]

    def to_pandas(self, *, use_pyarrow_extension_array: bool = False) -> Any:
        """A pandas Series. Integers with nulls become floats, unless Arrow's types are used."""
        return _as_pandas(self._table, use_pyarrow_extension_array).iloc[:, 0]

    def to_polars(self) -> Any:
        """A Polars Series."""
        (name,) = self._table.columns
        return super().to_polars().to_series().alias(name)

    def __dlpack__(self, *, copy: bool | None = None, **request: Any) -> Any:
        if copy is False:
            raise BufferError("A Series never changes, so it is handed over only as a copy.")
        return self._array("__dlpack__", self._table, None).__dlpack__(**request)

    def __dlpack_device__(self) -> tuple[int, int]:
        target = self._table.target
        kind, number = target.lend(target.allocate(1), (1,), np.dtype("u1")).__dlpack_device__()
        return kind, number

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        (dtype,) = self._table.schema.values()
        if self.target != "cuda" or dtype not in ELEMENT_TYPES.values():
            raise AttributeError("Only numbers and Booleans on the GPU have this interface.")
        # The copy is complete, so its reader has no stream to wait for.
        return {**self._interface_copy.__cuda_array_interface__, "stream": None}

    @cached_property
    def _interface_copy(self) -> Any:
        """The interface has no owner field: consumers hold the Series, so it must hold the copy."""
        return self._array("__cuda_array_interface__", self._table, None)


@contextmanager
def _converting(operation: str, *refusals: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, KeyError, OverflowError, ValueError, *refusals) as error:
        if isinstance(error, MemoryError):
            raise
        raise SchemaError(
            f"{operation}: a column cannot be converted ({error}). Leave it out, or use to_arrow()."
        ) from error


def _without_dictionary(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_dictionary(values.type):
        return values
    entries = values.type.value_type
    kind = pa.large_string() if dtype_of(entries) == String else entries
    return pa.chunked_array([c.dictionary.cast(kind).take(c.indices) for c in values.chunks], kind)


def _as_numpy(table: Table) -> list[NDArray[Any]]:
    pairs = zip(table.columns.values(), table_for_caller(table).columns, strict=True)
    with _converting("to_numpy"):
        # pyarrow would give a dictionary's last entry for each null.
        return [
            np.fromiter(values.to_pylist(), object)
            if (values.null_count and _exceeds_floats(column)) or _rounds_within(values)
            else _without_dictionary(values).to_numpy()
            for column, values in pairs
        ]


def _exceeds_floats(column: Column) -> bool:
    """Whether these are integers that a Float64 might round."""
    dtype, bounds = column.layout.dtype, column.layout.bounds
    if not isinstance(dtype, Integer) or bounds is None or bounds.magnitude <= _EXACT_IN_FLOAT64:
        return False
    return measure(column).bounds.magnitude > _EXACT_IN_FLOAT64


def _rounds_within(values: pa.ChunkedArray, is_inner: bool = False) -> bool:
    """Whether lists or structs hold large integers beside nulls, which pyarrow would round."""
    kind = values.type
    if pa.types.is_struct(kind):
        return any(_rounds_within(each, True) for each in values.flatten())
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if is_list and not pa.types.is_map(kind):
        return _rounds_within(pc.list_flatten(values), True)
    if not (is_inner and pa.types.is_integer(kind) and values.null_count):
        return False
    return any(abs(end or 0) > _EXACT_IN_FLOAT64 for end in pc.min_max(values).as_py().values())


def _as_pandas(table: Table, arrow_types: bool) -> Any:
    pandas, arrow = optional_module("to_pandas", "pandas"), table_for_caller(table)
    own: dict[int, Any] = {}  # The columns that pyarrow would round, or fail on.
    with _converting("to_pandas"):
        for position, column in enumerate(() if arrow_types else table.columns.values()):
            name, values = arrow.field(position).name, arrow.column(position)
            if values.null_count and _exceeds_floats(column):
                nullable = pandas.api.types.pandas_dtype(str(column.layout.dtype))
                own[position] = nullable.__from_arrow__(values)
            elif _rounds_within(values):
                own[position] = np.fromiter(values.to_pylist(), object)
            elif _has_pandas_categories(values):
                own[position] = _categorical(pandas, values)
                arrow = arrow.set_column(position, name, pa.nulls(len(values)))
            elif _has_invalid_categories(values):
                arrow = arrow.set_column(position, name, _without_dictionary(values))
        # Any metadata from pandas describes the table as it was before queries changed it.
        frame = arrow.to_pandas(
            ignore_metadata=True,
            date_as_object=False,
            types_mapper=pandas.ArrowDtype if arrow_types else None,
        )
    for position, values in own.items():
        frame.isetitem(position, values)
    return frame


def _has_pandas_categories(values: pa.ChunkedArray) -> bool:
    """Whether the entries are pandas' own intervals or periods, as `pandas.cut` makes."""
    entries = values.type.value_type if pa.types.is_dictionary(values.type) else None
    return getattr(entries, "extension_name", "").startswith("pandas.")


def _categorical(pandas: ModuleType, values: pa.ChunkedArray) -> Any:
    entries = values.type.value_type.to_pandas_dtype()
    parts = [
        pandas.Categorical.from_codes(
            chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy(),
            entries.__from_arrow__(chunk.dictionary),
            ordered=values.type.ordered,
        )
        for chunk in values.chunks
    ]
    return pandas.concat(map(pandas.Series, parts)).array if parts else pandas.array([], entries)


def _has_invalid_categories(values: pa.ChunkedArray) -> bool:
    """Arrow lets a dictionary's entries be null, nested or repeated, and pandas does not."""
    if not pa.types.is_dictionary(values.type):
        return False
    return pa.types.is_nested(values.type.value_type) or any(
        each.null_count or len(each.unique()) < len(each)
        for each in (chunk.dictionary for chunk in values.chunks)
    )


def _as_elements(operation: str, table: Table, wanted: IntoDataType | None) -> list[Column]:
    """The columns cast to one array element type, without nulls."""
    dtype, source = _element_type(operation, table, wanted), scan(table)
    values = {name: cast(source.column(name), dtype) for name in table.columns}
    if isinstance(dtype, Float):
        for name in (name for name in values if table.layout(name).nullable):
            values[name] = call("coalesce", values[name], literal(math.nan, dtype))
    if any(value != source.column(name) for name, value in values.items()):
        table = collect(Project(source, tuple(values.items())))
    for name, column in table.columns.items():
        if column.layout.nullable and not isinstance(dtype, Float) and measure(column).nulls:
            raise InvalidOperationError(
                f"{operation}: {name!r} has nulls, which an array of {dtype} cannot hold. Use "
                "fill_null() or drop_nulls(), or cast it to a float type to get NaN."
            )
    return list(table.columns.values())


def _element_type(operation: str, table: Table, wanted: IntoDataType | None) -> DataType:
    if not table.columns:
        raise InvalidOperationError(f"{operation}: the frame has no columns.")
    if wanted is not None:
        dtype = as_dtype(operation, wanted)
        if dtype not in ELEMENT_TYPES.values():
            raise SchemaError(f"{operation}: dtype must be Boolean, an integer or a float type.")
        return dtype
    for name, dtype in table.schema.items():
        if dtype not in ELEMENT_TYPES.values():
            raise SchemaError(
                f"{operation}: {name!r} is {dtype}, and arrays hold only Booleans, integers and "
                "floats. Cast it to one of those, or leave it out."
            )
    dtype = common_type(operation, [scan(table).column(name) for name in table.columns])
    for name, column in table.columns.items():
        if isinstance(dtype, Float) and _exceeds_floats(column):
            raise SchemaError(
                f"{operation}: {name!r} has integers that {dtype} would round. Leave it out, or "
                "pass dtype=gf.Float64 to accept that."
            )
    return dtype
