"""The eager frame."""

from __future__ import annotations

import secrets
from functools import cached_property
from operator import itemgetter
from typing import Any, Literal, Self, overload

import pyarrow as pa

from gpuframe.api.display.formatting import format_table, format_table_as_html
from gpuframe.api.expr.arguments import IntoExprs
from gpuframe.api.frame import lazyframe, series
from gpuframe.api.frame.common import Frame
from gpuframe.api.frame.comparisons import FrameComparisons
from gpuframe.api.frame.construction import DataTypes, IntoSchema, only_columns, table_of_data
from gpuframe.api.frame.reshaping import rows_of
from gpuframe.api.interop.export import FrameExports
from gpuframe.api.io.writers import Writers
from gpuframe.execution import collect
from gpuframe.io import table_for_caller
from planner.bind.checks import as_integer, non_negative, position_in, require_columns, require_key
from planner.bind.expressions import aggregates
from planner.bind.relations import reshaping
from planner.bind.relations.columns import select
from planner.bind.relations.rows import gather, python_slice, slice_rows, sort
from planner.errors import InvalidOperationError
from planner.functions.scalar.sampling import random_rows
from planner.ir.expr import Direction, Named
from planner.ir.plan import GroupBy, Plan, scan
from planner.repeated_names import real_name


class DataFrame(Frame, FrameComparisons, FrameExports, Writers):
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
    def _from_plan(cls, plan: Plan) -> Self:
        return cls._from_table(collect(plan))

    @cached_property
    def _plan(self) -> Plan:  # type: ignore[override]
        return scan(self._table)

    @cached_property
    def _series(self) -> dict[str, series.Series]:
        """Cached, so a repeated query on `frame[name]` hits the plan cache."""
        return {}

    def __repr__(self) -> str:
        return format_table(f"shape: ({self.height:_}, {self.width})", self._table)

    def _repr_html_(self) -> str:
        return format_table_as_html(f"shape: ({self.height:_}, {self.width})", self._table)

    def __len__(self) -> int:
        return self.height

    @overload
    def __getitem__(self, key: str) -> series.Series: ...

    @overload
    def __getitem__(self, key: list[str] | slice) -> Self: ...

    def __getitem__(self, key: str | list[str] | slice) -> series.Series | Self:
        if isinstance(key, str):
            return self.get_column(key)
        if isinstance(key, slice):
            return self._from_plan(python_slice(self._plan, key, self.height))
        if isinstance(key, list | tuple) and all(isinstance(name, str) for name in key):
            require_columns("frame[...]", key, self._table.schema)
            return self.select(key)
        raise InvalidOperationError(
            "frame[...] takes a column's name, a list of names or a slice of rows, not "
            f"{type(key).__name__}. Use filter() or gather() for rows, and item() for one value."
        )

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

    def sample(
        self,
        n: int | None = None,
        *,
        fraction: float | None = None,
        with_replacement: bool = False,
        shuffle: bool | None = None,
        seed: int | None = None,
    ) -> Self:
        """`n` random rows, or a `fraction` of them, or one. `shuffle=False` keeps their order.

        A `seed` gives the same rows on every target, though not the ones that Polars picks.
        """
        if fraction is not None:
            if n is not None or not (isinstance(fraction, int | float) and 0 <= fraction < 2**31):
                raise InvalidOperationError("sample: give either n or a fraction of 0 or more.")
            n = int(fraction * self.height)
        wanted = non_negative("sample", "n", 1 if n is None else n)
        if wanted > self.height and not (with_replacement and self.height):
            raise InvalidOperationError(
                f"sample: cannot draw {wanted} rows from {self.height}. Ask for fewer, or pass "
                "with_replacement=True."
            )
        start = secrets.randbits(63) if seed is None else as_integer("sample", "seed", seed)
        positions = random_rows(wanted, self.height, start, with_replacement)
        if shuffle is False:
            positions = positions.sort_by(positions.column("row"))
        return self._from_plan(gather(self._plan, positions))

    def to_dummies(
        self,
        columns: IntoExprs = None,
        *,
        separator: str = "_",
        drop_first: bool = False,
        drop_nulls: bool = False,
    ) -> Self:
        """Replace each of `columns`, or every column, by a column of 0 and 1 for each value.

        >>> sales.to_dummies("shop").columns
        ['shop_north', 'shop_null', 'shop_south', 'units', 'price']
        """
        chosen = self._plan.schema if columns is None else dict(self._chosen("to_dummies", columns))
        outputs = []
        for name, column in self._plan.all_columns:
            if name not in chosen:
                outputs.append((name, column))
                continue
            require_key("to_dummies", column)
            found = [value for (value,) in self._distinct(((name, column),), ordered=False)]
            kept = [each for each in found[int(drop_first) :] if not (drop_nulls and each is None)]
            outputs += sorted(reshaping.dummies(name, column, kept, separator), key=itemgetter(0))
        return self._from_plan(select(self._plan, tuple(outputs)))

    def is_duplicated(self) -> series.Series:
        """For each row, whether another is equal to it in every column."""
        test = aggregates.is_repeated(*self._plan.column_refs)
        return self._from_plan(select(self._plan, (("", test),))).to_series()

    def is_unique(self) -> series.Series:
        """For each row, whether no other is equal to it."""
        return ~self.is_duplicated()

    def _distinct(self, keys: Named, ordered: bool) -> list[tuple[Any, ...]]:
        """The distinct values of `keys`, up to just enough to detect too many output columns."""
        groups: Plan = GroupBy(self._plan, keys, (), maintain_order=not ordered)
        if ordered:
            groups = sort(groups, tuple((key, Direction()) for key in groups.column_refs))
        # `to_dummies` may drop two of them.
        return rows_of(slice_rows(groups, 0, reshaping.MAX_NEW_COLUMNS + 3))

    def to_arrow(self) -> pa.Table:
        """A copy on the host, as a pyarrow table."""
        return table_for_caller(self._table, adds_categories=False)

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

    def _rows_meant(self, operation: str, n: int) -> int:
        count = as_integer(operation, "n", n)
        return max(0, self.height + count) if count < 0 else count
