"""The frame methods that turn columns into rows, and rows into columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Self

from gpuframe.api.expr.arguments import IntoExprs, as_optional_expressions
from gpuframe.api.expr.unbound import ExprScope
from gpuframe.api.frame.base import Planned
from gpuframe.api.interop.python_values import exact_items, exact_values
from gpuframe.columns import Column, Table, table_to_arrow
from gpuframe.columns.movement import first_rows
from gpuframe.execution import collect
from planner.bind.relations import reshaping
from planner.bind.relations.reshaping import ColumnNaming, PivotAggregate
from planner.errors import InvalidOperationError
from planner.ir.expr import Named
from planner.ir.plan import Plan


class Reshaping(Planned):
    def unpivot(
        self,
        on: IntoExprs = None,
        *,
        index: IntoExprs = None,
        variable_name: str | None = None,
        value_name: str | None = None,
    ) -> Self:
        """Stack the columns `on`, or all but `index`, as a "variable" and a "value" column.

        >>> sales.head(1).unpivot(index="shop").rows()
        [('north', 'units', 3.0), ('north', 'price', 1.5)]
        """
        kept = self._chosen("unpivot", index)
        stacked = self._others(kept) if on is None else self._chosen("unpivot", on)
        names = variable_name or "variable", value_name or "value"
        return self._from_plan(reshaping.unpivot(self._plan, stacked, kept, *names))

    def pivot(
        self,
        on: IntoExprs,
        on_columns: Iterable[Any] | Planned | None = None,
        *,
        index: IntoExprs = None,
        values: IntoExprs = None,
        aggregate_function: PivotAggregate | None = None,
        maintain_order: bool = True,
        sort_columns: bool = False,
        separator: str = "_",
        column_naming: ColumnNaming = "auto",
    ) -> Self:
        """A row for each `index`, and a column of `values` for each value of `on`.

        `on_columns` lists those values, in a frame if `on` is several columns. A LazyFrame needs
        it. With no `aggregate_function`, two rows for one cell raise.

        >>> sales.pivot("shop", ["north"], index="units", values="price").rows()
        [(3, 1.5), (5, None), (None, 4.0), (2, None)]
        """
        keys, kept, cells = (self._chosen("pivot", each) for each in (on, index, values))
        if not keys or (index is None and values is None):
            raise InvalidOperationError("pivot: give on, and at least one of index and values.")
        plan = reshaping.pivot(
            self._plan,
            keys,
            self._headings(keys, on_columns, sort_columns),
            self._others(keys + cells) if index is None else kept,
            self._others(keys + kept) if values is None else cells,
            function=aggregate_function,
            maintain_order=maintain_order,
            separator=separator,
            column_naming=column_naming,
        )
        return self._from_plan(plan)

    def _headings(
        self, keys: Named, given: Iterable[Any] | Planned | None, sort: bool
    ) -> Sequence[Sequence[Any]]:
        if given is None:
            return self._distinct(keys, sort)
        if isinstance(given, Planned):
            if given.width == len(keys):
                return rows_of(given._plan)
        elif len(keys) == 1 and isinstance(given, Iterable) and not isinstance(given, str):
            return [(value,) for value in exact_items(given)]
        raise InvalidOperationError(
            "pivot: on_columns must be a list of values, or a frame with a column for each of on."
        )

    def _distinct(self, keys: Named, ordered: bool) -> list[tuple[Any, ...]]:
        raise InvalidOperationError(
            "pivot: a LazyFrame must know its columns. Pass on_columns, or call collect() first."
        )

    def _chosen(self, operation: str, columns: IntoExprs) -> Named:
        scope = ExprScope(operation, self._plan)
        chosen = scope.outputs(as_optional_expressions(columns))
        if scope.plan is not self._plan:
            raise InvalidOperationError(
                f"{operation}: expected columns, not a Series. Add it with with_columns() first."
            )
        return chosen

    def _others(self, columns: Named) -> Named:
        return tuple(pair for pair in self._plan.all_columns if pair[0] not in dict(columns))


def rows_of(plan: Plan) -> list[tuple[Any, ...]]:
    table = collect(plan)
    if table.rows == 1:
        return [tuple(first_values(list(table.columns.values())))]
    return list(zip(*map(exact_values, table_to_arrow(table).columns), strict=True))


def first_values(columns: Sequence[Column]) -> list[Any]:
    """The values of one-row columns. Those that are stored alike are read back together."""
    alike: dict[object, list[Column]] = {}
    for column in columns:
        layout, arrow_type = column.layout, column.field and column.field.type
        kind = layout.dtype, layout.storage, layout.dictionary, str(arrow_type)
        alike.setdefault(kind if column.host is None else column, []).append(column)
    found: dict[Column, Any] = {}
    for each in alike.values():
        rows = first_rows(each) if len(each) > 1 else each[0]
        (values,) = table_to_arrow(Table(rows.target, {"": rows}, len(each))).columns
        found.update(zip(each, exact_values(values), strict=True))
    return [found[column] for column in columns]
