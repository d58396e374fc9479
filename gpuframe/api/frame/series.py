"""One column on a target."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import pyarrow as pa

from gpuframe.api.display.formatting import format_table, format_table_as_html
from gpuframe.api.display.plotting import SeriesPlot
from gpuframe.api.expr import functions
from gpuframe.api.expr.arguments import IntoDataType, IntoExpr, as_dtype
from gpuframe.api.expr.elementwise import Elementwise
from gpuframe.api.expr.reductions import Interpolation, Reductions
from gpuframe.api.expr.unbound import UnboundExpr, aliased, selection
from gpuframe.api.frame import dataframe
from gpuframe.api.frame.base import AmbiguousError
from gpuframe.api.frame.comparisons import have_equal_values
from gpuframe.api.frame.construction import table_of_values
from gpuframe.api.interop.export import SeriesExports
from gpuframe.api.interop.python_values import python_values
from gpuframe.columns import Table, table_to_arrow
from planner.bind.checks import position_in, require_distinct, require_name
from planner.bind.relations.histogram import histogram
from planner.errors import InvalidOperationError
from planner.ir.types import DataType


class Series(Elementwise, Reductions[Any], SeriesExports):
    """A named column. It has an Expr's operators and methods, and runs each at once.

    >>> (gf.Series("units", [3, 5, None]) * 2).to_list()
    [6, 10, None]
    """

    def __init__(
        self, name: str | Any = None, values: Any = None, dtype: IntoDataType | None = None
    ) -> None:
        if values is None and not isinstance(name, str | None):
            name, values = None, name
        wanted = None if dtype is None else as_dtype("Series", dtype)
        self._hold(table_of_values("Series", name or "", [] if values is None else values, wanted))

    def _hold(self, table: Table) -> None:
        self._table = table
        self._frame = dataframe.DataFrame._from_table(table)
        self._unbound = UnboundExpr(
            "series", lambda scope: scope.attach(table), (), list(table.columns)
        )

    def _from_frame(self, frame: dataframe.DataFrame) -> Self:
        return self._from_table(frame._table)

    def _from_unbound(self, unbound: UnboundExpr) -> Self:
        plan = selection(unbound.label, self._frame._plan, [aliased(unbound, self.name)])
        return self._from_frame(self._frame._from_plan(plan))

    def _from_reduction(self, unbound: UnboundExpr) -> Any:
        return self._from_unbound(unbound).item()

    def __repr__(self) -> str:
        return format_table(f"shape: ({len(self):_},)", self._table)

    def _repr_html_(self) -> str:
        return format_table_as_html(f"shape: ({len(self):_},)", self._table)

    def __len__(self) -> int:
        return self._table.rows

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_list())

    def __contains__(self, item: Any) -> bool:
        if item is None:
            return bool(self.null_count())
        if not self.dtype.is_comparable():
            return item in self.to_list()
        return bool(self.is_in([item]).any())

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._from_frame(self._frame[index])
        return self.item(index)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.to_arrow().column(0).__arrow_c_stream__(requested_schema)

    @property
    def name(self) -> str:
        """The column's name."""
        return next(iter(self._table.columns))

    @property
    def dtype(self) -> DataType:
        """The values' type."""
        return self._table.schema[self.name]

    @property
    def shape(self) -> tuple[int]:
        """The length, in a tuple."""
        return (len(self),)

    @property
    def plot(self) -> SeriesPlot:
        """Charts, reduced on the target and drawn by matplotlib: `hist`, `line` and `bar`."""
        return SeriesPlot(self)

    def len(self) -> int:
        """How many rows there are, null or not."""
        return len(self)

    def equals(
        self,
        other: Series,
        *,
        check_dtypes: bool = False,
        check_names: bool = False,
        null_equal: bool = True,
    ) -> bool:
        """Whether the values are the same, in the same order.

        >>> sales["units"].equals(sales["units"].cast(gf.Float64))
        True
        """
        if not isinstance(other, Series):
            raise AmbiguousError(
                f"equals: expected a gpuframe Series, not this {type(other).__name__}. "
                "Make one with gf.Series(values)."
            )
        if check_dtypes and self.dtype != other.dtype:
            return False
        if check_names and self.name != other.name:
            return False
        return have_equal_values(self._table, other._table, null_equal)

    def alias(self, name: str) -> Self:
        """The same values under another name."""
        require_name("alias", name)
        table = self._table
        return self._from_table(Table(table.target, {name: table.columns[self.name]}, table.rows))

    def to_frame(self, name: str | None = None) -> dataframe.DataFrame:
        """A frame of this one column, renamed if `name` is given."""
        return (self if name is None else self.alias(name))._frame

    def to_arrow(self) -> pa.Array:
        """A copy on the host, as a pyarrow array."""
        chunks = self._frame.to_arrow().column(0)
        return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()

    def to_list(self) -> list[Any]:
        """The values as Python objects."""
        return python_values(table_to_arrow(self._table).column(0), self.name)

    def item(self, index: int | None = None) -> Any:
        """The value at `index`, or the only value."""
        if index is None and len(self) != 1:
            raise InvalidOperationError(
                f"item: {self.name!r} has {len(self)} values, not one. Give an index."
            )
        position = position_in("item", index or 0, len(self), "rows")
        return (self if len(self) == 1 else self.slice(position, 1)).to_list()[0]

    def slice(self, offset: int, length: int | None = None) -> Self:
        """`length` values from `offset`, which counts from the end if negative."""
        return self._from_frame(self._frame.slice(offset, length))

    def head(self, n: int = 10) -> Self:
        """The first `n` values."""
        return self._from_frame(self._frame.head(n))

    def tail(self, n: int = 10) -> Self:
        """The last `n` values."""
        return self._from_frame(self._frame.tail(n))

    def filter(self, predicate: IntoExpr) -> Self:
        """The values where `predicate`, a Boolean Series of the same length, is true."""
        return self._from_frame(self._frame.filter(predicate))

    def gather(self, indices: Iterable[int | None]) -> Self:
        """The values at `indices`. A negative one counts from the end."""
        return self._from_frame(self._frame.gather(indices))

    def gather_every(self, n: int, offset: int = 0) -> Self:
        """Every `n`th value, starting at `offset`."""
        return self._from_frame(self._frame.gather_every(n, offset))

    def reverse(self) -> Self:
        """The values from last to first."""
        return self._from_frame(self._frame.reverse())

    def explode(self, *, empty_as_null: bool = False, keep_nulls: bool = True) -> Self:
        """One row for each list item: see `DataFrame.explode`."""
        rows = self._frame.explode(self.name, empty_as_null=empty_as_null, keep_nulls=keep_nulls)
        return self._from_frame(rows)

    def arg_true(self) -> Self:
        """The positions of the true values."""
        return self._from_unbound(functions.arg_where(self)._unbound)

    def sort(self, *, descending: bool = False, nulls_last: bool = False) -> Self:
        """The values in order."""
        return self._from_frame(
            self._frame.sort(self, descending=descending, nulls_last=nulls_last)
        )

    def top_k(self, k: int = 5) -> Self:
        """The `k` greatest values, greatest first."""
        return self._from_frame(self._frame.top_k(k, by=self))

    def bottom_k(self, k: int = 5) -> Self:
        """The `k` least values, least first."""
        return self._from_frame(self._frame.bottom_k(k, by=self))

    def unique(self, *, maintain_order: bool = False) -> Self:
        """The distinct values, always in order of first appearance."""
        return self._from_frame(self._frame.unique())

    def sample(
        self,
        n: int | None = None,
        *,
        fraction: float | None = None,
        with_replacement: bool = False,
        shuffle: bool | None = None,
        seed: int | None = None,
    ) -> Self:
        """Random values: see `DataFrame.sample`."""
        drawn = self._frame.sample(
            n, fraction=fraction, with_replacement=with_replacement, shuffle=shuffle, seed=seed
        )
        return self._from_frame(drawn)

    def describe(
        self,
        percentiles: Sequence[float] | float | None = (0.25, 0.5, 0.75),
        interpolation: Interpolation = "nearest",
    ) -> dataframe.DataFrame:
        """The statistics of `DataFrame.describe` that apply, as "statistic" and "value"."""
        statistics = self.to_frame("value").describe(percentiles, interpolation=interpolation)
        return statistics.drop_nulls()

    def to_dummies(
        self, *, separator: str = "_", drop_first: bool = False, drop_nulls: bool = False
    ) -> dataframe.DataFrame:
        """A column of 0 and 1 for each value."""
        return self._frame.to_dummies(
            separator=separator, drop_first=drop_first, drop_nulls=drop_nulls
        )

    def value_counts(
        self, *, sort: bool = False, name: str | None = None, normalize: bool = False
    ) -> dataframe.DataFrame:
        """Each distinct value and its "count", or its "proportion" if `normalize`.

        With `sort`, the commonest comes first, and ties in order of first appearance.

        >>> sales["shop"].value_counts(sort=True).rows()
        [('north', 2), ('south', 1), (None, 1)]
        """
        if name is None:
            name = "proportion" if normalize else "count"
        require_distinct("value_counts", [self.name, name], "Pass another name.")
        size = functions.len() / len(self) if normalize else functions.len()
        counts = self._frame.lazy().group_by(self, maintain_order=sort).agg(size.alias(name))
        return (counts.sort(name, descending=True) if sort else counts).collect()

    def hist(
        self, bins: Sequence[float] | None = None, *, bin_count: int | None = None
    ) -> dataframe.DataFrame:
        """Count the values in bins, giving each bin's upper edge, "breakpoint", and its "count".

        Give the edges as `bins`, or get `bin_count` equal bins (10 by default) from the least
        value to the greatest. A bin holds its upper edge, and the first its lower edge too.

        >>> sales["price"].hist([0, 2, 4]).rows()
        [(2.0, 3), (4.0, 1)]
        """
        plan = self._frame._plan
        return self._frame._from_plan(histogram(plan, (), plan.column(self.name), bins, bin_count))
