"""The table of statistics that `describe` gives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from gpuframe.api.expr.reductions import quantile_options
from gpuframe.api.frame.reshaping import rows_of
from planner.bind.checks import require_distinct
from planner.bind.relations.columns import select
from planner.errors import InvalidOperationError
from planner.functions import aggregate, call, cast
from planner.ir.expr import Expr
from planner.ir.plan import Plan
from planner.ir.types import Boolean, DataType, Date, Datetime, Int64, List, Null, String

_ORDERED_STATISTICS: dict[DataType, tuple[str, ...]] = {
    Boolean: ("mean", "min", "max"),
    String: ("min", "max"),
}
"""What applies, besides the counts, to the types that are neither numbers nor times."""

_Statistic = tuple[str, tuple[Any, ...]]
"""An aggregate's name and options."""


def described(
    plan: Plan, percentiles: Sequence[float] | float | None, interpolation: str
) -> pa.Table:
    """One query computes every statistic. Only its one row is laid out on the host."""
    if not plan.schema:
        raise InvalidOperationError("describe: the frame has no columns. Select some.")
    require_distinct("describe", ["statistic", *plan.schema], "Rename that column first.")
    statistics = _statistics(percentiles, interpolation)
    cells = {
        (name, label): cell
        for name, column in plan.all_columns
        for label, statistic in statistics.items()
        if (cell := _cell(column, *statistic)) is not None
    }
    (row,) = rows_of(select(plan, tuple((str(i), cell) for i, cell in enumerate(cells.values()))))
    found = dict(zip(cells, row, strict=True))
    columns = {"statistic": pa.array(list(statistics))}
    for name, dtype in plan.schema.items():
        columns[name] = _laid_out(dtype, [found.get((name, label)) for label in statistics])
    return pa.table(columns)


def _statistics(
    percentiles: Sequence[float] | float | None, interpolation: str
) -> dict[str, _Statistic]:
    shares = [percentiles] if isinstance(percentiles, int | float) else percentiles
    given = () if shares is None else shares
    quantiles = sorted(quantile_options("describe", share, interpolation) for share in given)
    return {
        **{name: (name, ()) for name in ("count", "null_count", "mean")},
        "std": ("std", (1,)),
        "min": ("min", ()),
        **{f"{100 * options.fraction:g}%": ("quantile", options) for options in quantiles},
        "max": ("max", ()),
    }


def _cell(column: Expr, name: str, options: tuple[Any, ...]) -> Expr | None:
    dtype = column.dtype
    if name in ("count", "null_count"):
        return aggregate("len", where=call("is_not_null" if name == "count" else "is_null", column))
    if dtype.is_temporal() and name == "quantile":
        return cast(aggregate(name, cast(column, Int64), options=options), dtype)
    if dtype.is_temporal() and name != "std":
        return aggregate(
            name, cast(column, Datetime()) if (dtype, name) == (Date, "mean") else column
        )
    applies = _ORDERED_STATISTICS.get(String if dtype.is_text() else dtype, ())
    return (
        aggregate(name, column, options=options) if dtype.is_numeric() or name in applies else None
    )


def _laid_out(dtype: DataType, values: Sequence[Any]) -> pa.Array:
    if dtype.is_numeric() or dtype in (Boolean, Null) or isinstance(dtype, List):
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    return pa.array([None if value is None else str(value) for value in values], pa.string())
