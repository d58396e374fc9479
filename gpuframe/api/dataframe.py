"""The eager frame."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self, overload

import pyarrow as pa

from gpuframe.api import lazyframe, series
from gpuframe.api.construction import DataTypes, IntoSchema, only_columns, table_of_data
from gpuframe.api.formatting import format_table, format_table_as_html
from gpuframe.api.frame import Frame
from gpuframe.api.handover import FrameExports
from gpuframe.api.writers import Writers
from gpuframe.columns import Table, table_to_arrow
from gpuframe.execution import collect
from planner.build.checks import position_in, require_columns, whole_number
from planner.errors import InvalidOperationError
from planner.plan import Plan, scan
from planner.repeated_names import real_name


class DataFrame(Frame, FrameExports, Writers):
    """Columns on a target. Each method runs at once; `lazy()` lets a chain of them fuse.

    `data` maps names to lists, arrays or Series, or is anything that exports an Arrow table.
    `schema` gives the type of every column, and `schema_overrides` of some. `data` may also be a
    matrix of NumPy, CuPy, PyTorch or JAX, and `schema` then just the names. Arrays are copied.

    >>> gf.DataFrame({"id": [1, 2], "score": [0.5, None]}, schema_overrides={"id": gf.Int8}).schema
    {'id': Int8, 'score': Float64}
    """

    def __init__(
        self,
        data: Any = None,
        schema: IntoSchema | None = None,
        *,
        schema_overrides: DataTypes | None = None,
    ) -> None:
        self._table = table_of_data("DataFrame", data, schema, schema_overrides)

    @classmethod
    def _from_table(cls, table: Table) -> Self:
        frame = cls.__new__(cls)
        frame._table = table
        return frame

    @classmethod
    def _from_plan(cls, plan: Plan) -> Self:
        return cls._from_table(collect(plan))

    @cached_property
    def _plan(self) -> Plan:  # type: ignore[override]
        return scan(self._table)

    @cached_property
    def _series(self) -> dict[str, series.Series]:
        """Kept so that a repeated query on `frame[name]` has one source, and finds its plan."""
        return {}

    def __repr__(self) -> str:
        return format_table(f"shape: ({self.height:_}, {self.width})", self._table)

    def _repr_html_(self) -> str:
        return format_table_as_html(f"shape: ({self.height:_}, {self.width})", self._table)

    def __len__(self) -> int:
        return self.height

    def __getitem__(self, name: str) -> series.Series:
        if not isinstance(name, str):
            raise InvalidOperationError(
                f"frame[...] takes one column's name, not {type(name).__name__}. "
                "Use select() for several columns, and filter(), slice() or gather() for rows."
            )
        return self.get_column(name)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    @property
    def height(self) -> int:
        """The number of rows."""
        return self._table.rows

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.height, self.width

    def is_empty(self) -> bool:
        """Whether there are no rows."""
        return self.height == 0

    def lazy(self) -> lazyframe.LazyFrame:
        """Start a query on this frame. Nothing is copied."""
        return lazyframe.LazyFrame._from_plan(self._plan)

    def get_column(self, name: str) -> series.Series:
        """One column, which shares this frame's memory. `frame[name]` is the same."""
        require_columns("get_column", [name], self._table.schema)
        if name not in self._series:
            self._series[name] = series.Series._from_table(only_columns(self._table, [name]))
            if real_name(name) != name:
                self._series[name] = self._series[name].alias(real_name(name))
        return self._series[name]

    def to_series(self, index: int = 0) -> series.Series:
        """The column at a position."""
        position = position_in("to_series", index, self.width, "columns")
        return self.get_column(list(self._table.schema)[position])

    def item(self, row: int | None = None, column: int | str | None = None) -> Any:
        """The value at `row` and `column`, or the only value of a frame of shape (1, 1)."""
        if row is None and column is None and self.shape == (1, 1):
            row = column = 0
        if row is None or column is None:
            raise InvalidOperationError(
                f"item: the frame has shape {self.shape}, so give both a row and a column."
            )
        return (self[column] if isinstance(column, str) else self.to_series(column)).item(row)

    def to_arrow(self) -> pa.Table:
        """A copy on the host, as a pyarrow table."""
        return table_to_arrow(self._table)

    @overload
    def rows(self, *, named: Literal[False] = False) -> list[tuple[Any, ...]]: ...

    @overload
    def rows(self, *, named: Literal[True]) -> list[dict[str, Any]]: ...

    def rows(self, *, named: bool = False) -> list[tuple[Any, ...]] | list[dict[str, Any]]:
        """Every row as a tuple of Python values, or as a dict if `named`."""
        names = self.columns if named else self._table.schema
        columns = {name: self[name].to_list() for name in names}
        rows = list(zip(*columns.values(), strict=True)) if columns else [()] * self.height
        return [dict(zip(columns, row, strict=True)) for row in rows] if named else rows

    @overload
    def to_dict(self, *, as_series: Literal[True] = True) -> dict[str, series.Series]: ...

    @overload
    def to_dict(self, *, as_series: Literal[False]) -> dict[str, list[Any]]: ...

    def to_dict(self, *, as_series: bool = True) -> dict[str, Any]:
        """Each column by name, as a Series or else as a list of Python values."""
        return {name: self[name] if as_series else self[name].to_list() for name in self.columns}

    def _corner(self, names: Iterable[str], rows: int | None = None) -> Self:
        """A view, since planning a query on a new table would take as long as a fit does."""
        table, length = self._table, self.height if rows is None else rows
        columns = {name: table.columns[name] for name in names}
        if length != table.rows:
            columns = {name: replace(column, length=length) for name, column in columns.items()}
        return self._from_table(Table(table.target, columns, length))

    def _rows_meant(self, operation: str, n: int) -> int:
        count = whole_number(operation, "n", n)
        return max(0, self.height + count) if count < 0 else count
