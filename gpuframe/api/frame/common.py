"""The methods that DataFrame and LazyFrame share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Self

from gpuframe.api.display.plotting import FramePlot
from gpuframe.api.expr import functions
from gpuframe.api.expr.arguments import (
    IntoDataType,
    IntoExpr,
    IntoExprs,
    as_conditions,
    as_dtype,
    as_expression,
    as_expressions,
    as_value,
    flattened,
)
from gpuframe.api.expr.expression import Expr
from gpuframe.api.expr.reductions import Interpolation, quantile_options
from gpuframe.api.expr.sort_keys import Flags, SortKeys
from gpuframe.api.expr.unbound import (
    EVERY_COLUMN,
    ExprScope,
    Node,
    UnboundExpr,
    is_pattern,
    selection,
    single,
)
from gpuframe.api.expr.windows import FillStrategy
from gpuframe.api.frame.construction import table_of_values
from gpuframe.api.frame.describe import described
from gpuframe.api.frame.group_by import DynamicGrouping, GroupBy
from gpuframe.api.frame.joins import Joins
from gpuframe.api.frame.reshaping import Reshaping
from gpuframe.api.missing import ExplainsMissing
from gpuframe.api.regression import Regressions
from planner.bind.checks import non_negative
from planner.bind.relations import columns, rows
from planner.bind.relations.explode import explode
from planner.bind.relations.rows import Keep
from planner.errors import InvalidOperationError
from planner.ir.plan import Plan, scan

if TYPE_CHECKING:
    from gpuframe.api.frame.dataframe import DataFrame
    from gpuframe.api.frame.lazyframe import LazyFrame

ColumnChoice = str | Expr | Iterable[str | Expr]


class Frame(Joins, DynamicGrouping, Regressions, Reshaping, ExplainsMissing):
    """Each method builds a plan. A LazyFrame keeps it for later; a DataFrame runs it at once."""

    def select(self, *exprs: IntoExprs, **named_exprs: IntoExpr) -> Self:
        """A frame of just these columns. It has one row if each is an aggregate or a constant.

        >>> sales.select("shop", "units * price AS revenue").rows()
        [('north', 4.5), ('south', 10.0), ('north', None), (None, 1.0)]
        """
        return self._from_plan(selection("select", self._plan, as_expressions(exprs, named_exprs)))

    def with_columns(self, *exprs: IntoExprs, **named_exprs: IntoExpr) -> Self:
        """Add columns, or replace those of the same name. None of them sees the others.

        >>> sales.with_columns(revenue=gf.col("units") * gf.col("price")).columns
        ['shop', 'units', 'price', 'revenue']
        """
        scope = ExprScope("with_columns", self._plan)
        outputs = scope.outputs(as_expressions(exprs, named_exprs))
        return self._from_plan(scope.without_attached(columns.with_columns(scope.plan, outputs)))

    def drop(self, *names: ColumnChoice, strict: bool = True) -> Self:
        """Leave out these columns, or those of a pattern or a `col`.

        An unknown name raises only if `strict`.
        """
        return self._from_plan(columns.drop(self._plan, self._names("drop", names), strict))

    def rename(
        self, mapping: Mapping[str, str] | Callable[[str], str], *, strict: bool = True
    ) -> Self:
        """Rename by a mapping from old names to new, or by a function of the old name."""
        if callable(mapping):
            mapping = {name: mapping(name) for name in self._plan.schema}
        elif not isinstance(mapping, Mapping):
            raise InvalidOperationError(
                f"rename: expected a mapping such as {{'old': 'new'}}, not {mapping!r}."
            )
        return self._from_plan(columns.rename(self._plan, mapping, strict))

    def cast(
        self, dtypes: Mapping[str, IntoDataType] | IntoDataType, *, strict: bool = True
    ) -> Self:
        """Convert the named columns to their types, or every column to one type."""
        given = dtypes if isinstance(dtypes, Mapping) else dict.fromkeys(self._plan.schema, dtypes)
        wanted = {name: as_dtype("cast", dtype) for name, dtype in given.items()}
        return self._from_plan(columns.cast_columns(self._plan, wanted, strict))

    def with_row_index(self, name: str = "index", offset: int = 0) -> Self:
        """Put the rows' Int64 positions, counted from `offset`, in a new first column."""
        return self._from_plan(columns.with_row_index(self._plan, name, offset))

    def fill_null(
        self, value: IntoExpr = None, strategy: FillStrategy | None = None, limit: int | None = None
    ) -> Self:
        """Replace nulls in the columns of `value`'s kind: numeric ones for a number, and so on.

        A `strategy` applies to every column.
        """
        if strategy is not None or limit is not None:
            return self.select(functions.all().fill_null(value, strategy, limit))
        if value is None:
            raise InvalidOperationError("fill_null: give a value or a strategy.")
        return self._fill("fill_null", value, columns.fill_null)

    def fill_nan(self, value: IntoExpr) -> Self:
        """Replace NaN in every float column with `value`, which may be None."""
        return self._fill("fill_nan", value, columns.fill_nan)

    def filter(self, *predicates: IntoExprs, **constraints: IntoExpr) -> Self:
        """The rows where every predicate is true and every named column equals its value.

        >>> sales.filter("units > 2 AND shop = 'north'").rows()
        [('north', 3, 1.5)]
        """
        conditions = map(single, as_conditions(predicates, constraints, "filter"))
        return self._apply("filter", conditions, rows.filter_rows)

    def drop_nulls(self, subset: IntoExprs = None) -> Self:
        """The rows with no null in the columns of `subset`, or in any column."""
        return self._apply("drop_nulls", _subset(subset), rows.drop_nulls)

    def drop_nans(self, subset: IntoExprs = None) -> Self:
        """The rows with no NaN in the columns of `subset`, or in any column."""
        return self._apply("drop_nans", _subset(subset), rows.drop_nans)

    def explode(
        self,
        columns: ColumnChoice,
        *more_columns: str | Expr,
        empty_as_null: bool = False,
        keep_nulls: bool = True,
    ) -> Self:
        """A row for each item of the lists in `columns`, which must be equally long in each row.

        An empty list gives no row unless `empty_as_null`; a null one gives a null if `keep_nulls`.
        """
        names = self._names("explode", [columns, *more_columns])
        return self._from_plan(explode(self._plan, names, empty_as_null, keep_nulls))

    def unique(
        self, subset: IntoExprs = None, *, keep: Keep = "any", maintain_order: bool = False
    ) -> Self:
        """One row for each distinct value of `subset`, or of the whole row.

        `keep="none"` drops every row that has a duplicate. Rows always stay in order.

        >>> sales.unique("shop", keep="last")["units"].to_list()
        [5, None, 2]
        """
        return self._apply(
            "unique", _subset(subset), lambda plan, keys: rows.unique(plan, keys, keep)
        )

    def slice(self, offset: int, length: int | None = None) -> Self:
        """`length` rows from `offset`, which counts from the end if negative."""
        return self._from_plan(rows.slice_rows(self._plan, offset, length))

    def head(self, n: int = 5) -> Self:
        """The first `n` rows. A DataFrame also takes a negative `n`: all but the last `-n`."""
        return self.slice(0, self._rows_meant("head", n))

    def limit(self, n: int = 5) -> Self:
        """The same as `head`."""
        return self.head(n)

    def tail(self, n: int = 5) -> Self:
        """The last `n` rows. A DataFrame also takes a negative `n`: all but the first `-n`."""
        count = self._rows_meant("tail", n)
        return self.slice(-count, count)

    def gather(self, indices: Iterable[int | None] | Expr | str) -> Self:
        """The rows at `indices`. A negative one counts from the end, and a null gives nulls."""
        if isinstance(indices, Expr | str):
            positions = selection("gather", self._plan, [as_expression(indices)])
        else:
            positions = scan(table_of_values("gather", "indices", indices))
        return self._from_plan(rows.gather(self._plan, positions))

    def gather_every(self, n: int, offset: int = 0) -> Self:
        """Every `n`th row, starting at `offset`."""
        return self._from_plan(rows.gather_every(self._plan, n, offset))

    def reverse(self) -> Self:
        """The rows from last to first."""
        return self._from_plan(rows.reverse(self._plan))

    def shift(self, n: int = 1, *, fill_value: IntoExpr = None) -> Self:
        """Every column moved down by `n` rows, or up if `n` is negative."""
        return self.select(functions.all().shift(n, fill_value=fill_value))

    def sort(
        self,
        by: IntoExprs,
        *more_by: IntoExpr,
        descending: Flags | None = None,
        nulls_last: Flags | None = None,
        maintain_order: bool = False,
    ) -> Self:
        """Sort the rows by the keys. The sort is always stable.

        >>> sales.sort("units", descending=True)["units"].to_list()
        [None, 5, 3, 2]
        >>> sales.sort("units DESC")["units"].to_list()
        [5, 3, 2, None]
        """
        scope = ExprScope("sort", self._plan)
        order = SortKeys((by, *more_by)).resolve(scope, descending, nulls_last)
        return self._from_plan(scope.without_attached(rows.sort(scope.plan, order)))

    def top_k(self, k: int, *, by: IntoExprs, reverse: Flags | None = None) -> Self:
        """The `k` rows with the greatest keys, greatest first. Nulls come after every value."""
        return self._top_k("top_k", k, by, reverse)

    def bottom_k(self, k: int, *, by: IntoExprs, reverse: Flags | None = None) -> Self:
        """The `k` rows with the least keys, least first. Nulls come after every value."""
        return self._top_k("bottom_k", k, by, reverse)

    def group_by(
        self, *by: IntoExprs, maintain_order: bool = False, **named_by: IntoExpr
    ) -> GroupBy[Self]:
        """Group the rows by keys. With `maintain_order`, groups come in order of first appearance.

        >>> sales.group_by("shop", maintain_order=True).agg(gf.sum("units")).rows()
        [('north', 3), ('south', 5), (None, 2)]
        """
        return GroupBy(self, as_expressions(by, named_by), maintain_order)

    def sum(self) -> Self:
        """One row: each column's sum. As in `mean` and the rest, a type that has none gets a null.

        >>> sales.sum().rows()
        [(None, 10, 8.0)]
        """
        return self._summary("sum")

    def mean(self) -> Self:
        """One row: each column's mean."""
        return self._summary("mean")

    def median(self) -> Self:
        """One row: each column's median."""
        return self._summary("median")

    def min(self) -> Self:
        """One row: each column's least value."""
        return self._summary("min")

    def max(self) -> Self:
        """One row: each column's greatest value."""
        return self._summary("max")

    def var(self, ddof: int = 1) -> Self:
        """One row: each column's variance."""
        return self._summary("var", non_negative("var", "ddof", ddof))

    def std(self, ddof: int = 1) -> Self:
        """One row: each column's standard deviation."""
        return self._summary("std", non_negative("std", "ddof", ddof))

    def quantile(self, quantile: float, interpolation: Interpolation = "nearest") -> Self:
        """One row: a quantile of each column."""
        return self._summary("quantile", *quantile_options("quantile", quantile, interpolation))

    def null_count(self) -> Self:
        """One row: how many nulls each column has."""
        return self.select(functions.all().null_count())

    def count(self) -> Self:
        """One row: how many values of each column are not null."""
        return self.select(functions.all().count())

    def describe(
        self,
        percentiles: Sequence[float] | float | None = (0.25, 0.5, 0.75),
        *,
        interpolation: Interpolation = "nearest",
    ) -> DataFrame:
        """Each column's counts, mean, standard deviation and percentiles. A LazyFrame is run.

        >>> sales.describe(None)["units"].to_list()[:3]
        [3.0, 1.0, 3.3333333333333335]
        """
        table = described(self._plan, percentiles, interpolation)
        return self.lazy()._from_plan(scan(table)).collect()

    def lazy(self) -> LazyFrame:
        raise NotImplementedError

    @property
    def plot(self) -> FramePlot:
        """Charts, reduced on the target and drawn by matplotlib: `hist`, `line` and `bar`."""
        return FramePlot(self.lazy())

    def _way_to(self, name: str) -> str | None:
        if name in self._plan.schema:
            return f"For that column, use frame[{name!r}] or gf.col({name!r})."
        if callable(getattr(Expr, name, None)):
            return f"Use select(gf.all().{name}())."
        return None

    def _apply(
        self,
        operation: str,
        unbound_exprs: Iterable[UnboundExpr],
        build: Callable[[Plan, list[Node]], Plan],
    ) -> Self:
        scope = ExprScope(operation, self._plan)
        nodes = scope.nodes(unbound_exprs)
        return self._from_plan(scope.without_attached(build(scope.plan, nodes)))

    def _fill(self, operation: str, value: IntoExpr, fill: Callable[[Plan, Node], Plan]) -> Self:
        return self._apply(operation, [single(as_value(value))], lambda plan, by: fill(plan, *by))

    def _names(self, operation: str, choices: Iterable[ColumnChoice]) -> list[str]:
        """The names of the chosen columns. A plain name is passed on unchecked."""
        names = []
        for choice in flattened(choices):
            if isinstance(choice, Expr) or (isinstance(choice, str) and is_pattern(choice)):
                for name, node in self._chosen(operation, choice):
                    if name not in self or node != self._plan.column(name):
                        raise InvalidOperationError(
                            f"{operation}: expected columns, not {choice!r}. Add it with "
                            "with_columns() first."
                        )
                    names.append(name)
            else:
                names.append(choice)
        return names

    def _top_k(self, operation: str, k: int, by: IntoExprs, reverse: Flags | None) -> Self:
        scope = ExprScope(operation, self._plan)
        order = SortKeys([by]).resolve_extremes(scope, reverse, greatest=operation == "top_k")
        plan = rows.top_k(operation, scope.plan, k, order)
        return self._from_plan(scope.without_attached(plan))

    def _summary(self, name: str, *options: object) -> Self:
        return self._from_plan(columns.summary(self._plan, name, options))

    def _rows_meant(self, operation: str, n: int) -> int:
        return non_negative(operation, "n", n)


def _subset(subset: IntoExprs) -> list[UnboundExpr]:
    return [EVERY_COLUMN] if subset is None else as_expressions([subset])
